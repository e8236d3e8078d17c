"""Scoring every subset of some features depth first, keeping only a summary of the scores.

The walk decides only the middle features. At each of its nodes, every combination of the first few
features (one per vector lane) and of the last few (by unrolled code) is scored at once. Each such
combination is called a cell.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Floats, Integers
from foldwise.core.compiling import kernel, subroutine
from foldwise.tabular.selection.criteria import ScoreFormula
from foldwise.tabular.selection.distribution import BINS, ScoreBins
from foldwise.tabular.selection.gram.kernels import LANES, vectors


class BestSubsets(NamedTuple):
    """The best subsets so far. The first slots hold the best of each size, and the rest the best
    overall."""

    scores: Floats
    paths: Integers
    """Slots by depths: the features that the walk added, padded with -1."""
    cells: Integers


class _Walk(NamedTuple):
    """The kernel's working arrays. Allocating them inside it would double its compile time."""

    matrices: Floats
    """The eliminated matrices of each depth and group of lanes, one after another."""
    starts: Integers
    strides: Integers
    """Where each depth's matrices start, and how long each is."""
    path: Integers
    below: Floats
    """By depth: the feature that was added, and the sum of the scores under it so far."""
    thresholds: Floats
    """By depth and cell: the score to beat for a place among the best."""
    scores: Floats
    ranks: Floats
    counters: Integers
    """`scores`, `ranks` and these hold a value for each cell of the current node. A counter is
    the cell's index into the flattened histogram."""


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
    cells, rows = len(cell_sizes), np.append(tops[0], tops[: depths - 1])
    strides = rows * (rows + 1) * LANES
    starts = np.append(0, len(roots) * strides.cumsum())
    sums, worst, thresholds = _aligned_zeros(3 * depths * cells).reshape(3, depths, cells)
    worst[:], thresholds[:] = -np.inf, np.inf
    walk = _Walk(
        _aligned_zeros(starts[-1]),
        starts,
        strides,
        np.full(depths, -1),
        np.zeros(depths),
        thresholds,
        _aligned_zeros(max(cells, LANES)),
        _aligned_zeros(max(cells, LANES)),
        np.empty(cells, np.uint32),
    )
    walk.matrices[: roots.size] = roots.ravel()
    inside, cell_sizes = np.zeros(len(tops) - 1), cell_sizes.astype(np.int32)
    summary = histogram, sums, worst, inside
    ahead = _walk(walk, len(roots), tops, cell_sizes, formula, bins, best, *summary)
    return sums, worst, inside, ahead


def _aligned_zeros(count: int) -> Floats:
    """Allocate zeros, aligned so that no SIMD vector straddles two cache lines."""
    spare = np.zeros(count + LANES)
    return spare[-spare.ctypes.data // spare.itemsize % LANES :][:count]


@kernel(error_model="numpy", fastmath={"reassoc", "nsz", "contract"})
def _walk(
    walk: _Walk,
    groups: int,
    tops: Integers,
    cell_sizes: Integers,
    formula: ScoreFormula,
    bins: ScoreBins,
    best: BestSubsets,
    histogram: Integers,
    sums: Floats,
    worst: Floats,
    inside: Floats,
) -> int:
    work, starts, strides, path, below, thresholds, scores, ranks, counters = walk
    offsets, slopes, logarithmic, floor, _ = formula
    best_scores, best_paths, best_cells = best
    depths, features, cells, sizes = len(path), len(inside), len(cell_sizes), len(histogram) // BINS
    depth, ahead, filled, last = 0, 0, sizes, sizes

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
        if len(offsets):
            if cells > 1:
                vectors.add_tail_ranks(work, starts[depth], ranks)
            else:
                vectors.add_rank(work, starts[depth], ranks)
            for cell in range(cells):
                rank, error = int(ranks[cell]), scores[cell] if scores[cell] > floor else floor
                loss = np.log(error) if logarithmic else error
                scores[cell] = offsets[rank] + slopes[rank] * loss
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
            counters[cell] = (cell_sizes[cell] + depth) * BINS + np.int32(position)
        for cell in range(cells):
            histogram[counters[cell]] += 1
        if contenders:
            for cell in range(cells):
                size, score = depth + cell_sizes[cell], scores[cell]
                if score < best_scores[size]:
                    best_scores[size], best_cells[size] = score, cell
                    _store(best_paths, size, path, depth)
                if score < best_scores[last]:
                    best_scores[last], best_cells[last] = score, cell
                    _store(best_paths, last, path, depth)
                    filled += 1
                    last = filled if filled < len(best_scores) else _worst_slot(best_scores, sizes)
                of_size, overall = best_scores[size], best_scores[last]
                thresholds[depth, cell] = of_size if of_size > overall else overall
        for cell in range(cells):
            scores[cell] = 0.0

        # Go to the next node: a child if there is one, else a later sibling of an ancestor.
        following = path[depth] + 1 if depth + 1 < depths else features
        while following == features:
            if depth == 0:
                return ahead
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


@subroutine
def _store(paths: Integers, slot: int, path: Integers, depth: int) -> None:
    """Copy the current path into a slot of `BestSubsets.paths`."""
    for step in range(1, len(path)):
        paths[slot, step - 1] = path[step] if step <= depth else -1


@subroutine
def _worst_slot(scores: Floats, start: int) -> int:
    """Find the slot from `start` on with the highest score, which is the next to be replaced."""
    last = start
    for position in range(start, len(scores)):
        if scores[position] >= scores[last]:
            last = position
    return last
