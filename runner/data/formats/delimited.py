"""CSV and other delimited text, parsed by Arrow a block at a time on every core."""

from __future__ import annotations

import re
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from runner.arrays import Integers
from runner.data.cells import NUMBER_GAPS, blank
from runner.data.formats.dialect import Dialect, line_breaks, sniff
from runner.data.formats.header import (
    SAMPLE_ROWS,
    Layout,
    column_names,
    find_layout,
    headings,
    without_padding,
)
from runner.data.formats.text import Text
from runner.data.grid import Grid, Request
from runner.data.numerals import GROUPABLE, LONG_ID, PLAIN
from runner.errors import InputError
from runner.lazy import np, pa, pc
from runner.parallel import in_threads

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_MOST_THREADS = 8


def read_delimited(
    opened: Callable[[], AbstractContextManager[IO[bytes]]], name: str, request: Request
) -> Grid:
    try:
        with opened() as stream:
            return _read(stream, name, request)
    except pa.ArrowInvalid:
        # A column that began with plain numbers holds something else further down.
        with opened() as stream:
            return _read(stream, name, replace(request, verbatim=lambda names: names))


def _read(stream: IO[bytes], name: str, request: Request) -> Grid:
    dataset = request.dataset
    text = Text(stream, dataset.encoding, name)
    blocks = iter(text)
    block = next(blocks, b"")
    block = block[_after_lines(block, dataset.skip) :]
    head = block[: _after_lines(block, 3 * SAMPLE_ROWS + (dataset.header or 0))]
    _refuse_other_content(head, name)
    dialect, records = sniff(head, dataset.skip + 1, request)
    layout = find_layout(records, request, name)
    names = column_names(headings(layout, _width(layout)), request, name)
    numeric, proven = _plain_columns(layout, names, dialect, request)

    start = layout.rows[0].line
    block = block[_after_lines(block, start - dataset.skip - 1) :]
    rest = list(islice(blocks, 1))
    threads = min(pa.cpu_count(), _MOST_THREADS) if rest else 1
    parts = in_threads(_Parser(dialect, names, numeric), chain([block], rest, blocks), threads)
    columns, lines, ragged = _joined(parts, names, numeric, start, name)
    how = {
        "format": "text",
        "encoding": text.encoding,
        "separator": dialect.name,
        "header": layout.header.line if layout.header else False,
    }
    return Grid(name, without_padding(columns, request, name), lines, how, ragged, proven=proven)


def _after_lines(block: bytes, count: int) -> int:
    return max((line.end() for line in islice(_LINE.finditer(block), count)), default=0)


def _refuse_other_content(head: bytes, name: str) -> None:
    start = head[:4096]
    if 50 * len(re.findall(rb"[\0-\x08\x0e-\x1a]", start)) > max(len(start), 100):
        raise InputError(
            f"{name} is a binary file, not a table. Use CSV, Parquet or Excel; if it is text in "
            "an unusual encoding, set dataset.encoding."
        )
    if re.match(rb'\s*(<[?!]?[a-zA-Z]+[ >]|\[\s*\{|\{\s*"|%PDF)', start):
        raise InputError(f"{name} holds markup or JSON, not a table. Use CSV, Parquet or Excel.")


def _width(layout: Layout) -> int:
    """The number of fields in a sound row, allowing for separators at the ends of lines."""
    width = Counter(len(row.cells) for row in layout.rows).most_common(1)[0][0]
    if layout.header is None:
        return width
    named = layout.header.cells
    beyond = [named[width:], *(r.cells[len(named) :] for r in layout.rows if len(r.cells) == width)]
    return len(named) if any(map(any, beyond)) else width


def _plain_columns(
    layout: Layout, names: Sequence[str], dialect: Dialect, request: Request
) -> tuple[set[str], set[str]]:
    """The columns that Arrow may read as floats, and the decimal mark that they prove."""
    rows = [row.cells for row in layout.rows if len(row.cells) == len(names)]
    verbatim = set(request.verbatim(names))
    plain, groupable, long_id = (re.compile(p).fullmatch for p in (PLAIN, GROUPABLE, LONG_ID))
    numeric, points = set(), False
    for name, cells in zip(names, zip(*rows, strict=True), strict=False):
        values = set(cells) - NUMBER_GAPS
        if any("," in value and value[-1].isdigit() and plain(value) for value in values):
            return set(), set()
        if values and name not in verbatim and all(map(plain, values)):
            points = points or any("." in value and not groupable(value) for value in values)
            if not any(map(long_id, values)):
                numeric.add(name)
    decimal = request.dataset.decimal
    if decimal == "," or (dialect.delimiter == ";" and not (points or decimal)):
        return set(), set()
    return numeric, {"."} if points else set()


class _Part(NamedTuple):
    table: pa.Table
    lines: Integers
    """Of each row, counted from 0 within the block."""
    span: int
    ragged: dict[int, list[str]]
    runaway: int | None


@dataclass(frozen=True)
class _Parser:
    dialect: Dialect
    names: Sequence[str]
    numeric: Collection[str]

    def __call__(self, block: bytes) -> _Part:
        block = self.dialect.simplified(block)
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
        return _Part(table, lines, int(spans.sum()), fields, runaway)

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
                check_utf8=False,
            ),
        )
        return table, misfits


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


def _joined(
    parts: Iterator[_Part], names: Sequence[str], numeric: Collection[str], line: int, name: str
) -> tuple[dict[str, Any], Integers, dict[int, list[str]]]:
    # An `array` grows in place, so no column of numbers is ever in memory twice.
    numbers = {column: array("d") for column in numeric}
    texts: dict[str, list[pa.Array]] = {column: [] for column in names if column not in numeric}
    lines = array("I")
    ragged: dict[int, list[str]] = {}
    for part in parts:
        if part.runaway is not None:
            raise InputError(
                f"A quote that opens on line {line + part.runaway:,} of {name} is not closed, so "
                'it swallows the rows below. Close it, or write a quote inside a field as "".'
            )
        for column, values in zip(names, part.table.columns, strict=True):
            if column in numbers:
                numbers[column].frombytes(values.to_numpy().view(np.uint8).data)
            else:
                texts[column] += values.chunks
        ragged |= {len(lines) + position: cells for position, cells in part.ragged.items()}
        lines.frombytes((part.lines + line).astype(np.uintc).tobytes())
        line += part.span
    columns = {
        column: np.frombuffer(numbers[column])
        if column in numbers
        else pa.chunked_array(texts[column], pa.large_string())
        for column in names
    }
    return columns, np.frombuffer(lines, np.uintc), ragged
