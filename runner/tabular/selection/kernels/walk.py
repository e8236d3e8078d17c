"""Every subset of some features, depth first, tallied as it is scored.

A node of the walk is a subset of the walked features. It is scored together with every choice of
the features that the lanes and the unrolled tail stand for, and each such choice is a cell.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from runner.core.arrays import Floats, Integers
from runner.core.compiling import kernel
from runner.tabular.selection.criteria import Formula
from runner.tabular.selection.kernels import LANES
from runner.tabular.selection.kernels.vectors import (
    add_error,
    add_rank,
    add_tail_errors,
    add_tail_ranks,
    add_term,
)
from runner.tabular.selection.tally import BINS, Scale


class Leaders(NamedTuple):
    """The best of each size in the first places, and the best overall in the rest."""

    scores: Floats
    paths: Integers
    """Places by depths: the walked features, then -1."""
    cells: Integers


@kernel(error_model="numpy", fastmath={"reassoc", "nsz", "contract"})
def walk(
    roots: Floats,
    tops: Integers,
    depths: int,
    cell_sizes: Integers,
    formula: Formula,
    scale: Scale,
    leaders: Leaders,
    histogram: Integers,
) -> tuple[Floats, Floats, Floats, int]:
    """Fill `leaders` and `histogram`, for the subsets of fewer than `depths` walked features.

    `roots` holds a packed problem for each group of lanes, and errors add up over the groups. With
    one cell they add up over the lanes too. Feature f has rows `tops[f + 1]` to `tops[f] - 1`.
    Returns the sum and the greatest of the scores by depth and cell, the sum of the scores that
    hold each walked feature, and the number of scores below `scale.rival`.
    """
    groups, features, cells = len(roots), len(tops) - 1, len(cell_sizes)
    strides, starts = np.empty(depths, np.intp), np.zeros(depths + 1, np.intp)
    for depth in range(depths):
        rows = tops[max(depth - 1, 0)]
        strides[depth] = rows * (rows + 1) * LANES
        starts[depth + 1] = starts[depth] + groups * strides[depth]
    work = np.empty(starts[depths])
    for at, value in enumerate(roots.ravel()):
        work[at] = value

    scores, ranks = np.zeros(max(cells, LANES)), np.zeros(max(cells, LANES))
    slots, first_slots = np.empty(cells, np.uint32), np.empty(cells, np.int32)
    for cell in range(cells):
        first_slots[cell] = cell_sizes[cell] * BINS
    sums, inside, below = np.zeros((depths, cells)), np.zeros(features), np.zeros(depths)
    worst, bars = np.full((depths, cells), -np.inf), np.full((depths, cells), np.inf)
    sizes = len(histogram) // BINS
    path, depth, ahead, filled, last = np.full(depths, -1), 0, 0, sizes, sizes

    while True:
        for group in range(groups):
            at = starts[depth] + group * strides[depth]
            if cells > 1:
                add_tail_errors(work, at, scores)
            else:
                add_error(work, at, scores)
        if cells == 1:
            for lane in range(1, LANES):
                scores[0] += scores[lane]
                scores[lane] = 0.0
        if len(formula.offsets):
            if cells > 1:
                add_tail_ranks(work, starts[depth], ranks)
            else:
                add_rank(work, starts[depth], ranks)
            for cell in range(cells):
                rank, error = int(ranks[cell]), max(scores[cell], formula.floor)
                loss = np.log(error) if formula.logarithmic else error
                scores[cell] = formula.offsets[rank] + formula.slopes[rank] * loss
                ranks[cell] = 0.0

        total, notable = 0.0, 0
        for cell in range(cells):
            score = scores[cell]
            total += score
            ahead += score < scale.rival
            notable += score < bars[depth, cell]
            sums[depth, cell] += score
            worst[depth, cell] = score if score > worst[depth, cell] else worst[depth, cell]
        below[depth] = total
        for cell in range(cells):
            place = (scores[cell] - scale.low) * scale.per_unit
            place = place if place > 0.0 else 0.0
            place = place if place < BINS - 1.0 else BINS - 1.0
            slots[cell] = first_slots[cell] + np.int32(place) + depth * BINS
        for cell in range(cells):
            histogram[slots[cell]] += 1
        if notable:
            for cell in range(cells):
                size, score = depth + cell_sizes[cell], scores[cell]
                if score < leaders.scores[size]:
                    _enter(leaders, size, score, path, depth, cell)
                if score < leaders.scores[last]:
                    _enter(leaders, last, score, path, depth, cell)
                    filled += 1
                    last = filled if filled < len(leaders.scores) else _last(leaders.scores, sizes)
                bars[depth, cell] = max(leaders.scores[size], leaders.scores[last])
        for cell in range(cells):
            scores[cell] = 0.0

        following = path[depth] + 1 if depth + 1 < depths else features
        while following == features:
            if depth == 0:
                return sums, worst, inside, ahead
            inside[path[depth]] += below[depth]
            below[depth - 1] += below[depth]
            following = path[depth] + 1
            depth -= 1
        depth += 1
        path[depth] = following
        top, bottom = tops[following], tops[following + 1]
        # At the size limit nothing more is added, so the later features' rows are not needed.
        first = bottom if depth + 1 == depths and cells == 1 else 1
        for group in range(groups):
            source = starts[depth - 1] + group * strides[depth - 1]
            target = starts[depth] + group * strides[depth]
            for pivot in range(top - 1, bottom - 1, -1):
                add_term(work, source, target, pivot, first)
                source = target


@kernel
def _enter(
    leaders: Leaders, place: int, score: float, path: Integers, depth: int, cell: int
) -> None:
    leaders.scores[place], leaders.cells[place] = score, cell
    for step in range(1, len(path)):
        leaders.paths[place, step - 1] = path[step] if step <= depth else -1


@kernel
def _last(scores: Floats, start: int) -> int:
    last = start
    for place in range(start, len(scores)):
        if scores[place] >= scores[last]:
            last = place
    return last
