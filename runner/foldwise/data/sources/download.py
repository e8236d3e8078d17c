"""Files from the web: fetched once, checked, and kept under `data_dir`."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

from foldwise.config.limits import Limits
from foldwise.core.errors import InputError
from foldwise.data.formats.raw_table import RawTable
from foldwise.data.sources.fetch import FetchError, check_size, fetch
from foldwise.data.sources.urls import HIDDEN, redacted


def cache_path(url: str, data_dir: Path) -> Path:
    """Return the path where a URL is cached. It is inside `data_dir` whatever the URL holds."""
    name = re.sub(r"[^\w.+-]", "_", redacted(url).partition("?")[0].rpartition("/")[2], flags=re.A)
    folder = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16]
    return data_dir / "downloads" / folder / (name[-100:].strip(".") or "data")


def download(
    url: str,
    data_dir: Path,
    limits: Limits,
    verify: Callable[[Path], bool],
    read: Callable[[Path], RawTable],
    advice: str = "",
) -> RawTable:
    """Read the table at a URL, downloading it unless it is cached.

    A download is cached only if it is complete and passes both `verify` and `read`.

    Args:
        url: The address.
        data_dir: The folder that holds the cache.
        limits: Gives the largest size allowed.
        verify: Raises InputError for a wrong checksum, and returns whether there was one to check.
        read: Reads the downloaded file.
        advice: Added to the message if the download fails.
    """
    path = cache_path(url, data_dir)
    if path.is_file() and _passes(verify, path):
        return read(path)
    return _fetch_and_keep(url, path, limits, verify, read, advice)


def _passes(verify: Callable[[Path], bool], path: Path) -> bool:
    try:
        verify(path)
    except InputError:
        return False
    return True


def _fetch_and_keep(
    url: str,
    path: Path,
    limits: Limits,
    verify: Callable[[Path], bool],
    read: Callable[[Path], RawTable],
    advice: str,
) -> RawTable:
    from tempfile import TemporaryDirectory

    if HIDDEN in url:
        raise InputError(
            f"The credentials in {url} were not stored. Give the full address as dataset.path."
        )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A folder of its own, so that runs which start together cannot mix their bytes.
        with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            sent = Path(folder, path.name)
            transfer = fetch(url, sent, limits)
            forms = _gzip_candidates(sent, limits) if transfer.gzipped else [sent]
            file = next((form for form in forms if _passes(verify, form)), forms[0])
            has_checksum = verify(file)
            table = read(file)
            if not (has_checksum or transfer.has_length or _ends_properly(file, table)):
                raise FetchError(
                    "the server gave no length, and the last line seems cut off. If it is "
                    "whole, declare its checksum as dataset.sha256"
                )
            file.replace(path)
            return table
    except FetchError as error:
        raise InputError(f"Cannot download {redacted(url)}: {error}. {advice}".strip()) from None
    except OSError as error:
        raise InputError(
            f"Cannot write to {path.parents[2]}: {error.strerror}. Set data_dir to another folder."
        ) from None


def _gzip_candidates(sent: Path, limits: Limits) -> list[Path]:
    """Return the compressed and decompressed versions of a gzip-encoded body, the likelier first.

    Servers send `Content-Encoding: gzip` both for a file that they compressed and for a .gz file
    sent unchanged, so the header does not say which was published.
    """
    import gzip
    import zlib

    unpacked = sent.parent / ".unpacked" / sent.name
    unpacked.parent.mkdir()
    try:
        with gzip.open(sent) as stream, unpacked.open("wb") as file:
            while chunk := stream.read(1 << 20):
                file.write(chunk)
                check_size(file.tell(), limits)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise FetchError("it was cut off or damaged, so try again") from None
    with unpacked.open("rb") as stream:
        is_sent_as_it_is = sent.suffix == ".gz" and stream.read(2) != b"\x1f\x8b"
    return [sent, unpacked] if is_sent_as_it_is else [unpacked, sent]


def _ends_properly(file: Path, table: RawTable) -> bool:
    """Whether a download seems complete. Truncated text still parses, so it must end with a
    newline."""
    with file.open("rb") as stream:
        is_packed = re.match(rb"\x1f\x8b|PK|BZh|\xfd7z", stream.read(3))
        stream.seek(-1, 2)
        return (
            bool(is_packed)
            or table.how["format"] not in ("text", "arff")
            or stream.read(1) in b"\r\n\0"
        )
