"""The cores of this machine."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import cast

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
        # A fork inherits the data and the imports, but only Linux makes it safe.
        get_context = multiprocessing.get_context
        system = get_context("fork") if sys.platform == "linux" else get_context("spawn")
        waiting = iter(range(len(items)))
        processes: dict[Connection, multiprocessing.process.BaseProcess] = {}
        busy: dict[Connection, int] = {}

        def assign(pipe: Connection | None = None) -> None:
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
                pipe = cast(Connection, wait(list(busy))[0])
                position = busy.pop(pipe)
                try:
                    result = pipe.recv()
                    assign(pipe)
                except (EOFError, OSError):
                    processes[pipe].join()
                    result = _death(processes.pop(pipe).exitcode or 0)
                    assign()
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


def _serve(pipe: Connection, function: Callable[[S, T], R], shared: S, items: Sequence[T]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with suppress(EOFError, BrokenPipeError):
        while True:
            pipe.send(function(shared, items[pipe.recv()]))


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
