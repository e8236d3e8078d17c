"""Importing and calling the user's own code, and reporting its errors by file and line."""

import site
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name

from foldwise.core.errors import FoldwiseError, InputError

_PACKAGE = Path(__file__).parents[1]


class OwnCodeError(FoldwiseError):
    """Code that the config names raised an exception. The message gives its file and line."""


def resolve(path: str, key: str) -> object:
    """Import the function, class or module at a dotted path, which the config gives at `key`."""
    with calling(f"{key}={path}"):
        try:
            return resolve_name(path)
        except (ImportError, AttributeError, ValueError) as error:
            if _own_frames(error):
                raise
            raise InputError(
                f"{key}={path} cannot be imported: {error}. Check the path, install its package, "
                "or put its module beside the experiment file."
            ) from None


@contextmanager
def calling(key: str) -> Iterator[None]:
    """Turn an exception into an `OwnCodeError` that names `key` and the user's file and line."""
    try:
        yield
    except (FoldwiseError, MemoryError):
        raise
    except Exception as error:
        frames = _own_frames(error)
        place = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
        raise OwnCodeError(f"{key} failed{place}: {type(error).__name__}: {error}") from error


def _own_frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if _is_own_file(frame.filename)]


def _is_own_file(file: str) -> bool:
    installed = [_PACKAGE, sysconfig.get_path("stdlib"), *site.getsitepackages()]
    if file.startswith("<frozen") or "site-packages" in Path(file).parts:
        return False
    return not any(map(Path(file).is_relative_to, installed))
