"""Whether one set of predictions is really worse than another on the same rows."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, special
from foldwise.metrics.base import Metric, Predictions, metric_named
from foldwise.metrics.sampling import Sampling

_LEVEL = 0.05
_DRAWS, _BUCKETS = 4000, 256
_MOST_CAPPED = 10
_BEYOND_DOUBT = 100
"""A statistic so large that a second pass over the rows is not worth its time."""


class RowScores(NamedTuple):
    """A candidate's test rows, each with its part in the candidate's loss."""

    rows: Integers
    losses: Floats
    clusters: Integers | None
    train_rows: float
    test_set: bytes
    """Equal for candidates that were scored on the same rows, target values and weights."""
    weights: Floats | None = None

    @property
    def nbytes(self) -> int:
        return 4 * self.losses.nbytes


def row_losses(metric: Metric, predictions: Predictions) -> Floats:
    """A value per row, lower for better, whose weighted mean orders runs as the metric does."""
    metric = metric_named(metric.compared_as) if metric.compared_as else metric
    with np.errstate(all="ignore"):
        score, influence = metric.score(predictions), metric.influence(predictions)
        centred = influence - predictions.mean(influence)
    is_rising = metric.loss(math.nextafter(score, math.inf)) > metric.loss(score)
    return metric.loss(score) + (centred if is_rising else -centred)


def paired_statistic(sampling: Sampling, better: Floats, worse: Floats) -> float:
    """The evidence that the second of two sets of row losses is higher, as a t statistic.

    A plain t test fails on an erratic run: one wild row raises the standard error as fast as the
    gap, so the statistic stays near 1. This is the larger of two statistics that have no such flaw.
    """
    differences = worse - better
    gap = float(differences @ sampling.weights)
    # Two routes to one model differ by rounding alone, which no test should count.
    if not gap > 1e-9 * np.abs(better).mean() or len(sampling.shares) < 2:
        return 0.0
    if (statistic := _beyond_own_spread(gap, sampling, better)) > _BEYOND_DOUBT:
        return statistic
    parts = sampling.totals(differences) / gap + sampling.shares
    return max(_capped_t(parts, sampling.shares, sampling.overlap), statistic)


def paired_tests(best: RowScores, others: Iterable[RowScores]) -> tuple[list[float], float]:
    """Each other's two-sided p-value against the best, and the least that counts as a tie.

    With many others, one is likely to look different by chance. Bonferroni's bound would overrate
    that where they are alike, as along a path of alphas, so the threshold comes from the largest
    statistic in a Gaussian multiplier bootstrap.
    """
    p_values, largest = [], np.zeros(_DRAWS)
    for other in others:
        clusters = best.clusters if other.clusters is None else other.clusters
        train_rows = min(other.train_rows, best.train_rows)
        sampling = Sampling.of(other.rows, clusters, train_rows, best.weights)
        statistic = paired_statistic(sampling, best.losses, other.losses)
        p_values.append(float(2 * special.stdtr(sampling.df, -statistic)))
        if statistic:
            totals = _bucketed(sampling.totals(other.losses - best.losses))
            draws = _multipliers()[:, : len(totals)] @ totals / (np.linalg.norm(totals) or 1)
            largest = np.maximum(largest, np.abs(draws))
    threshold = 2 * special.ndtr(-np.quantile(largest, 1 - _LEVEL))
    return p_values, float(np.clip(threshold, _LEVEL / max(len(p_values), 1), _LEVEL))


def _capped_t(parts: Floats, shares: Floats, overlap: float) -> float:
    """The largest t statistic with the worst few units, or none, capped at the next worst.

    A cap can only favour the run under test, so a run that still loses has truly lost. `parts` are
    the units' parts in the gap.
    """
    means, count = parts / shares, len(parts)
    few = min(count // 10, _MOST_CAPPED) + 1
    worst = np.argpartition(means, -few)[-few:]
    # A row for each cap, and a column for each of the worst units.
    capped = np.minimum(means[worst], means[worst, None]) * shares[worst]
    rest, rest_shares = np.delete(parts, worst), np.delete(shares, worst)
    gaps = rest.sum() + capped.sum(axis=1)
    squares = rest @ rest - 2 * gaps * (rest @ rest_shares) + gaps**2 * (rest_shares @ rest_shares)
    squares += ((capped - gaps[:, None] * shares[worst]) ** 2).sum(axis=1)
    variances = np.maximum(squares, 1e-300) * count / (count - 1) * (1 + overlap)
    return float((gaps / np.sqrt(variances)).max())


def _beyond_own_spread(gap: float, sampling: Sampling, better: Floats) -> float:
    """The gap over a generous bound on its standard error, were both runs like the better one.

    The bound comes from the better run's interval, so the other's wild rows cannot raise it. Twice
    that run's error would do if it were known; the third allows for a lucky sample.
    """
    std_error = sampling.uncertainty(better)[2] / sampling.critical_value
    return gap / (3 * std_error) if std_error > 0 else 0.0


def _bucketed(totals: Floats) -> Floats:
    """Many units pooled into a few, to bound the cost of a test."""
    return np.bincount(np.arange(len(totals)) % _BUCKETS, totals).astype(float)


@cache
def _multipliers() -> Floats:
    return np.random.RandomState(0).standard_normal((_DRAWS, _BUCKETS))
