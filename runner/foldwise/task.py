"""What a kind of problem implements to get splits, searches, sweeps and storage."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol, TypeVar

from foldwise.config.limits import Limits
from foldwise.config.settings import Columns, Option, Settings
from foldwise.core.arrays import Arrays, Flags, Floats, Integers, Rows, taken, weights_of
from foldwise.core.binning import spread_sample
from foldwise.core.context import Context
from foldwise.core.errors import FitError
from foldwise.core.folds import Fold
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Note
from foldwise.core.results import Output, State
from foldwise.data.cleaned import Cleaned
from foldwise.data.dataset import Dataset
from foldwise.metrics.base import Metric, Predictions
from foldwise.metrics.sampling import Sampling
from foldwise.targets.base import Target
from foldwise.targets.number import Number


class Model(Option):
    """What makes the predictions."""

    packages = ("foldwise.tabular.models", "foldwise.ratings.models", "foldwise.ratings.rankers")
    task: ClassVar[str]
    """The `Recipe.task` that this model serves."""
    meaning: ClassVar[str] = ""
    """What the model is, as a phrase for a lay reader. It is stored with a run, for its report."""
    target_kinds: ClassVar[tuple[str, ...]] = ("number",)
    """The `Target.name` of each kind of target that it takes."""
    memorises: ClassVar[bool] = False
    """Whether it fits its training rows closely by design, so that a gap to the test is no news."""
    is_baseline: ClassVar[bool] = False
    """Whether it is the task's baseline, so that scoring no better than that is no news."""

    @classmethod
    def can_predict(cls, target: Target) -> bool:
        """Whether the model takes this kind of `target`."""
        return target.name in cls.target_kinds

    def outside_code(self) -> str | None:
        """What these settings would import from beyond foldwise and scikit-learn, if anything."""
        return None


class ColumnUse(NamedTuple):
    """What a recipe needs of a file's columns, which decides how strictly each one is read."""

    only: Columns | None = None
    """The columns that it uses, if not all."""
    unused: Columns = ()
    codes: Columns = ()
    """The columns whose values are labels, even if they look like numbers."""
    complete: Columns = ()
    """The columns in which a missing number or date drops its row."""


class Recipe(Settings):
    """The config sections that one task reads: the procedure that each training set is given."""

    task: ClassVar[str]
    """The task's name, in messages and in the manifest."""
    default_model: ClassVar[str]
    tunable: ClassVar[tuple[str, ...]] = ("model",)
    """The sections whose settings a search may tune."""

    model: Model

    @classmethod
    def suits(cls, dataset: Dataset) -> bool:
        """Whether such a dataset poses this task."""
        raise NotImplementedError

    def target_of(self, data: Cleaned) -> Target:
        """What this recipe predicts in these rows. Raises InputError if they do not allow it."""
        return Number()

    def baseline_description(self, target: Target) -> str:
        """What the task's baseline predicts, as a phrase for the report."""
        return target.baseline_description

    def clusters_of(self, data: Cleaned) -> Integers | None:
        """Per row, a label shared by rows that are scored together, in place of the split's."""
        return None

    def default_model_for(self, data: Cleaned) -> Model:
        """What takes the place of `default_model`, where none was named, once the data is known."""
        return self.model

    @property
    def column_use(self) -> ColumnUse:
        return ColumnUse()

    @property
    def needs_checkpoints(self) -> bool:
        """Whether one fit may take so long that a sweep should save its progress."""
        return False

    @property
    def prints_plan(self) -> bool:
        """Whether a single run prints its estimated cost before it starts."""
        return False

    def fitted_scale(self, dataset: Dataset) -> list[str | None]:
        """What must agree for the likelihoods of two fits to be compared."""
        return []

    @property
    def sharing_key(self) -> str:
        """Equal for recipes that can share most of their work, so a sweep runs them together."""
        return ""


@dataclass(frozen=True)
class Evaluation:
    """The outer test of a recipe. With `split=none` it has no folds and empty arrays."""

    folds: list[Fold]
    rows: Rows
    """The test rows of each fold in turn."""
    predictions: Arrays
    """What `FittedPipeline.predict` gave for `rows`."""
    baseline: Arrays
    """The baseline's prediction for `rows`."""
    fold_diagnostics: list[Arrays]
    """What `FittedPipeline.fold_diagnostics` gave. Empty after a closed-form leave-one-out."""
    train: Rows
    """The rows of the saved model."""
    tuned: bool = False
    """Whether a search chose the saved model's settings."""
    weights: Floats | None = None
    """The weight of each of `rows`."""
    clusters: Integers | None = None
    """For each of `rows`, a label shared by rows whose errors are not independent."""
    is_ordered: bool = False
    """Whether the `clusters` are periods of time, numbered in order."""

    @property
    def repeats(self) -> int:
        """How many times the split was drawn."""
        return self.folds[-1].repeat + 1 if self.folds else 1

    @property
    def train_size(self) -> float:
        """The rows of an average training set, or without folds those of the saved model."""
        return float(np.mean([fold.train_size for fold in self.folds] or [len(self.train)]))

    def sampling(self, at: Integers | slice = slice(None)) -> Sampling:
        """How the test predictions, or some of them, depend on one another."""
        clusters = None if self.clusters is None else self.clusters[at]
        return Sampling.of(self.rows[at], clusters, self.train_size, weights_of(self.weights, at))

    def sample(self, most: int) -> Integers:
        """Where an even sample of the first repeat's test rows lies, in the order of the table."""
        count = sum(len(fold.test) for fold in self.folds if fold.repeat == 0)
        at = spread_sample(count, most)
        return at[np.argsort(self.rows[at])]

    def score(self, metric: Metric, actual: Floats, kept: Flags | Integers) -> float:
        """The score of some of the test predictions. `actual` has a value for each table row."""
        columns, weights = taken(self.predictions, kept), weights_of(self.weights, kept)
        return metric.score(Predictions(actual[self.rows[kept]], columns, weights=weights))


