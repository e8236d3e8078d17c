"""Conformal prediction intervals, calibrated on test residuals. They suit any model and task."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.error_scale import (
    Bands,
    ErrorFactor,
    Variable,
    design_effect,
    learn_factors,
    scale_of,
)
from foldwise.core.lazy import np
from foldwise.core.messages import Note
from foldwise.core.results import State

STORED_ERRORS = 10_000
"""The most residuals that a saved model keeps for calibration."""
_ERRORS_PER_BAND, _MOST_BANDS = 600, 10
"""Predictions are split into bands, each with its own quantile. These are the fewest independent
residuals that a band needs, and the most bands."""


@dataclass(frozen=True)
class ConformalInterval:
    """The prediction, plus or minus a quantile of the scaled residuals times the row's scale."""

    errors: Floats
    """Absolute residuals divided by their rows' scales, in one equal block per band."""
    factors: Sequence[ErrorFactor] = ()
    centres: Sequence[float] = (0.0,)
    """The median prediction of each band."""
    design_effect: float = 1.0

    @classmethod
    def restore(cls, state: State) -> ConformalInterval:
        stored = cls(**state)
        return replace(stored, factors=[ErrorFactor(**one) for one in state["factors"]])

    def state(self) -> State:
        return vars(self) | {"factors": [vars(factor) for factor in self.factors]}

    def margins(
        self, predicted: Floats, level: float, columns: Mapping[str, Variable] | None = None
    ) -> Floats:
        """Return each interval's half-width, or NaN if there are too few residuals for `level`.

        Args:
            predicted: The predictions.
            level: The coverage, such as 0.95.
            columns: The same rows' values of the columns that `factors` name.
        """
        scale = scale_of(self.factors, predicted, columns or {})
        return self.quantiles(predicted, level) * scale

    def quantiles(self, predicted: Floats, level: float) -> Floats:
        """Return the half-widths before they are multiplied by each row's scale."""
        bands = np.split(self.errors, len(self.centres))
        own = [self._quantile(errors, level) for errors in bands]
        if math.isnan(own[0]):
            return np.full(len(predicted), self._quantile(self.errors, level))
        return np.asarray(np.interp(predicted, self.centres, own))

    def why_empty(self, rows: Integers, level: float) -> Note:
        """Return a note that explains why these rows have no interval."""
        template = "no interval: {errors} test errors are too few for a level of {level:g}"
        if not len(self.errors):
            template = "no interval: the run has no test errors, so run it with a split"
        return Note("no_interval", rows, template, errors=len(self.errors), level=level)

    def _quantile(self, errors: Floats, level: float) -> float:
        """The conformal quantile. Its finite-sample correction counts one new row, or cluster."""
        count = len(errors)
        if round((count + 1) * level, 9) > count:
            return math.nan
        rank = min(max(math.ceil(round((count + self.design_effect) * level, 9)), 1), count) - 1
        return float(np.partition(errors, rank)[rank])


