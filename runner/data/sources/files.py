"""Opening a file, a folder or an archive. Nothing is ever unpacked to disk."""

from __future__ import annotations

import hashlib
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO, cast

from runner.core.errors import InputError
from runner.core.wording import listed, suggestion
from runner.data.formats.delimited import read_delimited
from runner.data.formats.frames import read_parquet
from runner.data.formats.raw_table import Opener, RawTable, ReadRequest
from runner.data.formats.workbook import read_workbook

_COMPRESSED = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY&SY": "bz2", rb"\xfd7zXZ": "lzma"}
_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15"
_TABLES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".parquet", ".xlsx", ".xls", ".ods"}
_RATINGS = ("ratings.csv", "ratings.csv.gz", "ratings.dat", "u.data", "ratings.txt")
_DAMAGE = OSError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error, lzma.LZMAError
_BYTES_PER_CELL = 32
_BEST_GZIP_RATIO = 1032


@dataclass(frozen=True)
class File:
    """A file on disk, or one member of a zip."""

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
            return File(path / _pick(names, path, member))
        if _start(File(path).open).startswith(_ZIP):
            with zipfile.ZipFile(path) as archive:
                if not _is_workbook(archive):
                    _check_openable(archive, path.name)
                    return File(path, _pick(archive.namelist(), path, member))
    return File(path)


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
        tables = [
            name
            for name, short in files.items()
            if PurePosixPath(short.lower().removesuffix(".gz")).suffix in _TABLES
            and not short.lower().startswith(("readme", "license", "licence"))
        ]
        obvious = [name for name in tables if files[name].lower() in _RATINGS]
        found = obvious or tables or list(files)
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
        if start.startswith((_ZIP, _OLD_EXCEL, _PARQUET)):
            with opened() as stream:
                content = io.BytesIO(stream.read())
            if start.startswith(_ZIP):
                _admit_workbook(content, name, request)
            reader = read_parquet if start.startswith(_PARQUET) else read_workbook
            table = reader(content, name, request)
        else:
            table = read_delimited(opened, size, name, request)
    return table.recording(member=file.member) if file.member else table


def _start(opened: Opener) -> bytes:
    with opened() as stream:
        return stream.read(10)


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
                width = sum((code - 64) * 26**place for place, code in enumerate(corner[1][::-1]))
                request.admit(width * int(corner[2]) * _BYTES_PER_CELL, name)
    content.seek(0)
