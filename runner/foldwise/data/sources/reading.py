"""Reading a file in the format that its first bytes show. Nothing is ever unpacked to disk."""

from __future__ import annotations

import io
import re
import zipfile
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import PurePosixPath
from typing import IO

from foldwise.data.formats.arff import read_arff
from foldwise.data.formats.delimited import read_delimited
from foldwise.data.formats.json_records import read_json
from foldwise.data.formats.parquet import read_parquet, read_parquet_parts
from foldwise.data.formats.raw_table import Opener, RawTable, ReadRequest
from foldwise.data.formats.statistical import read_labelled
from foldwise.data.formats.workbook import read_workbook
from foldwise.data.formats.workbook_xml import column_number
from foldwise.data.sources.files import (
    ZIP_START,
    File,
    check_openable,
    first_bytes,
    reporting_read_errors,
)

_COMPRESSED = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY&SY": "bz2", rb"\xfd7zXZ": "lzma"}

_FORMATS = {
    "workbook": re.escape(ZIP_START) + rb"|\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1\x15",
    "sqlite": rb"SQLite format 3\0",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sav": rb"\$FL[23]@",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "arff": rb"(?i:(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*+)*+@relation\s)",
    "json": rb"""(?:\xef\xbb\xbf)?\s*(?:\[\s*[{\[]|\{\s*"|\["[^"\n]*",)""",
}
"""The magic bytes at the start of each format. Any other file is read as delimited text."""

_BYTES_PER_CELL = 32
"""A rough size of one workbook cell in memory, for checking `limits.unpacked_bytes`."""
_BEST_GZIP_RATIO = 1032
"""DEFLATE's highest compression ratio. A gzip file that cannot exceed the limit needs no
counting."""


def read_file(file: File, request: ReadRequest) -> RawTable:
    """Read a table in whichever format its first bytes show."""
    with reporting_read_errors(file.name):
        if file.path.is_dir():
            return read_parquet_parts(file.path, request)
        form, opened = detect_format(file, request)
        table = (
            _read_whole(form, file, opened, request)
            if form
            else read_delimited(opened, file.size(), file.name, request)
        )
    return table.recording(member=file.member) if file.member else table


def detect_format(file: File, request: ReadRequest) -> tuple[str | None, Opener]:
    """Return a file's format, which is None for delimited text, and a way to open it unpacked."""
    name, size = file.name, file.size()
    opened: Opener = file.open
    if file.member is not None:
        request.admit(size, name)
    start = first_bytes(opened)
    for magic, module in _COMPRESSED.items():
        if re.match(magic, start):
            opened = partial(_decompressed, opened, module)
            if module != "gzip" or size * _BEST_GZIP_RATIO > request.limits.unpacked_bytes:
                _admit_stream(opened, name, request)
    start = first_bytes(opened)
    if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        start = start.decode("utf-16", "replace").encode()
    return next((form for form, magic in _FORMATS.items() if re.match(magic, start)), None), opened


def _read_whole(form: str, file: File, opened: Opener, request: ReadRequest) -> RawTable:
    """Read a format whose library needs the whole file at once."""
    name, is_plain_file = file.name, opened == file.open and file.member is None
    if form == "sqlite":
        from foldwise.data.formats.sqlite import read_sqlite

        if is_plain_file:
            return read_sqlite(file.path, name, request)
        return read_sqlite(_content(opened, name, request).getvalue(), name, request)
    if form == "parquet" and is_plain_file:
        return read_parquet(file.path, name, request)
    content = _content(opened, name, request)
    if form == "workbook" and first_bytes(opened).startswith(ZIP_START):
        _admit_workbook(content, name, request)
    readers = {
        "workbook": read_workbook,
        "parquet": read_parquet,
        "json": read_json,
        "arff": read_arff,
    }
    if form in readers:
        return readers[form](content, name, request)
    names = (PurePosixPath(name).stem, "formats") if form == "sas7bdat" else ()
    catalog = next(filter(None, (file.sibling(f"{stem}.sas7bcat") for stem in names)), None)
    labels = _content(catalog.open, catalog.name, request) if catalog else None
    return read_labelled(form, content, name, request, labels)


def _content(opened: Opener, name: str, request: ReadRequest) -> io.BytesIO:
    with opened() as stream:
        return io.BytesIO(request.read_rest(stream, name))


@contextmanager
def _decompressed(opened: Opener, module: str) -> Iterator[IO[bytes]]:
    with opened() as packed, import_module(module).open(packed) as stream:
        yield stream


def _admit_stream(opened: Opener, name: str, request: ReadRequest) -> None:
    """Check a compressed file against the size limit by counting its bytes, since it declares no
    reliable size."""
    with opened() as stream:
        while stream.read(1 << 22):
            request.admit(stream.tell(), name)


def _admit_workbook(content: IO[bytes], name: str, request: ReadRequest) -> None:
    """Refuse a zipped workbook that is damaged or would exceed the size limit."""
    with zipfile.ZipFile(content) as archive:
        check_openable(archive, name)
        request.admit(sum(info.file_size for info in archive.infolist()), name)
        # This also holds each part to its declared size, which the workbook's reader does not.
        if any(info.header_offset < 0 for info in archive.infolist()) or archive.testzip():
            raise zipfile.BadZipFile("a part fails its checksum")
        # A sheet is loaded as a full rectangle, so one stray cell far away can fill the memory.
        for member in archive.namelist():
            with archive.open(member) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', part.read(4096))
            if corner:
                width = column_number(corner[1])
                request.admit_table(width * int(corner[2]) * _BYTES_PER_CELL, name)
    content.seek(0)
