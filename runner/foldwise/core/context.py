"""What a fit may ask of the run around it: a seed, inner folds, cores and checkpoints."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol, TypeVar

from foldwise.core.arrays import Arrays, Rows, labelled, with_label
from foldwise.core.folds import Fold, k_folds
from foldwise.core.lazy import np
from foldwise.core.parallel import in_threads, with_progress

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")


class Checkpoints(Protocol):
    """Finished pieces of work, kept so that a resumed run need not redo them."""

    def __contains__(self, name: str) -> bool: ...
    def __getitem__(self, name: str) -> Arrays: ...
    def __setitem__(self, name: str, result: Arrays) -> None: ...


class Cluster(Protocol):
    """Workers in other processes, perhaps on other machines."""

    def map(self, function: Callable[[S, T], R], shared: S, items: Iterable[T]) -> Iterator[R]:
        """Yield `function(shared, item)` in order. An iterator is read as workers free up."""


@dataclass(frozen=True)
class Context:
    """The seed, cores, inner folds and checkpoints that a run gives to each fit."""

    seed: int = 0
    """The seed for every random choice."""
    jobs: int = 1
    """Threads that this piece of work may use. Results must not depend on it."""
    splitter: Callable[[Rows, int], list[Fold]] | None = None
    """Makes inner folds in the same way as the outer split. Call it through `inner_folds`."""
    path: str = ""
    """Where in the run this work sits, such as `fold 2/`."""
    inputs: str = ""
    """What this work depends on besides the config and the data. It is part of checkpoint keys."""
    checkpoints: Checkpoints | None = None
    cluster: Cluster | None = None
    replay: Mapping[str, int] = field(default_factory=dict)
    """When reproducing a run, the `work` that the original recorded."""
    work: dict[str, int] = field(default_factory=dict)
    """How much work each time limit has allowed, such as a number of trials."""
    refits: bool = False
    """Whether other fits will be given the same rows, as the trials of a search are."""
    caches_designs: bool = False
    """Whether to keep encoded folds in memory, because other jobs of a sweep will use them."""
    explains_all_models: bool = True
    """Whether to compute importances for a model that has its own table of coefficients too."""

    def within(self, name: str, inputs: str = "") -> Context:
        """Return the context of a sub-task called `name`, whose checkpoints depend on `inputs`."""
        return replace(self, path=f"{self.path}{name}/", inputs=self.inputs + inputs)

    def local(self, jobs: int = 1) -> Context:
        """Return a context limited to `jobs` threads and no cluster, for work run in parallel."""
        return replace(self, jobs=jobs, cluster=None)

    def inner_folds(self, rows: Rows, count: int) -> list[Fold]:
        """Split `rows` into up to `count` folds, grouped or ordered if the outer split is."""
        if self.splitter is None:
            return k_folds(rows, count, self.seed)
        return self.splitter(rows, count)

    def replayed(self, name: str) -> int | None:
        """When reproducing, return the work recorded as `name`, to use in place of a time limit."""
        return self.replay.get(self.path + name)

    def record(self, name: str, amount: int) -> None:
        """Record under `name` the `amount` of work that a time limit allowed, for `reproduce`."""
        self.work[self.path + name] = amount

    def checkpointed(self, function: Callable[..., Arrays], *arguments: object) -> Arrays:
        """Call `function(*arguments)` and checkpoint it, or return its earlier checkpoint."""
        if self.checkpoints is None:
            return function(*arguments)
        if (key := self.path + self.inputs) in self.checkpoints:
            stored = self.checkpoints[key]
            self.restore_work(stored)
            return with_label("result", stored)
        result = function(*arguments)
        self.checkpoints[key] = labelled("result", result) | self.stored_work()
        return result

    def stored_work(self) -> Arrays:
        """Return the `work` under this path as arrays, for a checkpoint or a worker's reply."""
        recorded = self.work.copy().items()  # Other threads may be adding to it.
        return labelled("work", {k: np.array(v) for k, v in recorded if k.startswith(self.path)})

    def restore_work(self, stored: Arrays) -> None:
        """Add back the `work` that `stored_work` returned."""
        self.work.update({name: int(amount) for name, amount in with_label("work", stored).items()})

    def map(
        self, name: str, function: Callable[[S, T], Arrays], shared: S, items: Sequence[T]
    ) -> Iterator[Arrays]:
        """Yield `function(shared, item)` for each item, in order, with progress and checkpoints.

        The items run on the cluster if there is one, and otherwise on threads.

        Args:
            name: Labels the progress bar and the checkpoints.
            function: It must be importable, so that a worker can load it.
            shared: What all the items need. It is sent to each worker once.
            items: Each should take between a few milliseconds and about a second.
        """
        checkpoints = self.checkpoints
        keys = [f"{self.path}{self.inputs}{name} {number}" for number in range(len(items))]
        done = {key for key in keys if checkpoints is not None and key in checkpoints}
        todo = [item for key, item in zip(keys, items, strict=True) if key not in done]
        if self.cluster is None:
            fresh = in_threads(partial(function, shared), todo, min(self.jobs, len(todo) or 1))
        else:
            fresh = self.cluster.map(function, shared, todo)
        for key in with_progress(keys, self.path + name, len(keys)):
            if checkpoints is not None and key in done:
                yield checkpoints[key]
                continue
            result = next(fresh)
            if checkpoints is not None:
                checkpoints[key] = result
            yield result
