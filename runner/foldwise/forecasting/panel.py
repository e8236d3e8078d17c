"""What is known at an origin, as arrays of series by periods."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

from foldwise.core.arrays import Arrays, Flags, Floats, Integers, Rows
from foldwise.core.lazy import np, pd
from foldwise.forecasting.observations import Observations
from foldwise.forecasting.periods import Calendar


@dataclass(frozen=True)
class Panel:
    """The history of every series up to an origin. It holds nothing later but the `known` columns,
    so no forecast that is made from it can use the future."""

    values: Floats
    """The target, with NaN where there is no row. The last period is the origin."""
    lagged: Arrays
    """The columns whose future is unknown, up to the origin. Text is held as objects."""
    known: Arrays
    """The columns whose future is known, up to the end of the horizon."""
    labels: Mapping[str, np.ndarray]
    """The group columns, with a value for each series."""
    names: list[str]
    calendar: Calendar
    horizon: int
    season: int

    @classmethod
    def of(
        cls,
        seen: Observations,
        rows: Rows,
        lagged: Collection[str],
        known: Collection[str],
        horizon: int,
        season: int,
    ) -> Panel:
        """The panel of some `rows`. Only the `known` columns are read from the other rows."""
        width = int(seen.periods[rows].max()) + 1

        def spread(name: str, own: Rows, width: int) -> np.ndarray:
            column = seen.frame[name].iloc[own]
            is_number = column.dtype.kind == "f"
            table = np.full((len(seen.keys), width), np.nan, float if is_number else object)
            cells = column.to_numpy() if is_number else column.fillna("").to_numpy(object)
            table[seen.series[own], seen.periods[own]] = cells
            return table

        soon = np.flatnonzero(seen.periods < width + horizon) if known else rows
        return cls(
            spread(seen.layout.target, rows, width),
            {name: _carried_forward(spread(name, rows, width)) for name in lagged},
            {name: _carried_forward(spread(name, soon, width + horizon)) for name in known},
            {name: column.to_numpy() for name, column in seen.keys.items()},
            seen.names,
            seen.layout.calendar,
            horizon,
            season,
        )

    @property
    def length(self) -> int:
        """How many periods there are, up to and including the origin."""
        return int(self.values.shape[1])

    @property
    def seasons(self) -> list[int]:
        """The season, and any longer cycle of the calendar that has been seen twice."""
        longer = (own for own in self.calendar.seasons[1:] if self.season < own <= self.length / 2)
        return [season for season in (self.season, *longer) if season > 1]

    def until(self, length: int) -> Panel:
        """The panel at an earlier origin, when there were `length` periods."""
        return replace(
            self,
            values=self.values[:, :length],
            lagged={name: column[:, :length] for name, column in self.lagged.items()},
            known={name: own[:, : length + self.horizon] for name, own in self.known.items()},
        )

    def positions_in(self, names: list[str]) -> Integers:
        """The position of each series among `names`, or -1."""
        places = {name: position for position, name in enumerate(names)}
        return np.array([places.get(name, -1) for name in self.names])

    @cached_property
    def key(self) -> tuple[int, bytes]:
        """Equal for panels of one table that hold the same rows."""
        return self.length, sha256(np.packbits(self.is_seen).data).digest()

    @cached_property
    def is_seen(self) -> Flags:
        return np.asarray(~np.isnan(self.values))

    @cached_property
    def has_begun(self) -> Flags:
        """For each series, whether it has any value yet."""
        return np.asarray(self.is_seen.any(axis=1))

    @cached_property
    def starts(self) -> Integers:
        """Each series' first period. One that has not begun counts as a zero at the origin."""
        return np.where(self.has_begun, self.is_seen.argmax(axis=1), self.length - 1)

    @cached_property
    def ends(self) -> Integers:
        """Each series' last period with a value."""
        return np.asarray(self.length - 1 - self.is_seen[:, ::-1].argmax(axis=1))

    @cached_property
    def is_current(self) -> Flags:
        """Whether each series has a value in the last season or horizon. Any other has ended."""
        silence = self.length - 1 - self.ends
        return np.asarray(self.has_begun & (silence < max(self.horizon, self.season, 2)))

    @cached_property
    def filled(self) -> Floats:
        """`values`, with each gap filled from the season before, or else from the period before.

        The periods before a series begins hold its first value.
        """
        periods, starts, season = np.arange(self.length), self.starts, self.season
        first = np.nan_to_num(self.values[np.arange(len(starts)), starts])
        filled = np.where(periods <= starts[:, None], first[:, None], self.values)
        for period in np.flatnonzero(np.isnan(filled).any(axis=0)):
            series = np.flatnonzero(np.isnan(filled[:, period]))
            lag = np.where(period - season >= starts[series], season, 1)
            filled[series, period] = filled[series, period - lag]
        return filled

    @cached_property
    def scale(self) -> Floats:
        """What MASE divides each series' errors by: the mean size of its seasonal differences.

        Where that is zero or unknown, the change from one period to the next stands in, then the
        size of the values, and last the median scale of the other series.
        """
        scale = mean_change(self.values, self.season)
        if not (scale > 0)[self.has_begun].all():
            scale = np.where(scale > 0, scale, mean_change(self.values, 1))
            scale = np.where(scale > 0, scale, np.abs(self.filled).mean(axis=1))
        return np.where(scale > 0, scale, np.median(scale[scale > 0]) if (scale > 0).any() else 1)

    @cached_property
    def floor(self) -> Floats:
        """The lowest forecast of each series, as a column: 0 if it has never been negative."""
        return np.where((self.values < 0).any(axis=1, keepdims=True), -np.inf, 0)

    def seasonal_naive(self) -> Floats:
        """Repeat the last season. A series that has not had a whole one repeats its last value."""
        periods = self.length - self.season + np.arange(self.horizon) % self.season
        has_season = (self.length - self.starts >= self.season)[:, None]
        return np.where(has_season, self.filled[:, np.maximum(periods, 0)], self.filled[:, -1:])


def mean_change(values: Floats, lag: int) -> Floats:
    """The mean absolute difference of values `lag` apart, for each row. 0 if there is no pair."""
    changes = np.abs(values[:, lag:] - values[:, :-lag])
    is_known = ~np.isnan(changes)
    return np.asarray(changes.sum(axis=1, where=is_known) / np.maximum(is_known.sum(axis=1), 1))


def _carried_forward(table: np.ndarray) -> np.ndarray:
    """Fill each gap with the latest value before it in its row."""
    latest = np.where(pd.isna(table), 0, np.arange(table.shape[1]))
    return np.take_along_axis(table, np.maximum.accumulate(latest, axis=1), axis=1)
