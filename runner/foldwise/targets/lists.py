"""Top-n recommendation: a ranked list of items for each user."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.results import State
from foldwise.metrics.base import Metric
from foldwise.metrics.lists import ListMetric
from foldwise.targets.base import Target


@dataclass(frozen=True)
class Lists(Target):
    """The prediction for a held-out row records where its item came in its user's list.

    `rank` is the item's position in the list, or 0 if it is absent. `relevant` is the number of the
    user's held-out rows that count as hits, or 0 if this row is not one of them. `coverage` is the
    catalogue coverage of all the fold's lists.
    """

    name = "lists"
    description = "a choice of items"
    main_metric = "ndcg"

    n: int = 10
    """The length of a list."""
    threshold: float | None = None
    """The lowest rating that counts as a hit. By default, the training mean."""
    users: int = 1000
    """The largest number of users for whom lists are made in one fold."""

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
