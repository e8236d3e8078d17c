"""What every place to run work provides."""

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
    """A job took its process down with it."""


class Workers(Protocol):
    cluster: Cluster | None
    """Where one run may send its folds and subsets, other than to its own threads."""

    def run_jobs(
        self, function: Callable[[S, T], R], shared: S, items: Sequence[T]
    ) -> Generator[tuple[int, R | WorkerDiedError]]:
        """Run a sweep's jobs in other processes, and give each one's position as it ends."""


class Launcher(Option):
    """Where the work runs. Results do not depend on it."""

    packages = ("foldwise.execution.launchers",)

    def start(self, cores: int) -> AbstractContextManager[Workers]:
        raise NotImplementedError
