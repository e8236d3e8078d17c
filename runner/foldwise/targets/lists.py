"""A list of items for each user."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.results import State
from foldwise.metrics.base import Metric
from foldwise.metrics.lists import ListMetric
from foldwise.targets.base import Target


@dataclass(frozen=True)
class Lists(Target):
    """A held-out row's prediction says how its user's list did on it.

    `rank` is the item's place in that list, or 0. `relevant` is how many of the user's held-out
    rows could be hits, or 0 if this row is not one. `coverage` is that of all the fold's lists.
    """

    name = "lists"
    description = "a choice of items"
    main_metric = "ndcg"

    n: int = 10
    """The length of a list."""
    threshold: float | None = None
    """The lowest rating that is a hit, if not the training mean."""
    users: int = 1000
    """The most users who get a list in one fold."""

    @property
    def columns(self) -> tuple[str, ...]:
        return "rank", "relevant", "coverage"

    @property
    def baseline_description(self) -> str:
        return "listing the most popular items"

    def configured(self, metric: Metric) -> Metric:
        return type(metric)(self.n) if isinstance(metric, ListMetric) else metric

    def table(self, actual: Floats, prediction: Arrays, baseline: Arrays) -> State:
        return {"actual": actual, **prediction, "baseline_rank": baseline["rank"]}
