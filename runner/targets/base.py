"""What every kind of target provides."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from runner.core.arrays import Arrays, Floats
from runner.core.errors import InputError
from runner.core.lazy import pd
from runner.core.registry import Storable
from runner.core.wording import listed
from runner.metrics.base import Metric, Predictions, all_metrics, metric_named


@dataclass(frozen=True)
class Target(Storable):
    """How one kind of target is encoded, predicted and scored. Its fields are JSON values.

    A prediction is `Arrays`: named columns with a value per row, of which `predicted` is one.
    """

    packages = ("runner.targets",)
    main_metric: ClassVar[str]
    """What a run is judged by, and what a search optimises by default."""
    has_intervals: ClassVar[bool] = False
    """Whether a prediction for a new row comes with `lower` and `upper`."""

    @classmethod
    def of(cls, column: pd.Series) -> Target:
        """The target that a cleaned column is: a number, unless another kind recognises it."""
        kinds = sorted(cls.options().values(), key=lambda kind: kind.name == "number")
        return next(filter(None, (kind.recognise(column) for kind in kinds)))

    @classmethod
    def recognise(cls, column: pd.Series) -> Target | None:
        """This kind of target for a cleaned column, if the column is of this kind."""
        raise NotImplementedError

    @property
    def metrics(self) -> list[Metric]:
        """Every metric of this kind of target, the main one first."""
        return sorted(all_metrics(self.name), key=lambda metric: metric.name != self.main_metric)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of a prediction."""
        return ("predicted",)

    def metric(self, name: str | None, key: str) -> Metric:
        """The metric that the setting `key` names, or without a name the main one."""
        metric = metric_named(name or self.main_metric, key)
        if self.name not in metric.target_kinds:
            raise InputError(
                f"{key}={name} does not score this kind of target ({self.name}). Choose from: "
                f"{listed((own.name for own in self.metrics), most=20)}."
            )
        return metric

    def encode(self, column: pd.Series) -> Floats:
        """A cleaned column as the numbers that models and metrics take, with NaN for unknown."""
        raise NotImplementedError

    def prediction(self, estimates: Floats) -> Arrays:
        """A model's estimates, one per row or a row of several, as a prediction's columns."""
        raise NotImplementedError

    def baseline(
        self, train_actual: Floats, train_weights: Floats | None, row_count: int
    ) -> Arrays:
        """The prediction for some rows that uses no feature."""
        raise NotImplementedError

    def leave_one_out_baseline(self, actual: Floats, weights: Floats | None) -> Arrays | None:
        """Each row's baseline from all the others, if it has a closed form."""
        return None

    def table(self, actual: Floats, prediction: Arrays, baseline: Arrays) -> Arrays:
        """The columns of predictions.csv."""
        return {"actual": actual, **prediction, "baseline": baseline["predicted"]}

    def read(self, table: Mapping[str, Floats]) -> Predictions:
        """The inverse of `table`, with the rows' weights if they were stored beside it."""
        columns = {name: table[name] for name in self.columns}
        return Predictions(table["actual"], columns, weights=table.get("weight"))
