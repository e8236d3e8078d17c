"""A table's rows as observations: at most one for each series and period."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.config.settings import Columns
from foldwise.core.arrays import Floats, Integers
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.wording import counted
from foldwise.data.structure import check_sortable, group_numbers
from foldwise.forecasting.periods import Calendar, as_text

_CLOCK_MONTHS, _CLOCK_HOURS = (3, 4, 10, 11), (0, 1, 2, 3, 23)
"""When clocks go back, in one country or another."""


@dataclass(frozen=True)
class Layout:
    """Which columns make a table a set of series, and the calendar that its times follow."""

    target: str
    time: str
    groups: Columns
    calendar: Calendar


@dataclass(frozen=True)
class Observations:
    """Cleaned rows, each with its series and its period."""

    layout: Layout
    frame: pd.DataFrame
    series: Integers
    """Numbered from 0, in the sorted order of the group columns."""
    periods: Integers

    @classmethod
    def of(cls, frame: pd.DataFrame, layout: Layout) -> Observations:
        """Place each row of `frame`. Raises InputError for one that has no place."""
        for name in layout.groups:
            check_sortable(frame[name], "dataset.group", as_time=False)
        check_sortable(times := frame[layout.time], "dataset.time", as_time=True)
        periods, is_off = layout.calendar.locate(times)
        if is_off.any():
            raise InputError(
                f"Row {frame.index[is_off][0]} has the time {as_text(times[is_off].iloc[0])}, "
                f"which is not one of the periods (step: {layout.calendar.step_name}). Correct or "
                "drop the row, or run the experiment with another forecast.step."
            )
        series = group_numbers(frame, layout.groups) if layout.groups else np.zeros(len(frame), int)
        return cls(layout, frame, series, periods)

    @cached_property
    def keys(self) -> pd.DataFrame:
        """The group columns, with a row for each series."""
        a_row = np.zeros(self.series.max() + 1, int)
        a_row[self.series] = np.arange(len(self.series))
        return self.frame[list(self.layout.groups)].iloc[a_row].reset_index(drop=True)

    @cached_property
    def names(self) -> list[str]:
        """Each series as it is written in a message or a chart."""
        if not self.layout.groups:
            return [self.layout.target]
        return [" / ".join(map(as_text, key)) for key in self.keys.itertuples(index=False)]

    @property
    def actual(self) -> Floats:
        return np.asarray(self.frame[self.layout.target])

    @property
    def cells(self) -> Integers:
        """A number for each row, which is equal for rows of one series and period."""
        periods = self.periods - self.periods.min()
        return np.asarray(self.series * (periods.max() + 1) + periods)

    def take(self, rows: Integers) -> Observations:
        return Observations(
            self.layout, self.frame.iloc[rows], self.series[rows], self.periods[rows]
        )

    def combined(self, how: str, instants: pd.Series | None = None) -> Observations:
        """Leave one row for each series and period, as `forecast.duplicates` says.

        `instants` are the times in UTC, if they had a zone. An hour that the clock shows twice is
        then known to be two hours, whose mean is taken.
        """
        cells, layout = self.cells, self.layout
        if np.diff(np.sort(cells)).all():
            return self
        if how == "error":
            rows = pd.DataFrame({"cell": cells})
            if instants is not None:
                offsets = self.frame[layout.time] - instants.dt.tz_localize(None)
                rows["offset"] = offsets.to_numpy() if layout.calendar.step <= 3600 else 0
            if (is_repeat := rows.duplicated().to_numpy()).any():
                raise self._duplicate_error(np.flatnonzero(is_repeat))
        _, first, positions = np.unique(cells, return_index=True, return_inverse=True)
        order = np.argsort(first)
        kept = self.take(first[order])
        numbers = self.frame.select_dtypes("float").drop(
            columns=[layout.time, *layout.groups], errors="ignore"
        )
        merged = numbers.groupby(positions).mean()
        if how == "sum" and layout.target in numbers:
            merged[layout.target] = numbers[layout.target].groupby(positions).sum(min_count=1)
        frame = kept.frame.assign(**{name: merged[name].to_numpy()[order] for name in merged})
        return replace(kept, frame=frame)

    def with_zeros(self, last: int) -> Observations:
        """Add a zero for each period up to `last` that has no row, once its series has begun.

        The other columns of an added row repeat those of the row before it.
        """
        order = np.argsort(self.cells, kind="stable")
        series, periods = self.series[order], self.periods[order]
        is_final = np.append(np.diff(series) > 0, True)
        following = np.minimum(np.where(is_final, last + 1, np.roll(periods, -1)), last + 1)
        lacking = np.maximum(following - periods - 1, 0)
        added = self.take(np.repeat(order, lacking))
        ahead = np.arange(lacking.sum()) - np.repeat(np.cumsum(lacking) - lacking, lacking) + 1
        frame = added.frame.assign(**{self.layout.target: 0.0})
        frame.index = (self.frame.index.max() + 1 + pd.RangeIndex(len(frame))).rename("row")
        return Observations(
            self.layout,
            pd.concat([self.frame, frame]),
            np.append(self.series, added.series),
            np.append(self.periods, added.periods + ahead),
        )

    def on_calendar(self) -> pd.DataFrame:
        """The rows, each with the time that stands for its period."""
        times = self.layout.calendar.times(self.periods).to_numpy()
        return self.frame.assign(**{self.layout.time: times})

    def _duplicate_error(self, repeats: Integers) -> InputError:
        layout, cells, times = self.layout, self.cells, self.frame[self.layout.time].iloc[repeats]
        first, second = self.frame.index[cells == cells[repeats[0]]][:2]
        of = f" of '{self.names[self.series[repeats[0]]]}'" if layout.groups else ""
        add = Fix.setting("forecast.duplicates", "sum")
        average = Fix.setting("forecast.duplicates", "mean")
        advice = (
            f"To add them up, set {add}; to average them, {average}. If they belong to different "
            "series, name the columns that tell those apart in dataset.group."
        )
        if (
            layout.calendar.unit == "second"
            and layout.calendar.step <= 3600
            and (times.dt.month.isin(_CLOCK_MONTHS) & times.dt.hour.isin(_CLOCK_HOURS)).all()
        ):
            advice = (
                "This looks like the hour that repeats when daylight saving ends. To average the "
                f"two, set {average}; to add them up, {add}."
            )
        return InputError(
            f"Rows {first} and {second} are both for the period {as_text(times.iloc[0])}{of}, "
            f"and a series has one value in each period ({counted(len(repeats), 'extra row')} in "
            f"all). {advice}",
            add,
            average,
        )
