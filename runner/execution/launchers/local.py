"""The cores of this machine."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from runner.core.context import Cluster
from runner.execution.launchers.base import Launcher, R, S, T, WorkerDiedError, Workers


class Local(Launcher):
    """Threads for one run, and processes for a sweep."""

    name = "local"

    def start(self, cores: int) -> AbstractContextManager[Workers]:
        return nullcontext(_Processes(cores))


@dataclass
class _Processes:
    """A pipe to each process, so that a death costs one job. An executor would lose them all."""

    count: int
    cluster: Cluster | None = None

    def run_jobs(
        self, function: Callable[[S, T], R], shared: S, items: Sequence[T]
    ) -> Generator[tuple[int, R | WorkerDiedError]]:
        import multiprocessing
        from multiprocessing.connection import wait

        # A fork inherits the data and the imports, but only Linux makes it safe.
        system: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        waiting = iter(range(len(items)))
        processes: dict[Any, Any] = {}
        busy: dict[Any, int] = {}

        def assign(pipe: Any = None) -> None:
            if (position := next(waiting, None)) is None:
                return
            if pipe is None:
                pipe, far_end = system.Pipe()
                process = system.Process(target=_serve, args=(far_end, function, shared, items))
                process.start()
                far_end.close()
                processes[pipe] = process
            busy[pipe] = position
            with suppress(OSError):  # A death shows when the answer is read.
                pipe.send(position)

        try:
            for _ in range(self.count):
                assign()
            while busy:
                pipe: Any = wait(list(busy))[0]
                position = busy.pop(pipe)
                try:
                    result = pipe.recv()
                except (EOFError, OSError):
                    processes[pipe].join()
                    result, pipe = _death(processes.pop(pipe).exitcode), None
                assign(pipe)
                yield position, result
        finally:
            for process in processes.values():
                process.kill()
                process.join()


def _death(code: int) -> WorkerDiedError:
    cause = f"signal {-code}" if code < 0 else f"exit status {code}"
    return WorkerDiedError(
        f"The worker process died ({cause}). If it ran out of memory, lower 'jobs' and resume."
    )


def _serve(pipe: Any, function: Callable[[S, T], R], shared: S, items: Sequence[T]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with suppress(EOFError, BrokenPipeError):
        while True:
            pipe.send(function(shared, items[pipe.recv()]))


def _die_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
