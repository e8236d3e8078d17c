"""Making one HTTP request, with a clear reason if it fails."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from foldwise.config.limits import Limits

if TYPE_CHECKING:
    from requests import Response

_TIMEOUT_SECONDS = 30
"""The timeout for connecting and for each read, and the longest `Retry-After` that is obeyed."""
_RETRIES = 3
"""How many times a request is repeated after status 429 or 5xx."""
BACKOFF_SECONDS = 0.5


class FetchError(Exception):
    """Why a download failed. The messages of `requests` are not used: they show credentials."""


class Transfer(NamedTuple):
    """What the response's headers said about its body."""

    gzipped: bool
    """Whether the server said `Content-Encoding: gzip`."""
    has_length: bool
    """Whether truncation would have been detected. If not, the body just ended with the
    connection."""


def fetch(url: str, path: Path, limits: Limits) -> Transfer:
    """Download `url` to `path` without decoding it. Raise FetchError unless the status is 200."""
    import requests
    from urllib3 import Retry, exceptions

    retry = Retry(
        _RETRIES,
        connect=0,
        read=0,
        other=0,
        status_forcelist=(429, *range(500, 600)),
        backoff_factor=BACKOFF_SECONDS,
        retry_after_max=_TIMEOUT_SECONDS,
        raise_on_status=False,
    )
    try:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
            session.headers["Accept-Encoding"] = "gzip"
            with session.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
                return _save(response, path, limits)
    except (exceptions.HTTPError, requests.RequestException, ValueError) as error:
        raise FetchError(_cause(error)) from None


def check_size(size: int, limits: Limits) -> None:
    """Raise FetchError once a download is over the limit."""
    if size > limits.unpacked_bytes:
        raise FetchError(f"it is over limits.unpacked_bytes={limits.unpacked_bytes:,}")


def _save(response: Response, path: Path, limits: Limits) -> Transfer:
    from tqdm import tqdm

    if response.status_code != 200:
        later = (
            ". It may not be ready yet, so try again later" if response.status_code == 202 else ""
        )
        raise FetchError(f"the server answered with status {response.status_code}{later}")
    length = response.raw.length_remaining
    progress = tqdm(
        desc=path.name,
        total=length,
        unit="B",
        unit_scale=True,
        leave=False,
        disable=not sys.stderr.isatty(),
    )
    with progress, path.open("wb") as file:
        for chunk in response.raw.stream(1 << 16, decode_content=False):
            progress.update(file.write(chunk))
            check_size(file.tell(), limits)
        if not file.tell():
            raise FetchError("the server's answer was empty")
    gzipped = response.headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip")
    return Transfer(gzipped, gzipped or length is not None or response.raw.chunked)


def _cause(error: Exception) -> str:
    """Describe a failed request in words that do not include the URL."""
    import ssl

    import requests
    from urllib3 import exceptions

    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"the server's certificate is not trusted ({cause.verify_message.rstrip('.')}). If "
                "your organisation has its own authority, set REQUESTS_CA_BUNDLE to its certificate"
            )
        if isinstance(cause, ssl.SSLError):
            return f"no secure connection could be made ({cause.reason}). It may need http://"
        cause = cause.__cause__ or cause.__context__
    causes = {
        requests.TooManyRedirects: "the server redirects in a loop, as some do until one logs in",
        requests.exceptions.ProxyError: "the proxy could not be reached",
        requests.ConnectionError: "the server could not be reached, or did not answer",
        requests.Timeout: "the server did not answer in time",
        exceptions.ProtocolError: "it was cut off, so try again",
        exceptions.ReadTimeoutError: "it stalled, so try again",
    }
    return next(
        (text for kind, text in causes.items() if isinstance(error, kind)),
        "the address is not valid",
    )
