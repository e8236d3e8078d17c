"""Compiled kernels. Importing this loads numba, so only kernel modules do."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import cache
from typing import TypeVar, overload

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., object])
log = logging.getLogger(__name__)


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: object) -> Callable[[F], F]: ...
def kernel(function: F | None = None, /, **options: object) -> object:
    """numba's `njit`, cached on disk and free of the GIL."""
    compiled = numba.njit(cache=True, nogil=True, **options)
    return compiled if function is None else compiled(function)


@cache
def _announce() -> None:
    log.warning("Compiling for this machine. This takes some seconds, the first time only.")


class _FirstCompile(event.Listener):  # type: ignore[misc]
    def on_start(self, compiling: event.Event) -> None:
        if compiling.data["dispatcher"].py_func.__module__.startswith("runner."):
            _announce()

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompile())
