"""Parsing one block of delimited text, and telling which line each of its rows is on."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

from runner.core.arrays import Integers
from runner.core.frozen import frozen
from runner.core.lazy import np, pa, pc
from runner.data.formats.dialect import Dialect, line_breaks
from runner.data.values.text import NUMBER_GAPS, RawColumn, blank


class ParsedBlock(NamedTuple):
    columns: Sequence[RawColumn]
    """Floats for the parser's `numeric` columns, else Arrow text."""
    lines: Integers
    """Of each row, counted from 0 within the block."""
    span: int
    """How many lines the block has."""
    ragged: dict[int, list[str]]
    """The fields of each row that has too many or too few, by the row's position."""
    runaway: int | None = None
    """The line of a quote that is not closed."""


@frozen
class BlockParser:
    """Parses blocks with Arrow. Raises ArrowInvalid if a `numeric` column holds anything else."""

    dialect: Dialect
    names: Sequence[str]
    numeric: Collection[str] = ()
    decimal: str = "."

    def __call__(self, block: bytes) -> ParsedBlock:
        block = self.dialect.simplified(block)
        table, ragged_text = self._parse(block, self.numeric)
        # Positions below count every record of the block, with the right number of fields or not.
        count = len(table) + len(ragged_text)
        regular = np.delete(np.arange(count), list(ragged_text))
        spans = np.ones(count, np.int64)
        runaway = None
        if b'"' in block and line_breaks(block) + (block[-1] not in b"\r\n") > count:
            runaway = self.dialect.runaway_quote(block)
            for column in table.drop_columns(list(self.numeric)).columns:
                spans[regular] += pc.count_substring_regex(column, "\r\n?|\n").to_numpy()
            for position, text in ragged_text.items():
                spans[position] += line_breaks(text.encode())
        lines = np.cumsum(spans) - spans

        empty = _blank_rows(table)
        if len(empty) and self.numeric:
            # As floats, a row of NA cannot be told from a blank one, and it counts as a row.
            empty = _blank_rows(self._parse(block, ())[0])
        fields = {
            position: record.cells
            for position, text in ragged_text.items()
            for record in islice(self.dialect.records(text), 1)
        }
        if len(empty) or ragged_text:
            source = np.full(count, -1)
            source[regular] = np.arange(len(table))
            kept = np.union1d(np.delete(regular, empty), list(fields)).astype(np.intp)
            table, lines = table.take(pa.array(source[kept], mask=source[kept] < 0)), lines[kept]
            fields = {int(np.searchsorted(kept, at)): cells for at, cells in fields.items()}
        columns = [c.to_numpy() if c.type == pa.float64() else c for c in table.columns]
        return ParsedBlock(columns, lines, int(spans.sum()), fields, runaway)

    def _parse(self, block: bytes, numeric: Collection[str]) -> tuple[pa.Table, dict[int, str]]:
        from pyarrow import csv

        ragged_text: dict[int, str] = {}

        def set_aside(row: csv.InvalidRow) -> str:
            ragged_text[row.number - 1] = row.text
            return "skip"

        floats, text = pa.float64(), pa.large_string()
        table = csv.read_csv(
            pa.BufferReader(block or b"\n"),
            # Arrow numbers the rows that it sets aside only when it works on one thread.
            csv.ReadOptions(use_threads=False, block_size=len(block) + 2, column_names=self.names),
            csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                quote_char=self.dialect.quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(
                column_types={name: floats if name in numeric else text for name in self.names},
                null_values=list(NUMBER_GAPS),
                decimal_point=self.decimal,
                check_utf8=False,
            ),
        )
        return table, ragged_text


def _blank_rows(table: pa.Table) -> Integers:
    rows = np.arange(len(table))
    # Floats come first, since one column of them with no gap shows that no row is blank.
    for column in sorted(table.columns, key=lambda c: (c.type != pa.float64(), c.null_count)):
        if column.type == pa.float64():
            rows = rows[np.isnan(column.to_numpy()[rows])] if column.null_count else rows[:0]
        else:
            rows = rows[blank(column.take(rows))]
        if not len(rows):
            break
    return rows
