"""CSV and other delimited text, parsed a block at a time on every core."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import IO

from foldwise.core.arrays import Integers
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pa
from foldwise.core.parallel import in_threads
from foldwise.data.formats.blocks import BlockParser, ParsedBlock
from foldwise.data.formats.decoding import Utf8Blocks
from foldwise.data.formats.dialect import BareQuoteError, Dialect, line_breaks, sniff
from foldwise.data.formats.header import (
    SAMPLE_ROWS,
    TableHead,
    column_names,
    find_head,
    headings,
    without_padding,
)
from foldwise.data.formats.raw_table import Opener, RawTable, ReadRequest
from foldwise.data.values.conventions import MARKS
from foldwise.data.values.numbers import CHOICES, GROUPABLE, LONG_ID, PLAIN
from foldwise.data.values.periods import DOTTED
from foldwise.data.values.text import NUMBER_GAPS, RawColumn

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_ALL_PLAIN = re.compile(f"(?:(?!{LONG_ID}\\0)(?>{PLAIN})\\0)+")
_ALL_CHOICES = re.compile(f"(?:{CHOICES}\\0)+")
_ALL_PERIODS = re.compile(f"(?:(?:{DOTTED.pattern})\\0)+")
_PADDED = re.compile(r"(?:^|\0)0\d+\0")
_HEAD_BYTES, _LEAST_HEAD_LINES = 1 << 18, 20
"""The bytes and the fewest lines in which the header is sought. This sample is parsed in Python, so
it has fewer rows when they are very long."""
_MOST_THREADS = 8
"""The most threads that parse blocks at once."""
_COLUMNS_PER_BLOCK = 1000
"""One more block is merged for each this many columns, since Arrow has a fixed cost per column in
each block."""


def read_delimited(
    opened: Opener, size: int, name: str, request: ReadRequest, quoted: bool = True
) -> RawTable:
    """Read delimited text.

    Args:
        opened: Opens the file. It is called again if a second pass is needed.
        size: The approximate number of bytes, for reserving memory.
        name: The file's name in messages.
        request: The settings for reading.
        quoted: Whether a quote at the start of a field encloses it.
    """
    try:
        with opened() as stream:
            return _read(stream, size, name, request, quoted)
    except BareQuoteError:
        return read_delimited(opened, size, name, request, quoted=False)
    except pa.ArrowInvalid:
        if request.verbatim is None:
            raise
        # A column that began with plain numbers holds something else further down.
        return read_delimited(opened, size, name, replace(request, verbatim=None), quoted)


def _read(stream: IO[bytes], size: int, name: str, request: ReadRequest, quoted: bool) -> RawTable:
    dataset = request.dataset
    text = Utf8Blocks(stream, name, request)
    blocks = iter(text)
    block = _first_block(blocks, dataset.skip)
    sampled = min(max(line_breaks(block[:_HEAD_BYTES]) + 1, _LEAST_HEAD_LINES), 3 * SAMPLE_ROWS)
    head = block[: after_lines(block, sampled + (dataset.header or 0) + (dataset.subheader or 0))]
    _refuse_other_content(head, name)
    dialect, records = sniff(head, dataset.skip + 1, request, quoted)
    table_head = find_head(records, request, name)
    start = table_head.rows[0].line
    block = block[after_lines(block, start - dataset.skip - 1) :]
    table_head = _with_row_names(table_head, dialect.delimiter != "," or block.startswith(b'"'))
    written = headings(table_head, _width(table_head))
    names = column_names(written, request, name)
    parser, proven = _parser(table_head, names, dialect, request)

    blocks = _merged(chain([block], blocks), 1 + len(names) // _COLUMNS_PER_BLOCK)
    first = list(islice(blocks, 2))
    threads = min(pa.cpu_count(), _MOST_THREADS) if first[1:] else 1
    expected_blocks = size / len(first[0]) if first[1:] else 1
    parts = in_threads(parser, chain(first, blocks), threads)
    parts = _within_memory(parts, expected_blocks, name, request)
    parts = chain([next(parts)], parts)  # The first block is judged before memory is reserved.
    capacity = (
        int(1.25 * size * min(head.count(b"\n") / len(head), 0.5 / len(names))) if first[1:] else 0
    )
    columns, lines, ragged = _concatenate_blocks(parts, parser, capacity, start, name)
    how = {
        "format": "text",
        "separator": dialect.name,
        "header": table_head.header.line if table_head.header else False,
    }
    columns = without_padding(columns, request, name)
    return text.recorded_in(
        RawTable(name, columns, lines, how, ragged, proven=proven, headings=written)
    )


def _within_memory(
    parts: Iterator[ParsedBlock], expected: float, name: str, request: ReadRequest
) -> Iterator[ParsedBlock]:
    """Pass the blocks on, until they show that the whole table will not fit in memory.

    `expected` is about how many there will be. For a compressed file it is too low.
    """
    total = 0
    for count, part in enumerate(parts, 1):
        total += part.nbytes
        request.check_memory(total * max(expected / count, 1), name)
        yield part


def _first_block(blocks: Iterator[bytes], skip: int) -> bytes:
    """Return the first block that has anything left after skipping `skip` lines."""
    for block in blocks:
        if rest := block[after_lines(block, skip) :]:
            return rest
        skip -= line_breaks(block)
    return b""


def _merged(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    while some := list(islice(blocks, count)):
        yield b"".join(some)


def after_lines(block: bytes, count: int) -> int:
    """Return the byte offset at which the first `count` lines end."""
    return max((line.end() for line in islice(_LINE.finditer(block), count)), default=0)


def _refuse_other_content(head: bytes, name: str) -> None:
    """Raise InputError for a binary file, a web page or a document."""
    start = head[:4096]
    if 50 * len(re.findall(rb"[\0-\x08\x0e-\x1a]", start)) > max(len(start), 100):
        raise InputError(
            f"{name} is a binary file, not a table. Use a format such as CSV; if it is text in "
            "an unusual encoding, set dataset.encoding."
        )
    # Headings such as <DATE>,<CLOSE> look like tags, but markup declares itself or closes a tag.
    if re.match(rb"(?is)\s*(<[?!]|<html[ >]|<[a-z]+[ >].*</[a-z]|%PDF)", start):
        raise InputError(f"{name} is a web page or a document, not a table of data.")


def _with_row_names(head: TableHead, plausible: bool) -> TableHead:
    """Add an empty heading for the row names that R's write.table leaves without one.

    `plausible` is false where an unquoted decimal comma would explain the extra field as well.
    """
    rows = [row.cells for row in head.rows]
    if (
        head.header is None
        or not plausible
        or {len(cells) for cells in rows} != {len(head.header.cells) + 1}
    ):
        return head
    if len({cells[0] for cells in rows}) < len(rows) or not any(cells[-1] for cells in rows):
        return head
    return head._replace(header=head.header._replace(cells=["", *head.header.cells]))


def _width(table_head: TableHead) -> int:
    """Infer the number of fields in a valid row, allowing for trailing separators."""
    width = Counter(len(row.cells) for row in table_head.rows).most_common(1)[0][0]
    if table_head.header is None:
        return width
    named = table_head.header.cells
    beyond = [
        named[width:],
        *(r.cells[len(named) :] for r in table_head.rows if len(r.cells) == width),
    ]
    return len(named) if any(map(any, beyond)) else width


def _parser(
    table_head: TableHead, names: Sequence[str], dialect: Dialect, request: ReadRequest
) -> tuple[BlockParser, set[str]]:
    """Build a parser that reads plain numbers as floats, and return it with their decimal mark.

    A column that is ambiguous in the first rows stays text, and is decided once it has all been
    read.
    """
    rows = [row.cells for row in table_head.rows if len(row.cells) == len(names)]
    verbatim, gaps = request.verbatim_among(names), NUMBER_GAPS.union(request.dataset.missing)
    # Each column's sample as one string, so that a single match can judge it.
    samples = {
        name: "\0".join([*set(cells) - gaps, ""])
        for name, cells in zip(names, zip(*rows, strict=True), strict=False)
        if name not in verbatim
    }
    plain = {name: text for name, text in samples.items() if _is_plain(text, dialect)}
    everything = "\0" + "".join(plain.values())
    proven = {mark for mark in MARKS if _proves(mark, everything)}
    marks = set(request.dataset.decimal or proven)
    if not marks and dialect.delimiter != ";" and "," not in everything:
        marks = {"."}
    if len(marks) != 1 or dialect.delimiter in marks:
        return BlockParser(dialect, names), set()
    other = "," if "." in marks else "."
    # A target such as 01 stays text, so that its classes can keep their zeros.
    targets = present(filter(None, [request.dataset.target]), plain)
    padded = {name for name in targets if _PADDED.search(plain[name])}
    numeric = [name for name, text in plain.items() if other not in text and name not in padded]
    # Always include dataset.missing: a code such as -99 parses, so it would not force a retry.
    usual = gaps.intersection(chain([""], request.dataset.missing, *rows))
    return BlockParser(dialect, names, numeric, min(marks), gaps, usual), proven & marks


def _proves(mark: str, sample: str) -> bool:
    """Whether some number in the sample has this mark where it cannot be a thousands separator."""
    return mark in sample and bool(re.search(f"\\0(?!{GROUPABLE}\\0)[^\\0]*[{mark}]", sample))


def _is_plain(sample: str, dialect: Dialect) -> bool:
    """Whether a column's sample is all plain numbers that cannot be months or lists of choices."""
    may_be_choices = "," in sample and dialect.delimiter != ";" and _ALL_CHOICES.fullmatch(sample)
    return bool(_ALL_PLAIN.fullmatch(sample)) and not (
        may_be_choices or _ALL_PERIODS.fullmatch(sample)
    )


