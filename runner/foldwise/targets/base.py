"""What every kind of target provides."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from foldwise.core.arrays import Arrays, Floats, Integers
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.registry import Storable
from foldwise.core.results import State
from foldwise.core.wording import listed
from foldwise.metrics.base import Metric, Predictions, all_metrics, metric_named


@dataclass(frozen=True)
class Target(Storable):
    """How one kind of target is encoded, predicted and scored. Its fields are JSON values.

    A prediction is `Arrays`: named columns with a value per row, of which `predicted` is one
    unless the target is `Lists`.
    """

    packages = ("foldwise.targets",)
    description: ClassVar[str] = "a number"
    """What such a column is, in a message."""
    main_metric: ClassVar[str]
    """What a run is judged by, and what a search optimises by default."""
    has_intervals: ClassVar[bool] = False
    """Whether a prediction for a new row comes with `lower` and `upper`."""
    borrows_metrics_of: ClassVar[tuple[str, ...]] = ()
    """Other kinds of target whose metrics score this one too."""

    @property
    def metrics(self) -> list[Metric]:
        """Every metric of this kind of target, the main one first."""
        found = [m for kind in (self.name, *self.borrows_metrics_of) for m in all_metrics(kind)]
        found.sort(key=lambda metric: metric.name != self.main_metric)
        return list(map(self.configured, found))

    def configured(self, metric: Metric) -> Metric:
        """The metric, told whatever it needs to know of this target."""
        return metric

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of a prediction."""
        return ("predicted",)

    @property
    def further_columns(self) -> tuple[str, ...]:
        """The cleaned columns that a prediction needs beside the features."""
        return ()

    def metric(self, name: str | None, key: str) -> Metric:
        """The metric that the setting `key` names, or without a name the main one."""
        own = {metric.name: metric for metric in self.metrics}
        if (wanted := metric_named(name or self.main_metric, key).name) not in own:
            raise InputError(
                f"{key}={name} does not score this kind of target ({self.name}). Choose from: "
                f"{listed(own, most=20)}."
            )
        return own[wanted]

    def encode(self, column: pd.Series) -> Floats:
        """A cleaned column as the numbers that models and metrics take, with NaN for unknown."""
        raise NotImplementedError

    def decode(self, encoded: Floats) -> Floats | pd.Series:
        """The inverse of `encode`."""
        return encoded

    def strata(self, actual: Floats) -> Integers | None:
        """Each row's group, if folds should keep the shares of some groups."""
        return None

    @property
    def likelihood_measure(self) -> str:
        """What a row's likelihood is. A probability cannot be set against a density."""
        return "density"

    def exposures(self, frame: pd.DataFrame) -> Floats | None:
        """What each cleaned row's estimate is to be multiplied by, if anything."""
        return None

    def prediction(self, estimates: Floats) -> Arrays:
        """A model's estimates, one per row or a row of several, as a prediction's columns."""
        raise NotImplementedError

    def estimates(self, prediction: Arrays) -> Floats:
        """The inverse of `prediction`."""
        return prediction["predicted"]

    @property
    def loss_metric(self) -> Metric:
        """The mean of a loss per row that orders models as the main metric does."""
        main = self.metrics[0]
        return self.metric(main.compared_as, "") if main.compared_as else main

    def row_losses(self, actual: Floats, estimates: Floats) -> Floats:
        """That loss, for each row."""
        return self.loss_metric.influence(Predictions(actual, self.prediction(estimates)))

    def baseline(
        self, train_actual: Floats, train_weights: Floats | None, row_count: int
    ) -> Arrays:
        """The prediction for some rows that uses no feature."""
        raise NotImplementedError

    def leave_one_out_baseline(self, actual: Floats, weights: Floats | None) -> Arrays | None:
        """Each row's baseline from all the others, if it has a closed form."""
        return None

    def table(self, actual: Floats, prediction: Arrays, baseline: Arrays) -> State:
        """The columns of predictions.csv."""
        table: State = {"actual": actual, **prediction, "baseline": baseline["predicted"]}
        return table | {
            name: self.decode(table[name]) for name in ("actual", "predicted", "baseline")
        }

    def read(self, table: Mapping[str, Floats]) -> Predictions:
        """The inverse of `table`, with the rows' weights if they were stored beside it."""
        columns = {name: table[name] for name in self.columns}
        return Predictions(table["actual"], columns, weights=table.get("weight"))
