"""Importing and calling the user's own code, and reporting its errors by file and line."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pkgutil import resolve_name
from types import FrameType

from foldwise.core.errors import FoldwiseError, InputError
from foldwise.core.own_modules import MAIN, is_in_use, is_own_file
from foldwise.core.results import State
from foldwise.core.wording import listed, suggestion

_is_trusted = ContextVar("is_trusted", default=True)


class OwnCodeError(InputError):
    """The user's own code raised an exception. The message gives its file and line."""

    exit_status = 1


class UntrustedError(InputError):
    """A stored config or model names code to import, and the user has not said to trust it."""

    def __init__(self, paths: Iterable[str], config: State | None = None) -> None:
        self.paths, self.config = list(paths), config or {}
        super().__init__(self.paths)

    def __str__(self) -> str:
        return (
            f"This stored run would import {listed(self.paths, 20)}. If you trust whoever made "
            "it, add --trust (trust=True in Python)."
        )


def resolve(path: str, key: str) -> object:
    """Import the function, class or module at a dotted path, which the config gives at `key`."""
    if not _is_trusted.get() and not is_sklearn_estimator(path):
        raise UntrustedError([path])
    with calling(f"Importing {key}={path}"):
        try:
            return resolve_name(path)
        except (ImportError, AttributeError, ValueError) as error:
            if _location(error):
                raise
            raise InputError(f"{key}={path} cannot be imported: {_advice(path, error)}") from None


@contextmanager
def trusting(trust: bool) -> Iterator[None]:
    """Unless `trust` is true, let `resolve` import nothing but scikit-learn's estimators."""
    token = _is_trusted.set(trust)
    try:
        yield
    finally:
        _is_trusted.reset(token)


def is_sklearn_estimator(path: str) -> bool:
    """Whether scikit-learn defines an estimator class here. Other names may lead anywhere."""
    if not path.startswith("sklearn.") or "__" in path:
        return False
    from sklearn.base import BaseEstimator

    try:
        found = resolve_name(path)
    except (ImportError, AttributeError, ValueError):
        return True  # It leads nowhere, and `resolve` will report the misspelling.
    is_estimator = isinstance(found, type) and issubclass(found, BaseEstimator)
    return is_estimator and found.__module__.startswith("sklearn.")


@contextmanager
def calling(key: str) -> Iterator[None]:
    """Turn an exception into an `OwnCodeError` that names `key` and the user's file and line."""
    try:
        yield
    except (FoldwiseError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise _blamed(key, error) from error


@contextmanager
def blaming_own_code() -> Iterator[None]:
    """Like `calling`, around foldwise's own work, which may call a plugin's methods anywhere.

    An exception that did not pass through the running study's own code is left as it is.
    """
    try:
        yield
    except (FoldwiseError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
        if not (entry := next(filter(_is_in_study, frames), None)):
            raise
        name = f"{entry.f_globals['__name__']}.{entry.f_code.co_qualname}"
        raise _blamed(name, error) from error


def _blamed(key: str, error: BaseException) -> OwnCodeError:
    place = f" at {location}" if (location := _location(error)) else ""
    reason = error.msg if isinstance(error, SyntaxError) else error
    return OwnCodeError(f"{key} failed{place}: {type(error).__name__}: {reason}".rstrip(": "))


def _location(error: BaseException) -> str | None:
    """The innermost line of the user's own code that an exception passed through."""
    if isinstance(error, SyntaxError) and is_own_file(error.filename):
        return f"{error.filename}, line {error.lineno}"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        is_main = frame.f_globals.get("__name__") == MAIN
        is_own = is_main or _is_in_study(frame) or is_own_file(frame.f_globals.get("__file__"))
        # Methods that `dataclass` generates have the module's globals, but no file.
        if is_own and (is_main or frame.f_code.co_filename != "<string>"):
            return f"{frame.f_code.co_filename}, line {line}"
    return None


def _is_in_study(frame: FrameType) -> bool:
    return is_in_use(str(frame.f_globals.get("__name__")))


def _advice(path: str, error: Exception) -> str:
    """Why a path could not be imported, and what to do about it."""
    package = path.partition(".")[0]
    if package == MAIN:
        return (
            "it was defined in a notebook or script, and this process does not have it. Define "
            "it here first, or move it to a module and run the experiment again."
        )
    if isinstance(error, ValueError):
        return "it is not an import path, such as my_module.my_function."
    module, _, name = path.rpartition(".")
    if module in sys.modules:
        names = [known for known in dir(sys.modules[module]) if not known.startswith("_")]
        file = getattr(sys.modules[module], "__file__", module)
        return f"{file} has no '{name}'. {suggestion(name, names)}"
    if file := getattr(sys.modules.get(package), "__file__", None):
        return f"{error}. Check the path; '{package}' is {file}."
    return (
        f"{error}. Check the path, install its package, put its module beside the experiment "
        "file, or set module_dirs to its folder."
    )
