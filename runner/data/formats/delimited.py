"""CSV and other delimited text, parsed a block at a time on every core."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain, islice
from typing import IO, Any

from runner.core.arrays import Integers
from runner.core.errors import InputError
from runner.core.lazy import np, pa
from runner.core.parallel import in_threads
from runner.data.columns import present
from runner.data.formats.blocks import ID, BlockParser, ParsedBlock
from runner.data.formats.decoding import Utf8Blocks
from runner.data.formats.dialect import Dialect, line_breaks, sniff
from runner.data.formats.header import (
    SAMPLE_ROWS,
    TableHead,
    column_names,
    find_head,
    headings,
    without_padding,
)
from runner.data.formats.raw_table import RawTable, ReadRequest
from runner.data.values.conventions import MARKS
from runner.data.values.numbers import GROUPABLE, LONG_ID, PLAIN
from runner.data.values.text import NUMBER_GAPS

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_ALL_IDS = re.compile(f"(?:(?:{ID})\\0)+")
_ALL_PLAIN = re.compile(f"(?:(?!{LONG_ID}\\0)(?>{PLAIN})\\0)+")
_ANY_GROUPABLE = re.compile(f"\\0{GROUPABLE}(?=\\0)")
_MOST_THREADS = 8
KERNEL_BYTES = 250_000_000
"""From this size, the kernel saves more time than loading numba takes."""


def read_delimited(
    opened: Callable[[], AbstractContextManager[IO[bytes]]],
    size: int,
    name: str,
    request: ReadRequest,
) -> RawTable:
    """`size` is about how many bytes will come."""
    try:
        with opened() as stream:
            return _read(stream, size, name, request)
    except pa.ArrowInvalid:
        # A column that began with plain numbers holds something else further down.
        with opened() as stream:
            return _read(stream, size, name, replace(request, verbatim=lambda names: names))


def _read(stream: IO[bytes], size: int, name: str, request: ReadRequest) -> RawTable:
    dataset = request.dataset
    text = Utf8Blocks(stream, dataset.encoding, name)
    blocks = iter(text)
    block = _first_block(blocks, dataset.skip)
    head = block[: _after_lines(block, 3 * SAMPLE_ROWS + (dataset.header or 0))]
    _refuse_other_content(head, name)
    dialect, records = sniff(head, dataset.skip + 1, request)
    layout = find_head(records, request, name)
    written = headings(layout, _width(layout))
    names = column_names(written, request, name)
    parser, proven = _parser(layout, names, dialect, size, request)

    start = layout.rows[0].line
    block = block[_after_lines(block, start - dataset.skip - 1) :]
    rest = list(islice(blocks, 1))
    threads = min(pa.cpu_count(), _MOST_THREADS) if rest else 1
    parts = in_threads(parser, chain([block], rest, blocks), threads)
    room = int(1.25 * size * min(head.count(b"\n") / len(head), 0.5 / len(names))) if rest else 0
    columns, lines, ragged = _joined(parts, parser, room, start, name)
    how = {
        "format": "text",
        "encoding": text.encoding,
        "separator": dialect.name,
        "header": layout.header.line if layout.header else False,
    }
    columns = without_padding(columns, request, name)
    return RawTable(name, columns, lines, how, ragged, proven=proven, headings=written)


def _first_block(blocks: Iterator[bytes], skip: int) -> bytes:
    for block in blocks:
        if rest := block[_after_lines(block, skip) :]:
            return rest
        skip -= line_breaks(block)
    return b""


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


def _width(layout: TableHead) -> int:
    """The number of fields in a sound row, allowing for separators at the ends of lines."""
    width = Counter(len(row.cells) for row in layout.rows).most_common(1)[0][0]
    if layout.header is None:
        return width
    named = layout.header.cells
    beyond = [named[width:], *(r.cells[len(named) :] for r in layout.rows if len(r.cells) == width)]
    return len(named) if any(map(any, beyond)) else width


def _parser(
    layout: TableHead, names: Sequence[str], dialect: Dialect, size: int, request: ReadRequest
) -> tuple[BlockParser, set[str]]:
    """A parser that reads plain numbers as floats, and the decimal mark that they prove.

    Whatever the first rows leave in doubt stays text, to be judged once all of it is known.
    """
    rows = [row.cells for row in layout.rows if len(row.cells) == len(names)]
    verbatim, labels = set(request.verbatim(names)), present(request.dataset.labels, names)
    # Each column's sample as one string, so that a single match can judge it.
    samples = {
        name: "".join(f"{cell}\0" for cell in set(cells) - NUMBER_GAPS)
        for name, cells in zip(names, zip(*rows, strict=True), strict=False)
        if name not in verbatim
    }
    ids = {name for name in labels & samples.keys() if _ALL_IDS.fullmatch(samples[name])}
    plain = {
        n: text for n, text in samples.items() if n not in labels and _ALL_PLAIN.fullmatch(text)
    }
    everything = "\0" + "".join(plain.values())
    proven = {mark for mark in MARKS if mark in _ANY_GROUPABLE.sub("", everything)}
    marks = set(request.dataset.decimal or proven)
    if not marks and dialect.delimiter != ";" and "," not in everything:
        marks = {"."}
    if len(marks) != 1 or dialect.delimiter in marks:
        return BlockParser(dialect, names), set()
    other = "," if "." in marks else "."
    numeric = {name for name, text in plain.items() if other not in text}
    compiled = size >= KERNEL_BYTES and len(numeric | ids) == len(names)
    parser = BlockParser(dialect, names, numeric, min(marks), ids if compiled else (), compiled)
    return parser, proven & marks


class _Growing:
    """An array that is filled in place, so that no column is ever in memory twice.

    Room that is never written to takes no memory, so it can be reserved generously.
    """

    def __init__(self, room: int, dtype: type) -> None:
        self._array: Any = np.empty(room, dtype)
        self.values = self._array[:0]

    def append(self, more: Any) -> None:
        start, end = len(self.values), len(self.values) + len(more)
        if end > len(self._array):
            self._array = np.empty(2 * end, more.dtype)
            self._array[:start] = self.values
        self._array[start:end] = more
        self.values = self._array[:end]


def _joined(
    parts: Iterator[ParsedBlock], parser: BlockParser, room: int, line: int, name: str
) -> tuple[dict[str, Any], Integers, dict[int, list[str]]]:
    floats = {*parser.numeric, *parser.ids}
    stores: list[Any] = [_Growing(room, float) if n in floats else [] for n in parser.names]
    lines = _Growing(room, np.uint32)
    ragged: dict[int, list[str]] = {}
    for part in parts:
        if part.runaway is not None:
            raise InputError(
                f"A quote that opens on line {line + part.runaway:,} of {name} is not closed, so "
                'it swallows the rows below. Close it, or write a quote inside a field as "".'
            )
        for store, values in zip(stores, part.columns, strict=True):
            store.append(values)
        ragged |= {len(lines.values) + at: cells for at, cells in part.ragged.items()}
        lines.append((part.lines + line).astype(np.uint32))
        line += part.span
    columns = {
        column: store.values
        if column in floats
        else pa.chunked_array([chunk for piece in store for chunk in piece.chunks], "large_string")
        for column, store in zip(parser.names, stores, strict=True)
    }
    return columns, lines.values, ragged
