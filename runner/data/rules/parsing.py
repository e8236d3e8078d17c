"""Rules that read numbers and dates from text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from runner.config.settings import Columns
from runner.core.errors import InputError
from runner.core.lazy import np, pd
from runner.data.cells import Cells, flags
from runner.data.cleaning import Effect, Rule, Scope
from runner.data.conversion import convert
from runner.data.dates import MOMENT, date_readings
from runner.data.kinds import Kind, kind_of, masked, readings_as
from runner.data.numerals import Numerals
from runner.data.readings import Habits, Readings

_EPOCHS = {"excel": ("1899-12-30", 86_400), "unix": ("1970-01-01", 1)}


class Parse(Rule):
    shorthand = "columns"
    kind: ClassVar[Kind]
    remedy: ClassVar[str]
    """The setting, besides `missing`, that would make more of the text readable."""
    columns: Columns
    """The columns to read."""
    missing: tuple[str, ...] = ()
    """Values that mean a gap in these columns."""
    unreadable: Literal["error", "gap"] = "error"
    """What becomes of any other value that cannot be read."""

    def text_before(self, text_after: set[str]) -> set[str]:
        return text_after | set(self.columns)

    def apply(self, frame: pd.DataFrame, scope: Scope) -> Effect:
        fix = f"Add it to the rule's `missing`, set its {self.remedy}, or set `unreadable: gap`."
        changed = {}
        for name in scope.find(self.columns, frame):
            column = frame[name]
            values = column.array
            if kind_of(column) != self.kind:
                cells = Cells.of(column, self.missing)
                readings = self.readings(cells, scope.habits)
                strict = self.unreadable == "error"
                values = convert(column, cells, readings, scope, fix if strict else None)
            changed[name] = masked(np.asarray(values), self.missing)
        return Effect(changed)

    def readings(self, cells: Cells, habits: Habits) -> Readings:
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{self.name}: {', '.join(self.columns)}"


class ParseNumber(Parse):
    """Read numbers that have a currency, thousands separators, `+`, `%` or a unit."""

    name = "parse_number"
    kind = "number"
    remedy = "`units`"
    units: Mapping[str, float] | None = None
    """What each suffix multiplies by, such as `{k: 1000}`. `%` is 0.01 unless it is given."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of these columns."""

    def readings(self, cells: Cells, habits: Habits) -> Readings:
        return Numerals(cells.filled).readings(habits.marks(self.decimal), self.units or {})


class ParseDate(Parse):
    """Read dates and times."""

    name = "parse_date"
    kind = "date"
    remedy = "`format`"
    format: str | None = None
    """A strptime pattern such as `%Y%m%d`, `excel` for serial numbers, or `unix` for seconds."""
    day_first: bool | None = None
    """Whether 03/04/2020 is the third of April in these columns."""

    def check(self, key: str) -> None:
        if self.format not in (None, *_EPOCHS) and "%" not in str(self.format):
            raise InputError(
                f"{key}.format={self.format} must be excel, unix or a pattern such as %d/%m/%Y."
            )

    def readings(self, cells: Cells, habits: Habits) -> Readings:
        if self.format is None:
            return date_readings(cells.filled, habits.orders(self.day_first))
        if self.format in _EPOCHS:
            dates = _counted_from(*_EPOCHS[self.format], cells, habits)
        else:
            texts = pd.array(cells.filled, dtype="str")
            try:
                parsed = pd.to_datetime(texts, format=self.format, errors="coerce", utc=True)
            except (ValueError, re.error) as error:
                raise InputError(f"parse_date cannot use format={self.format}: {error}") from None
            dates = parsed.tz_localize(None).to_numpy(MOMENT)
        return Readings.best({self.format: dates}, flags(cells.filled.is_valid()), None)


def _counted_from(epoch: str, seconds: int, cells: Cells, habits: Habits) -> Any:
    counts = next(iter(readings_as("number", cells, habits).options.values())) * seconds
    # Past some thousands of years it is no date in this unit.
    counts[np.abs(counts) > 2e11] = np.nan
    return np.datetime64(epoch, "us") + np.round(counts * 1e3).astype("timedelta64[ms]")
