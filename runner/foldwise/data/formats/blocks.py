"""Parsing one block of delimited text, keeping the line number of each row."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.buffers import arrow_reader
from foldwise.core.lazy import np, pa, pc
from foldwise.data.formats.dialect import BareQuoteError, Dialect, line_breaks
from foldwise.data.values.numbers import LONG_ID
from foldwise.data.values.text import blank

_LONG_ID = re.compile(rf"(?<![.\d]){LONG_ID}(?![.\d])".encode())


class ParsedBlock(NamedTuple):
    numbers: Floats
    """The parser's `numeric` columns, with shape (columns, rows)."""
    texts: Sequence[pa.ChunkedArray]
    """The other columns."""
    lines: Integers
    """The line on which each row starts, counted from 0 within the block."""
    span: int
    """How many lines the block has."""
    ragged: dict[int, list[str]]
    """The fields of each row that has too many or too few, by the row's position."""
    runaway: int | None = None
    """The line on which an unclosed quote starts, if there is one."""

    @property
    def nbytes(self) -> int:
        return int(self.numbers.nbytes + sum(column.nbytes for column in self.texts))


@dataclass(frozen=True)
class BlockParser:
    """Parses blocks with Arrow. Raises ArrowInvalid if a `numeric` column holds anything else."""

    dialect: Dialect
    names: Sequence[str]
    numeric: Sequence[str] = ()
    decimal: str = "."
    gaps: Collection[str] = ()
    """The texts that mean a missing value in a `numeric` column."""
    usual_gaps: Collection[str] = ()
    """The subset of `gaps` to try first, since each extra one slows Arrow down."""

    @cached_property
    def textual(self) -> list[str]:
        """The columns that stay text."""
        numeric = set(self.numeric)
        return [name for name in self.names if name not in numeric]

    def __call__(self, block: bytes) -> ParsedBlock:
        block = self.dialect.simplified(block)
        try:
            table, ragged_text = self._parse(block, self.usual_gaps)
        except pa.ArrowInvalid:
            table, ragged_text = self._parse(block, self.gaps)
        numbers, texts = _as_array(table.select(self.numeric)), table.select(self.textual)
        # Positions below count every record of the block, with the right number of fields or not.
        count = len(table) + len(ragged_text)
        regular = np.delete(np.arange(count), list(ragged_text))
        spans = np.ones(count, np.int64)
        runaway = None
        if b'"' in block and line_breaks(block) + (block[-1] not in b"\r\n") > count:
            if self.dialect.has_bare_quote(block, len(self.names)):
                raise BareQuoteError
            runaway = self.dialect.runaway_quote(block)
            for column in texts.columns:
                spans[regular] += pc.count_substring_regex(column, "\r\n?|\n").to_numpy()
            for position, text in ragged_text.items():
                spans[position] += line_breaks(text.encode())
        lines = np.cumsum(spans) - spans

        greatest = np.fmax.reduce(numbers, initial=np.nan)
        if (greatest >= 2**53).any() and _LONG_ID.search(block):
            raise pa.ArrowInvalid("A whole number has more digits than a float holds.")
        empty = _blank_rows(texts, np.flatnonzero(np.isnan(greatest)))
        if len(empty) and self.numeric:
            # As floats, a row of NA cannot be told from a blank one, and it counts as a row.
            empty = _blank_rows(replace(self, numeric=())._parse(block, ())[0], empty)
        fields = {
            position: record.cells
            for position, text in ragged_text.items()
            for record in islice(self.dialect.records(text), 1)
        }
        if len(empty) or ragged_text:
            source = np.full(count, -1)
            source[regular] = np.arange(len(table))
            kept = np.union1d(np.delete(regular, empty), list(fields)).astype(np.intp)
            source, lines = source[kept], lines[kept]
            texts = texts.take(pa.array(source, mask=source < 0))
            numbers = np.append(numbers, np.full((len(numbers), 1), np.nan), axis=1)[:, source]
            fields = {int(np.searchsorted(kept, at)): cells for at, cells in fields.items()}
        return ParsedBlock(numbers, texts.columns, lines, int(spans.sum()), fields, runaway)

    def _parse(self, block: bytes, gaps: Collection[str]) -> tuple[pa.Table, dict[int, str]]:
        from pyarrow import csv

        ragged_text: dict[int, str] = {}

        def set_aside(row: csv.InvalidRow) -> str:
            ragged_text[row.number - 1] = row.text
            return "skip"

        types = dict.fromkeys(self.textual, pa.large_string())
        table = csv.read_csv(
            arrow_reader(block or b"\n"),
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
                column_types=types | dict.fromkeys(self.numeric, pa.float64()),
                null_values=list(gaps),
                decimal_point=self.decimal,
                check_utf8=False,
            ),
        )
        return table, ragged_text


def _as_array(table: pa.Table) -> Floats:
    """Convert a table to an array of shape (columns, rows), with NaN for a gap."""
    if not all(table.shape):
        return np.empty(table.shape[::-1])
    [batch] = table.combine_chunks().to_batches()
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False)).T


def _blank_rows(texts: pa.Table, rows: Integers) -> Integers:
    """Select those of `rows` in which every cell is blank."""
    for column in texts.itercolumns():
        if not len(rows):
            break
        rows = rows[blank(column.take(rows))]
    return rows
