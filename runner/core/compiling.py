"""Compiled kernels. Importing this loads numba, so only kernel modules do."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, overload

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

log = logging.getLogger(__name__)


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """numba's `njit`, cached on disk and free of the GIL."""
    compiled = numba.njit(cache=True, nogil=True, **options)
    return compiled if function is None else compiled(function)


@cache
def _announce() -> None:
    log.warning("Compiling for this machine. This takes some seconds, the first time only.")


class _FirstCompile(event.Listener):  # type: ignore[misc]
    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"].py_func.__module__.startswith("runner."):
            _announce()

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _FirstCompile())
