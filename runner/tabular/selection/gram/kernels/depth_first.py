"""Scoring every subset of some features depth first, keeping only a summary of the scores.

The walk decides only the middle features. At each of its nodes, every combination of the first few
features (one per vector lane) and of the last few (by unrolled code) is scored at once. Each such
combination is called a cell.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from runner.core.arrays import Floats, Integers
from runner.core.compiling import kernel
from runner.tabular.selection.criteria import ScoreFormula
from runner.tabular.selection.distribution import BINS, ScoreBins
from runner.tabular.selection.gram.kernels import LANES, vectors


class BestSubsets(NamedTuple):
    """The best of each size in the first slots, and the best overall in the rest."""

    scores: Floats
    paths: Integers
    """Slots by depths: the walked features, then -1."""
    cells: Integers


@kernel(error_model="numpy", fastmath={"reassoc", "nsz", "contract"})
def score_all_subsets(
    roots: Floats,
    tops: Integers,
    depths: int,
    cell_sizes: Integers,
    formula: ScoreFormula,
    bins: ScoreBins,
    best: BestSubsets,
    histogram: Integers,
) -> tuple[Floats, Floats, Floats, int]:
    """Fill `best` and `histogram`, for the subsets of fewer than `depths` walked features.

    `roots` holds a packed problem for each group of lanes, and errors add up over the groups. With
    one cell they add up over the lanes too. Feature f has rows `tops[f + 1]` to `tops[f] - 1`.
    Returns the sum and the greatest of the scores by depth and cell, the sum of the scores that
    hold each walked feature, and the number of scores below `bins.to_beat`.
    """
    groups, features, cells = len(roots), len(tops) - 1, len(cell_sizes)
    strides, starts = np.empty(depths, np.intp), np.zeros(depths + 1, np.intp)
    for depth in range(depths):
        rows = tops[max(depth - 1, 0)]
        strides[depth] = rows * (rows + 1) * LANES
        starts[depth + 1] = starts[depth] + groups * strides[depth]
    # `work` holds the eliminated matrices of each depth and group, one after another.
    work = np.empty(starts[depths])
    for offset, value in enumerate(roots.ravel()):
        work[offset] = value

    scores, ranks = np.zeros(max(cells, LANES)), np.zeros(max(cells, LANES))
    counters, first_counters = np.empty(cells, np.uint32), np.empty(cells, np.int32)
    for cell in range(cells):
        first_counters[cell] = cell_sizes[cell] * BINS
    sums, inside, below = np.zeros((depths, cells)), np.zeros(features), np.zeros(depths)
    worst, thresholds = np.full((depths, cells), -np.inf), np.full((depths, cells), np.inf)
    sizes = len(histogram) // BINS
    path, depth, ahead, filled, last = np.full(depths, -1), 0, 0, sizes, sizes

    while True:
        # Score the node's cells.
        for group in range(groups):
            offset = starts[depth] + group * strides[depth]
            if cells > 1:
                vectors.add_tail_errors(work, offset, scores)
            else:
                vectors.add_error(work, offset, scores)
        if cells == 1:
            for lane in range(1, LANES):
                scores[0] += scores[lane]
                scores[lane] = 0.0
        if len(formula.offsets):
            if cells > 1:
                vectors.add_tail_ranks(work, starts[depth], ranks)
            else:
                vectors.add_rank(work, starts[depth], ranks)
            for cell in range(cells):
                rank, error = int(ranks[cell]), max(scores[cell], formula.floor)
                loss = np.log(error) if formula.logarithmic else error
                scores[cell] = formula.offsets[rank] + formula.slopes[rank] * loss
                ranks[cell] = 0.0

        # Add them to the summary, in separate loops so that each can be vectorised.
        total, contenders = 0.0, 0
        for cell in range(cells):
            score = scores[cell]
            total += score
            ahead += score < bins.to_beat
            contenders += score < thresholds[depth, cell]
            sums[depth, cell] += score
            worst[depth, cell] = score if score > worst[depth, cell] else worst[depth, cell]
        below[depth] = total
        for cell in range(cells):
            position = (scores[cell] - bins.low) * bins.per_unit
            position = position if position > 0.0 else 0.0
            position = position if position < BINS - 1.0 else BINS - 1.0
            counters[cell] = first_counters[cell] + np.int32(position) + depth * BINS
        for cell in range(cells):
            histogram[counters[cell]] += 1
        if contenders:
            for cell in range(cells):
                size, score = depth + cell_sizes[cell], scores[cell]
                if score < best.scores[size]:
                    _store(best, size, score, path, depth, cell)
                if score < best.scores[last]:
                    _store(best, last, score, path, depth, cell)
                    filled += 1
                    last = filled if filled < len(best.scores) else _worst_slot(best.scores, sizes)
                thresholds[depth, cell] = max(best.scores[size], best.scores[last])
        for cell in range(cells):
            scores[cell] = 0.0

        # Go to the next node: a child if there is one, else a later sibling of an ancestor.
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
                vectors.add_term(work, source, target, pivot, first)
                source = target


@kernel
def _store(
    best: BestSubsets, slot: int, score: float, path: Integers, depth: int, cell: int
) -> None:
    best.scores[slot], best.cells[slot] = score, cell
    for step in range(1, len(path)):
        best.paths[slot, step - 1] = path[step] if step <= depth else -1


@kernel
def _worst_slot(scores: Floats, start: int) -> int:
    last = start
    for position in range(start, len(scores)):
        if scores[position] >= scores[last]:
            last = position
    return last
