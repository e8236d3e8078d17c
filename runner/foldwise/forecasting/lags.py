"""The table of lags: a row for a series, an origin and a number of periods ahead."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from foldwise.core.arrays import Arrays, Floats, Integers
from foldwise.core.lazy import np, pd
from foldwise.forecasting.history import RECENCY, SEASON_DECAY, History, Scaling, recursive_filter
from foldwise.forecasting.panel import Panel

_FEWEST_CASES, _MOST_CASES = 4_000, 30_000
"""A model is trained on about as many cases as the panel has values, within these bounds."""
_GOLDEN = 0.6180339887498949
"""The fractional parts of its multiples are spread more evenly than random numbers are."""
LIMIT = 30
"""The table is clipped to this many typical changes, which limits what an outlier can do."""


class Cases(NamedTuple):
    """Forecasts to learn from or to make: of which series, from which period, and how far ahead."""

    series: Integers
    origins: Integers
    ahead: Integers

    @property
    def periods(self) -> Integers:
        return self.origins + self.ahead

    def season_before(self, season: int) -> Integers:
        """The latest period up to each origin that is a whole number of seasons before its own."""
        return self.origins - (-self.ahead % season)

    @classmethod
    def coming(cls, panel: Panel) -> Cases:
        """The whole horizon of each series in turn."""
        series, ahead = np.divmod(np.arange(len(panel.values) * panel.horizon), panel.horizon)
        return cls(series, np.full(len(series), panel.length - 1), ahead + 1)

    @classmethod
    def past(cls, panel: Panel) -> Cases:
        """A systematic sample of the forecasts whose outcome is known, favouring recent ones."""
        # A forecast from a series' first season is unlike the ones that will be made.
        lengths = panel.ends - panel.starts + 1
        earliest = panel.starts + np.minimum(panel.season + 1, lengths // 3)
        series, periods = np.nonzero(panel.is_seen & (np.arange(panel.length) > earliest[:, None]))
        reach = np.minimum(periods - earliest[series], panel.horizon)
        size = int(min(reach.sum(), np.clip(len(series), _FEWEST_CASES, _MOST_CASES)))
        ages = (periods - panel.starts[series]) / lengths[series]
        totals = np.cumsum(reach * np.exp(RECENCY * ages))
        # The offsets keep the sample from falling in step with the series' lengths or the season.
        places = (np.arange(size) + np.arange(size) * 2**0.5 % 1) / max(size, 1)
        cells = np.searchsorted(totals, places * totals[-1:].sum())
        ahead = 1 + (np.arange(size) * _GOLDEN % 1 * reach[cells]).astype(int)
        return cls(series[cells], periods[cells] - ahead, ahead)


class _Cycle(NamedTuple):
    """One seasonal cycle of some series."""

    season: int
    history: History
    profile: Floats
    weights: Floats

    def excesses(self, cases: Cases) -> tuple[Floats, Floats]:
        """The seasonal excess of each case's period: in the last cycle, and on average."""
        before = cases.season_before(self.season)
        latest = self.history.excess(cases.series, before, cases.origins, self.season)
        cell = cases.series, np.maximum(before, 0)
        weight = SEASON_DECAY * self.weights[cell]
        return latest, (latest + weight * self.profile[cell]) / (1 + weight)


