"""A Dask cluster: one started on this machine, or the user's own."""

from __future__ import annotations

import logging
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any

from runner.config.settings import Positive
from runner.core.arrays import Arrays
from runner.core.context import Cluster
from runner.core.errors import FoldwiseError, InputError
from runner.core.parallel import single_threaded_blas
from runner.execution.launchers.base import Launcher, R, S, T, WorkerDiedError, Workers

if TYPE_CHECKING:
    from distributed import Client, Future


class Dask(Launcher):
    """Send jobs, outer folds and subset searches to Dask workers, which need no shared disk."""

    name = "dask"
    address: str | None = None
    """The scheduler's address. Without one, a cluster is started on 127.0.0.1."""
    timeout: Positive = 30.0
    """Seconds to wait for the scheduler to answer."""

    @contextmanager
    def start(self, cores: int) -> Iterator[Workers]:
        try:
            from distributed import Client, LocalCluster
        except ImportError:
            raise InputError("launcher=dask needs the extra: pip install '.[dask]'.") from None
        with ExitStack() as stack:
            target = self.address or stack.enter_context(
                LocalCluster(
                    n_workers=cores,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                    memory_limit=0,
                    silence_logs=logging.CRITICAL,
                )
            )
            try:
                client = Client(target, timeout=self.timeout, set_as_default=False)
            except (OSError, ValueError):
                raise InputError(
                    f"No Dask scheduler answers at launcher.address={self.address}. Start one, or "
                    "leave the address out for a local cluster."
                ) from None
            yield _DaskWorkers(stack.enter_context(client))


class _DaskWorkers:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._sent: tuple[object, Future | None] = None, None
        self.cluster: Cluster | None = self

    def map(
        self, function: Callable[[S, T], Arrays], shared: S, items: Sequence[T]
    ) -> Iterator[Arrays]:
        futures = self._submitted(function, shared, items)
        started = deque(islice(futures, self._window()))
        while started:
            result = self._result(started.popleft())
            if isinstance(result, WorkerDiedError):
                raise result
            started.extend(islice(futures, 1))
            yield result

    def run_jobs(
        self, function: Callable[[S, T], R], shared: S, items: Sequence[T]
    ) -> Generator[tuple[int, R | WorkerDiedError]]:
        from distributed import as_completed

        futures = enumerate(self._submitted(function, shared, items))
        positions = {future: position for position, future in islice(futures, self._window())}
        ending = as_completed(positions, loop=self._client.loop)
        for future in ending:
            yield positions.pop(future), self._result(future)
            for position, following in islice(futures, 1):
                positions[following] = position
                ending.add(following)

    def _window(self) -> int:
        """Enough tasks in flight to keep the workers busy, and few enough to keep memory flat."""
        return 4 * max(sum(self._client.nthreads().values()), 8)

    def _submitted(
        self, function: Callable[[S, T], R], shared: S, items: Sequence[T]
    ) -> Iterator[Future]:
        # As a task's result and not by `scatter`, the data outlives the workers that hold it.
        if items and self._sent[0] is not shared:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sent = shared, self._client.submit(_Sealed(shared), pure=False)
        for item in items:
            yield self._client.submit(_call, function, self._sent[1], _Sealed(item), pure=False)

    @staticmethod
    def _result(future: Future) -> Any:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:
            return WorkerDiedError("Every worker that took this job died. Give them more memory.")
        except CancelledError:
            raise FoldwiseError("The Dask scheduler went away. Restart it and resume.") from None


class _Sealed:
    """Hides a value from Dask, which would search tuples and dataclasses for tasks."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __call__(self) -> Any:
        return self._value


def _call(function: Callable[[S, Any], R], shared: S, item: _Sealed) -> R:
    with single_threaded_blas():
        return function(shared, item())
