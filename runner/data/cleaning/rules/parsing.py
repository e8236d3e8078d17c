"""Rules that read numbers and dates from text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import ClassVar, Literal

from runner.config.settings import Columns
from runner.core.errors import InputError
from runner.core.lazy import np, pd
from runner.data.cleaning.base import Rule, RuleContext, RuleEffect
from runner.data.cleaning.conversion import convert
from runner.data.values.conventions import CandidateParses, FileConventions
from runner.data.values.dates import DATETIME, date_parses
from runner.data.values.kinds import ColumnKind, column_kind, mask_missing, parses_as
from runner.data.values.numbers import NumberTexts
from runner.data.values.text import TextColumn

_EPOCHS = {"excel": ("1899-12-30", 86_400), "unix": ("1970-01-01", 1)}


class Parse(Rule):
    shorthand = "columns"
    kind: ClassVar[ColumnKind]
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

    def parses(self, cells: TextColumn, conventions: FileConventions) -> CandidateParses:
        return NumberTexts(cells.filled).parses(conventions.marks(self.decimal), self.units or {})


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

    def parses(self, cells: TextColumn, conventions: FileConventions) -> CandidateParses:
        if self.format is None:
            return date_parses(cells.filled, conventions.orders(self.day_first))
        if self.format in _EPOCHS:
            dates = _counted_from(*_EPOCHS[self.format], cells, conventions)
        else:
            texts = pd.array(cells.filled, dtype="str")
            try:
                parsed = pd.to_datetime(texts, format=self.format, errors="coerce", utc=True)
            except (ValueError, re.error) as error:
                raise InputError(f"parse_date cannot use format={self.format}: {error}") from None
            dates = parsed.tz_localize(None).to_numpy(DATETIME)
        return CandidateParses.best({self.format: dates}, cells.is_filled, None)


def _counted_from(
    epoch: str, seconds: int, cells: TextColumn, conventions: FileConventions
) -> np.ndarray:
    counts = parses_as("number", cells, conventions).first * seconds
    # Past some thousands of years it is no date in this unit.
    counts[np.abs(counts) > 2e11] = np.nan
    return np.asarray(np.datetime64(epoch, "us") + np.round(counts * 1e3).astype("timedelta64[ms]"))
