"""A panel's series on the scale that models see, with their rolling means and seasonal profiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import np, special
from foldwise.forecasting.panel import Panel, mean_change

# These two, like the other constants of the forecasts, were chosen on the tuning sets of
# benchmarks/series_sets.py.
SEASON_DECAY = 0.8
"""The weight of a cycle in a seasonal profile, relative to the cycle after it."""
RECENCY = 3
"""A series' last period counts e to this power times as much as its first."""


def recursive_filter(values: Floats, feedback: Sequence[float]) -> Floats:
    """Solve y[t] + feedback[0] y[t - 1] + feedback[1] y[t - 2] + ... = values[t] along each row.

    As a banded system it needs no `scipy.signal`, whose import takes longer than a small run.
    """
    from scipy.linalg.lapack import dtbtrs

    bands = np.tile([1.0, *feedback], (values.shape[1], 1))
    return np.asarray(dtbtrs(bands.T, values.T, uplo="L", diag="U")[0].T)


@dataclass(frozen=True)
class Scaling:
    """Puts series of any size on one scale, on which a typical seasonal change is 1.

    A series that has always been positive first gets a Box-Cox transformation, since its swings
    grow with its level. Each array is a column, with a value per series.
    """

    power: float
    is_positive: Flags
    unit: Floats
    spread: Floats

    @classmethod
    def of(cls, panel: Panel, power: float) -> Scaling:
        is_positive = panel.filled.min(axis=1, keepdims=True) > 0
        unit = np.where(is_positive, panel.filled[:, -1:], panel.scale[:, None])
        scaling = cls(power, is_positive, unit, np.ones_like(unit))
        values = scaling.apply(panel.values)
        spread = mean_change(values, panel.season)
        if not spread.all():
            spread = np.where(spread > 0, spread, mean_change(values, 1))
        # A series that has never changed gets so small a spread that it stays where it is.
        return replace(scaling, spread=np.maximum(spread, 1e-9)[:, None])

    def apply(self, values: Floats) -> Floats:
        values = values / self.unit
        with np.errstate(all="ignore"):  # `special.boxcox` takes seven times as long.
            bent = (values**self.power - 1) / self.power if self.power else np.log(values)
        return np.where(self.is_positive, bent, values) / self.spread

    def invert(self, scaled: Floats) -> Floats:
        values = scaled * self.spread
        positive = special.inv_boxcox(np.maximum(values, -1 / (self.power or 1e-3)), self.power)
        return np.where(self.is_positive, positive, values) * self.unit


@dataclass(frozen=True)
class History:
    """Series with no gaps, as series by periods. A series is constant before it starts."""

    values: Floats
    starts: Integers

    @cached_property
    def _sums(self) -> Floats:
        return np.asarray(np.cumulative_sum(self.values, axis=1, include_initial=True))

    @property
    def ages(self) -> Integers:
        """How many periods each value is after its series' first. Earlier ones are negative."""
        return np.arange(self.values.shape[1]) - self.starts[:, None]

    def less(self, seasonal: Floats) -> History:
        """The series with a `seasonal` part taken out."""
        values = self.values - seasonal
        first = values[np.arange(len(values)), self.starts]
        return History(np.where(self.ages < 0, first[:, None], values), self.starts)

    def at(self, series: Integers, periods: Integers) -> Floats:
        """The value in each of `periods`, or the first value if that is before the start."""
        return self.values[series, np.maximum(periods, 0)]

    def mean(self, series: Integers, ends: Integers, window: int) -> Floats:
        """The mean of the `window` periods up to each of `ends`, or of as many as there are."""
        first = np.maximum(ends + 1 - window, np.minimum(self.starts[series], ends))
        totals = self._sums[series, ends + 1] - self._sums[series, first]
        return np.asarray(totals / (ends + 1 - first))

    def excess(self, series: Integers, periods: Integers, origins: Integers, season: int) -> Floats:
        """How far each of `periods` lay from the mean of the season around it, as seen at its
        origin. It is 0 until a whole season has been seen."""
        first_end = self.starts[series] + season - 1
        ends = np.minimum(np.maximum(periods + season // 2, first_end), origins)
        excess = self.at(series, periods) - self.mean(series, ends, season)
        return np.where((origins >= first_end) & (periods >= self.starts[series]), excess, 0)

    def _excesses(self, season: int) -> Floats:
        count, length = self.values.shape
        series, periods = np.arange(count)[:, None], np.arange(length)
        return self.excess(series, periods, np.array(length - 1), season)

    def running_profile(self, season: int) -> tuple[Floats, Floats]:
        """For each period, the mean `excess` of the cycles before it, and their total weight.

        No value depends on its own period or a later one.
        """
        excesses, has_begun, length = self._excesses(season), self.ages >= 0, self.values.shape[1]
        totals, weights = np.zeros((2, *excesses.shape))
        for start in range(season, length, season):
            now = slice(start, min(start + season, length))
            before = slice(now.start - season, now.stop - season)
            totals[:, now] = excesses[:, before] + SEASON_DECAY * totals[:, before]
            weights[:, now] = has_begun[:, before] + SEASON_DECAY * weights[:, before]
        return totals / np.maximum(weights, 1), weights

    def final_profile(self, season: int, horizon: int) -> Floats:
        """One pattern from the whole history, repeated over it and `horizon` more periods.

        It is shrunk toward zero by the share of its variance that noise would explain.
        """
        count, length = self.values.shape
        cycles = -(-length // season)
        excesses, has_begun = (
            np.pad(table, ((0, 0), (cycles * season - length, 0))).reshape(count, cycles, season)
            for table in (self._excesses(season), (self.ages >= 0).astype(float))
        )
        weights = has_begun * SEASON_DECAY ** np.arange(cycles)[::-1, None]
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
        pattern = (weights * excesses).sum(axis=1)
        pattern -= pattern.mean(axis=1, keepdims=True)
        share = (weights**2).sum(axis=1)  # One over the effective number of cycles.
        variance = (weights * (excesses - pattern[:, None]) ** 2).sum(axis=1)
        noise = (variance * share).mean(axis=1) / np.maximum(1 - share.mean(axis=1), 1e-9)
        kept = np.maximum(1 - noise / np.maximum((pattern**2).mean(axis=1), 1e-12), 0)
        return np.asarray(kept[:, None] * pattern)[:, np.arange(-length, horizon) % season]
