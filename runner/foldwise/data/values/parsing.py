"""Reading a column of text as numbers or dates, in the one style that fits all its values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from foldwise.core.arrays import Flags
from foldwise.core.lazy import np, pc
from foldwise.data.values.centuries import (
    CENTURY_QUESTION,
    USUAL_LAST_YEAR,
    in_century,
    last_year_of,
)
from foldwise.data.values.conventions import CandidateParses, FileConventions
from foldwise.data.values.dates import DATE_START, date_parses
from foldwise.data.values.durations import DURATION_NOTATIONS, duration_notation, duration_parses
from foldwise.data.values.kinds import ColumnKind
from foldwise.data.values.numbers import (
    CHOICES,
    LONG_ID,
    NUMBER_START,
    NumberTexts,
    WrittenNumber,
    is_number,
    matches,
)
from foldwise.data.values.periods import (
    MERGED_MONTHS,
    PERIOD_NOTATIONS,
    as_first_days,
    period_notation,
)
from foldwise.data.values.text import TextColumn, Texts, to_flags
from foldwise.data.values.units import multipliers

MOST_UNITS = 8
"""The most distinct suffixes that a column can have and still be read as numbers with units. A
judgement; no tuning is recorded."""
_HAS_DIGIT = re.compile(r"\D{0,30}\d")
_BRACKETED = r"\(([0-9][0-9.,]*)\)"


def recognise(cells: TextColumn, conventions: FileConventions) -> CandidateParses | None:
    """Parse a column as numbers or as dates, or return None if neither reads every value."""
    if cells.values.null_count == len(cells.values):
        return parses_as("number", cells, conventions)
    for kind in likely_kinds(cells, conventions):
        parses = (
            number_parses(cells, conventions, unaided=True)
            if kind == "number"
            else parses_as(kind, cells, conventions)
        )
        if not parses.unread.any():
            conventions.learn_from(parses)
            return parses
    return None


def likely_kinds(cells: TextColumn, conventions: FileConventions) -> Iterator[ColumnKind]:
    """Yield the kinds that a text column may be, judging cheaply from a sample."""
    if not cells.mostly(_HAS_DIGIT):
        return
    if notation := notation_of(cells, conventions):
        yield "date" if notation in PERIOD_NOTATIONS else "number"
        return
    if cells.mostly(NUMBER_START) and not has_long_ids(cells.filled):
        yield "number"
    if cells.mostly(DATE_START):
        yield "date"


def notation_of(cells: TextColumn, conventions: FileConventions) -> str | None:
    """Return a notation that only the whole column reveals, such as months written `01.2019`."""

    def decide() -> str | None:
        return period_notation(cells) or duration_notation(cells) or _bracket_notation(cells)

    return conventions.style(cells, "notation", decide, None)


def _bracket_notation(cells: TextColumn) -> str | None:
    """Return `brackets` if values such as `(2019)` are positive numbers in brackets.

    Brackets mean a minus sign only if the column also has numbers without them, or in an amount of
    money.
    """
    if not cells.mostly(re.compile(_BRACKETED)):
        return None
    others = cells.filled.filter(pc.invert(matches(cells.filled, _BRACKETED)))
    return None if any(map(is_number, others.to_pylist())) else "brackets"


def interpret(
    cells: TextColumn, parses: CandidateParses, conventions: FileConventions
) -> tuple[np.ndarray, Flags, Flags]:
    """Return each row's value, a mask of the unreadable rows, and a mask of the ambiguous rows."""
    conventions.learn_from(parses)
    values = conventions.settle(parses)
    ambiguous = (cells.is_filled if parses.question else parses.differ) & (values is None)
    if values is None:
        values = parses.first.copy()
        values[ambiguous] = None
    unread = cells.is_filled & np.isnan(values) & ~ambiguous
    return values[cells.codes], unread[cells.codes], ambiguous[cells.codes]


def parses_as(kind: ColumnKind, cells: TextColumn, conventions: FileConventions) -> CandidateParses:
    """Parse a column whose `kind` is already known to be `number` or `date`."""
    return (
        date_column_parses(cells, conventions)
        if kind == "date"
        else number_parses(cells, conventions)
    )


