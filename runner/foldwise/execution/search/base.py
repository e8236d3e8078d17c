"""The interface of a hyperparameter search."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from foldwise.config.limits import Limits
from foldwise.config.settings import Option
from foldwise.core.arrays import Rows
from foldwise.core.context import Context
from foldwise.core.results import Output
from foldwise.metrics.functions import MetricCall
from foldwise.targets.base import Target
from foldwise.task import Recipe, Task


class Tunable(Protocol):
    """What a search needs of an experiment."""

    @property
    def recipe(self) -> Recipe: ...

    @property
    def metrics(self) -> tuple[MetricCall, ...]: ...

    @property
    def limits(self) -> Limits: ...


@dataclass(frozen=True)
class Tuned:
    """The outcome of a search on one training set."""

    recipe: Recipe
    """The recipe with the best values in place."""
    values: Mapping[str, object] = field(default_factory=dict)
    output: Output = field(default_factory=Output)


class Search(Option):
    """How settings are tuned, inside each training set."""

    packages = ("foldwise.execution.search",)

    def check_space(self, experiment: Tunable) -> None:
        """Refuse a space that does not fit the experiment."""

    def check_target(self, target: Target) -> None:
        """Refuse to optimise a metric that this target does not have."""

    def keys(self, experiment: Tunable) -> Collection[str]:
        """The settings that it tunes."""
        return ()

    def variants(self, experiment: Tunable) -> Iterator[tuple[str, Recipe]]:
        """Each tuned key, with the recipe at each of its choices or at the ends of its interval."""
        return iter(())

    @property
    def has_time_limit(self) -> bool:
        """Whether the search stops by the clock, so that `limits.seconds` need not watch it."""
        return False

    def fits(self, experiment: Tunable) -> int:
        """The most fits that tuning on one training set is planned to take."""
        return 0

    def tune(self, task: Task[Recipe], experiment: Tunable, rows: Rows, context: Context) -> Tuned:
        """Find the settings that score best in an inner cross-validation.

        Parameters
        ----------
        task
            Fits a recipe to some rows.
        experiment
            Holds the recipe to tune, and the limits.
        rows
            The training rows, which are all that the search may look at.
        context
            Gives the seed, the inner folds and the checkpoints.
        """
        return Tuned(experiment.recipe)


class NoSearch(Search):
    """Use the settings as they are given."""

    name = "none"
