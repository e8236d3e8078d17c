"""Reading a long file a batch of rows at a time, so that it need not fit in memory."""

from __future__ import annotations

import io
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import IO, TypeVar

from foldwise.core.lazy import pa
from foldwise.data.formats.delimited import after_lines, read_delimited
from foldwise.data.formats.dialect import line_breaks
from foldwise.data.formats.parquet import parquet_batches
from foldwise.data.formats.raw_table import Opener, RawTable, ReadRequest
from foldwise.data.sources.files import File, first_bytes, reporting_read_errors
from foldwise.data.sources.reading import detect_format, read_file

BATCH_BYTES = 1 << 25
"""The approximate size of a batch, as text or as decoded Parquet."""
_LONGEST_FIELD = 1 << 20
"""After this many bytes, an unclosed quote is taken for a stray one."""

T = TypeVar("T")


def read_batches(file: File, request: ReadRequest, size: int = 0) -> Iterator[RawTable]:
    """Yield a file's rows in order. Their `lines` are those of the whole file.

    Delimited text and Parquet are streamed. Any other format, and UTF-16, make a single batch.
    Every batch has the columns of the first, but may hold as text what another holds as numbers.
    `size` replaces `BATCH_BYTES`.
    """
    size = size or BATCH_BYTES
    with reporting_read_errors(file.name):
        form, opened = ("parquet", None) if file.path.is_dir() else detect_format(file, request)
        if form == "parquet" and file.member is None and opened in (None, file.open):
            batches = parquet_batches(file.path, size, request)
        elif form is None and opened and not _is_wide_text(first_bytes(opened)):
            batches = _text_batches(opened, file.name, request, size)
        else:
            batches = iter([read_file(file, request)])
        first = next(batches)
        yield first.recording(member=file.member) if file.member else first
        names = list(first.columns)
        del first
        for batch in batches:
            empty = pa.nulls(len(batch.lines), pa.large_string())
            yield replace(batch, columns={name: batch.columns.get(name, empty) for name in names})


def with_last(items: Iterable[T]) -> Iterator[tuple[T, bool]]:
    """Pair each item with whether it is the last. None may be None."""
    for item, following in pairwise(chain(items, [None])):
        assert item is not None
        yield item, following is None


def _is_wide_text(start: bytes) -> bool:
    """Whether a line feed takes several bytes, so that the file cannot be cut after one."""
    return start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0\n" in start or b"\n\0" in start


def _text_batches(opened: Opener, name: str, request: ReadRequest, size: int) -> Iterator[RawTable]:
    """Read each piece as a file of its own, which starts with the lines above the first row."""
    head, above = b"", 0
    with opened() as stream:
        for piece in _pieces(stream, size):
            text = head + piece
            table = read_delimited(partial(_in_memory, text), len(text), name, request)
            yield replace(table, lines=table.lines.astype("int64") + above)
            above += line_breaks(piece)
            if not head and above:
                head = piece[: after_lines(piece, int(table.lines[0]) - 1)] or b"\n"
                above -= line_breaks(head)
                request = _as_first(table, request)


def _in_memory(text: bytes) -> nullcontext[IO[bytes]]:
    return nullcontext(io.BytesIO(text))


def _as_first(table: RawTable, request: ReadRequest) -> ReadRequest:
    """State what was detected in the first batch, so that every other is read in the same way."""
    dataset = request.dataset
    settled = {key: table.how[key] for key in ("separator", "header")}
    if dataset.separator:
        del settled["separator"]
    if len(table.proven) == 1:
        [settled["decimal"]] = table.proven
    return replace(request, dataset=replace(dataset, subheader=dataset.subheader or 0, **settled))


def _pieces(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """Cut text between rows. A short end, which may be only a footer, stays with the rest."""
    piece = _rows(stream, size)
    while len(following := _rows(stream, size)) >= size:
        yield piece
        piece = following
    yield piece + following


def _rows(stream: IO[bytes], size: int) -> bytes:
    parts = [stream.read(size), stream.readline()]
    quotes, extra = sum(part.count(b'"') for part in parts if b'"' in part), 0
    while quotes % 2 and extra < _LONGEST_FIELD and (line := stream.readline()):
        parts.append(line)
        quotes, extra = quotes + line.count(b'"'), extra + len(line)
    return b"".join(parts)
