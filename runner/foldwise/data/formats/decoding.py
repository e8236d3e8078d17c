"""Decoding a byte stream into blocks of UTF-8 that each end at the end of a row."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

from foldwise.core.decoding import text_and_encoding
from foldwise.core.errors import InputError
from foldwise.data.formats.raw_table import RawTable, ReadRequest

BLOCK_BYTES = 1 << 21
"""The approximate size of a block, which is the unit of work for one thread."""
_LONGEST_ROW = 1 << 26
"""The most bytes in a line. A file with a longer one is refused."""


class Utf8Blocks:
    """An iterable of blocks. After iteration, `encoding` names the encoding that was used."""

    def __init__(self, stream: IO[bytes], name: str, request: ReadRequest) -> None:
        self._stream, self._name, self._request = stream, name, request
        self._stated = request.dataset.encoding
        self.encoding, self._assumed = self._stated or "utf-8", False

    def __iter__(self) -> Iterator[bytes]:
        chunks = self._chunks()
        block = next(chunks, b"")
        for chunk in chunks:
            # A final \r may be half of a line end.
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
            too_long = len(block) > _LONGEST_ROW
            if too_long and not end:
                raise InputError(f"{self._name} is not a table: it has a line of over 64 MB.")
            # After an odd number of quotes the line end may lie inside a field, unless one of
            # them is a stray, as it must be once the field is longer than any row.
            if end and (too_long or b'"' not in block or block.count(b'"', 0, end) % 2 == 0):
                yield block[:end]
                block = block[end:]
            block += chunk
        if block:
            yield block

    def recorded_in(self, table: RawTable) -> RawTable:
        """Return `table`, which was read from these blocks, with their encoding recorded in it."""
        return replace(table.recording(encoding=self.encoding), encoding_assumed=self._assumed)

    def _chunks(self) -> Iterator[bytes]:
        for chunk in _pieces(self._stream):
            # ASCII is UTF-8 already, so a large file of numbers is never held in memory.
            if self._stated or not chunk.isascii():
                rest = self._request.read_rest(self._stream, self._name, chunk)
                yield from _pieces(io.BytesIO(self._decoded(rest)))
            else:
                yield chunk

    def _decoded(self, data: bytes) -> bytes:
        if self._stated:
            try:
                return data.decode(self._stated).removeprefix("\ufeff").encode()
            except UnicodeError as error:
                raise InputError(
                    f"{self._name} is not in dataset.encoding={self._stated}: {error}."
                ) from None
        text, self.encoding = text_and_encoding(data)
        self._assumed = not self.encoding.startswith("utf") or "\ufffd" in text
        return text.encode()


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    # Most pieces then end with a line, and become blocks without being copied again.
    while piece := stream.read(BLOCK_BYTES):
        yield piece + stream.readline(BLOCK_BYTES)
