"""Reading each column of a raw table as the numbers, dates or text that it holds."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from foldwise.core.arrays import Floats
from foldwise.core.columns import present
from foldwise.core.lazy import np, pa, pc, pd
from foldwise.data.dataset import Dataset
from foldwise.data.formats.raw_table import RawTable
from foldwise.data.values.conventions import FileConventions
from foldwise.data.values.dates import has_offsets, utc_offsets
from foldwise.data.values.kinds import SHORT_ROWS, column_kind
from foldwise.data.values.missing_codes import mask_missing
from foldwise.data.values.numbers import PLAIN, matches
from foldwise.data.values.parsing import has_long_ids, recognise
from foldwise.data.values.periods import DOTTED, period_notation
from foldwise.data.values.text import (
    NUMBER_GAPS,
    RawColumn,
    TextColumn,
    Texts,
    as_text,
    trimmed,
    with_gaps,
)


class TypedTable(NamedTuple):
    frame: pd.DataFrame
    """Indexed by each row's position in the raw table."""
    conventions: FileConventions
    decorated: dict[str, str]
    """An example from each numeric column that had a currency, `%` or similar."""


def read_values(
    table: RawTable, dataset: Dataset, text: Iterable[str], codes: Iterable[str] = ()
) -> TypedTable:
    """Parse each column as numbers or dates, if all its values can be read so without ambiguity.

    Args:
        table: The raw table.
        dataset: The settings. Its id columns become categorical labels.
        text: The columns that must stay text.
        codes: Columns of levels or groups. One stays text if parsing would merge two of its values,
            such as 1.1 and 1.10.
    """
    conventions = FileConventions(dataset, table.semicolons, set(table.proven))
    labels, codes = present(dataset.labels, table.columns), present(codes, table.columns)
    text = present(text, table.columns) | set(table.text)
    columns, pending, decorated = dict(table.columns), [], {}
    for name, column in table.columns.items():
        is_free = name not in text and name not in codes
        if name in labels:
            columns[name] = TextColumn.of(column, dataset.missing).labels()
        elif isinstance(column, np.ndarray) and not (is_free and _holds_periods(column)):
            columns[name] = mask_missing(column, dataset.missing)
        elif (
            name not in text
            and (whole := _whole_numbers(column, dataset.missing, name in codes)) is not None
        ):
            columns[name] = whole
        else:
            cells = TextColumn.of(column, dataset.missing, name)
            pending.append((name, cells, None if name in text else recognise(cells, conventions)))
    # A second pass, since a later column may prove the convention that settles an earlier one.
    for name, cells, parses in pending:
        values = conventions.settle_all(cells, parses)
        has_style = any(conventions.styles.get(name, {}).get(key) for key in ("notation", "units"))
        if values is None or (name in codes and (has_style or _merges_codes(cells, values))):
            columns[name] = cells.text()
            continue
        columns[name] = mask_missing(values, dataset.missing)[cells.codes]
        if name in codes and column_kind(values) == "number" and (values % 1 > 0).any():
            conventions.styles.setdefault(name, {})["codes"] = (
                as_codes(cells).drop_null().to_pylist()
            )
        odd = cells.filled.filter(pc.invert(matches(cells.filled, PLAIN)))
        if column_kind(values) == "number" and len(odd):
            decorated[name] = odd[0].as_py()
    # Copying makes pandas consolidate the numbers into one block, which suits a short table.
    frame = pd.DataFrame(columns, copy=len(table.lines) <= SHORT_ROWS)
    return TypedTable(frame, conventions, decorated)


def file_offsets(table: RawTable) -> dict[str, np.ndarray]:
    """Every row's offset from UTC, for each column of times that states one."""
    return {
        name: utc_offsets(column)
        for name, column in table.columns.items()
        if not isinstance(column, np.ndarray) and has_offsets(column)
    }


def _holds_periods(column: np.ndarray) -> bool:
    """Whether numbers such as 1.2019 are months that a spreadsheet took for numbers."""
    first = (as_text(value) for value in column[:20].tolist() if value == value)
    return (
        column_kind(column) == "number"
        and bool(DOTTED.fullmatch(next(first, "")))
        and all(map(DOTTED.fullmatch, first))
        and period_notation(TextColumn.of(column)) is not None
    )


def as_codes(cells: TextColumn) -> pa.Array:
    """Normalise distinct values as codes: 7.0 is 7, and 1,1 is 1.1, but 1.10 differs from 1.1."""
    return pc.replace_substring_regex(pc.replace_substring(cells.filled, ",", "."), r"\.0+$", "")


def _merges_codes(cells: TextColumn, values: np.ndarray) -> bool:
    """Whether two different codes were parsed as the same number."""
    written = pc.count_distinct(as_codes(cells)).as_py()
    return column_kind(values) == "number" and written > pd.Series(values).nunique()


def _all_digits(texts: Texts) -> bool:
    return bool(pc.all(pc.ascii_is_decimal(texts)).as_py())


def _whole_numbers(texts: RawColumn, missing: Collection[str], is_code: bool) -> Floats | None:
    """The fast path for a column of digits, which skips dictionary encoding. Return None for any
    other."""
    if isinstance(texts, np.ndarray) or not all(
        text and text.isdigit() for text in texts[:20].to_pylist()
    ):
        return None
    if not _all_digits(texts):
        texts = with_gaps(trimmed(texts), [*NUMBER_GAPS, *missing])
        if not _all_digits(texts):
            return None
    if has_long_ids(texts):
        return None
    if is_code and pc.any(pc.not_equal(texts.filter(pc.starts_with(texts, "0")), "0")).as_py():
        return None  # 07 and 7 may be two codes.
    return mask_missing(texts.cast(pa.float64()).to_numpy(zero_copy_only=False), missing)
