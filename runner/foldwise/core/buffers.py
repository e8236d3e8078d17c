"""Handing bytes to Arrow's readers without risking a crash at exit."""

from __future__ import annotations

from foldwise.core.lazy import pa


def arrow_reader(content: bytes | memoryview) -> pa.BufferReader:
    """Return a reader of a copy of `content` in Arrow's own memory.

    Arrow's threads can still hold their input after a read has returned. To release a Python
    object they must take the GIL, and if the interpreter is shutting down by then, the process
    aborts or hangs (https://github.com/apache/arrow/issues/34314).
    """
    copy = pa.allocate_buffer(len(content))
    memoryview(copy).cast("B")[:] = content
    return pa.BufferReader(copy)
