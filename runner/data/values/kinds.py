"""Telling numbers and dates from text, and reading a grid's columns as what they are."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from runner.core.arrays import Flags, Floats
from runner.core.lazy import np, pa, pc, pd
from runner.data.columns import present
from runner.data.dataset import Dataset
from runner.data.formats.raw_table import RawTable
from runner.data.values.conventions import CandidateParses, FileConventions
from runner.data.values.dates import DATE_START, date_parses
from runner.data.values.numbers import LONG_ID, NUMBER_START, PLAIN, NumberTexts, matches
from runner.data.values.text import NUMBER_GAPS, TextColumn, Texts, to_flags, trimmed, with_gaps

ColumnKind: TypeAlias = Literal["number", "date", "text"]


class TypedTable(NamedTuple):
    frame: pd.DataFrame
    """Indexed by each row's position in the grid."""
    conventions: FileConventions
    decorated: dict[str, str]
    """The columns of numbers that had a currency, `%` or the like, with an example of each."""


def column_kind(column: Any) -> ColumnKind:
    return "date" if column.dtype.kind == "M" else "number" if column.dtype.kind == "f" else "text"


def read_values(
    table: RawTable, dataset: Dataset, text: Iterable[str], codes: Iterable[str] = ()
) -> TypedTable:
    """Read each column as numbers or dates if all of it can be, and in one way only.

    The columns that `text` names stay text, and the dataset's columns of ids become labels. A
    column of `codes` stays text if numbers would merge two of them, such as 1.1 and 1.10.
    """
    conventions = FileConventions(dataset, table.semicolons, set(table.proven))
    labels = present(dataset.labels, table.columns)
    text = present(text, table.columns) | set(table.text)
    columns: dict[str, Any] = {}
    pending: dict[str, tuple[TextColumn, CandidateParses | None]] = {}
    for name, column in table.columns.items():
        if name in labels:
            columns[name] = TextColumn.of(column, dataset.missing).labels()
        elif isinstance(column, np.ndarray):
            columns[name] = mask_missing(column, dataset.missing)
        elif name not in text and (whole := _whole_numbers(column, dataset.missing)) is not None:
            columns[name] = whole
        else:
            cells = TextColumn.of(column, dataset.missing)
            pending[name] = cells, None if name in text else recognise(cells, conventions)
    # Only now, since a later column may prove the convention that settles an earlier one.
    for name, (cells, parses) in pending.items():
        columns[name] = mask_missing(settled(cells, parses, conventions), dataset.missing)
    for name in present(codes, table.columns) - labels:
        if column_kind(columns[name]) == "number" and not isinstance(
            table.columns[name], np.ndarray
        ):
            cells = TextColumn.of(table.columns[name], dataset.missing)
            written = pc.count_distinct(pc.replace_substring_regex(cells.filled, r"[.,]0+$", ""))
            if written.as_py() > pd.Series(columns[name]).nunique():
                columns[name] = cells.text()
    decorated = {}
    for name, (cells, _) in pending.items():
        if column_kind(columns[name]) == "number":
            odd = cells.filled.filter(pc.invert(matches(cells.filled, PLAIN)))
            if len(odd):
                decorated[name] = odd[0].as_py()
    return TypedTable(
        frame_of({name: columns[name] for name in table.columns}), conventions, decorated
    )


def frame_of(columns: Mapping[str, Any], index: pd.Index | None = None) -> pd.DataFrame:
    return pd.DataFrame(columns, index=index, copy=False)


def recognise(cells: TextColumn, conventions: FileConventions) -> CandidateParses | None:
    """The column's readings, if every value is a number or every value is a date."""
    parses = None
    if cells.values.null_count == len(cells.values):
        return parses_as("number", cells, conventions)
    if cells.mostly(NUMBER_START) and not _has_long_ids(cells.filled):
        numbers = NumberTexts(cells.filled)
        parses = None if numbers.needs_rule else numbers.parses(conventions.marks(), {})
    if (parses is None or parses.unread.any()) and cells.mostly(DATE_START):
        parses = parses_as("date", cells, conventions)
    if parses is None or parses.unread.any():
        return None
    conventions.note(parses)
    return parses


def settled(cells: TextColumn, parses: CandidateParses | None, conventions: FileConventions) -> Any:
    """The column's numbers or dates, or its text if they are in doubt."""
    values = conventions.settle(parses) if parses else None
    return cells.text() if values is None else values[cells.codes]


def interpret(
    cells: TextColumn, parses: CandidateParses, conventions: FileConventions
) -> tuple[Any, Flags, Flags]:
    """Each row's value, and the rows that are gaps for being unreadable or being ambiguous."""
    conventions.note(parses)
    values = conventions.settle(parses)
    ambiguous = parses.differ & (values is None)
    if values is None:
        values = next(iter(parses.options.values())).copy()
        values[ambiguous] = None
    unread = to_flags(cells.filled.is_valid()) & np.isnan(values) & ~ambiguous
    return values[cells.codes], unread[cells.codes], ambiguous[cells.codes]


def parses_as(kind: ColumnKind, cells: TextColumn, conventions: FileConventions) -> CandidateParses:
    """Readings of a column that is known to hold numbers, or known to hold dates."""
    if kind == "date":
        return date_parses(cells.filled, conventions.orders())
    return NumberTexts(cells.filled).parses(conventions.marks(), {})


def _has_long_ids(texts: Texts) -> bool:
    """Whether floats would merge whole numbers that differ in their last digits."""
    if (pc.max(pc.binary_length(texts)).as_py() or 0) < 16:
        return False
    long = pc.unique(texts.filter(matches(texts, LONG_ID)))
    return len(pc.unique(long.cast("float64"))) < len(long)


def _whole_numbers(texts: Texts, missing: Collection[str]) -> Floats | None:
    """A short cut past `Cells` for a long column of counts or timestamps."""
    if not all(text and text.isdigit() for text in texts[:20].to_pylist()):
        return None
    texts = with_gaps(trimmed(texts), [*NUMBER_GAPS, *missing])
    if not pc.all(pc.ascii_is_decimal(texts)).as_py() or _has_long_ids(texts):
        return None
    return mask_missing(texts.cast(pa.float64()).to_numpy(zero_copy_only=False), missing)


def mask_missing(column: Any, missing: Collection[str]) -> Any:
    """With `missing: [-999]`, the number is a gap however it was written."""
    pattern = rf"{PLAIN}|[+-]?inf"
    codes = [float(code) for code in missing if "," not in code and re.fullmatch(pattern, code)]
    if not codes or column.dtype.kind != "f":
        return column
    return np.where(np.isin(column, codes), np.nan, column)