@dataclass(frozen=True)
class LagTable:
    """Makes features from a panel. But for its series' scale, a row uses nothing after its origin.

    Lags and means are seasonally adjusted, and measured from the series' level at the origin.
    """

    panel: Panel
    lags: int
    seasons: Collection[int]
    logged: Collection[str]
    """The other columns to use on the log scale."""

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.of(self.panel, power=0.5)

    def outcomes(self, cases: Cases) -> Floats:
        """The scaled value that each of some past `cases` should have forecast."""
        return self._history.at(cases.series, cases.periods)

    def rows(self, cases: Cases) -> tuple[Arrays, Floats]:
        """The features of `cases`, and the rough forecast that a model learns to correct."""
        series, origins, ahead = cases
        adjusted, cycle = self._adjusted, max(self.panel.season, 4)
        last, recent = adjusted.at(series, origins), adjusted.mean(series, origins, 3)
        level = (last + recent) / 2 if self.panel.season > 1 else last
        features = {
            f"lag_{lag}": adjusted.at(series, origins + 1 - lag) - level
            for lag in range(1, self.lags + 1)
        }
        for window in cycle, 3 * cycle:
            features[f"mean_{window}"] = adjusted.mean(series, origins, window) - level
        for alpha, smoothed in self._smoothed.items():
            features[f"smoothed_{alpha}"] = smoothed[series, origins] - level
        # One linear model serves every horizon, so these let an effect fade or grow with it.
        features["last_change_fading"] = (last - recent) / ahead
        features["mean_fading"] = features[f"mean_{cycle}"] / ahead
        features["mean_growing"] = features[f"mean_{3 * cycle}"] * ahead / self.panel.horizon
        features |= dict(self._trends(cases, cycle))
        rough = level + features["trend_long"]
        # One model serves every series too, so these let an effect depend on the kind of series.
        momentum, steadiness = (table[series, origins] for table in self._traits)
        features["momentum_short"] = momentum * (last - level - features["smoothed_50"])
        features["momentum_long"] = momentum * features["smoothed_20"]
        features["steady_trend"] = steadiness * features["trend"]
        features["steady_trend_long"] = steadiness * features["trend_long"]
        for own in self._cycles:
            latest, usual = own.excesses(cases)
            name = f"season_{own.season}"
            features |= {f"{name}_mean": usual, f"{name}_lag": latest - usual}
            features[f"{name}_at_origin"] = own.profile[series, origins]
            if own.season == self.panel.season:
                naive = self._history.at(series, cases.season_before(own.season))
                features["seasonal_naive"], rough = naive - level - usual, rough + usual
        features = {name: np.clip(column, -LIMIT, LIMIT) for name, column in features.items()}
        features["horizon"] = ahead.astype(float)
        return features | dict(self._calendar_terms(cases)) | dict(self._others(cases)), rough

    @cached_property
    def _history(self) -> History:
        return History(self.scaling.apply(self.panel.filled), self.panel.starts)

    @cached_property
    def _cycles(self) -> list[_Cycle]:
        """Each season, measured on what the one before leaves."""
        cycles, history = [], self._history
        for season in self.seasons:
            cycles.append(_Cycle(season, history, *history.running_profile(season)))
            history = history.less(cycles[-1].profile)
        return cycles

    @cached_property
    def _adjusted(self) -> History:
        is_seasonal = self.panel.season > 1
        return self._history.less(self._cycles[0].profile) if is_seasonal else self._history

    @cached_property
    def _smoothed(self) -> dict[int, Floats]:
        """Exponentially weighted means, by the percentage that the latest value has in them."""
        first = self._adjusted.values[:, :1]
        changes = self._adjusted.values - first
        return {p: first + recursive_filter(p / 100 * changes, [p / 100 - 1]) for p in (50, 20, 5)}

    @cached_property
    def _traits(self) -> tuple[Floats, Floats]:
        """So far in each series: the autocorrelation of its changes, and their net share."""
        values = self._adjusted.values
        changes = np.diff(values, axis=1, prepend=values[:, :1])
        products = changes * np.pad(changes[:, :-1], ((0, 0), (1, 0)))
        momentum = products.cumsum(axis=1) / (np.square(changes).cumsum(axis=1) + 1)
        return momentum, np.abs(values - values[:, :1]) / (np.abs(changes).cumsum(axis=1) + 1)

    def _trends(self, cases: Cases, cycle: int) -> Iterator[tuple[str, Floats]]:
        """The change by each case's period, if the mean of a season keeps to an earlier slope."""
        (series, origins, ahead), season = cases, self.panel.season
        longest = np.maximum(origins - self.panel.starts[series] - season + 1, 0)
        now = self._history.mean(series, origins, season)
        for name, most in ("trend_short", cycle // 2), ("trend", cycle), ("trend_long", None):
            span = np.clip(longest, 0, most)
            then = self._history.mean(series, origins - span, season)
            yield name, (now - then) / np.maximum(span, 1) * ahead

    def _calendar_terms(self, cases: Cases) -> Iterator[tuple[str, Floats]]:
        calendar = self.panel.calendar
        dates = calendar.times(np.arange(self.panel.length + self.panel.horizon))
        for part in calendar.date_parts:
            yield part, getattr(dates.dt, part).to_numpy(float)[cases.periods]

    def _others(self, cases: Cases) -> Iterator[tuple[str, np.ndarray]]:
        """The other columns. A number is measured from its own recent mean in the series."""
        panel, series, origins = self.panel, cases.series, cases.origins
        for name, table in (panel.known | panel.lagged).items():
            places = {"known": cases.periods} if name in panel.known else {}
            places["lag_1"] = origins
            if table.dtype == object:
                suffix, periods = next(iter(places.items()))
                yield f"{name}.{suffix}", table[series, periods]
                continue
            if name in panel.known and panel.season > 1:
                places["season_lag"] = cases.season_before(panel.season)
            elif name in panel.lagged:
                places["lag_2"] = origins - 1
                if panel.horizon > 1:
                    places["lag_horizon"] = cases.periods - panel.horizon
            if name in self.logged:
                table = np.log(np.where(table > 0, table, np.nan))
            recent = pd.DataFrame(table.T).rolling(max(panel.season, 8), 1).mean().to_numpy().T
            for suffix, periods in places.items():
                change = table[series, np.maximum(periods, 0)] - recent[series, origins]
                yield f"{name}.{suffix}", np.nan_to_num(change)
