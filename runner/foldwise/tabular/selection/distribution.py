"""Summarising the scores of any number of subsets in constant memory.

A summary is a mapping of arrays, so that each subtree's can be checkpointed:

    members, scores   the best subsets, as flags by feature, and their scores
    histogram         the counts of scores, as subset sizes by bins
    total, worst      the sum and the greatest of the scores of each size
    inside            for each feature, the sum of the scores of the subsets that contain it
    ahead             how many scores are below `ScoreBins.to_beat`
"""

from __future__ import annotations

from typing import NamedTuple

from foldwise.core.arrays import Arrays, Flags, Floats
from foldwise.core.lazy import np
from foldwise.core.results import Table
from foldwise.tabular.selection.criteria import Criterion, criterion_values
from foldwise.tabular.selection.space import SearchSpace, Subset, subset_of

BINS = 128
"""The number of histogram bins for each subset size."""

_QUANTILES = {"min": 0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1}


class ScoreBins(NamedTuple):
    """Equal-width histogram bins from `low`. The end bins also count the scores outside the
    range."""

    low: float
    per_unit: float
    """The number of bins per unit of score."""
    to_beat: float
    """The score of forward search, whose rank among all subsets is reported."""

    @classmethod
    def between(cls, low: float, high: float, to_beat: float) -> ScoreBins:
        """Make `BINS` bins that cover `low` to `high`."""
        return cls(float(low), BINS / (float(high - low) or 1), float(to_beat))


def summarise(members: Flags, scores: Floats, sizes: int, bins: ScoreBins) -> Arrays:
    """Summarise the scores of some subsets, each a row of flags in `members`."""
    size, worst = members.sum(axis=1), np.full(sizes, -np.inf)
    np.maximum.at(worst, size, scores)
    index = np.clip((scores - bins.low) * bins.per_unit, 0, BINS - 1).astype(np.intp)
    return {
        "members": members,
        "scores": scores,
        "histogram": np.bincount(size * BINS + index, minlength=sizes * BINS).reshape(sizes, BINS),
        "total": np.bincount(size, scores, sizes),
        "worst": worst,
        "inside": scores @ members,
        "ahead": np.array((scores < bins.to_beat).sum()),
    }


def combine(one: Arrays, other: Arrays, keep: int) -> Arrays:
    """Merge the summaries of two disjoint sets of subsets, keeping the best `keep` subsets."""
    both = {key: np.concatenate([one[key], other[key]]) for key in ("members", "scores")}
    sums = {key: one[key] + other[key] for key in ("histogram", "total", "inside", "ahead")}
    return keep_best(both | sums | {"worst": np.maximum(one["worst"], other["worst"])}, keep)


def keep_best(summary: Arrays, keep: int) -> Arrays:
    """Trim a summary to its best `keep` subsets and the best of each size, sorted best first."""
    order = np.argsort(summary["scores"], kind="stable")
    wanted = np.arange(len(order)) < keep
    wanted[np.unique(summary["members"].sum(axis=1)[order], return_index=True)[1]] = True
    return summary | {key: summary[key][order[wanted]] for key in ("members", "scores")}


def best_scores(summary: Arrays, keep: int) -> dict[Subset, float]:
    """The scores of the best `keep` subsets and of the best of each size."""
    summary = keep_best(summary, keep)
    return dict(zip(map(subset_of, summary["members"]), summary["scores"].tolist(), strict=True))


def score_tables(
    summary: Arrays,
    bins: ScoreBins,
    space: SearchSpace,
    features: tuple[str, ...],
    criterion: Criterion,
) -> dict[str, Table]:
    """Build subset_sizes.csv, subset_histogram.csv and subset_features.csv from a summary."""
    sizes, counts = summary["members"].sum(axis=1), summary["histogram"].sum(axis=1)
    exact, filled = len(sizes) == space.count, np.flatnonzero(counts)
    quantiles, bars = [], []
    for size in filled:
        own, heights = summary["scores"][sizes == size], summary["histogram"][size]
        edges = np.r_[-np.inf, bins.low + np.arange(1, BINS) / bins.per_unit, np.inf]
        edges, used = np.clip(edges, own.min(), summary["worst"][size]), np.flatnonzero(heights)
        ends = np.column_stack([edges[used], edges[used + 1]])
        bars.append(
            (np.full(len(used), size), np.sort(criterion_values(criterion, ends)), heights[used])
        )
        shares, above = list(_QUANTILES.values()), np.cumsum(heights[used])
        reached = np.column_stack([above - heights[used], above]).ravel() / counts[size]
        values = np.quantile(own, shares) if exact else np.interp(shares, reached, ends.ravel())
        quantiles.append(np.sort(criterion_values(criterion, values)))
    of_size, ends, height = (np.concatenate(column) for column in zip(*bars, strict=True))
    return {
        "subset_sizes": {
            "size": filled,
            "count": counts[filled],
            **dict(zip(_QUANTILES, np.transpose(quantiles), strict=True)),
            "mean": criterion_values(criterion, summary["total"][filled] / counts[filled]),
            "exact_quartiles": np.full(len(filled), exact),
        },
        "subset_histogram": {
            "size": of_size,
            "low": ends[:, 0],
            "high": ends[:, 1],
            "count": height,
        },
        "subset_features": {"feature": features, **_means(summary, space, criterion)},
    }


def _means(summary: Arrays, space: SearchSpace, criterion: Criterion) -> dict[str, Floats]:
    """Each feature's mean score over the subsets that contain it, and over those that do not."""
    containing = space.containing()
    sides = {
        "mean_in": (summary["inside"], containing),
        "mean_out": (summary["total"].sum() - summary["inside"], space.count - containing),
    }
    return {
        name: criterion_values(criterion, total / np.where(count, count, np.nan))
        for name, (total, count) in sides.items()
    }
