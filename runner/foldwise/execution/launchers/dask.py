"""A Dask cluster: one started on this machine, or the user's own."""

from __future__ import annotations

import logging
import sys
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from foldwise.config.settings import Positive
from foldwise.core.context import Cluster
from foldwise.core.errors import FoldwiseError, InputError
from foldwise.core.parallel import single_threaded_blas
from foldwise.execution.code.shipping import Shipment, opened
from foldwise.execution.code.snapshot import code_in_use
from foldwise.execution.launchers.base import Launcher, R, S, T, WorkerDiedError, Workers
from foldwise.version import __version__

if TYPE_CHECKING:
    from distributed import Client, Future

_SCHEDULER_GONE = "The Dask scheduler went away. Restart it and resume."


class Dask(Launcher):
    """Send jobs, outer folds and subset searches to Dask workers, which need no shared disk."""

    name = "dask"
    address: str | None = None
    """The scheduler's address. Without one, a cluster is started on 127.0.0.1."""
    timeout: Positive = 30.0
    """Seconds to wait for the scheduler to answer, and for it to have a worker."""

    @contextmanager
    def start(self, cores: int) -> Iterator[Workers]:
        try:
            from distributed import Client, LocalCluster
        except ImportError:
            raise InputError('launcher=dask needs the extra. Run: pip install ".[dask]"') from None
        with ExitStack() as stack:
            if self.address is None:
                stack.enter_context(_main_script_hidden())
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
            yield _DaskWorkers(stack.enter_context(client), self.timeout)


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Keep new workers from running the user's script, which would start another cluster."""
    main = vars(sys.modules["__main__"])
    hidden: dict[str, object] = {key: main[key] for key in ("__file__", "__spec__") if key in main}
    main.update(dict.fromkeys(hidden))
    try:
        yield
    finally:
        main.update(hidden)


class _DaskWorkers:
    def __init__(self, client: Client, timeout: float) -> None:
        self._client, self._timeout = client, timeout
        self._check_cluster()
        self._sent: tuple[object, Future | None] = None, None
        self.cluster: Cluster | None = self

    def map(self, function: Callable[[S, T], R], shared: S, items: Iterable[T]) -> Iterator[R]:
        futures = self._submitted(function, shared, items)
        # Items that are made on demand are large, and each one that waits is held in memory.
        window = self._window() if isinstance(items, Sequence) else 2 * self._threads()
        started = deque(islice(futures, window))
        while started:
            [future] = self._wait_for_any([started.popleft()])
            result = self._result(future)
            if isinstance(result, WorkerDiedError):
                raise result
            started.extend(islice(futures, 1))
            yield result

    def run_jobs(
        self, function: Callable[[S, T], R], shared: S, items: Sequence[T]
    ) -> Generator[tuple[int, R | WorkerDiedError]]:
        futures = enumerate(self._submitted(function, shared, items))
        positions = {future: position for position, future in islice(futures, self._window())}
        while positions:
            for future in self._wait_for_any(list(positions)):
                yield positions.pop(future), self._result(future)
                positions |= {following: position for position, following in islice(futures, 1)}

    def _check_cluster(self) -> None:
        """Refuse a cluster that has no worker, or has another version of foldwise."""

        # A local function is pickled by value, so it runs where foldwise is not installed.
        def installed_version() -> str | None:
            try:
                import foldwise
            except ImportError:
                return None
            return getattr(foldwise, "__version__", None)

        try:
            self._client.wait_for_workers(1, self._timeout)
            versions = {"scheduler": self._client.run_on_scheduler(installed_version)}
            workers = self._client.run(installed_version, on_error="ignore")
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler has had no worker for {self._timeout:g} seconds. Start one, "
                "or raise launcher.timeout."
            ) from None
        except (OSError, CancelledError):
            raise FoldwiseError(_SCHEDULER_GONE) from None
        versions |= {f"worker at {address}": version for address, version in workers.items()}
        for member, version in versions.items():
            if version != __version__:
                has = f"foldwise {version}" if version else "no foldwise"
                raise InputError(f"The Dask {member} has {has}. Install {__version__} there.")

    def _wait_for_any(self, futures: list[Future]) -> list[Future]:
        """Wait until some futures are done, and return them. Recheck the cluster meanwhile."""
        from distributed import wait

        while not (ended := [future for future in futures if future.done()]):
            try:
                with self._client.as_current(), suppress(CancelledError):
                    wait(futures, self._timeout, return_when="FIRST_COMPLETED")
            except TimeoutError:
                self._check_cluster()
        return ended

    def _window(self) -> int:
        """How many tasks to submit at once: enough to keep workers busy, with bounded memory."""
        return 4 * max(self._threads(), 8)

    def _threads(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    def _submitted(
        self, function: Callable[[S, T], R], shared: S, items: Iterable[T]
    ) -> Iterator[Future]:
        # Sent as a task, not by `scatter`, so that Dask can recover it if its workers die.
        if items and self._sent[0] is not shared:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sent = shared, self._client.submit(_Sealed(_packed(shared)), pure=False)
        for item in items:
            yield self._client.submit(
                _call, __version__, self._sent[1], _Sealed(_packed((function, item))), pure=False
            )

    @staticmethod
    def _result(future: Future) -> Any:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:
            return WorkerDiedError("Every worker that took this job died. Give them more memory.")
        except CancelledError:
            raise FoldwiseError(_SCHEDULER_GONE) from None


class _Sealed:
    """Hides a value from Dask, which would search tuples and dataclasses for tasks."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __call__(self) -> Any:
        return self._value


def _packed(value: object) -> object:
    """The value as it travels to a worker: with the user's own code, if the study has any."""
    import cloudpickle

    return Shipment(value, code, cloudpickle.dumps) if (code := code_in_use()) else value


def _call(version: str, shared: object, task: _Sealed) -> Any:
    if version != __version__:  # This worker joined after the cluster was checked.
        raise InputError(f"A Dask worker has foldwise {__version__}. Install {version} there.")
    with single_threaded_blas(), opened(shared) as data, opened(task()) as (function, item):
        return function(data, item)
