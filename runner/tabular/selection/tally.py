"""What is kept of any number of scores, in constant memory.

A tally is `Arrays`, so that a shard's can be checkpointed:

    members, scores   the leading subsets, as flags by feature, and their scores
    histogram         sizes by bins
    total, worst      the sum and the greatest of the scores of each size
    inside            for each feature, the sum of the scores of the subsets that hold it
    ahead             how many scores are below the rival's
"""

from __future__ import annotations

from typing import Any, NamedTuple

from runner.core.arrays import Arrays, Flags, Floats
from runner.core.lazy import np
from runner.core.results import Table
from runner.tabular.selection.criteria import Criterion, shown
from runner.tabular.selection.grams import Subset, subset_of
from runner.tabular.selection.scope import Scope, subset_count

BINS = 128

_QUANTILES = {"min": 0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1}


class Scale(NamedTuple):
    """Equal bins from `low` on. The first and the last also take the scores beyond them."""

    low: float
    per_unit: float
    rival: float

    @classmethod
    def between(cls, low: float, high: float, rival: float) -> Scale:
        return cls(float(low), BINS / (float(high - low) or 1), float(rival))


def tallied(members: Flags, scores: Floats, sizes: int, scale: Scale) -> Arrays:
    size, worst = members.sum(axis=1), np.full(sizes, -np.inf)
    np.maximum.at(worst, size, scores)
    bins = np.clip((scores - scale.low) * scale.per_unit, 0, BINS - 1).astype(np.intp)
    return {
        "members": members,
        "scores": scores,
        "histogram": np.bincount(size * BINS + bins, minlength=sizes * BINS).reshape(sizes, BINS),
        "total": np.bincount(size, scores, sizes),
        "worst": worst,
        "inside": scores @ members,
        "ahead": np.array((scores < scale.rival).sum()),
    }


def merged(one: Arrays, other: Arrays, keep: int) -> Arrays:
    both = {key: np.concatenate([one[key], other[key]]) for key in ("members", "scores")}
    sums = {key: one[key] + other[key] for key in ("histogram", "total", "inside", "ahead")}
    return trimmed(both | sums | {"worst": np.maximum(one["worst"], other["worst"])}, keep)


def trimmed(tally: Arrays, keep: int) -> Arrays:
    """With only the best `keep` subsets and the best of each size, best first."""
    order = np.argsort(tally["scores"], kind="stable")
    wanted = np.arange(len(order)) < keep
    wanted[np.unique(tally["members"].sum(axis=1)[order], return_index=True)[1]] = True
    return tally | {key: tally[key][order[wanted]] for key in ("members", "scores")}


def contenders(tally: Arrays, keep: int) -> dict[Subset, float]:
    tally = trimmed(tally, keep)
    return dict(zip(map(subset_of, tally["members"]), tally["scores"].tolist(), strict=True))


def tables(
    tally: Arrays, scale: Scale, scope: Scope, features: tuple[str, ...], criterion: Criterion
) -> dict[str, Table]:
    """The distribution of the scores by size, and by feature."""
    sizes, counts = tally["members"].sum(axis=1), tally["histogram"].sum(axis=1)
    exact, filled = len(sizes) == scope.count, np.flatnonzero(counts)
    quantiles, bars = [], []
    for size in filled:
        own, heights = tally["scores"][sizes == size], tally["histogram"][size]
        edges = np.r_[-np.inf, scale.low + np.arange(1, BINS) / scale.per_unit, np.inf]
        edges, used = np.clip(edges, own.min(), tally["worst"][size]), np.flatnonzero(heights)
        ends = np.column_stack([edges[used], edges[used + 1]])
        bars.append((np.full(len(used), size), np.sort(shown(criterion, ends)), heights[used]))
        shares, above = list(_QUANTILES.values()), np.cumsum(heights[used])
        reached = np.column_stack([above - heights[used], above]).ravel() / counts[size]
        values = np.quantile(own, shares) if exact else np.interp(shares, reached, ends.ravel())
        quantiles.append(np.sort(shown(criterion, values)))
    of_size, ends, height = (np.concatenate(column) for column in zip(*bars, strict=True))
    return {
        "subset_sizes": {
            "size": filled,
            "count": counts[filled],
            **dict(zip(_QUANTILES, np.transpose(quantiles), strict=True)),
            "mean": shown(criterion, tally["total"][filled] / counts[filled]),
            "exact_quartiles": np.full(len(filled), exact),
        },
        "subset_histogram": {
            "size": of_size,
            "low": ends[:, 0],
            "high": ends[:, 1],
            "count": height,
        },
        "subset_features": {"feature": features, **_means(tally, scope, criterion)},
    }


def _means(tally: Arrays, scope: Scope, criterion: Criterion) -> dict[str, Any]:
    holding = np.full(len(scope.widths), float(scope.count))
    if scope.free:
        holding[list(scope.free)] = subset_count(len(scope.free) - 1, scope.room - 1)
    sides = {
        "mean_in": (tally["inside"], holding),
        "mean_out": (tally["total"].sum() - tally["inside"], scope.count - holding),
    }
    return {
        name: shown(criterion, total / np.where(count, count, np.nan))
        for name, (total, count) in sides.items()
    }
