"""A bounded cache, through which jobs and trials share the work they have in common."""

from __future__ import annotations

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import TypeVar, cast
from weakref import WeakValueDictionary

from foldwise.core.arrays import Rows

T = TypeVar("T")


def fingerprint(rows: Rows) -> bytes:
    """A key that stands for a set of rows."""
    return hashlib.sha256(rows.astype("uint32").data).digest()


class Memo:
    """Keeps the most recently used values while their `nbytes` fit in the budget, up to a count."""

    def __init__(self, budget: int = 512 << 20, most: int = 256) -> None:
        self._budget, self._most = budget, most
        self.keeps_arrays = True
        """If not, it keeps only the values that have no `nbytes`."""
        self._used = 0
        self._entries: OrderedDict[Hashable, tuple[object, int]] = OrderedDict()
        self._lock = threading.Lock()
        self._turns: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    def __reduce__(self) -> tuple[type[Memo], tuple[int, int]]:
        """Travel to a worker empty."""
        return Memo, (self._budget, self._most)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """The value kept under `key`, or else `make()`. Callers must not change it."""
        with self._lock:
            turn = self._turns.setdefault(key, threading.Lock())
        with turn:  # A thread waits for the value that another is making.
            return self._get(key, make)

    def _get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return cast(T, self._entries[key][0])
        value = make()
        size = getattr(value, "nbytes", 0)
        # A value that would crowd out the rest is cheaper to make again than to hold.
        largest = self._budget // 4 if self.keeps_arrays else 0
        with self._lock:
            if size <= largest and key not in self._entries:
                self._entries[key] = value, size
                self._used += size
                while self._used > self._budget or len(self._entries) > self._most:
                    self._used -= self._entries.popitem(last=False)[1][1]
        return value
