"""Forecast intervals, from the errors of the backtest."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, special

_QUANTILES = 2000
"""The most errors that a saved model keeps."""


@dataclass(frozen=True)
class Widths:
    """An interval's half-width: a quantile of the errors, times its series' and horizon's scale."""

    growth: Floats
    """The typical error at each horizon. It never falls."""
    errors: Floats
    """The absolute errors over their scale and `growth`, ascending."""
    forecasts: int
    """How many forecasts of a series they come from."""

    @classmethod
    def of(cls, errors: Floats, ahead: Integers, horizon: int, forecasts: int) -> Widths:
        """Learn from scaled absolute `errors`, each made so many periods `ahead`."""
        counts = np.bincount(ahead, minlength=horizon + 1)[1:]
        means = np.bincount(ahead, errors, horizon + 1)[1:] / np.maximum(counts, 1)
        steps, is_tested = np.arange(1, horizon + 1), means > 0
        power = 0.5
        if is_tested.sum() > 1:
            power = np.polyfit(np.log(steps[is_tested]), np.log(means[is_tested]), 1)[0]
        growth = steps ** np.clip(power, 0.05, 1)
        ratios = np.sort(errors / growth[ahead - 1])
        if len(ratios) > _QUANTILES:
            ratios = np.quantile(ratios, np.arange(1, _QUANTILES + 1) / (_QUANTILES + 1))
        return cls(growth, ratios, forecasts)

    def at(self, level: float) -> Floats:
        """The half-width at each horizon, for a series whose scale is 1."""
        rank = int(np.ceil(level * (len(self.errors) + 1)))
        normal = special.ndtri((1 + level) / 2)
        student = special.stdtrit(self.forecasts, (1 + level) / 2)
        if rank > len(self.errors):
            spread = np.sqrt(np.mean(self.errors**2))
            return np.asarray(max(student * spread, self.errors[-1]) * self.growth)
        return np.asarray(self.errors[rank - 1] * student / normal * self.growth)
