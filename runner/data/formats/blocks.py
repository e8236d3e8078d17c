"""Parsing one block of delimited text, and telling which line each of its rows is on."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from runner.core.arrays import Floats, Integers
from runner.core.lazy import np, pa, pc
from runner.data.formats.dialect import Dialect, line_breaks
from runner.data.values.numbers import matches
from runner.data.values.text import NUMBER_GAPS, blank, trimmed, with_gaps

ID = r"0|[1-9][0-9]{0,14}"
"""An id that a float holds exactly, and that reads the same when it is written out again."""


class ParsedBlock(NamedTuple):
    columns: Sequence[Any]
    """Floats for the parser's `numeric` and `ids`, else Arrow text."""
    lines: Integers
    """Of each row, counted from 0 within the block."""
    span: int
    """How many lines the block has."""
    ragged: dict[int, list[str]]
    runaway: int | None = None
    """The line of a quote that is not closed."""


@dataclass(frozen=True)
class BlockParser:
    """Raises ArrowInvalid if a column of `numeric` or `ids` holds anything else."""

    dialect: Dialect
    names: Sequence[str]
    numeric: Collection[str] = ()
    decimal: str = "."
    ids: Collection[str] = ()
    compiled: bool = False
    """Whether to try the kernel first."""

    def __call__(self, block: bytes) -> ParsedBlock:
        block = self.dialect.simplified(block)
        return (self.compiled and self._with_kernel(block)) or self._with_arrow(block)

    def _with_kernel(self, block: bytes) -> ParsedBlock | None:
        from runner.data.formats.float_kernel import parse_rows

        data = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
        rows = int(np.count_nonzero(data == ord("\n")))
        if rows * len(self.names) > len(data):
            return None
        out = np.empty((len(self.names), rows))
        ids = np.array([name in self.ids for name in self.names])
        if not parse_rows(data, ord(self.dialect.delimiter), ord(self.decimal), ids, out):
            return None
        return ParsedBlock(list(out), np.arange(rows), rows, {})

    def _with_arrow(self, block: bytes) -> ParsedBlock:
        table, misfits = self._parse(block, self.numeric)
        # Every record, sound or not, by its position in the block.
        count = len(table) + len(misfits)
        sound = np.delete(np.arange(count), list(misfits))
        spans = np.ones(count, np.int64)
        runaway = None
        if b'"' in block and line_breaks(block) + (block[-1] not in b"\r\n") > count:
            runaway = self.dialect.runaway_quote(block)
            for column in table.drop_columns(list(self.numeric)).columns:
                spans[sound] += pc.count_substring_regex(column, "\r\n?|\n").to_numpy()
            for position, text in misfits.items():
                spans[position] += line_breaks(text.encode())
        lines = np.cumsum(spans) - spans

        empty = _blank_rows(table)
        if len(empty) and self.numeric:
            # As floats, a row of NA cannot be told from a blank one, and it counts as a row.
            empty = _blank_rows(self._parse(block, ())[0])
        fields = {
            position: record.cells
            for position, text in misfits.items()
            for record in islice(self.dialect.records(text), 1)
        }
        if len(empty) or misfits:
            source = np.full(count, -1)
            source[sound] = np.arange(len(table))
            kept = np.union1d(np.delete(sound, empty), list(fields)).astype(np.intp)
            table, lines = table.take(pa.array(source[kept], mask=source[kept] < 0)), lines[kept]
            fields = {int(np.searchsorted(kept, at)): cells for at, cells in fields.items()}
        columns = [
            _ids(column)
            if name in self.ids
            else column.to_numpy()
            if name in self.numeric
            else column
            for name, column in zip(self.names, table.columns, strict=True)
        ]
        return ParsedBlock(columns, lines, int(spans.sum()), fields, runaway)

    def _parse(self, block: bytes, numeric: Collection[str]) -> tuple[pa.Table, dict[int, str]]:
        from pyarrow import csv

        misfits: dict[int, str] = {}

        def set_aside(row: Any) -> str:
            misfits[row.number - 1] = row.text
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
        return table, misfits


def _ids(texts: pa.ChunkedArray) -> Floats:
    texts = with_gaps(trimmed(texts), NUMBER_GAPS)
    if not pc.all(matches(texts, ID), min_count=0).as_py():
        raise pa.ArrowInvalid("an id is not a plain whole number")
    return texts.cast(pa.float64()).to_numpy()


def _blank_rows(table: pa.Table) -> Integers:
    rows = np.arange(len(table))
    # Floats first: one with no gap settles it at no cost.
    for column in sorted(table.columns, key=lambda c: (c.type != pa.float64(), c.null_count)):
        if column.type == pa.float64():
            rows = rows[np.isnan(column.to_numpy()[rows])] if column.null_count else rows[:0]
        else:
            rows = rows[blank(column.take(rows))]
        if not len(rows):
            break
    return rows
