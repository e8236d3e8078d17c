"""The base class of targets: what is predicted, and how it is encoded, scored and described."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from foldwise.core.arrays import Arrays, Floats, Integers
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Finding
from foldwise.core.registry import EXTENSIONS, Storable
from foldwise.core.results import Output, State
from foldwise.core.sql.dialects import no_sql
from foldwise.core.sql.values import Sql
from foldwise.core.wording import listed
from foldwise.data.cleaned import Cleaned
from foldwise.data.dataset import Dataset
from foldwise.metrics.base import Metric, Predictions, all_metrics, metric_named
from foldwise.metrics.functions import MetricCall, function_metrics
from foldwise.targets.families import Family
from foldwise.targets.objective import Objective


@dataclass(frozen=True, kw_only=True)
class TargetRequest:
    """A data set, and what the model's settings say about how to read its target.

    The defaults describe a run that has not named a model.
    """

    data: Cleaned
    model_name: str = ""
    target_kinds: tuple[str, ...] = ()
    """The kinds of target that the model can predict."""
    family: str = "auto"
    """The value of `model.family`."""
    power: float = 1.5
    """The value of `model.power`, which only the Tweedie family reads."""
    takes_classes: Callable[[], bool] = lambda: True
    """Whether the model treats a column of two distinct numbers as two classes."""
    number_target: Target | None = None
    """What the model predicts of a plain number, if not its mean."""

    @property
    def column(self) -> pd.Series:
        """The cleaned column that `dataset.target` names."""
        return self.data.frame[self.data.dataset.target]


@dataclass(frozen=True)
class Target(Storable):
    """How one kind of target is recognised, encoded, predicted and scored.

    A subclass is a frozen dataclass whose fields are JSON values, since it is stored with each
    run. It sets `name`, `main_metric` and `default_model`, and implements `claims`, `from_data`
    and `baseline`. Everything else has a default.

    Three forms of value pass through these methods:

    - `actual` is the observed outcome: a float per row, or a row of floats if the target has
      `outcome_columns`.
    - `estimates` are what a fitted model returns: a float per row, or a row of floats.
    - A `prediction` is a mapping of named columns. It includes `predicted`, except for `Lists`.
    """

    packages = ("foldwise.targets", *EXTENSIONS)
    description: ClassVar[str] = "a number"
    """What such a target is called in a message."""
    main_metric: ClassVar[str]
    """The metric that ranks runs, and that a search optimises by default."""
    default_model: ClassVar[str]
    """The model that is fitted if the config names none."""
    claim_order: ClassVar[float] = 0
    """Kinds of target are asked in rising order of this. The built-in kinds that claim data use 10
    and above and win ties, so a subclass of one must lower it to be asked first."""
    borrows_metrics_of: ClassVar[tuple[str, ...]] = ()
    """Other kinds of target whose metrics score this one too."""
    modelled_as: ClassVar[str | None] = None
    """Another kind of target whose models can predict this one, through its task."""
    names_groups: ClassVar[bool] = False
    """Whether predictions.csv has the columns of `dataset.group`."""
    predicts_numbers: ClassVar[bool] = False
    """Whether `predicted` is a number in the units of `actual`, so a report can plot residuals."""
    has_classes: ClassVar[bool] = False
    """Whether its values are labels, which `class_values` lists once it is made from the data."""
    has_intervals: ClassVar[bool] = False
    """Whether a prediction for a new row comes with `lower` and `upper`."""
    is_transformable: ClassVar[bool] = False
    """Whether a model may be fitted to a shifted, scaled or logged copy of the target."""
    predicts_mean: ClassVar[bool] = True
    """Whether a fit on the log scale needs a correction when it is transformed back. A mean does,
    and a quantile does not."""
    has_objective: ClassVar[bool] = False
    """Whether it implements `objective`, which lets `gradient_boosting` fit it without a family."""
    prediction_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of `dataset` that `predict` may set anew. It then calls `for_dataset`."""
    deviance_per_loss: ClassVar[float] = 1
    """The family's deviance divided by the loss that is reported. It is 2 for the log loss."""

    own_metrics: tuple[MetricCall, ...] = field(default=(), kw_only=True)
    """The config's `metrics`. They are not stored, so a restored target needs no user code."""

    def state(self) -> State:
        return {key: value for key, value in super().state().items() if key != "own_metrics"}

    # Recognising a data set

    @classmethod
    def claims(cls, request: TargetRequest) -> bool:
        """Whether the data set and model settings in `request` call for this kind of target."""
        return False

    @classmethod
    def from_data(cls, request: TargetRequest) -> Target:
        """Build the target for a `request` that this kind claimed.

        Raises InputError if the data or the settings do not suit it.
        """
        return cls()

    @classmethod
    def overlooked(cls, data: Cleaned) -> list[Finding]:
        """Findings if `data` looks like this kind of target, though its settings do not say so."""
        return []

    # The observed outcome

    @property
    def outcome_columns(self) -> Mapping[str, str]:
        """The other cleaned columns of the outcome, each under its name in predictions.csv.

        For a censored duration this could be `{"event": "died"}`.
        """
        return {}

    @property
    def actual_columns(self) -> tuple[str, ...]:
        """The columns of predictions.csv that hold `actual`, in order."""
        return ("actual", *self.outcome_columns)

    def read_actual(self, frame: pd.DataFrame, name: str) -> Floats:
        """Read `actual` from a cleaned `frame` whose target column is `name`. Gaps become NaN.

        The `outcome_columns` must hold numbers. Override this to read words such as `dead`.
        """
        for column in self.outcome_columns.values():
            if frame[column].dtype.kind != "f" and frame[column].count():
                raise InputError(
                    f"Column '{column}' is part of the outcome and must hold numbers, but it holds "
                    f"'{frame[column].dropna().iloc[0]}'. Convert it with a cleaning rule."
                )
        main = self.encode(frame[name])
        others = [frame[column].to_numpy(float) for column in self.outcome_columns.values()]
        return np.column_stack([main, *others]) if others else main

    def encode(self, column: pd.Series) -> Floats:
        """Convert the cleaned target `column` to floats, with NaN for a value that is unknown."""
        return np.asarray(column) if column.dtype.kind == "f" else np.full(len(column), np.nan)

    def decode(self, encoded: Floats) -> Floats | pd.Series:
        """The inverse of `encode`."""
        return encoded

    def main_column(self, actual: Floats) -> Floats:
        """One float per row that stands for `actual`, as where levels are encoded by their mean.

        By default it is the part that came from `dataset.target`.
        """
        return actual[:, 0] if self.outcome_columns else actual

    def response_matrix(self, actual: Floats) -> Floats:
        """`actual` as rows by columns that can be averaged, and that predict any gaps in the
        features. Classes get an indicator each."""
        return actual.reshape(len(actual), -1)

    def strata(self, actual: Floats) -> Integers | None:
        """A group number per row of `actual`, if the folds should be stratified."""
        return None

    def check_training_set(self, actual: Floats) -> None:
        """Raise InputError if nothing can be learnt from training rows with this `actual`."""

    # The family

    @property
    def class_values(self) -> tuple[str | float, ...]:
        """The class of each column of estimates. Empty unless they are class probabilities."""
        return ()

    @property
    def labels(self) -> list[str]:
        """`class_values` as text."""
        return [str(value) for value in self.class_values]

    @property
    def class_order(self) -> list[str]:
        """`labels` from the lowest class to the highest. Empty if the data does not order them."""
        return []

    @property
    def output_labels(self) -> list[str]:
        """The name of each linear predictor, if a linear model needs more than one."""
        return []

    @property
    def links(self) -> tuple[str, ...]:
        """The link functions that suit the target. Empty if it has no likelihood family."""
        return ()

    def glm_family(self, link: str | None = None) -> Family:
        """The family of a generalised linear model, with `link` or else with its usual link."""
        raise InputError(
            f"The target is {self.description}, which has no likelihood family. Choose a model, "
            "and a selection criterion such as cv, that need none."
        )

    def objective(self, actual: Floats, weights: Floats) -> Objective:
        """The loss of one score per row, for rows with this `actual` and these `weights`."""
        raise NotImplementedError

    @property
    def is_least_squares(self) -> bool:
        """Whether subsets and penalties of a linear model can be fitted by plain least squares."""
        return False

    @property
    def variance_power(self) -> float:
        """The power of the mean that the variance is proportional to. 0 is constant variance."""
        return 0

    @property
    def likelihood_measure(self) -> str:
        """Whether a row's likelihood is a probability or a density. The two cannot be compared."""
        return "density"

    # Predictions

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of a prediction."""
        return ("predicted",)

    @property
    def further_columns(self) -> tuple[str, ...]:
        """The cleaned columns that a prediction needs beside the features, such as an exposure."""
        return ()

    def for_dataset(self, dataset: Dataset) -> Target:
        """A copy with the values that `dataset` has for the `prediction_keys`."""
        return self

    def exposures(self, frame: pd.DataFrame) -> Floats | None:
        """The exposure of each row of `frame`, which multiplies its estimate, if there is one."""
        return None

    def prediction(self, estimates: Floats) -> Arrays:
        """Convert a model's `estimates` to the named columns of a prediction."""
        return {"predicted": estimates}

    def estimates(self, prediction: Arrays) -> Floats:
        """The inverse of `prediction`."""
        return prediction["predicted"]

    def priorities(self, prediction: Arrays) -> Floats:
        """What `predict --top` ranks rows by, the highest first."""
        # A run on clicks predicts no rating, and its first column is a score.
        return prediction.get("predicted", next(iter(prediction.values())))

    def sql_exposure(self, columns: Mapping[str, Sql]) -> Sql | None:
        """`exposures` in SQL, given the cleaned `columns`."""
        return None

    def sql_prediction(self, estimates: list[Sql], threshold: float | None) -> dict[str, Sql]:
        """`prediction` in SQL, with `predicted` decoded. `threshold` is that of two classes."""
        if type(self).prediction is not Target.prediction:
            raise no_sql(
                f"The prediction of {self.description}", "Score new rows with `foldwise predict`."
            )
        return {"predicted": estimates[0]}

    def baseline(
        self, train_actual: Floats, train_weights: Floats | None, row_count: int
    ) -> Arrays:
        """Predict `row_count` rows without any feature, from the training outcomes and weights."""
        raise NotImplementedError

    def leave_one_out_baseline(self, actual: Floats, weights: Floats | None) -> Arrays | None:
        """Each row's baseline, fitted to all the other rows, if that has a closed form."""
        return None

    # Scores

    @property
    def metrics(self) -> list[Metric]:
        """Every metric of this kind of target, the main one first."""
        found = [m for kind in (self.name, *self.borrows_metrics_of) for m in all_metrics(kind)]
        found.sort(key=lambda metric: metric.name != self.main_metric)
        return [
            *map(self.configured, found),
            *function_metrics(self.own_metrics, self.class_values),
        ]

    def configured(self, metric: Metric) -> Metric:
        """Give `metric` any parameters that it takes from this target, such as a quantile."""
        return metric

    def with_costs(self, false_positive: float, false_negative: float) -> Target:
        """A copy that is also scored by the costs of these two mistakes, if it can make them."""
        return self

    def metric(self, name: str | None, key: str) -> Metric:
        """The metric called `name`, or the main one. `key` is the setting that an error names."""
        own = {metric.name: metric for metric in self.metrics}
        if (
            wanted := metric_named(name or self.main_metric, key, also=own.values()).name
        ) not in own:
            raise InputError(
                f"{key}={name} does not score this kind of target ({self.name}). Choose from: "
                f"{listed(own, most=20)}."
            )
        return own[wanted]

    @property
    def loss_metric(self) -> Metric:
        """A metric that is a mean of per-row losses and ranks models as the main metric does."""
        main = self.metrics[0]
        return self.metric(main.compared_as, "") if main.compared_as else main

    def row_losses(self, actual: Floats, estimates: Floats) -> Floats:
        """Each row's loss under `loss_metric`. Subset selection and importances use it."""
        return self.loss_metric.influence(Predictions(actual, self.prediction(estimates)))

    def residuals(self, actual: Floats, prediction: Arrays) -> Floats | None:
        """Actual minus predicted for each row, or None if the two are not on one scale."""
        return None

    # Words and tables

    @property
    def baseline_description(self) -> str:
        """What the baseline does, as it follows "better than" in the report."""
        return "guessing without any feature"

    @property
    def words(self) -> dict[str, str]:
        """What the report calls the `link` of a linear model. A target may also name the `scale`
        of its coefficients, and what a `ratio` multiplies."""
        return {"link": self.glm_family().link if self.links else "identity"}

    def describe(self, actual: Floats) -> Output:
        """Summary lines and findings about the target, given the `actual` of every row."""
        return Output()

    def describe_by(self, data: Cleaned, columns: list[str]) -> Output:
        """Tables of the outcome by some of the `columns` of `data` that the model is given."""
        return Output()

    def table(self, actual: Floats, prediction: Arrays, baseline: Arrays) -> State:
        """The columns of predictions.csv, from the test rows' outcomes and both predictions."""
        observed = np.atleast_2d(actual.T)
        table: State = dict(zip(self.actual_columns, observed, strict=True))
        table |= {**prediction, "baseline": baseline["predicted"]}
        return table | {
            name: self.decode(table[name]) for name in ("actual", "predicted", "baseline")
        }

    def read(self, table: Mapping[str, Floats]) -> Predictions:
        """The inverse of `table`, with any weights and time folds that were stored beside it."""
        observed = [table[name] for name in self.actual_columns]
        actual = np.column_stack(observed) if self.outcome_columns else observed[0]
        columns = {name: table[name] for name in self.columns}
        periods = table["fold"].astype(np.intp) if "fold" in table and "time" in table else None
        return Predictions(actual, columns, weights=table.get("weight"), periods=periods)


def nothing_to_learn(rows: int, value: str) -> InputError:
    """The error for a training set whose `rows` rows all have one outcome, described by `value`."""
    fix = Fix.setting("split", "kfold")
    return InputError(
        f"All {rows:,} rows of a training set are {value}, so there is nothing to learn from it. "
        f"Use {fix}, fewer folds, or more data.",
        fix,
    )
