"""Sending the user's own code to a worker that does not have their files."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.own_modules import MAIN, importable
from foldwise.execution.code.snapshot import OwnCode, forget_other_plugins


class Shipment:
    """A value with the code that it needs. It stays pickled until a worker has that code.

    A scheduler, or a worker that only passes it on, therefore imports nothing.
    """

    def __init__(self, value: object, code: OwnCode, dumps: Callable[[object], bytes]) -> None:
        self._code = replace(code, definitions={})
        self._pickle = dumps((value, code.definitions))
        self._unpickled: tuple[Any, dict[str, object]] | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_unpickled": None}

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """Import the code for the length of the block, and give the value."""
        forget_other_plugins(self._code.plugins)  # A worker may have served another study.
        if self._unpickled is None:
            with importable(self._code.modules):
                self._unpickled = self._loaded()
        value, definitions = self._unpickled
        for path, definition in definitions.items():
            setattr(sys.modules[MAIN], path.partition(".")[2], definition)
        with replace(self._code, definitions=definitions).imported():
            yield value

    def _loaded(self) -> Any:
        try:
            return pickle.loads(self._pickle)
        except ImportError as error:
            raise InputError(f"A worker lacks a package: {error}. Install it there.") from None


def opened(value: object) -> AbstractContextManager[Any]:
    """Open a `Shipment`. Any other value is given as it is."""
    return value.opened() if isinstance(value, Shipment) else nullcontext(value)
