"""Running the work on the cores of this machine."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import cast

from foldwise.core.context import Cluster
from foldwise.execution.code.shipping import Shipment, opened
from foldwise.execution.code.snapshot import code_in_use
from foldwise.execution.launchers.base import Launcher, R, S, T, WorkerDiedError, Workers

_STACK_BYTES = 16 << 20
"""The stack of a worker's thread. On some systems the default is far below the main thread's."""


class Local(Launcher):
    """Threads for one run, and processes for a sweep."""

    name = "local"

    def start(self, cores: int) -> AbstractContextManager[Workers]:
        return nullcontext(_Processes(cores))


@dataclass
class _Processes:
    """Worker processes with a pipe each, so a crash loses one job. An executor would lose all."""

    count: int
    cluster: Cluster | None = None

    def run_jobs(
        self, function: Callable[[S, T], R], shared: S, items: Sequence[T]
    ) -> Generator[tuple[int, R | WorkerDiedError]]:
        # A fork inherits the data and the imports, but only Linux makes it safe.
        get_context = multiprocessing.get_context
        system = get_context("fork") if sys.platform == "linux" else get_context("spawn")
        work: object = function, shared, items
        if system.get_start_method() == "spawn" and (code := code_in_use()):
            work = Shipment(work, code, pickle.dumps)
        waiting = iter(range(len(items)))
        processes: dict[Connection, multiprocessing.process.BaseProcess] = {}
        busy: dict[Connection, int] = {}

        def assign(pipe: Connection | None = None) -> None:
            if (position := next(waiting, None)) is None:
                return
            if pipe is None:
                pipe, far_end = system.Pipe()
                process = system.Process(target=_serve, args=(far_end, work))
                process.start()
                far_end.close()
                processes[pipe] = process
            busy[pipe] = position
            with suppress(OSError):  # A dead worker is noticed when its result is read.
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
                    result = _worker_died(processes.pop(pipe).exitcode or 0)
                    assign()
                yield position, result
        finally:
            for process in processes.values():
                process.kill()
                process.join()


def _worker_died(code: int) -> WorkerDiedError:
    cause = f"signal {-code}" if code < 0 else f"exit status {code}"
    return WorkerDiedError(
        f"The worker process died ({cause}). If it ran out of memory, lower 'jobs' and resume."
    )


def _serve(pipe: Connection, work: object) -> None:
    """Run the jobs whose positions arrive on the pipe, and exit when the parent process does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def run_jobs() -> None:
        try:
            with opened(work) as (function, shared, items):
                while True:
                    pipe.send(function(shared, items[pipe.recv()]))
        except (EOFError, BrokenPipeError):
            pass
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(1)

    # GNU OpenMP keeps a pool of threads for each calling thread. The forked thread would wait for
    # ever on its parent's pool, which did not come along, so the work goes to a new one.
    threading.stack_size(_STACK_BYTES)
    threading.Thread(target=run_jobs).start()
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)
