"""Scoring a subtree of subsets with the compiled kernel. Importing this loads numba."""

from __future__ import annotations

from itertools import product

import numpy as np

from foldwise.core.arrays import Arrays, Flags, Floats, Integers
from foldwise.tabular.selection.criteria import ScoreFormula
from foldwise.tabular.selection.distribution import BINS, ScoreBins
from foldwise.tabular.selection.gram.elimination import eliminated
from foldwise.tabular.selection.gram.kernels import LANE_FEATURES, LANES, TAIL
from foldwise.tabular.selection.gram.kernels.depth_first import BestSubsets, score_all_subsets
from foldwise.tabular.selection.gram.scorer import GramScorer
from foldwise.tabular.selection.space import Subset, subset_count


def subtree_distribution(
    grams: GramScorer,
    formula: ScoreFormula,
    bins: ScoreBins,
    max_size: int,
    keep: int,
    base: list[int],
    rest: Subset,
    unrolled: bool,
) -> Arrays:
    """Score `base` plus each subset of `rest`, and return the summary that `distribution`
    describes.

    Subsets have at most `max_size` features, and the best `keep` are listed. If `unrolled`, the
    first features of `rest` vary across SIMD lanes and the last in unrolled code, so the
    kernel's depth-first walk covers only those between.
    """
    sizes, count, max_added = max_size + 1, len(grams.terms), min(max_size - len(base), len(rest))
    lanes, tail = (rest[:LANE_FEATURES], rest[-TAIL:]) if unrolled else ((), ())
    walked = np.array(rest[len(lanes) : len(rest) - len(tail)], np.intp)
    cells = np.zeros((1 << len(lanes + tail), count), bool)
    cells[:, base] = True
    cells[:, [*tail, *reversed(lanes)]] = list(product([0, 1], repeat=len(lanes + tail)))
    widths = [1 + len(tail), *(len(grams.terms[feature]) for feature in reversed(walked))]
    depths, cell_sizes = min(max_added, len(walked)) + 1, cells.sum(axis=1)
    slots = sizes + min(keep, subset_count(len(rest), max_added))
    best = BestSubsets(
        np.full(slots, np.inf), np.zeros((slots, depths - 1), np.intp), np.zeros(slots, int)
    )
    histogram = np.zeros((sizes, BINS), np.int64)
    sums, greatest, holding, ahead = score_all_subsets(
        _roots(grams, base, rest, len(lanes)),
        np.cumsum(widths)[::-1].copy(),
        depths,
        cell_sizes,
        formula,
        bins,
        best,
        histogram.ravel(),
    )
    size, worst = (np.arange(depths)[:, None] + cell_sizes).ravel(), np.full(sizes, -np.inf)
    np.maximum.at(worst, size, greatest.ravel())
    inside = sums.sum(axis=0) @ cells
    inside[walked] = holding
    members = cells[best.cells]
    slot, step = np.nonzero((best.paths >= 0) & (best.scores < np.inf)[:, None])
    members[slot, walked[best.paths[slot, step]]] = True
    distinct = _distinct(members, best.scores)
    return {
        "members": members[distinct],
        "scores": best.scores[distinct],
        "histogram": histogram,
        "total": np.bincount(size, sums.ravel(), sizes),
        "worst": worst,
        "inside": inside,
        "ahead": np.array(ahead),
    }


def _distinct(members: Flags, scores: Floats) -> Integers:
    """The filled slots, without repeats: a subset may be both the best of its size and overall."""
    packed, filled = np.packbits(members, axis=1), np.flatnonzero(scores < np.inf)
    return np.array(list({packed[slot].tobytes(): slot for slot in filled}.values()), np.intp)


def _roots(grams: GramScorer, base: list[int], rest: Subset, choices: int) -> Floats:
    """Pack the kernel's starting matrices, in groups of `LANES`.

    There is one for each fold and each combination of the first `choices` features of `rest`.
    """
    A, B = (matrices[:, None] for matrices in grams.block([*base, *rest]))
    A, B, ranks = eliminated(A, B, len(grams.rows(base)))
    for feature in rest[:choices]:
        width = len(grams.terms[feature])
        a, b, steps = eliminated(A, B, width)
        A = np.concatenate([A[..., width:, width:], a], axis=1)
        B = np.concatenate([B[..., width:, width:], b], axis=1)
        ranks = np.concatenate([ranks, ranks + steps], axis=1)
    A[..., -1, -1] = ranks
    rows, columns = np.tril_indices(A.shape[-1])
    packed = np.stack([A[..., ~rows, ~columns], B[..., ~rows, ~columns]], axis=-1)
    packed = packed.reshape(ranks.size, -1)
    packed = np.pad(packed, [(0, -len(packed) % LANES), (0, 0)])
    return np.ascontiguousarray(packed.reshape(-1, LANES, packed.shape[1]).mT)
