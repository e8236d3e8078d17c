"""What every way of tuning settings provides."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from runner.config.settings import Option, Settings
from runner.core.arrays import Arrays, Rows
from runner.core.context import Context
from runner.core.errors import FitError
from runner.core.lazy import np
from runner.core.results import Output
from runner.task import AnyTask, Fitted

R = TypeVar("R", bound=Settings)


@dataclass(frozen=True)
class Tuned(Generic[R]):
    recipe: R
    """The recipe with the best values in place."""
    values: dict[str, Any] = field(default_factory=dict)
    output: Output = field(default_factory=Output)


class Search(Option):
    """How settings are tuned, inside each training set."""

    packages = ("runner.execution.search",)

    def check_space(self, recipe: Settings) -> None:
        """Refuse a space that does not fit the recipe."""

    def keys(self, recipe: Settings) -> Collection[str]:
        """The settings that it tunes."""
        return ()

    def fits(self, recipe: Settings) -> int:
        """The most fits that tuning on one training set is planned to take."""
        return 0

    def tune(self, task: AnyTask, recipe: R, rows: Rows, context: Context) -> Tuned[R]:
        raise NotImplementedError


class NoSearch(Search):
    """Use the settings as they are given."""

    name = "none"

    def tune(self, task: AnyTask, recipe: R, rows: Rows, context: Context) -> Tuned[R]:
        return Tuned(recipe)


def predictions_of(fitted: Fitted, rows: Rows) -> Arrays:
    """Predict, and fail rather than let a blown-up prediction become a score."""
    predictions = fitted.predict(rows)
    if not np.abs(predictions["predicted"]).max() < 1e150:
        raise FitError(
            "The model's predictions are not finite. Use a stronger penalty or a lower "
            "features.degree, or limit extreme values with a cleaning rule."
        )
    return predictions
