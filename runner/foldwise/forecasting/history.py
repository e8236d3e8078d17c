"""A panel's series on the scale that models see, with their rolling means and seasonal profiles."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import np
from foldwise.forecasting.panel import Panel, mean_change

_SEASON_DECAY = 0.8
"""The weight of a cycle in a seasonal profile, relative to the cycle after it."""


@dataclass(frozen=True)
class Scaling:
    """Puts series of any size on one scale, on which a typical change is about 1.

    A series that has always been positive is logged first, since its swings grow with its level.
    """

    is_logged: Flags
    centre: Floats
    spread: Floats
    """Each is a column, with a value per series."""

    @classmethod
    def of(cls, panel: Panel) -> Scaling:
        is_logged = (panel.filled > 0).all(axis=1, keepdims=True)
        values = np.log(panel.values, out=panel.values.copy(), where=is_logged)
        spread = mean_change(values, panel.season)
        spread = np.where(spread > 0, spread, mean_change(values, 1))
        fallback = np.where(is_logged[:, 0], 0.1, panel.scale)
        centre = np.nan_to_num(values[np.arange(len(values)), panel.starts])
        return cls(is_logged, centre[:, None], np.where(spread > 0, spread, fallback)[:, None])

    def apply(self, values: Floats) -> Floats:
        return np.asarray(
            (np.log(values, out=values.copy(), where=self.is_logged) - self.centre) / self.spread
        )

    def invert(self, scaled: Floats) -> Floats:
        values = scaled * self.spread + self.centre
        return np.asarray(np.exp(values, out=values, where=self.is_logged))


@dataclass(frozen=True)
class History:
    """Series with no gaps. Whatever a method gives for a period uses no later value."""

    values: Floats
    """Series by periods. A series is constant before it starts."""
    starts: Integers

    @cached_property
    def _sums(self) -> Floats:
        return np.asarray(np.cumulative_sum(self.values, axis=1, include_initial=True))

    def at(self, series: Integers, periods: Integers) -> Floats:
        """The value in each of `periods`, or the first value if that is before the start."""
        return self.values[series, np.maximum(periods, 0)]

    def mean(self, series: Integers, ends: Integers, window: int) -> Floats:
        """The mean of the `window` periods up to each of `ends`, or of as many as there are."""
        first = np.clip(ends + 1 - window, np.minimum(self.starts[series], ends), None)
        return np.asarray(
            (self._sums[series, ends + 1] - self._sums[series, first]) / (ends + 1 - first)
        )

    def seasonal_lag(
        self, series: Integers, periods: Integers, origins: Integers, season: int
    ) -> Floats:
        """How far each of `periods` lay from the mean of the season around it, as seen at its
        origin. It is 0 until a whole season has been seen."""
        first_end = self.starts[series] + season - 1
        ends = np.minimum(np.maximum(periods + season // 2, first_end), origins)
        excess = self.at(series, periods) - self.mean(series, ends, season)
        return np.where((origins >= first_end) & (periods >= self.starts[series]), excess, 0)

    def profile(self, season: int) -> tuple[Floats, Floats]:
        """For each period, the mean of `seasonal_lag` over earlier cycles, and its weight."""
        count, length = self.values.shape
        series, periods = np.arange(count)[:, None], np.arange(length)[None]
        lags = self.seasonal_lag(series, periods, np.array(length - 1), season)
        has_begun = periods >= self.starts[:, None]
        totals, weights = np.zeros((2, count, length))
        for start in range(season, length, season):
            now = slice(start, min(start + season, length))
            before = slice(now.start - season, now.stop - season)
            totals[:, now] = lags[:, before] + _SEASON_DECAY * totals[:, before]
            weights[:, now] = has_begun[:, before] + _SEASON_DECAY * weights[:, before]
        return totals / np.maximum(weights, 1), weights

    def seasonal_pattern(self, season: int, horizon: int) -> Floats:
        """One repeating pattern from the whole history, for each period and `horizon` more."""
        count, length = self.values.shape
        if season == 1:
            return np.zeros((count, length + horizon))
        series, periods = np.arange(count)[:, None], np.arange(length)[None]
        lags = self.seasonal_lag(series, periods, np.array(length - 1), season)
        cycles = -(-length // season)

        def folded(table):
            return np.pad(table, ((0, 0), (cycles * season - length, 0))).reshape(
                count, cycles, season
            )

        lags = folded(lags)
        weights = (
            folded(periods >= self.starts[:, None])
            * (Q["decay"] ** np.arange(cycles)[::-1])[:, None]
        )
        total = np.maximum(weights.sum(axis=1), 1e-12)
        pattern = (weights * lags).sum(axis=1) / total
        pattern -= pattern.mean(axis=1, keepdims=True)
        share = (weights**2).sum(axis=1) / total**2
        variance = (weights * (lags - pattern[:, None]) ** 2).sum(axis=1) / total
        noise = (variance * share).mean(axis=1) / np.maximum(1 - share.mean(axis=1), 1e-9)
        kept = np.clip(1 - Q["shrink"] * noise / np.maximum((pattern**2).mean(axis=1), 1e-12), 0, 1)
        return (kept[:, None] * pattern)[:, np.arange(-length, horizon) % season]


Q = {"decay": 0.8, "shrink": 1.0}
