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
    """Hash a set of rows, for use in a cache key."""
    return hashlib.sha256(rows.astype("uint32").data).digest()


class Memo:
    """A thread-safe least-recently-used cache, bounded by its values' `nbytes` and their number."""

    def __init__(self, budget: int = 512 << 20, most: int = 256) -> None:
        self._budget, self._most = budget, most
        self.keeps_arrays = True
        """Whether to cache values that have `nbytes`. Other values are always cached."""
        self._used = 0
        self._entries: OrderedDict[Hashable, tuple[object, int]] = OrderedDict()
        self._lock = threading.Lock()
        self._turns: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    def __reduce__(self) -> tuple[type[Memo], tuple[int, int]]:
        """Pickle as an empty cache, so that sending it to a worker is cheap."""
        return Memo, (self._budget, self._most)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return the value under `key`, or else cache `make()`. Callers must not alter it."""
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