def number_parses(
    cells: TextColumn,
    conventions: FileConventions,
    decimal: str | None = None,
    units: Mapping[str, float] | None = None,
    clock: str | None = None,
    unaided: bool = False,
) -> CandidateParses:
    """Parse a column as numbers.

    Args:
        cells: The column.
        conventions: What is known of the file.
        decimal: The decimal mark, if a `parse_number` rule states it.
        units: The multiplier of each suffix, if the rule states them.
        clock: What `2:50` means, if the rule states it.
        unaided: Whether there is no rule. A column that needs one is then left wholly unread.
    """
    notation, texts = clock or notation_of(cells, conventions), cells.filled
    if notation in DURATION_NOTATIONS:
        return duration_parses(cells, notation)
    if notation == "brackets":
        texts = pc.replace_substring_regex(texts, f"^{_BRACKETED}$", r"\1")
    if unaided and not all(map(WrittenNumber.of, cells.sample)):
        return CandidateParses({}, cells.is_filled)
    numbers = NumberTexts(texts)
    units = units or _known_units(cells, numbers, conventions)
    if unaided and numbers.needs_rule(units):
        return CandidateParses({}, cells.is_filled)
    parses = _as_trained(cells, numbers.parses(conventions.marks(decimal), units), conventions)
    if parses.proves == "," and conventions.allows_comma_lists:
        return _allowing_for_choices(cells, parses)
    return parses


def _as_trained(
    cells: TextColumn, parses: CandidateParses, conventions: FileConventions
) -> CandidateParses:
    """If the training file mixed conventions, keep only the one that this column had there."""
    own = conventions.style(cells, "convention", lambda: parses.proves or "", "")
    if own in parses.options and len(conventions.inherited & parses.options.keys()) > 1:
        return replace(parses, options={own: parses.options[own]})
    return parses


def _known_units(
    cells: TextColumn, numbers: NumberTexts, conventions: FileConventions
) -> dict[str, float]:
    """Return each unit's multiplier, if the column mixes units whose ratios are certain."""

    def decide() -> list[str]:
        # Single letters are as likely to be part of a code, such as seat 2B.
        has_word = any(len(unit) > 1 for unit in numbers.units)
        is_mixed = 1 < len(numbers.units) <= MOST_UNITS and not numbers.is_bare.any()
        worths = multipliers(numbers.units) if is_mixed and has_word else None
        return numbers.units if worths and len(set(worths.values())) > 1 else []

    if not (trained := conventions.style(cells, "units", decide, list[str]())):
        return {}
    # New rows may bring a unit that training lacked.
    found = (
        multipliers(list(dict.fromkeys([*trained, unit])), is_settled=unit in trained) or {}
        for unit in numbers.units
    )
    return {unit: worth for units in found for unit, worth in units.items()}


def _allowing_for_choices(cells: TextColumn, parses: CandidateParses) -> CandidateParses:
    """Treat `2,3` among whole numbers as ambiguous: it may be a list of multiple-choice answers."""
    texts = cells.filled.filter(~parses.unread).drop_null()
    if not pc.all(matches(texts, CHOICES)).as_py():
        return parses
    choices = [list(map(int, text.split(","))) for text in texts.to_pylist()]
    if all(len(ticked) > 1 for ticked in choices):
        return parses
    options = {",": parses.first, ".": np.where(parses.first % 1 == 0, parses.first, np.nan)}
    ascending = all(ticked == sorted(set(ticked)) for ticked in choices)
    return CandidateParses(options, parses.unread, None if ascending else ",")


def date_column_parses(
    cells: TextColumn, conventions: FileConventions, day_first: bool | None = None
) -> CandidateParses:
    """Parse a column as dates. `day_first` is the setting of a `parse_date` rule."""
    notation = notation_of(cells, conventions)
    texts = as_first_days(cells, notation) if notation in PERIOD_NOTATIONS else cells.filled
    parses = date_parses(texts, conventions.orders(day_first), conventions.times_in_utc)
    parses = _as_trained(cells, parses, conventions)
    if notation == "merged months":
        return replace(parses, question=MERGED_MONTHS)
    is_short = ~to_flags(pc.match_substring_regex(texts, r"^[^:]*\d{4}"))
    return with_centuries(parses, is_short, cells, conventions)


def with_centuries(
    parses: CandidateParses, is_short: Flags, cells: TextColumn, conventions: FileConventions
) -> CandidateParses:
    """Move the two-digit years, which `is_short` marks, to the century inferred for the column."""

    def decide() -> int:
        dataset, short = conventions.dataset, parses.first[is_short]
        return dataset.last_year or last_year_of(cells.name, short, dataset.present_year) or 0

    last_year = conventions.style(cells, "last_year", decide, USUAL_LAST_YEAR)
    if not last_year:
        return replace(parses, question=CENTURY_QUESTION)
    if last_year == USUAL_LAST_YEAR:
        return parses
    options = {
        name: in_century(dates, is_short, last_year) for name, dates in parses.options.items()
    }
    return replace(parses, options=options)


def has_long_ids(texts: Texts) -> bool:
    """Whether converting to float would merge long whole numbers that differ in their last
    digits."""
    if (pc.max(pc.binary_length(texts)).as_py() or 0) < 16:
        return False
    long = pc.unique(texts.filter(matches(texts, LONG_ID)))
    return len(pc.unique(long.cast("float64"))) < len(long)
