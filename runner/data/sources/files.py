"""Opening a file, a folder or an archive. Nothing is ever unpacked to disk."""

from __future__ import annotations

import hashlib
import io
import lzma
import re
import zipfile
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO, cast

from runner.core.errors import InputError
from runner.core.frozen import frozen
from runner.core.wording import listed, suggestion
from runner.data.formats.delimited import read_delimited
from runner.data.formats.json_records import read_json
from runner.data.formats.parquet import parquet_parts, read_parquet, read_parquet_parts
from runner.data.formats.raw_table import Opener, RawTable, ReadRequest
from runner.data.formats.statistical import read_arff, read_labelled
from runner.data.formats.workbook import read_workbook
from runner.data.formats.workbook_xml import column_number

_COMPRESSED = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY&SY": "bz2", rb"\xfd7zXZ": "lzma"}
_ZIP = b"PK\x03\x04"
_FORMATS = {
    "workbook": re.escape(_ZIP) + rb"|\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1\x15",
    "sqlite": rb"SQLite format 3\0",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sav": rb"\$FL[23]@",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "arff": rb"(?i:(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*+)*+@relation\s)",
    "json": rb"""(?:\xef\xbb\xbf)?\s*(?:\[\s*[{\[]|\{\s*"|\["[^"\n]*",)""",
}
"""How each format starts. Any other file is delimited text."""
_TABLES = {
    *(".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".parquet", ".xlsx", ".xls", ".ods"),
    *(".dta", ".sav", ".zsav", ".sas7bdat", ".xpt", ".arff", ".sqlite", ".db", ".jsonl", ".ndjson"),
}
_START_BYTES = 1 << 16
_RATINGS = ("ratings.csv", "ratings.csv.gz", "ratings.dat", "u.data", "ratings.txt")
_DAMAGE = OSError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error, lzma.LZMAError
_BYTES_PER_CELL = 32
_BEST_GZIP_RATIO = 1032


@frozen
class File:
    """A file on disk, one member of a zip, or a folder of Parquet parts."""

    path: Path
    member: str | None = None

    @property
    def name(self) -> str:
        return PurePosixPath(self.member).name if self.member else self.path.name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.member is None:
            with self.path.open("rb") as stream:
                yield stream
        else:
            with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as stream:
                yield stream

    def size(self) -> int:
        """zipfile yields no more of a member than it declares, so this can be trusted."""
        if self.member is None:
            return self.path.stat().st_size
        with zipfile.ZipFile(self.path) as archive:
            return archive.getinfo(self.member).file_size

    def sha256(self) -> str:
        if self.path.is_dir():
            parts = parquet_parts(self.path)
            lines = (f"{File(p).sha256()} {p.relative_to(self.path).as_posix()}\n" for p in parts)
            return hashlib.sha256("".join(lines).encode(errors="replace")).hexdigest()
        with self.open() as stream:
            return hashlib.file_digest(cast(io.BufferedIOBase, stream), "sha256").hexdigest()

    def sibling(self, name: str) -> File | None:
        """The file of that name in the same folder, on disk or in the zip."""
        if self.member is None:
            path = self.path.with_name(name)
            return File(path) if path.is_file() else None
        member = str(PurePosixPath(self.member).with_name(name))
        with zipfile.ZipFile(self.path) as archive:
            return File(self.path, member) if member in archive.namelist() else None


@contextmanager
def failing_clearly(name: object) -> Iterator[None]:
    """Turn what a damaged or unreadable file raises into a message."""
    try:
        yield
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut off ({error})"
        raise InputError(f"Cannot read {name}: {reason}.") from None


def find_table(path: Path, member: str | None) -> File:
    """The file itself, or the table that a folder or zip is about."""
    with failing_clearly(path):
        if path.is_dir():
            names = [child.name for child in path.iterdir() if child.is_file()]
            others = [name for name in names if _is_table(name) and not name.endswith(".parquet")]
            parts = parquet_parts(path) if member is None and not others else []
            if len(parts) > 1 or any(part.parent != path for part in parts):
                return File(path)
            return File(path / _pick(names, path, member))
        if _start(File(path).open).startswith(_ZIP):
            with zipfile.ZipFile(path) as archive:
                if not _is_workbook(archive):
                    _check_openable(archive, path.name)
                    return File(path, _pick(archive.namelist(), path, member))
    return File(path)


def _is_table(name: str) -> bool:
    name = name.lower()
    is_about_data = name.startswith(("readme", "license", "licence"))
    return PurePosixPath(name.removesuffix(".gz")).suffix in _TABLES and not is_about_data


def _pick(names: Sequence[str], path: Path, member: str | None) -> str:
    files = {
        name: PurePosixPath(name).name
        for name in sorted(names)
        if not re.search(r"(^|/)(\.[^./]|__MACOSX)|/$", name)
    }
    if member is not None:
        found = [member] if member in files else [n for n in files if files[n] == member]
        if not found:
            raise InputError(
                f"dataset.member: {path.name} holds no '{member}'. {suggestion(member, files)}"
            )
    else:
        tables = [name for name, short in files.items() if _is_table(short)]
        obvious = [name for name in tables if files[name].lower() in _RATINGS]
        found = (
            obvious or tables or [n for n in files if n.lower().endswith(".json")] or list(files)
        )
    if not found:
        raise InputError(f"{path} holds no files. Set dataset.path to a table.")
    if len(found) > 1:
        raise InputError(
            f"{path.name} holds several files: {listed(found)}. Choose one with dataset.member."
        )
    return found[0]


def read_file(file: File, request: ReadRequest) -> RawTable:
    """Read a table in whichever format its first bytes show."""
    name = file.name
    opened: Opener = file.open
    with failing_clearly(name):
        if file.path.is_dir():
            return read_parquet_parts(file.path, request)
        size = file.size()
        if file.member is not None:
            request.admit(size, name)
        start = _start(opened)
        for magic, module in _COMPRESSED.items():
            if re.match(magic, start):
                opened = partial(_decompressed, opened, module)
                if module != "gzip" or size * _BEST_GZIP_RATIO > request.limits.unpacked_bytes:
                    _admit_stream(opened, name, request)
        start = _start(opened)
        if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            start = start.decode("utf-16", "replace").encode()
        form = next((form for form, magic in _FORMATS.items() if re.match(magic, start)), None)
        table = (
            _read_whole(form, file, opened, request)
            if form
            else read_delimited(opened, size, name, request)
        )
    return table.recording(member=file.member) if file.member else table


def _read_whole(form: str, file: File, opened: Opener, request: ReadRequest) -> RawTable:
    """Read a format whose library needs all of the file at hand."""
    name = file.name
    if form == "sqlite":
        from runner.data.formats.sqlite import read_sqlite

        if opened == file.open and file.member is None:
            return read_sqlite(file.path, name, request)
        return read_sqlite(_content(opened).getvalue(), name, request)
    content = _content(opened)
    if form == "workbook" and _start(opened).startswith(_ZIP):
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
    return read_labelled(form, content, name, request, _content(catalog.open) if catalog else None)


def _content(opened: Opener) -> io.BytesIO:
    with opened() as stream:
        return io.BytesIO(stream.read())


def _start(opened: Opener) -> bytes:
    with opened() as stream:
        return stream.read(_START_BYTES)


@contextmanager
def _decompressed(opened: Opener, module: str) -> Iterator[IO[bytes]]:
    with opened() as packed, import_module(module).open(packed) as stream:
        yield stream


def _admit_stream(opened: Opener, name: str, request: ReadRequest) -> None:
    """These formats declare no size that can be trusted, so count the bytes and keep none."""
    with opened() as stream:
        while stream.read(1 << 22):
            request.admit(stream.tell(), name)


def _is_workbook(archive: zipfile.ZipFile) -> bool:
    return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def _check_openable(archive: zipfile.ZipFile, name: str) -> None:
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    if any(info.flag_bits & 1 or info.compress_type not in methods for info in archive.infolist()):
        raise InputError(f"{name} has a password or an unusual compression. Unpack it first.")


def _admit_workbook(content: IO[bytes], name: str, request: ReadRequest) -> None:
    with zipfile.ZipFile(content) as archive:
        _check_openable(archive, name)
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
                request.admit(width * int(corner[2]) * _BYTES_PER_CELL, name)
    content.seek(0)
