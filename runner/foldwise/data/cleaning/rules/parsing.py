"""Rules that read numbers and dates from text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import ClassVar, Literal

from foldwise.config.settings import Columns
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.results import State
from foldwise.core.sql.dialects import no_sql
from foldwise.core.sql.values import Sql
from foldwise.data.cleaning.base import Rule, RuleContext, RuleEffect
from foldwise.data.cleaning.conversion import convert
from foldwise.data.sql.table import SqlTable
from foldwise.data.sql.values import as_date, is_fixed_width, seconds, without_codes
from foldwise.data.values.conventions import CandidateParses, FileConventions
from foldwise.data.values.dates import DATETIME, since_epoch, utc_offsets
from foldwise.data.values.kinds import ColumnKind, column_kind
from foldwise.data.values.missing_codes import mask_missing
from foldwise.data.values.parsing import (
    date_column_parses,
    number_parses,
    parses_as,
    with_centuries,
)
from foldwise.data.values.text import TextColumn

_EPOCHS = {
    "excel": ("1899-12-30", 86_400),
    "unix": ("1970-01-01", 1),
    "unix_ms": ("1970-01-01", 1e-3),
}
"""For each format of serial dates, its origin and the seconds in its unit."""


class Parse(Rule):
    shorthand = "columns"
    kind: ClassVar[ColumnKind]
    remedy: ClassVar[str]
    """The setting that an error suggests, besides `missing`, for a value that cannot be read."""
    columns: Columns
    """The columns to read."""
    missing: tuple[str, ...] = ()
    """Values that mean a gap in these columns."""
    unreadable: Literal["error", "gap"] = "error"
    """What becomes of any other value that cannot be read."""

    def text_before(self, text_after: set[str]) -> set[str]:
        return text_after | set(self.columns)

    def apply(self, frame: pd.DataFrame, context: RuleContext) -> RuleEffect:
        fix = f"Add it to the rule's `missing`, set its {self.remedy}, or set `unreadable: gap`."
        changed = {}
        for name in context.find(self.columns, frame):
            column = frame[name]
            values = column.array
            if column_kind(column) != self.kind:
                cells = TextColumn.of(column, self.missing)
                parses = self.parses(cells, context.conventions)
                strict = self.unreadable == "error"
                values = convert(column, cells, parses, context, fix if strict else None)
            changed[name] = mask_missing(np.asarray(values), self.missing)
        return RuleEffect(changed)

    def parses(self, cells: TextColumn, conventions: FileConventions) -> CandidateParses:
        raise NotImplementedError

    def to_sql(self, table: SqlTable, learnt: State) -> None:
        def parsed(name: str, column: Sql) -> Sql:
            if column.kind != self.kind:
                text = column.without(self.missing) if column.kind == "text" else column
                column = self.parsed_in_sql(name, text, table)
            return without_codes(column, self.missing)

        table.update(self.columns, parsed)

    def parsed_in_sql(self, name: str, column: Sql, table: SqlTable) -> Sql:
        raise no_sql(
            f"The rule `{self}`", f"Train on a table that holds '{name}' as plain {self.kind}s."
        )

    def __str__(self) -> str:
        return f"{self.name}: {', '.join(self.columns)}"


class ParseNumber(Parse):
    """Read durations, and numbers that have a currency, separators, `+`, `%` or a unit."""

    name = "parse_number"
    kind = "number"
    remedy = "`units`"
    units: Mapping[str, float] | None = None
    """What each suffix multiplies by, such as `{k: 1000}`. `%` is 0.01 unless it is given."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of these columns."""
    clock: Literal["h:mm", "m:ss"] | None = None
    """What a time of two parts, such as 2:50, stands for. Times then become seconds."""

    def parses(self, cells: TextColumn, conventions: FileConventions) -> CandidateParses:
        return number_parses(cells, conventions, self.decimal, self.units, self.clock)

    def parsed_in_sql(self, name: str, column: Sql, table: SqlTable) -> Sql:
        if self.clock or column.kind != "text":
            return super().parsed_in_sql(name, column, table)
        return table.number(name, column, self.decimal, self.units)


class ParseDate(Parse):
    """Read dates and times."""

    name = "parse_date"
    kind = "date"
    remedy = "`format`"
    format: str | None = None
    """A strptime pattern such as `%Y%m%d`, `excel` for serial numbers, or `unix` or `unix_ms` for
    seconds or milliseconds since 1970."""
    day_first: bool | None = None
    """Whether 03/04/2020 is the third of April in these columns."""

    def check(self, key: str) -> None:
        if self.format not in (None, *_EPOCHS) and "%" not in str(self.format):
            raise InputError(
                f"{key}.format={self.format} must be excel, unix, unix_ms or a pattern such as "
                "%d/%m/%Y."
            )

    def parses(self, cells: TextColumn, conventions: FileConventions) -> CandidateParses:
        if self.format is None:
            return date_column_parses(cells, conventions, self.day_first)
        if self.format in _EPOCHS:
            epoch, seconds = _EPOCHS[self.format]
            dates = since_epoch(epoch, parses_as("number", cells, conventions).first * seconds)
        else:
            dates = _by_pattern(self.format, cells, conventions.times_in_utc)
        parses = CandidateParses.best({self.format: dates}, cells.is_filled, None)
        return (
            with_centuries(parses, cells.is_filled, cells, conventions)
            if "%y" in self.format
            else parses
        )

    def parsed_in_sql(self, name: str, column: Sql, table: SqlTable) -> Sql:
        if self.format in _EPOCHS:
            epoch, unit = _EPOCHS[self.format]
            count = table.number(name, column) if column.kind == "text" else column
            return (count * float(unit) + seconds(epoch)).as_kind("date")
        if column.kind == "number":
            column = column.call("CAST(CAST(_0 AS BIGINT) AS TEXT)", kind="text")
        if self.format is None:
            return table.date(name, column, self.day_first)
        if not is_fixed_width(self.format):
            return super().parsed_in_sql(name, column, table)
        return as_date(column, [self.format])


def _by_pattern(pattern: str, cells: TextColumn, utc: bool) -> np.ndarray:
    texts = cells.filled
    try:
        dates = pd.to_datetime(
            pd.array(texts, dtype="str"), format=pattern, errors="coerce", utc=True
        )
    except (ValueError, re.error) as error:
        raise InputError(f"parse_date cannot use format={pattern}: {error}") from None
    dates = dates.tz_localize(None).to_numpy(DATETIME)
    return np.asarray(dates + utc_offsets(texts) if "%z" in pattern and not utc else dates)
