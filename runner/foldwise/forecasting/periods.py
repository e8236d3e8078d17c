"""The calendar of a table: which period each time falls in, and when each period is."""

from __future__ import annotations

from dataclasses import dataclass, replace

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.wording import shown

_HOUR, _DAY, _WEEK, _MONTH = 3600, 86_400, 604_800, 2_629_800
_MONDAY = 4 * _DAY
"""The first Monday of 1970, in seconds."""
_STEPS = {
    "minute": ("second", 60),
    "hour": ("second", _HOUR),
    "day": ("second", _DAY),
    "week": ("second", _WEEK),
    "month": ("month", 1),
    "quarter": ("month", 3),
    "year": ("month", 12),
}
_TOLERANCE = 0.15
"""How far a time may be from its period, in steps. A change of the clocks moves a day by 0.04."""
_FULL = 0.8
"""The share of the other periods that must have rows before the empty part of each week is taken
to be closed, and not just sparse."""


@dataclass(frozen=True)
class Calendar:
    """Evenly spaced periods, numbered from 0. Times are read on the local clock."""

    unit: str
    """`second` or `month` for dates, and `number` for a column of numbers."""
    step: float
    start: float
    """Period 0, in units since 1970."""
    open_steps: tuple[int, ...] = ()
    """The steps from the start of each week that are periods, if not all are."""
    day: int = 1
    """The day of the month that stands for a period of months. 31 is the last day."""
    floors: bool = False
    """Whether any time within a period belongs to it, and not only a time at its start."""

    @classmethod
    def of(cls, times: pd.Series, step: str = "auto") -> Calendar:
        """The calendar of `forecast.step`, or else the one that `times` follow."""
        distinct = times.drop_duplicates().sort_values()
        if len(distinct) < 2:
            raise InputError(
                f"dataset.time '{times.name}' holds one time, and a series needs more."
            )
        if step != "auto":
            return cls._stated(distinct, step)
        is_date = times.dtype.kind == "M"
        places = _places(distinct, "second" if is_date else "number")
        if not is_date and _are_written_dates(places):
            raise InputError(
                f"dataset.time '{times.name}' seems to hold dates written as numbers, such as "
                f"{places[0]:.0f}. Make dates of them with the rule parse_date."
            )
        spacings = np.diff(places)
        usual = np.quantile(spacings, 0.5, method="lower")
        for spacing in usual, spacings.min():
            calendar = (
                cls._spaced(distinct, float(spacing)) if is_date else _numbered(places, spacing)
            )
            periods, is_off = calendar.locate(distinct)
            if not is_off.any() and (is_date or np.diff(periods).all()):
                return calendar._without_closed_times(periods)
        raise uneven_times(times)

    @classmethod
    def _stated(cls, distinct: pd.Series, name: str) -> Calendar:
        if distinct.dtype.kind != "M":
            raise InputError(
                f"forecast.step={name} needs dates, but '{distinct.name}' holds numbers. Set "
                "forecast.season instead, or make dates of them with the rule parse_date."
            )
        unit, step = _STEPS[name.removeprefix("business_")]
        first = _places(distinct, unit)[0]
        start = float(first - (first - _MONDAY * (unit == "second")) % step)
        weekday = int((start - _MONDAY) % _WEEK // _DAY)
        workdays = tuple(day for day in range(7) if (weekday + day) % 7 < 5)
        return cls(unit, step, start, workdays if name == "business_day" else (), floors=True)

    @classmethod
    def _spaced(cls, distinct: pd.Series, seconds: float) -> Calendar:
        """The calendar of dates that are about so many `seconds` apart."""
        months = round(seconds / _MONTH)
        is_four_weekly = not (np.diff(_places(distinct, "second")) % (4 * _WEEK)).any()
        if months and abs(seconds - months * _MONTH) < 3 * _DAY and not is_four_weekly:
            day = 31 if distinct.dt.is_month_end.all() else int(distinct.dt.day.mode()[0])
            return cls("month", months, float(_places(distinct, "month")[0]), day=day)
        # Rounding allows for a change of the clocks, and for a logger that is a moment late.
        whole = next(unit for unit in (_DAY, _HOUR, 60, 1, seconds) if _is_near(seconds, unit))
        return cls("second", round(seconds / whole) * whole, float(_places(distinct, "second")[0]))

    def _without_closed_times(self, periods: Integers) -> Calendar:
        """Leave out the part of the week that never has a row, such as weekends or nights."""
        if self.unit != "second" or _WEEK % self.step or periods[-1] < 2 * self._per_week:
            return self
        seen = np.unique(periods % self._per_week)
        is_full = len(periods) >= _FULL * len(seen) * (periods[-1] + 1) / self._per_week
        is_closed = is_full and len(seen) < self._per_week
        return replace(self, open_steps=tuple(seen.tolist())) if is_closed else self

    @property
    def _per_week(self) -> int:
        return round(_WEEK / self.step)

    def locate(self, times: pd.Series) -> tuple[Integers, Flags]:
        """The period of each of `times`, and whether that time is off the calendar."""
        exact = (_places(times, self.unit) - self.start) / self.step
        steps = (np.floor(exact) if self.floors else np.round(exact)).astype(np.int64)
        is_off = np.abs(exact - steps) > (1 if self.floors else _TOLERANCE)
        if self.unit == "month" and not self.floors:
            is_off = exact != steps
        if not self.open_steps:
            return steps, is_off
        weeks, within = np.divmod(steps, self._per_week)
        periods = weeks * len(self.open_steps) + np.searchsorted(self.open_steps, within)
        return periods, is_off | ~np.isin(within, self.open_steps)

    def times(self, periods: Integers) -> pd.Series:
        """The time that stands for each of `periods`."""
        if self.open_steps:
            weeks, within = np.divmod(periods, len(self.open_steps))
            periods = weeks * self._per_week + np.array(self.open_steps)[within]
        places = self.start + self.step * periods
        if self.unit == "number":
            return pd.Series(np.round(places, 9), dtype=float)
        if self.unit == "second":
            return pd.Series(np.round(places * 1e6).astype(np.int64).astype("M8[us]"))
        months = places.astype(np.int64).astype("M8[M]")
        day, following = np.timedelta64(1, "D"), months + np.timedelta64(1, "M")
        days = np.minimum(months + (self.day - 1) * day, following - day)
        return pd.Series(days.astype("M8[us]"))

    def progress(self, times: pd.Series) -> Floats:
        """How far through its period each of `times` lies, from 0 to 1, under a stated step."""
        if self.unit == "second":
            return (_places(times, "second") - self.start) / self.step % 1
        periods, _ = self.locate(times)
        start, end = (_places(self.times(periods + later), "second") for later in (0, 1))
        return np.asarray((_places(times, "second") - start) / (end - start))

    @property
    def seasons(self) -> tuple[int, ...]:
        """The periods in each usual cycle, the shortest first."""
        if self.unit == "number":  # Such as 2020.25 for a year's second quarter.
            return (round(1 / self.step),) if self.step < 1 and 1000 < self.start < 3000 else (1,)
        if self.unit == "month":
            return (int(12 // self.step) if 12 % self.step == 0 else 1,)
        if _WEEK % self.step or self.step == _WEEK:
            return (int(52 * _WEEK // self.step) if 52 * _WEEK % self.step == 0 else 1,)
        week = len(self.open_steps) or self._per_week
        if self.step >= _DAY:
            return week, 52 * week
        days = self.times(np.arange(week)).dt.day_of_week.nunique()
        return (week // days, week) if week % days == 0 and days > 1 else (week,)

    @property
    def date_parts(self) -> tuple[str, ...]:
        """The parts of a period's date that make calendar terms."""
        if self.unit == "number":
            return ()
        if self.unit == "month" or self.step >= _WEEK:
            return ("month",) if self.seasons[0] > 1 else ()
        return ("day_of_week",) if self.step >= _DAY else ("day_of_week", "hour")

    @property
    def step_name(self) -> str:
        """A period in words, such as `month`, `business day` or `15 minutes`."""
        if self.unit == "number":
            [season] = self.seasons
            return f"1/{season} of a year" if season > 1 else shown(float(self.step))
        count, name = min(
            (self.step / length, name)
            for name, (unit, length) in {**_STEPS, "second": ("second", 1)}.items()
            if unit == self.unit and (self.step % length == 0 or length == 1)
        )
        name = name if count == 1 else f"{count:g} {name}s"
        if not self.open_steps:
            return name
        weekdays = set(self.times(np.arange(len(self.open_steps))).dt.day_of_week)
        if name == "day" and weekdays == set(range(5)):
            return "business day"
        return f"{name}, {len(self.open_steps)} to a week"


def as_text(value: object) -> str:
    """A time, or part of a series' name, as it is written in a message."""
    return str(value).removesuffix(".0" if isinstance(value, float) else " 00:00:00")


def with_written_times(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with its dates as text, which shows no time of day unless it needs one."""
    dates = table.select_dtypes("datetime")
    return table.assign(**{name: dates[name].astype("str") for name in dates})


def uneven_times(times: pd.Series) -> InputError:
    """The error for `times` that follow no step, as those of single sales do."""
    problem = f"The times in '{times.name}' are not evenly spaced."
    if times.dtype.kind == "M":
        fix = Fix.setting("forecast.step", "day") + Fix.setting("forecast.duplicates", "sum")
        advice = f"Name a step, and say how to combine the rows within one, as in: {fix}"
        return InputError(f"{problem} {advice}", fix)
    advice = "Number the periods 1, 2, 3 and so on, or make dates of them with the rule parse_date."
    return InputError(f"{problem} {advice}")


def _places(times: pd.Series, unit: str) -> Floats:
    """`times` as a number of units since 1970."""
    if unit == "number":
        return np.asarray(times, float)
    code, per_unit = ("M8[M]", 1) if unit == "month" else ("M8[us]", 1e6)
    return np.asarray(times.to_numpy().astype(code).astype(np.int64) / per_unit)


def _are_written_dates(numbers: Floats) -> bool:
    """Whether `numbers` are a year and then a month, week or day, as 202401 and 20240131 are."""
    years = numbers // (100 if numbers[-1] < 1e6 else 10_000)
    has_jumps = years[0] < years[-1] or np.ptp(np.diff(numbers)) > 0
    is_part = (numbers % 100 >= 1) & (numbers % 100 <= 53)
    return bool(years[0] >= 1900 and years[-1] < 2200 and has_jumps and is_part.all())


def _is_near(seconds: float, unit: float) -> bool:
    """Whether `seconds` is about a whole number of `unit`."""
    return seconds > unit / 2 and abs(seconds / unit - round(seconds / unit)) < 0.05


def _numbered(places: Floats, spacing: float) -> Calendar:
    """The calendar of numbers, which may have been rounded, as 2020.083 is for a month."""
    step = float((places[-1] - places[0]) / np.round(np.diff(places) / spacing).sum())
    step = 1 / round(1 / step) if _is_near(1, step) else step
    return Calendar("number", step, float(places[0]))