@dataclass(frozen=True)
class HeldOutErrors:
    """Out-of-fold residuals, with the variables that their size may depend on."""

    predicted: Floats
    errors: Floats
    candidates: Mapping[str | None, Bands] = field(default_factory=dict)
    """Those variables by column name. The key None stands for the prediction."""
    clusters: Integers | None = None
    periods: int = 0
    """If the clusters are blocks of time, the number of test periods."""
    weights: Floats | None = None
    """How much each row counts. Intervals then hold their share of the weight, not of the rows."""

    def interval(self) -> ConformalInterval:
        """Calibrate a conformal interval on all the residuals."""
        return self._calibrate(np.ones(len(self.errors), bool))[0]

    def checked_margins(self, interval: ConformalInterval, level: float) -> Floats:
        """Return each row's half-width when calibrated on other rows, so that coverage can be
        tested.

        Each half of the rows or clusters is calibrated on the other half. With time order, only the
        later half is, and the earlier rows get NaN.
        """
        used = {factor.column: self.candidates[factor.column] for factor in interval.factors}
        tested, margins = replace(self, candidates=used), np.full(len(self.errors), np.nan)
        units = np.arange(len(margins)) if self.clusters is None else self.clusters
        ranks = np.unique(units, return_inverse=True)[1]
        halves = [ranks < ranks.max() / 2] if self.periods else [ranks % 2 == 0, ranks % 2 == 1]
        for kept in halves:
            if kept.any():
                calibrated, scale = tested._calibrate(kept)
                margins[~kept] = calibrated.quantiles(self.predicted[~kept], level) * scale[~kept]
        return margins

    def _calibrate(self, kept: Flags) -> tuple[ConformalInterval, Floats]:
        """Calibrate on the `kept` rows. Returns the interval, and the scale of every row."""
        if not kept.any():
            return ConformalInterval(np.empty(0)), np.ones(len(kept))
        sizes = np.abs(self.errors)
        factors, scale = learn_factors(sizes, self.candidates, self.clusters, kept)
        ratios, predicted = (sizes / scale)[kept], self.predicted[kept]
        clusters = None if self.clusters is None else self.clusters[kept]
        if clusters is not None and self.periods:
            ratios *= _trend_factors(ratios, clusters, self.periods)
        effect = design_effect(np.sqrt(ratios), clusters)
        if self.weights is not None:
            weights = self.weights[kept]
            effect *= float(len(weights) * (weights @ weights) / weights.sum() ** 2)
            at = _resampled(ratios, weights)
            ratios, predicted = ratios[at], predicted[at]
        count = min(max(int(len(ratios) / effect / _ERRORS_PER_BAND), 1), _MOST_BANDS)
        if count == 1 or np.ptp(predicted) == 0:
            return ConformalInterval(np.sort(ratios), factors, design_effect=effect), scale
        # Scaling evens out the residuals' size but not their shape, so each band gets a quantile.
        bands = np.argsort(predicted, kind="stable")[len(ratios) % count :].reshape(count, -1)
        centres = predicted[bands[:, bands.shape[1] // 2]].tolist()
        return ConformalInterval(np.sort(ratios[bands]).ravel(), factors, centres, effect), scale


def _resampled(values: Floats, weights: Floats) -> Integers:
    """The positions of evenly spaced weighted quantiles of `values`, one for each value."""
    order = np.argsort(values, kind="stable")
    totals = np.cumsum(weights[order])
    evenly = (np.arange(len(order)) + 0.5) * totals[-1] / len(order)
    return np.asarray(order[np.searchsorted(totals, evenly)])


def _trend_factors(ratios: Floats, times: Integers, periods: int) -> Floats:
    """Return factors that bring each error to the size expected in the next period.

    Errors that grow are projected to its middle. Errors that fall are never projected.
    """
    elapsed, roots = times - times.mean(), np.sqrt(ratios)
    slope = elapsed @ roots / (elapsed @ elapsed or 1)
    if not slope > 0:
        return _learning_factors(roots, times, periods)
    trend = np.maximum(roots.mean() + slope * elapsed, roots.mean() / 2)
    ahead = elapsed.max() + (np.ptp(times) + 1) / periods / 2
    return np.asarray(((roots.mean() + slope * ahead) / trend) ** 2)


def _learning_factors(roots: Floats, times: Integers, periods: int) -> Floats:
    """Return factors that shrink the errors of each early period to those of the later half.

    The first folds train on a small part of the rows, so they err more than the saved model will.
    """
    period = (times - times.min()) * periods // (np.ptp(times) + 1)
    is_early = period < periods // 2
    if is_early.all() or not (late := roots[~is_early].mean()) > 0:
        return np.ones(len(roots))
    own = np.bincount(period, roots)[period] / np.bincount(period)[period]
    return np.where(is_early, (late / np.maximum(own, late)) ** 2, 1)
