"""The table of lags: a row for a series, an origin and a number of periods ahead."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from foldwise.core.arrays import Arrays, Floats, Integers
from foldwise.core.lazy import np, pd
from foldwise.forecasting.history import History, Scaling
from foldwise.forecasting.panel import Panel

MOST_ROWS, _FEWEST_ROWS = 40_000, 6_000
"""A model is trained on about as many rows as the panel has values, within these bounds."""
_LIMIT = 8
"""Features are clipped to this many typical changes, so that one outlier cannot steer a fit."""


class Cases(NamedTuple):
    """Forecasts to learn from or to make: of which series, from which period, and how far ahead."""

    series: Integers
    origins: Integers
    ahead: Integers

    @property
    def periods(self) -> Integers:
        return self.origins + self.ahead

    @classmethod
    def coming(cls, panel: Panel) -> Cases:
        """The whole horizon of each series in turn."""
        series, ahead = np.divmod(np.arange(len(panel.values) * panel.horizon), panel.horizon)
        return cls(series, np.full(len(series), panel.length - 1), ahead + 1)

    @classmethod
    def past(cls, panel: Panel, seed: int) -> Cases:
        """A sample of the forecasts whose outcome is in `panel`, in order of that outcome."""
        # A forecast from a series' first season is unlike the ones that will be made.
        lengths = panel.ends - panel.starts + 1
        earliest = panel.starts + np.minimum(panel.season + 1, lengths // 3)
        periods, series = np.nonzero(
            panel.is_seen.T & (np.arange(panel.length)[:, None] > earliest)
        )
        counts = np.minimum(periods - earliest[series], panel.horizon)
        ends, total = np.cumsum(counts), int(counts.sum())
        size = min(total, int(np.clip(len(periods), _FEWEST_ROWS, MOST_ROWS)))
        drawn = np.sort(np.random.default_rng(seed).choice(total, size, replace=False))
        cells = np.searchsorted(ends, drawn, "right")
        ahead = ends[cells] - drawn
        return cls(series[cells], periods[cells] - ahead, ahead)


@dataclass(frozen=True)
class LagTable:
    """Makes features from a panel. A row uses no value after its own origin, but for scaling."""

    panel: Panel
    lags: int
    logged: Collection[str]
    """The other columns to use on the log scale."""

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.of(self.panel)

    @cached_property
    def _history(self) -> History:
        return History(self.scaling.apply(self.panel.filled), self.panel.starts)

    @cached_property
    def _profile(self) -> tuple[Floats, Floats]:
        return self._history.profile(self.panel.season)

    @cached_property
    def _adjusted(self) -> History:
        """The series less their seasonal profiles."""
        if self.panel.season == 1:
            return self._history
        return History(self._history.values - self._profile[0], self.panel.starts)

    def outcomes(self, cases: Cases) -> Floats:
        """The scaled value that each of some past `cases` should have forecast."""
        return self._history.at(cases.series, cases.periods)

    def rows(self, cases: Cases) -> tuple[Arrays, Floats]:
        """The features of `cases`, and the rough forecast that a model learns to correct."""
        series, origins, ahead = cases
        adjusted, season = self._adjusted, self.panel.season
        level = (adjusted.at(series, origins) + adjusted.mean(series, origins, 3)) / 2
        features, rough = {}, level
        for lag in range(1, self.lags + 1):
            features[f"lag_{lag}"] = adjusted.at(series, origins + 1 - lag) - level
        cycle = max(season, 4)
        for window in cycle, 3 * cycle:
            features[f"mean_{window}"] = adjusted.mean(series, origins, window) - level
        features["lag_1_fading"] = features["lag_1"] / ahead
        features["mean_fading"] = features[f"mean_{cycle}"] / ahead
        reach = ahead / self.panel.horizon
        features["mean_growing"] = features[f"mean_{3 * cycle}"] * reach
        age = origins - self.panel.starts[series]
        for name, span in ("trend_short", cycle // 2), ("trend", cycle), ("trend_long", age):
            span = np.clip(span, 0, np.maximum(age - season + 1, 0))
            now, then = (
                self._history.mean(series, end, season) for end in (origins, origins - span)
            )
            features[name] = (now - then) / np.maximum(span, 1) * ahead
        if season > 1:
            latest, usual = self._seasonal(self._history, self._profile, cases, season)
            features |= {"season_mean": usual, "season_lag": latest - usual}
            features["season_at_origin"] = self._profile[0][series, origins]
            rough = level + usual
        limit = _LIMIT * np.sqrt(max(self.panel.horizon / season, 1))
        features = {name: np.clip(column, -limit, limit) for name, column in features.items()}
        features["horizon"] = ahead.astype(float)
        return features | dict(self._calendar_terms(cases)) | dict(self._others(cases)), rough

    def _seasonal(
        self, history: History, profile: tuple[Floats, Floats], cases: Cases, season: int
    ) -> tuple[Floats, Floats]:
        """The seasonal excess of each case's period in the last cycle, and on average."""
        before = cases.origins - (-cases.ahead % season)
        latest = history.seasonal_lag(cases.series, before, cases.origins, season)
        earlier, weight = (table[cases.series, np.maximum(before, 0)] for table in profile)
        return latest, (latest + 0.8 * weight * earlier) / (1 + 0.8 * weight)

    def _calendar_terms(self, cases: Cases) -> Iterator[tuple[str, np.ndarray]]:
        calendar = self.panel.calendar
        dates = calendar.times(np.arange(self.panel.length + self.panel.horizon))
        for part in calendar.date_parts:
            labels = getattr(dates.dt, part).astype(str).to_numpy(object)
            yield part, labels[cases.periods]

    def _others(self, cases: Cases) -> Iterator[tuple[str, np.ndarray]]:
        """The other columns. A number is measured from its own recent mean in the series."""
        panel, (series, origins, ahead) = self.panel, cases
        for name, table in (panel.known | panel.lagged).items():
            places = {f"{name}.lag_1": origins}
            if name in panel.known:
                places[f"{name}.known"] = cases.periods
                if panel.season > 1:
                    places[f"{name}.season_lag"] = origins - (-ahead % panel.season)
            elif panel.horizon > 1:
                places[f"{name}.lag_horizon"] = cases.periods - panel.horizon
            if table.dtype == object:
                label = f"{name}.known" if name in panel.known else f"{name}.lag_1"
                yield label, table[series, places[label]]
                continue
            if name in self.logged:
                table = np.log(np.where(table > 0, table, np.nan))
            recent = pd.DataFrame(table.T).rolling(max(panel.season, 4), 1).mean().to_numpy().T
            for label, periods in places.items():
                change = table[series, np.maximum(periods, 0)] - recent[series, origins]
                yield label, np.nan_to_num(change)
