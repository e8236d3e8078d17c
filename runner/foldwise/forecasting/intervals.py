"""Forecast intervals, from the errors of the backtest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import np, special
from foldwise.forecasting.panel import Panel

_MOST_ERRORS = 2000
"""The most errors that a saved model keeps."""
_ORIGIN_DECAY = 0.7
"""The weight of an origin's errors, relative to the next origin's. An early forecast had less
history, and its series may have changed since. Chosen on the tuning sets of series_sets.py."""
_LEAST_POWER = 0.05
"""An interval grows at least as this power of the horizon, even if the backtest's errors do not."""
_USUAL = 0.98
"""Errors are capped at this quantile to measure their growth, so that one typo cannot set it."""


class Errors(NamedTuple):
    """The backtest's absolute errors over their MASE scales, and where each was made."""

    sizes: Floats
    series: Integers
    folds: Integers
    ahead: Integers

    def take(self, kept: Flags) -> Errors:
        return Errors(self.sizes[kept], self.series[kept], self.folds[kept], self.ahead[kept])


@dataclass(frozen=True)
class Widths:
    """A half-width is a quantile of `ratios`, times its series' scale and factor, and `growth`."""

    growth: Floats
    """How errors grow with the horizon: a power of it."""
    series: list[str]
    factors: Floats
    """How hard each of `series` was to forecast, and then 1 for any other."""
    ratios: Floats
    """Evenly spaced quantiles of the errors, each divided by its scale, factor and growth. Errors
    from recent origins count more."""
    forecasts: int
    """How many forecasts of a series they come from."""

    @classmethod
    def of(cls, errors: Errors, names: list[str], horizon: int) -> Widths:
        """Calibrate on the `errors` of the series called `names`."""
        growth = np.asarray(np.arange(1, horizon + 1) ** _power_of_horizon(errors))
        sizes = errors.sizes / growth[errors.ahead - 1]
        forecasts, at = np.unique(errors.folds * len(names) + errors.series, return_inverse=True)
        means, series = np.bincount(at, sizes) / np.bincount(at), forecasts % len(names)
        means /= means.mean() or 1
        # A factor is shrunk toward 1 by one forecast's worth. An error is judged by the factor
        # of its series' other forecasts, as a future one will be.
        totals, counts = (np.bincount(series, own, len(names)) + 1 for own in (means, None))
        ratios = sizes / ((totals[series] - means) / (counts[series] - 1))[at]
        kept = min(len(ratios), _MOST_ERRORS)
        weights = _ORIGIN_DECAY ** (errors.folds.max() - errors.folds)
        shares = np.arange(1, kept + 1) / (kept + 1)
        ratios = np.quantile(ratios, shares, weights=weights, method="inverted_cdf")
        return cls(growth, names, np.append(totals / counts, 1), ratios, len(forecasts))

    def margins(self, panel: Panel, level: float) -> Floats:
        """The half-width of each series' interval at each horizon."""
        sizes = panel.scale * self.factors[panel.positions_in(self.series)]
        return self.quantile(level) * np.outer(sizes, self.growth)

    def quantile(self, level: float) -> float:
        """The conformal quantile, widened as Student's t is for errors from few forecasts."""
        tail, rank = (1 + level) / 2, int(np.ceil(level * (len(self.ratios) + 1)))
        # The errors of one forecast are neither independent nor all alike.
        student = special.stdtrit(np.sqrt(self.forecasts * len(self.ratios)), tail)
        if rank > len(self.ratios):  # Too few errors to reach the level, so assume normal ones.
            return float(max(student * np.sqrt(np.mean(self.ratios**2)), self.ratios[-1]))
        return float(self.ratios[rank - 1] * student / special.ndtri(tail))


def coverage(errors: Errors, names: list[str], horizon: int, level: float) -> Floats:
    """Whether each error lies in the interval from the folds before its own. NaN in the first."""
    is_held = np.full(len(errors.sizes), np.nan)
    for fold in np.unique(errors.folds)[1:]:
        widths = Widths.of(errors.take(errors.folds < fold), names, horizon)
        own = errors.take(is_own := errors.folds == fold)
        margins = widths.quantile(level) * widths.factors[own.series] * widths.growth[own.ahead - 1]
        is_held[is_own] = own.sizes <= margins
    return is_held


def _power_of_horizon(errors: Errors) -> float:
    """The slope of the log of the mean error on the log of the horizon. A random walk has 0.5."""
    totals = np.bincount(errors.ahead, np.minimum(errors.sizes, np.quantile(errors.sizes, _USUAL)))
    if len(steps := np.flatnonzero(totals)) < 2:
        return 0.5
    means = totals[steps] / np.bincount(errors.ahead)[steps]
    return float(np.clip(np.polyfit(np.log(steps), np.log(means), 1)[0], _LEAST_POWER, 1))
