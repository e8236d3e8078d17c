"""Finding the table in a folder or an archive, and opening it."""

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
from pathlib import Path, PurePosixPath
from typing import IO, cast

from foldwise.core.errors import InputError
from foldwise.core.wording import listed, nearest, suggestion
from foldwise.data.dataset import Dataset
from foldwise.data.formats.parquet import parquet_parts
from foldwise.data.formats.raw_table import Opener

ZIP_START = b"PK\x03\x04"
_TABLES = {
    *(".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".parquet", ".xlsx", ".xls", ".ods"),
    *(".dta", ".sav", ".zsav", ".sas7bdat", ".xpt", ".arff", ".sqlite", ".db", ".jsonl", ".ndjson"),
}
_START_BYTES = 1 << 16
_RATINGS = ("ratings.csv", "ratings.csv.gz", "ratings.dat", "u.data", "ratings.txt")
"""The usual names of the main table in a ratings dataset that has several files."""
_DAMAGE = OSError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error, lzma.LZMAError


@dataclass(frozen=True)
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
        """Return the size in bytes. A zip member's declared size is safe: zipfile reads no more
        than that."""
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
def reporting_read_errors(name: object) -> Iterator[None]:
    """Turn the exceptions from a damaged or unreadable file into an InputError that names it."""
    try:
        yield
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut off ({error})"
        raise InputError(f"Cannot read {name}: {reason}.") from None


def locate(path: Path, key: str, dataset: Dataset) -> File:
    """The table at a local path, which the setting `key` gave."""
    with reporting_read_errors(path):
        if not (path.is_file() or path.is_dir()):
            near = nearest(path.name, (other.name for other in path.parent.glob("*")))
            hint = f"Did you mean '{near}'?" if near else f"If it has moved, give {key} again."
            raise InputError(f"{key}: there is no file {path}. {hint}")
    return find_table(path, dataset.member)


def find_table(path: Path, member: str | None) -> File:
    """Return the file at `path`, or the main table if it is a folder or zip. `member` overrides the
    choice."""
    with reporting_read_errors(path):
        if path.is_dir():
            names = [child.name for child in path.iterdir() if child.is_file()]
            others = [name for name in names if _is_table(name) and not name.endswith(".parquet")]
            parts = parquet_parts(path) if member is None and not others else []
            if len(parts) > 1 or any(part.parent != path for part in parts):
                return File(path)
            return File(path / _pick(names, path, member))
        if first_bytes(File(path).open).startswith(ZIP_START):
            with zipfile.ZipFile(path) as archive:
                if not _is_workbook(archive):
                    check_openable(archive, path.name)
                    return File(path, _pick(archive.namelist(), path, member))
    return File(path)


def tables_in(folder: Path) -> list[Path]:
    """The files of a folder that are named like tables."""
    files = (path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$")))
    return [path for path in files if path.is_file() and _is_table(path.name)]


def _is_table(name: str) -> bool:
    name = name.lower()
    is_about_data = name.startswith(("readme", "license", "licence"))
    return PurePosixPath(name.removesuffix(".gz")).suffix in _TABLES and not is_about_data


def _pick(names: Sequence[str], path: Path, member: str | None) -> str:
    """Choose the table among the file `names` of a folder or zip."""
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


def first_bytes(opened: Opener) -> bytes:
    """Read enough of a file's start to detect its format."""
    with opened() as stream:
        return stream.read(_START_BYTES)


def _is_workbook(archive: zipfile.ZipFile) -> bool:
    return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def check_openable(archive: zipfile.ZipFile, name: str) -> None:
    """Refuse a zip that Python cannot unpack."""
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    if any(info.flag_bits & 1 or info.compress_type not in methods for info in archive.infolist()):
        raise InputError(f"{name} has a password or an unusual compression. Unpack it first.")