class FittedPipeline(Protocol):
    """All that was learnt from one training set."""

    def predict(self, rows: Rows) -> Arrays:
        """The target's columns, in its units, and any further columns of predictions.csv."""

    def fold_diagnostics(self, test: Rows) -> Arrays:
        """Small facts about this outer fold, which reach `describe` wherever the fold ran."""

    def describe(self, evaluation: Evaluation, context: Context) -> Output:
        """The task's own tables, findings and summary. Only the saved model is asked."""

    def state(self, evaluation: Evaluation) -> State:
        """What `Task.restore` needs."""


class SavedModel(Protocol):
    """A stored pipeline, which predicts for new rows."""

    @property
    def columns(self) -> list[str]:
        """The cleaned columns that a prediction needs."""

    def predict(self, frame: pd.DataFrame, level: float) -> tuple[Arrays, list[Note]]:
        """The prediction for each cleaned row, with any `lower` and `upper`, and notes on them."""


class Plan(NamedTuple):
    """The size of a run, as its task sees it."""

    facts: Mapping[str, str]
    """Labelled lines for `foldwise show`. An `Estimated time` here replaces the measured one."""
    timed_recipe: Recipe
    """The recipe to time on samples: without any part whose time `facts` already gives."""
    fits: int
    """How many fits are really made, after shortcuts."""
    cores: int
    """How many cores those fits can keep busy."""
    values_per_row: int
    """How many numbers a fit reads for each row."""
    advice: str
    """What makes the run large and how to shrink it, without a full stop."""


R = TypeVar("R", bound=Recipe, contravariant=True)


class Task(Protocol[R]):
    """One kind of problem over one cleaned table.

    One task serves many recipes, on several threads at once, and shares work between them through
    a `Memo`. Sharing never changes a result. A task can be pickled, to travel to a worker.
    """

    scores_train: ClassVar[bool]
    """Whether a model's score on its own training rows means anything."""
    target: Target
    actual: Floats
    """The target's value in each row."""
    weights: Floats | None
    """How much each row counts, in a fit and in a score."""
    extra_files: Sequence[State]
    """Manifest entries for the files that it read itself, which a replay must check too."""

    def __init__(self, data: Cleaned, target: Target, limits: Limits, reserved: Columns) -> None:
        """`reserved` names the columns that define the folds."""

    def plan(self, recipe: R, rows: Rows, fits: int, context: Context) -> Plan:
        """Size up a run of `fits` fits. Raises InputError if it cannot be run or fit in memory."""

    def parallel_inside(self, recipe: R) -> bool:
        """Whether one fit keeps every core or worker busy, so that folds should take turns."""

    def is_tiny(self, recipe: R) -> bool:
        """Whether a fit is so short that threads would only wait for the interpreter's lock."""

    def fit(self, recipe: R, rows: Rows, context: Context) -> FittedPipeline:
        """Learn from these rows, and from no others."""

    def baseline(self, train: Rows, rows: Rows) -> Arrays:
        """The prediction for `rows` of the baseline that is fitted to `train`."""

    def leave_one_out(self, recipe: R, context: Context) -> tuple[Arrays, Arrays] | None:
        """Each row's prediction and baseline from all the others, if a closed form is exact."""

    @staticmethod
    def restore(state: State, target: Target, trust: bool) -> SavedModel:
        """Rebuild a stored pipeline. Without `trust`, no code that it names may run."""


def finite_prediction(fitted: FittedPipeline, rows: Rows) -> Arrays:
    """Predict, and fail rather than let a blown-up prediction become a score."""
    prediction = fitted.predict(rows)
    if not all(np.abs(c).max() < 1e150 for c in prediction.values() if c.dtype.kind == "f"):
        raise FitError(
            "The model's predictions are not finite. Use a stronger penalty or a lower "
            "features.degree, or limit extreme values with a cleaning rule."
        )
    return prediction
