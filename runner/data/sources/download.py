"""Files from the web: fetched once, checked, and kept under `data_dir`."""

from __future__ import annotations

import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from runner.config.limits import Limits
from runner.core.errors import InputError
from runner.data.sources.urls import HIDDEN, redacted

_PATIENCE_SECONDS = 30


def cache_path(url: str, data_dir: Path) -> Path:
    """Where a download is kept. Nothing in the address can lead outside `data_dir`."""
    name = re.sub(r"[^\w.+-]", "_", redacted(url).partition("?")[0].rpartition("/")[2], flags=re.A)
    folder = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16]
    return data_dir / "downloads" / folder / (name[-100:].strip(".") or "data")


def download(
    url: str, data_dir: Path, limits: Limits, check: Callable[[Path], None], advice: str = ""
) -> Path:
    """The cached file. `check` raises for a wrong one, which is then not kept."""
    path = cache_path(url, data_dir)
    if path.is_file():
        try:
            check(path)
            return path
        except InputError:
            pass  # The publisher may have replaced the file, and the checksum with it.
    if HIDDEN in url:
        raise InputError(
            f"The credentials in {url} were not stored. Give the full address as dataset.path."
        )
    from tempfile import TemporaryDirectory

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A folder of its own, so that runs which start together cannot mix their bytes.
        with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            partial = Path(folder, path.name)
            with partial.open("wb") as file:
                problem = _fetch(url, file, limits)
            if problem:
                raise InputError(f"Cannot download {redacted(url)}: {problem}. {advice}".strip())
            check(partial)
            partial.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write to {data_dir}: {error.strerror}. Set data_dir to another folder."
        ) from None
    return path


def _fetch(url: str, file: BinaryIO, limits: Limits) -> str | None:
    """Write the body to `file`, or say why not. The messages of `requests` would show passwords."""
    import requests
    from tqdm import tqdm

    try:
        with requests.get(url, stream=True, timeout=_PATIENCE_SECONDS) as response:
            if not response.ok:
                return f"the server answered with status {response.status_code}"
            length = response.headers.get("Content-Length", "")
            with tqdm(
                desc=Path(file.name).name,
                total=int(length) if length.isdecimal() else None,
                unit="B",
                unit_scale=True,
                leave=False,
                disable=not sys.stderr.isatty(),
            ) as bar:
                for chunk in response.iter_content(1 << 16):
                    if not file.tell() and re.match(rb"\s*<(!doctype html|html)", chunk, re.I):
                        return "it is a web page, not a file of data"
                    bar.update(file.write(chunk))
                    if file.tell() > limits.unpacked_bytes:
                        return f"it is over limits.unpacked_bytes={limits.unpacked_bytes:,}"
    except requests.exceptions.ChunkedEncodingError:
        return f"it was cut off after {file.tell():,} bytes, so try again"
    except requests.exceptions.SSLError:
        return "the server's certificate could not be verified"
    except (requests.ConnectionError, requests.Timeout):
        return "the server could not be reached"
    except (requests.RequestException, ValueError):
        return "the address is not valid"
    return None
