"""One of a few labels for each row."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from foldwise.core.arrays import Arrays, Floats, Integers
from foldwise.core.lazy import np, pd
from foldwise.metrics.base import Metric, Predictions
from foldwise.metrics.confusion import Cost
from foldwise.metrics.probabilities import ClassMetric
from foldwise.targets.base import Target


@dataclass(frozen=True)
class Classes(Target):
    """A class is encoded as its position. A model estimates a row of probabilities."""

    name = "classes"
    description = "a column of classes"
    main_metric = "log_loss"

    values: tuple[str | float, ...]
    """The classes as the cleaned column holds them. Of two, the second is the positive one."""
    costs: tuple[float, ...] = ()
    """Of a false positive and of a false negative, if they were given."""

    def __post_init__(self) -> None:
        for name in "values", "costs":  # JSON gives lists.
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def metrics(self) -> list[Metric]:
        return [metric for metric in super().metrics if self.costs or not isinstance(metric, Cost)]

    @property
    def labels(self) -> list[str]:
        return [str(value) for value in self.values]

    @property
    def columns(self) -> tuple[str, ...]:
        return ("predicted", *(f"p_{label}" for label in self.labels))

    @property
    def likelihood_measure(self) -> str:
        return "probability"

    def configured(self, metric: Metric) -> Metric:
        assert isinstance(metric, ClassMetric)
        if isinstance(metric, Cost):
            return Cost(self.columns[1:], *self.costs)
        return replace(metric, columns=self.columns[1:])

    def encode(self, column: pd.Series) -> Floats:
        codes, found = pd.factorize(column)
        positions = {value: position for position, value in enumerate(self.values)}
        return np.asarray(
            np.array([*(positions.get(value, np.nan) for value in found), np.nan], float)[codes]
        )

    def strata(self, actual: Floats) -> Integers:
        """In the order of the labels, as scikit-learn has them."""
        return np.argsort(np.argsort(self.values))[actual.astype(np.intp)]

    def shares(self, actual: Floats, weights: Floats | None) -> Floats:
        """Each class's share of these rows. One that they lack counts as half a row."""
        totals = np.bincount(actual.astype(np.intp), weights, len(self.values))
        padded = np.where(totals > 0, totals, totals.sum() / len(actual) / 2)
        return padded / float(padded.sum())

    def prediction(self, estimates: Floats) -> Arrays:
        probabilities = dict(zip(self.columns[1:], np.ascontiguousarray(estimates.T), strict=True))
        return {"predicted": estimates.argmax(axis=1).astype(np.float64), **probabilities}

    def estimates(self, prediction: Arrays) -> Floats:
        return np.column_stack([prediction[name] for name in self.columns[1:]])

    def baseline(
        self, train_actual: Floats, train_weights: Floats | None, row_count: int
    ) -> Arrays:
        one_row = self.prediction(self.shares(train_actual, train_weights)[None])
        return {name: np.repeat(value, row_count) for name, value in one_row.items()}

    def decode(self, codes: Floats) -> pd.Series:
        known = np.nan_to_num(codes, nan=-1).astype(np.intp)
        return pd.Series(pd.array(list(self.values)).take(known, allow_fill=True))

    def read(self, table: Mapping[str, Floats]) -> Predictions:
        codes = {name: self.encode(pd.Series(table[name])) for name in ("actual", "predicted")}
        return super().read({**table, **codes})
