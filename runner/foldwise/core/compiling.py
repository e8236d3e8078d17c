"""Compile kernels with numba, and cache them. Importing this loads numba, so only kernels do."""

from __future__ import annotations

import logging
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial, update_wrapper
from hashlib import sha256
from pathlib import Path
from pickle import UnpicklingError
from typing import TypeVar, cast, overload

import numba
from numba.core import event
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., object])
_IMPORT = re.compile(r"^from (foldwise[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
log = logging.getLogger(__name__)


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: object) -> Callable[[F], F]: ...
def kernel(function: F | None = None, /, **options: object) -> object:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk.

    Args:
        function: The function. Compiled code cannot call the result: use `subroutine` for that.
        options: Passed to `numba.njit`, such as `fastmath=True`.
    """
    if function is None:
        return partial(kernel, **options)

    def call(*arguments: object) -> object:
        try:
            return compiled(*arguments)
        except (EOFError, UnpicklingError):
            # A cache file was emptied or cut short. Recompiling discards this kernel's cache.
            compiled.recompile()
            return compiled(*arguments)

    update_wrapper(call, function)
    # numba names a cache file after the function, and checks it against that function's file only.
    function.__qualname__ += "_" + _source_digest(function.__module__)
    try:
        compiled = numba.njit(function, nogil=True, cache=True, **options)
    except RuntimeError:  # Neither the package's folder nor the user's cache folder is writable.
        compiled = numba.njit(function, nogil=True, **options)
    return call


def subroutine(function: F) -> F:
    """Mark a function that kernels call. It is compiled into them, with their options."""
    return cast(F, register_jitable(error_model="numpy")(function))


def inline_subroutine(function: F) -> F:
    """Mark a subroutine that does so little work per call that it should always be inlined."""
    return cast(F, register_jitable(error_model="numpy", forceinline=True)(function))


@cache
def _source_digest(module: str) -> str:
    """Hash a module and what it imports, following the imports of other kernel modules too."""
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
    """List the foldwise modules that some source imports, with extra names that are harmless."""
    for package, names in _IMPORT.findall(source.decode()):
        yield from (package, *(f"{package}.{name}" for name in re.findall(r"\w+", names)))


@cache
def _announce() -> None:
    log.warning("Compiling for this machine. This takes some seconds, the first time only.")


class _FirstCompile(event.Listener):  # type: ignore[misc]
    """Tells the user why the first run pauses."""

    def on_start(self, compiling: event.Event) -> None:
        if compiling.data["dispatcher"].py_func.__module__.startswith("foldwise."):
            _announce()

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompile())
