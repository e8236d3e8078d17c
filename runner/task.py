"""The protocol that a kind of problem implements to get splits, searches, sweeps and storage."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeVar

from runner.config.limits import Limits
from runner.config.settings import Option
from runner.core.arrays import Arrays, Floats, Rows
from runner.core.context import Context
from runner.core.folds import Fold
from runner.core.lazy import pd
from runner.core.results import Output, State
from runner.data.cleaned import Cleaned


class Model(Option):
    """What makes the predictions."""

    packages = ("runner.tabular.models", "runner.ratings.models")
    task: ClassVar[str]
    """The `Task.name` that this model serves."""
    memorises: ClassVar[bool] = False
    """Whether it fits its training rows closely by design, so that a gap to the test is no news."""

    def outside_code(self) -> str | None:
        """What these settings would import from beyond foldwise and scikit-learn, if anything."""
        return None


class Fitted(Protocol):
    """All that was learnt from one training set."""

    def predict(self, rows: Rows) -> Arrays:
        """`predicted`, in the target's units, and any further columns of predictions.csv."""

    def review(self, test: Rows) -> Arrays:
        """Small facts about this outer fold, which reach `Task.describe` wherever it ran."""


class SavedModel(Protocol):
    @property
    def columns(self) -> list[str]:
        """The cleaned columns that a prediction needs."""

    def predict(self, frame: pd.DataFrame, level: float) -> pd.DataFrame:
        """`predicted`, `lower`, `upper` and `note` for each cleaned row, with the same index."""


F = TypeVar("F", bound=Fitted)
R = TypeVar("R", contravariant=True)


@dataclass(frozen=True)
class Evaluation:
    """The outer test of a recipe. With `split=none` it has no folds and empty arrays."""

    folds: list[Fold]
    rows: Rows
    """The test rows of each fold in turn."""
    predictions: Arrays
    """What `Fitted.predict` gave for `rows`."""
    baseline: Floats
    """The baseline's predictions for `rows`."""
    reviews: list[Arrays]
    """What `Fitted.review` gave in each fold. Empty after a closed-form leave-one-out."""
    train: Rows
    """The rows of the saved model."""
    tuned: bool = False
    """Whether a search chose the saved model's settings."""


class Task(Protocol[R, F]):
    """One kind of problem over one cleaned table.

    A recipe (`R`) is any object with the config sections that the task reads. One task serves many
    recipes, on several threads at once, and shares work between them through a `Memo`. Sharing
    never changes a result. A task can be pickled, so that it can travel to a worker.
    """

    name: ClassVar[str]
    scores_train: ClassVar[bool]
    """Whether a model's score on its own training rows means anything."""
    target: Floats

    def __init__(self, data: Cleaned, limits: Limits, reserved: tuple[str, ...]) -> None:
        """`reserved` names the columns that define the folds."""

    def plan(self, recipe: R, rows: Rows, fits: int, context: Context) -> Mapping[str, str]:
        """Labelled facts on the cost of `fits` fits. Refuses what cannot be run; fits nothing."""

    def spreads(self, recipe: R) -> bool:
        """Whether one fit keeps every core or worker busy, so that folds should take turns."""

    def fit(self, recipe: R, rows: Rows, context: Context) -> F: ...

    def baseline(self, train: Rows, rows: Rows) -> Floats:
        """The predictions for `rows` of the baseline that is fitted to `train`."""

    def leave_one_out(self, recipe: R, context: Context) -> Arrays | None:
        """Each row's `predicted` and `baseline` from all the others, if a closed form is exact."""

    def describe(self, recipe: R, fitted: F, evaluation: Evaluation, context: Context) -> Output:
        """The task's own tables, findings and summary. `fitted` is the saved model."""

    def save(self, recipe: R, fitted: F, evaluation: Evaluation) -> State: ...

    @staticmethod
    def restore(state: State, trust: bool) -> SavedModel:
        """Rebuild what `save` stored. Without `trust`, no code that it names may run."""


AnyTask = Task[Any, Any]
