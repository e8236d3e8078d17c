"""Paired tests of whether one run predicts worse than another on the same rows."""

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
"""The family-wise significance level."""
_DRAWS, _BUCKETS = 4000, 256
"""The draws of the multiplier bootstrap, and the most sums that the units are pooled into."""
_MOST_CAPPED = 10
"""The most units whose differences `_capped_t` winsorises."""
_CERTAIN_T = 100
"""A t statistic above this is significant anyway, so the second statistic is not computed."""


class RowScores(NamedTuple):
    """A run's test rows, with each row's loss."""

    rows: Integers
    losses: Floats
    clusters: Integers | None
    train_rows: float
    test_set: bytes
    """A hash that is equal for runs that were scored on the same rows, targets and weights."""
    weights: Floats | None = None

    @property
    def nbytes(self) -> int:
        return 4 * self.losses.nbytes


def row_losses(metric: Metric, predictions: Predictions) -> Floats:
    """Per-row losses, lower for better, whose weighted mean ranks runs as `metric` does."""
    metric = metric_named(metric.compared_as) if metric.compared_as else metric
    with np.errstate(all="ignore"):
        score, influence = metric.score(predictions), metric.influence(predictions)
        centred = influence - predictions.mean(influence)
    is_rising = metric.loss(math.nextafter(score, math.inf)) > metric.loss(score)
    return metric.loss(score) + (centred if is_rising else -centred)


def paired_statistic(sampling: Sampling, better: Floats, worse: Floats) -> float:
    """A t statistic for the hypothesis that the losses `worse` exceed the losses `better`.

    A plain paired t test has no power against a run with outliers: one extreme row raises the
    standard error as fast as the mean difference, so t stays near 1. This returns the larger of two
    statistics that avoid that.
    """
    differences = worse - better
    gap = float(differences @ sampling.weights)
    # Two ways of fitting the same model differ only by rounding, which must count as a tie.
    if not gap > 1e-9 * np.abs(better).mean() or len(sampling.shares) < 2:
        return 0.0
    if (statistic := _conservative_t(gap, sampling, better)) > _CERTAIN_T:
        return statistic
    parts = sampling.totals(differences) / gap + sampling.shares
    return max(_capped_t(parts, sampling.shares, sampling.overlap), statistic)


def paired_tests(best: RowScores, others: Iterable[RowScores]) -> tuple[list[float], float]:
    """Test each of `others` against `best`.

    Returns their two-sided p-values, and the smallest p-value that still counts as a tie. That
    threshold corrects for multiple comparisons. Bonferroni's correction is too strict for similar
    runs, such as a path of alphas, so it comes from the maximum statistic in a Gaussian multiplier
    bootstrap.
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
    """The largest t statistic over winsorising none, or up to a few, of the worst units.

    Winsorising can only favour the run under test, so a difference that remains is real. `parts`
    are the units' contributions to the mean difference.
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


def _conservative_t(gap: float, sampling: Sampling, better: Floats) -> float:
    """The mean difference over a conservative standard error taken from the better run alone.

    The worse run's outliers then cannot inflate it. Twice the better run's standard error would
    bound that of the difference if it were known exactly, and the factor is 3 to allow for its own
    sampling error.
    """
    std_error = sampling.uncertainty(better)[2] / sampling.critical_value
    return gap / (3 * std_error) if std_error > 0 else 0.0


def _bucketed(totals: Floats) -> Floats:
    """Sum the units' totals into at most `_BUCKETS` buckets, to bound the cost of a test."""
    return np.bincount(np.arange(len(totals)) % _BUCKETS, totals).astype(float)


@cache
def _multipliers() -> Floats:
    return np.random.RandomState(0).standard_normal((_DRAWS, _BUCKETS))
