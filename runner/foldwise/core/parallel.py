"""Threads and progress bars for long loops."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar, cast

if TYPE_CHECKING:
    from concurrent.futures import Future

    from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


def in_threads(function: Callable[[T], R], items: Iterable[T], jobs: int) -> Iterator[R]:
    """Map `function` over `items` on `jobs` threads, lazily, yielding the results in order."""
    if jobs == 1:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(jobs)
    started: deque[Future[R]] = deque()
    try:
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > 2 * jobs:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def run_concurrently(first: Callable[[], T], second: Callable[[], R], jobs: int) -> tuple[T, R]:
    """Call `first` and `second`, at the same time if `jobs` allows, and return both results."""
    calls: list[Callable[[], object]] = [first, second]
    return cast(tuple[T, R], tuple(in_threads(lambda call: call(), calls, min(jobs, 2))))


def with_progress(items: Iterable[T], label: str, total: int | None) -> Iterable[T]:
    """Iterate over `items`, with a progress bar on a terminal once a second has passed."""
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    bar: Iterable[T] = tqdm(items, desc=label, total=total, delay=1, leave=False, unit="")
    return bar


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Limit BLAS to one thread, since the last digits of its sums depend on the thread count."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, found only once it is loaded.)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
