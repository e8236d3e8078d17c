"""From a stream of bytes to blocks of UTF-8 that end where a row ends."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import IO

from runner.decoding import text_and_encoding
from runner.errors import InputError

BLOCK_BYTES = 1 << 22


class Text:
    """Iterate for the blocks. Afterwards `encoding` says what the bytes were."""

    def __init__(self, stream: IO[bytes], encoding: str | None, name: str) -> None:
        self._stream, self._stated, self._name = stream, encoding, name
        self.encoding = encoding or "utf-8"

    def __iter__(self) -> Iterator[bytes]:
        held: list[bytes] = []
        quotes = 0
        for chunk in self._chunks():
            held.append(chunk)
            # After an odd number of quotes, the line end may lie inside a field.
            quotes += chunk.count(b'"') if b'"' in chunk else 0
            if quotes % 2 == 0:
                yield b"".join(held)
                held = []
        if held:
            yield b"".join(held)

    def _chunks(self) -> Iterator[bytes]:
        for chunk in _whole_lines(self._stream):
            # ASCII is UTF-8 already, so a large file of numbers is never held in memory.
            if self._stated or not chunk.isascii():
                yield from _whole_lines(io.BytesIO(self._decoded(chunk + self._stream.read())))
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
        return text.encode()


def _whole_lines(stream: IO[bytes]) -> Iterator[bytes]:
    while chunk := stream.read(BLOCK_BYTES):
        yield chunk + stream.readline()
