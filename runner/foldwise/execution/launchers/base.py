"""The interface of a launcher, which decides where the work runs."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

from foldwise.config.settings import Option
from foldwise.core.context import Cluster
from foldwise.core.errors import FoldwiseError

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")


class WorkerDiedError(FoldwiseError):
    """A worker process died while it was running a job."""


class Workers(Protocol):
    """The running workers of a launcher."""

    cluster: Cluster | None
    """Runs the folds and subset searches of a single run. With None, local threads do."""

    def run_jobs(
        self, function: Callable[[S, T], R], shared: S, items: Sequence[T]
    ) -> Generator[tuple[int, R | WorkerDiedError]]:
        """Call `function(shared, item)` on workers. Yield (index, result) as each one ends."""


class Launcher(Option):
    """Where the work runs. Results do not depend on it."""

    packages = ("foldwise.execution.launchers",)

    def start(self, cores: int) -> AbstractContextManager[Workers]:
        """Start the workers, and stop them on exit. `cores` is the config's `jobs`."""
        raise NotImplementedError