class _GrowingColumns:
    """Columns that grow by appending into reserved space, which avoids a final concatenation.

    Capacity that is never written to takes no physical memory, so it can be reserved generously.
    """

    def __init__(self, count: int, capacity: int, dtype: type) -> None:
        self._array: np.ndarray = np.empty((count, capacity), dtype)
        self.values = self._array[:, :0]

    def append(self, more: np.ndarray) -> None:
        start, end = self.values.shape[1], self.values.shape[1] + more.shape[1]
        if end > self._array.shape[1]:
            self._array = np.empty((len(more), start + end), self._array.dtype)
            self._array[:, :start] = self.values
        self._array[:, start:end] = more
        self.values = self._array[:, :end]


def _concatenate_blocks(
    parts: Iterator[ParsedBlock], parser: BlockParser, capacity: int, line: int, name: str
) -> tuple[dict[str, RawColumn], Integers, dict[int, list[str]]]:
    """Concatenate parsed blocks into the columns, each row's line number, and the ragged rows."""
    numbers = _GrowingColumns(len(parser.numeric), capacity, float)
    texts: dict[str, list[pa.Array]] = {column: [] for column in parser.textual}
    lines = _GrowingColumns(1, capacity, np.uint32)
    ragged: dict[int, list[str]] = {}
    for part in parts:
        if part.runaway is not None:
            raise InputError(
                f"A quote that opens on line {line + part.runaway:,} of {name} is not closed, so "
                'it swallows the rows below. Close it, or write a quote inside a field as "".'
            )
        numbers.append(part.numbers)
        for chunks, column in zip(texts.values(), part.texts, strict=True):
            chunks += column.chunks
        ragged |= {lines.values.size + at: cells for at, cells in part.ragged.items()}
        lines.append(part.lines[None] + line)
        line += part.span
    columns = {column: pa.chunked_array(chunks, "large_string") for column, chunks in texts.items()}
    columns |= zip(parser.numeric, numbers.values, strict=True)
    return {column: columns[column] for column in parser.names}, lines.values[0], ragged
