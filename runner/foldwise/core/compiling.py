"""Compiled kernels. Importing this loads numba, so only kernel modules do."""

from __future__ import annotations

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import TypeVar, cast, overload

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., object])
_IMPORT = re.compile(r"^from (foldwise[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
log = logging.getLogger(__name__)


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: object) -> Callable[[F], F]: ...
def kernel(function: F | None = None, /, **options: object) -> object:
    """numba's `njit`, free of the GIL, and cached on disk wherever there is a place to write.

    With `allocates=False` it can neither make nor return an array. It then counts no references,
    and compiles in about half the time.
    """
    if function is None:
        return partial(kernel, **options)
    options |= {"nogil": True, "no_cfunc_wrapper": True, "_nrt": options.pop("allocates", True)}
    # numba checks its cache against the kernel's own file alone, and names it after the function.
    function.__qualname__ += "_" + _source_digest(function.__module__)
    dispatcher = numba.njit(function, **options)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's cache is writable.
        dispatcher._cache = _QuickCache(function)
    return dispatcher


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without first importing all that numba can compile, which takes 0.2 s.

    Only hashing needs those imports at run time, so a kernel may use no dict or set.
    """

    def load_overload(self, signature: object, context: object) -> object:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def subroutine(function: F) -> F:
    """A loop that only kernels call. It takes their options, and needs no entry from Python."""
    return cast(F, register_jitable(no_cfunc_wrapper=True, error_model="numpy")(function))


@cache
def _source_digest(module: str) -> str:
    """Of all that a module's kernels can have compiled in: what it imports, and what kernels do."""
    sources: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in sources and (file := getattr(sys.modules.get(name), "__file__", None)):
            sources[name] = Path(file).read_bytes()
            if name == module or "kernel" in name:
                pending += _imported_modules(sources[name])
    return sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:12]


def _imported_modules(source: bytes) -> Iterator[str]:
    """Those of this package. A name that is no module does no harm."""
    for package, names in _IMPORT.findall(source.decode()):
        yield from (package, *(f"{package}.{name}" for name in re.findall(r"\w+", names)))


@cache
def _announce() -> None:
    log.warning("Compiling for this machine. This takes some seconds, the first time only.")


class _FirstCompile(event.Listener):  # type: ignore[misc]
    def on_start(self, compiling: event.Event) -> None:
        if compiling.data["dispatcher"].py_func.__module__.startswith("foldwise."):
            _announce()

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompile())
