"""The interfaces that a task implements to get splits, searches, sweeps and storage."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol, TypeVar

from foldwise.config.limits import Limits
from foldwise.config.settings import Columns, Option, Settings
from foldwise.core.arrays import Arrays, Flags, Floats, Integers, Rows, taken, weights_of
from foldwise.core.binning import spread_sample
from foldwise.core.context import Context
from foldwise.core.errors import FitError
from foldwise.core.folds import Fold, fold_numbers
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Note
from foldwise.core.registry import EXTENSIONS
from foldwise.core.results import Output, State
from foldwise.data.cleaned import Cleaned
from foldwise.data.dataset import Dataset
from foldwise.data.splits.base import Folding, Split
from foldwise.data.splits.dependence import respecting_structure
from foldwise.data.structure import RowStructure
from foldwise.metrics.base import Metric, Predictions
from foldwise.metrics.sampling import Sampling
from foldwise.targets.base import Target
from foldwise.targets.number import Number


class Model(Option):
    """What is fitted to each training set. The default depends on the task and the target."""

    packages = (
        "foldwise.tabular.models",
        "foldwise.ratings.models",
        "foldwise.ratings.rankers",
        "foldwise.forecasting.models",
        *EXTENSIONS,
    )
    task: ClassVar[str]
    """The `Recipe.task` that this model serves."""
    meaning: ClassVar[str] = ""
    """What the model is, as a phrase for a lay reader. It is stored with a run, for its report."""
    target_kinds: ClassVar[tuple[str, ...]] = ("number",)
    """The `Target.name` of each kind of target that it takes."""
    memorises: ClassVar[bool] = False
    """Whether it fits its training rows closely by design, which turns off the overfit finding."""
    always_explained: ClassVar[bool] = True
    """Whether a job of a long sweep stores all that the same run alone would. If not, the sweep
    runs its winner again."""
    is_baseline: ClassVar[bool] = False
    """Whether it is the task's baseline, which turns off the findings that compare it with that."""

    @property
    def title(self) -> str:
        """What a leaderboard calls the model."""
        return self.name

    def preload(self) -> None:
        """Import the slow libraries that a fit needs. A sweep calls this before it forks workers,
        which would otherwise import them again for each data set."""

    @classmethod
    def can_predict(cls, target: Target) -> bool:
        """Whether the model takes this kind of `target`."""
        return target.name in cls.target_kinds or target.modelled_as in cls.target_kinds


class ColumnUse(NamedTuple):
    """How a recipe uses a file's columns. Columns that it uses are read more strictly."""

    only: Columns | None = None
    """The columns that it uses, if not all."""
    unused: Columns = ()
    """The columns that it is known not to use."""
    codes: Columns = ()
    """The columns whose values are labels, even if they look like numbers."""
    complete: Columns = ()
    """The columns in which a missing number or date drops its row."""
    sums_target: bool = False
    """Whether it adds up the target over rows, so that a constant one counts them."""


class Recipe(Settings):
    """The config sections that one task reads. They define what is fitted to each training set."""

    task: ClassVar[str]
    """The task's name, in messages and in the manifest."""
    default_model: ClassVar[str]
    time_split: ClassVar[str] = "time"
    """The default split of a dataset that has a `time`."""
    tunable: ClassVar[tuple[str, ...]] = ("model",)
    """The sections whose settings a search may tune."""
    asked_for_by: ClassVar[str | None] = None
    """The section that a config must set to get this task, if the dataset does not decide."""
    borrows_models_of: ClassVar[tuple[str, ...]] = ()
    """Other tasks whose models serve this one too."""

    model: Model

    @classmethod
    def suits(cls, dataset: Dataset) -> bool:
        """Whether the settings in `dataset` describe this task."""
        raise NotImplementedError

    def check_setup(self, dataset: Dataset, split: Split) -> None:
        """Raise InputError, before any data is read, if the task cannot use these sections."""

    @property
    def data_key(self) -> Hashable:
        """A key that is equal for recipes under which `prepared` gives the same data."""
        return None

    def prepared(self, data: Cleaned) -> Cleaned:
        """The cleaned `data` with the rows that the task works on."""
        return data

    def folding(self, split: Split, data: Cleaned, seed: int) -> Folding:
        """The folds of `split`. They may depend on the target, but not on the rest of a recipe."""
        return respecting_structure(split.apply(data, seed), data, seed)

    def target_of(self, data: Cleaned) -> Target:
        """The target that this recipe predicts in `data`. Raises InputError if `data` has none."""
        return Number()

    def baseline_description(self, target: Target, is_forecast: bool = False) -> str:
        """What the task's baseline predicts, as a phrase for the report.

        `is_forecast` says that the test rows come after the training rows.
        """
        return target.baseline_description

    @property
    def asks_for_estimates(self) -> bool:
        """Whether it states terms to estimate, so that predicting well is not its question."""
        return False

    @property
    def leading_columns(self) -> Columns:
        """The columns whose estimates the report leads with, if the model names any."""
        return ()

    def clusters_of(self, data: Cleaned) -> Integers | None:
        """A cluster label for each row of `data`, if the task replaces the split's own clusters."""
        return None

    def default_model_for(self, data: Cleaned) -> Model:
        """The model that suits `data`. It replaces `default_model` if the config names none."""
        return self.model

    @property
    def column_use(self) -> ColumnUse:
        """Which columns the recipe reads, and how."""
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
        """The settings that must be equal for two fits' likelihoods to be comparable."""
        return []

    @property
    def sharing_key(self) -> str:
        """A key that is equal for recipes that share cached work. A sweep runs those in a row."""
        return ""


