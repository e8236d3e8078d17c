"""Telling numbers and dates from text."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Literal, TypeAlias

from runner.core.arrays import Flags
from runner.core.lazy import np, pc, pd
from runner.data.values.conventions import CandidateParses, FileConventions
from runner.data.values.dates import DATE_START, date_parses
from runner.data.values.numbers import LONG_ID, NUMBER_START, PLAIN, NumberTexts, matches
from runner.data.values.text import TextColumn, Texts

ColumnKind: TypeAlias = Literal["number", "date", "text"]


def column_kind(column: pd.Series | np.ndarray) -> ColumnKind:
    """What a column holds. Booleans count as numbers, and categories as text."""
    return (
        "date" if column.dtype.kind == "M" else "number" if column.dtype.kind in "biuf" else "text"
    )


def recognise(cells: TextColumn, conventions: FileConventions) -> CandidateParses | None:
    """The column's parses, if every value is a number or every value is a date."""
    parses = None
    if cells.values.null_count == len(cells.values):
        return parses_as("number", cells, conventions)
    if cells.mostly(NUMBER_START) and not has_long_ids(cells.filled):
        numbers = NumberTexts(cells.filled)
        parses = None if numbers.needs_rule else numbers.parses(conventions.marks(), {})
    if (parses is None or parses.unread.any()) and cells.mostly(DATE_START):
        parses = parses_as("date", cells, conventions)
    if parses is None or parses.unread.any():
        return None
    conventions.learn_from(parses)
    return parses


def interpret(
    cells: TextColumn, parses: CandidateParses, conventions: FileConventions
) -> tuple[np.ndarray, Flags, Flags]:
    """Each row's value, and the rows that are gaps for being unreadable or being ambiguous."""
    conventions.learn_from(parses)
    values = conventions.settle(parses)
    ambiguous = parses.differ & (values is None)
    if values is None:
        values = parses.first.copy()
        values[ambiguous] = None
    unread = cells.is_filled & np.isnan(values) & ~ambiguous
    return values[cells.codes], unread[cells.codes], ambiguous[cells.codes]


def parses_as(kind: ColumnKind, cells: TextColumn, conventions: FileConventions) -> CandidateParses:
    """The parses of a column that is known to hold numbers, or known to hold dates."""
    if kind == "date":
        return date_parses(cells.filled, conventions.orders())
    return NumberTexts(cells.filled).parses(conventions.marks(), {})


def has_long_ids(texts: Texts) -> bool:
    """Whether floats would merge whole numbers that differ in their last digits."""
    if (pc.max(pc.binary_length(texts)).as_py() or 0) < 16:
        return False
    long = pc.unique(texts.filter(matches(texts, LONG_ID)))
    return len(pc.unique(long.cast("float64"))) < len(long)


def mask_missing(column: np.ndarray, missing: Collection[str]) -> np.ndarray:
    """With `missing: [-999]`, the number is a gap however it was written."""
    pattern = rf"{PLAIN}|[+-]?inf"
    codes = [float(code) for code in missing if "," not in code and re.fullmatch(pattern, code)]
    if not codes or column.dtype.kind != "f":
        return column
    return np.where(np.isin(column, codes), np.nan, column)
