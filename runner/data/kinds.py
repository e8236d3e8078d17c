"""Telling numbers and dates from text, and reading a grid's columns as what they are."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from runner.core.arrays import Flags, Floats
from runner.core.lazy import np, pa, pc, pd
from runner.data.cells import NUMBER_GAPS, Cells, Texts, flags, trimmed, without
from runner.data.columns import present
from runner.data.dataset import Dataset
from runner.data.dates import DATE_START, date_readings
from runner.data.grid import Grid
from runner.data.numerals import LONG_ID, NUMBER_START, PLAIN, Numerals, matches
from runner.data.readings import Habits, Readings

Kind: TypeAlias = Literal["number", "date", "text"]


class Values(NamedTuple):
    frame: pd.DataFrame
    """Indexed by each row's position in the grid."""
    habits: Habits
    decorated: dict[str, str]
    """The columns of numbers that had a currency, `%` or the like, with an example of each."""


def kind_of(column: Any) -> Kind:
    return "date" if column.dtype.kind == "M" else "number" if column.dtype.kind == "f" else "text"


def read_values(
    grid: Grid, dataset: Dataset, text: Iterable[str], codes: Iterable[str] = ()
) -> Values:
    """Read each column as numbers or dates if all of it can be, and in one way only.

    The columns that `text` names stay text, and the dataset's columns of ids become labels. A
    column of `codes` stays text if numbers would merge two of them, such as 1.1 and 1.10.
    """
    habits = Habits(dataset, grid.semicolons, set(grid.proven))
    labels = present(dataset.labels, grid.columns)
    text = present(text, grid.columns) | set(grid.text)
    columns: dict[str, Any] = {}
    pending: dict[str, tuple[Cells, Readings | None]] = {}
    for name, column in grid.columns.items():
        if name in labels:
            columns[name] = Cells.of(column, dataset.missing).labels()
        elif isinstance(column, np.ndarray):
            columns[name] = masked(column, dataset.missing)
        elif name not in text and (whole := _whole_numbers(column, dataset.missing)) is not None:
            columns[name] = whole
        else:
            cells = Cells.of(column, dataset.missing)
            pending[name] = cells, None if name in text else recognise(cells, habits)
    # Only now, since a later column may prove the convention that settles an earlier one.
    for name, (cells, readings) in pending.items():
        columns[name] = masked(settled(cells, readings, habits), dataset.missing)
    for name in present(codes, grid.columns) - labels:
        if kind_of(columns[name]) == "number" and not isinstance(grid.columns[name], np.ndarray):
            cells = Cells.of(grid.columns[name], dataset.missing)
            written = pc.count_distinct(pc.replace_substring_regex(cells.filled, r"[.,]0+$", ""))
            if written.as_py() > pd.Series(columns[name]).nunique():
                columns[name] = cells.text()
    decorated = {}
    for name, (cells, _) in pending.items():
        if kind_of(columns[name]) == "number":
            odd = cells.filled.filter(pc.invert(matches(cells.filled, PLAIN)))
            if len(odd):
                decorated[name] = odd[0].as_py()
    return Values(frame_of({name: columns[name] for name in grid.columns}), habits, decorated)


def frame_of(columns: Mapping[str, Any], index: pd.Index | None = None) -> pd.DataFrame:
    return pd.DataFrame(columns, index=index, copy=False)


def recognise(cells: Cells, habits: Habits) -> Readings | None:
    """The column's readings, if every value is a number or every value is a date."""
    readings = None
    if cells.values.null_count == len(cells.values):
        return readings_as("number", cells, habits)
    if cells.mostly(NUMBER_START) and not _has_long_ids(cells.filled):
        numerals = Numerals(cells.filled)
        readings = None if numerals.needs_rule else numerals.readings(habits.marks(), {})
    if (readings is None or readings.unread.any()) and cells.mostly(DATE_START):
        readings = readings_as("date", cells, habits)
    if readings is None or readings.unread.any():
        return None
    habits.note(readings)
    return readings


def settled(cells: Cells, readings: Readings | None, habits: Habits) -> Any:
    """The column's numbers or dates, or its text if they are in doubt."""
    values = habits.settle(readings) if readings else None
    return cells.text() if values is None else values[cells.codes]


def interpret(cells: Cells, readings: Readings, habits: Habits) -> tuple[Any, Flags, Flags]:
    """Each row's value, and the rows that are gaps for being unreadable or being ambiguous."""
    habits.note(readings)
    values = habits.settle(readings)
    ambiguous = readings.differ & (values is None)
    if values is None:
        values = next(iter(readings.options.values())).copy()
        values[ambiguous] = None
    unread = flags(cells.filled.is_valid()) & np.isnan(values) & ~ambiguous
    return values[cells.codes], unread[cells.codes], ambiguous[cells.codes]


def readings_as(kind: Kind, cells: Cells, habits: Habits) -> Readings:
    """Readings of a column that is known to hold numbers, or known to hold dates."""
    if kind == "date":
        return date_readings(cells.filled, habits.orders())
    return Numerals(cells.filled).readings(habits.marks(), {})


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
    texts = without(trimmed(texts), [*NUMBER_GAPS, *missing])
    if not pc.all(pc.ascii_is_decimal(texts)).as_py() or _has_long_ids(texts):
        return None
    return masked(texts.cast(pa.float64()).to_numpy(zero_copy_only=False), missing)


def masked(column: Any, missing: Collection[str]) -> Any:
    """With `missing: [-999]`, the number is a gap however it was written."""
    pattern = rf"{PLAIN}|[+-]?inf"
    codes = [float(code) for code in missing if "," not in code and re.fullmatch(pattern, code)]
    if not codes or column.dtype.kind != "f":
        return column
    return np.where(np.isin(column, codes), np.nan, column)