@dataclass(frozen=True)
class Evaluation:
    """The out-of-fold results of a recipe. With `split=none` it has no folds and empty arrays."""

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
    """The rows that the saved model was trained on."""
    tuned: bool = False
    """Whether a search chose the saved model's settings."""
    weights: Floats | None = None
    """The weight of each of `rows`."""
    clusters: Integers | None = None
    """For each of `rows`, a label shared by rows whose errors are not independent."""
    is_ordered: bool = False
    """Whether the `clusters` are periods of time, numbered in order."""
    structure: RowStructure = field(default_factory=RowStructure)
    """The group, time and number of trials of each of `rows`."""

    @property
    def repeats(self) -> int:
        """How many times the split was drawn."""
        return self.folds[-1].repeat + 1 if self.folds else 1

    @property
    def is_holdout(self) -> bool:
        """Whether the saved model is the one that was tested."""
        return len(self.folds) == 1 and self.folds[0].train_size == len(self.train)

    @property
    def train_size(self) -> float:
        """The mean size of a training set. Without folds, the size of the saved model's."""
        return float(np.mean([fold.train_size for fold in self.folds] or [len(self.train)]))

    def sampling(self, at: Integers | slice = slice(None)) -> Sampling:
        """The dependence among the test predictions at positions `at`, for standard errors."""
        clusters = None if self.clusters is None else self.clusters[at]
        return Sampling.of(self.rows[at], clusters, self.train_size, weights_of(self.weights, at))

    def periods(self, at: Flags | Integers | slice = slice(None)) -> Integers | None:
        """The `Predictions.periods` of the test predictions at positions `at`."""
        return fold_numbers(self.folds)[at] if self.is_ordered and len(self.folds) > 1 else None

    def sample(self, most: int) -> Integers:
        """The positions of at most `most` evenly spread test rows of the first repeat, in row
        order."""
        count = sum(len(fold.test) for fold in self.folds if fold.repeat == 0)
        at = spread_sample(count, most)
        return at[np.argsort(self.rows[at])]

    def score(self, metric: Metric, actual: Floats, kept: Flags | Integers) -> float:
        """Score the test predictions that `kept` selects. `actual` covers every row of the
        table."""
        columns, weights = taken(self.predictions, kept), weights_of(self.weights, kept)
        actual, periods = actual[self.rows[kept]], self.periods(kept)
        return metric.score(Predictions(actual, columns, weights=weights, periods=periods))


class FittedPipeline(Protocol):
    """Everything that was fitted to one training set."""

    def predict(self, rows: Rows) -> Arrays:
        """Predict `rows`: the target's columns in its own units, and any others of
        predictions.csv."""

    def fold_diagnostics(self, test: Rows) -> Arrays:
        """Small arrays about the fold whose test rows are `test`. `describe` gets them for all
        folds."""

    def describe(self, evaluation: Evaluation, context: Context) -> Output:
        """The task's own tables, findings and summary. It is called for the saved model only."""

    def state(self, evaluation: Evaluation) -> State:
        """The values to store, from which `Task.restore` rebuilds the model."""


class SavedModel(Protocol):
    """A stored pipeline, which predicts for new rows."""

    @property
    def columns(self) -> list[str]:
        """The cleaned columns that a prediction needs."""

    def predict(self, frame: pd.DataFrame, level: float) -> tuple[Arrays, list[Note]]:
        """Predict each cleaned row of `frame`, with any interval at `level`. Also returns row
        notes."""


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
    """Whether scores on the training rows are computed and reported."""
    target: Target
    actual: Floats
    """The observed outcome of each row, as `Target.read_actual` gives it."""
    weights: Floats | None
    """The weight of each row, in fits and in scores."""
    structure: RowStructure
    """The group, time and number of trials of each row."""
    extra_files: Sequence[State]
    """Manifest entries for files that the task reads itself, so that a replay checks them too."""

    def __init__(self, data: Cleaned, target: Target, limits: Limits, reserved: Columns) -> None:
        """Prepare to predict `target` in `data`. `reserved` names the columns that define folds."""

    def plan(self, recipe: R, rows: Rows, fits: int, context: Context) -> Plan:
        """Size up a run of `fits` fits. Raises InputError if it cannot be run or fit in memory."""

    def parallel_inside(self, recipe: R) -> bool:
        """Whether one fit keeps every core or worker busy, so that folds should take turns."""

    def is_tiny(self, recipe: R) -> bool:
        """Whether a fit of `recipe` is so short that threads would only contend for the GIL."""

    def fit(self, recipe: R, rows: Rows, context: Context) -> FittedPipeline:
        """Fit `recipe` to `rows`. No other row may influence the result."""

    def baseline(self, train: Rows, rows: Rows) -> Arrays:
        """Fit the baseline to the rows `train`, and predict `rows`."""

    def leave_one_out(self, recipe: R, context: Context) -> tuple[Arrays, Arrays] | None:
        """The leave-one-out predictions of `recipe` and the baseline, if they have a closed
        form."""

    @staticmethod
    def restore(state: State, target: Target, trust: bool) -> SavedModel:
        """Rebuild a stored pipeline. Without `trust`, no code that it names may run."""


def finite_prediction(fitted: FittedPipeline, rows: Rows) -> Arrays:
    """Predict `rows` with `fitted`. Raises FitError if a prediction is NaN or too large to
    square."""
    prediction = fitted.predict(rows)
    if not all(np.abs(c).max() < 1e150 for c in prediction.values() if c.dtype.kind == "f"):
        raise FitError(
            "The model's predictions are not finite. Use a stronger penalty or a lower "
            "features.degree, or limit extreme values with a cleaning rule."
        )
    return prediction
