"""The base class of metrics, and the predictions that a metric scores."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, ClassVar, TypeVar, cast

from foldwise.core.arrays import Arrays, Floats, Integers
from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.core.messages import Finding
from foldwise.core.registry import EXTENSIONS, Registered, is_built_in
from foldwise.core.wording import suggestion

T = TypeVar("T")


@dataclass(frozen=True)
class Predictions:
    """Predictions with their actual values, optionally in consecutive groups such as folds."""

    actual: Floats
    columns: Arrays
    """The prediction's columns: `predicted`, and any others that the target defines."""
    starts: Integers | None = None
    """Where each group begins. By default all the rows are one group."""
    weights: Floats | None = None
    """How much each row counts. Their scale changes nothing."""
    is_baseline: bool = False
    """Whether these are the baseline's predictions. They are constant within each fold, so
    ranking metrics treat all rows as tied."""
    units: Integers | None = None
    """A label per row, shared by rows that must be resampled together. By default none are."""
    repeats: int = 1
    """How many repeats of the split the rows come from."""
    periods: Integers | None = None
    """Each row's fold, if the folds follow one another in time. Their models are too unlike for a
    ranking metric to compare the rows of one with those of another."""
    _shared: dict[str, object] = field(default_factory=dict, init=False, repr=False)

    def shared(self, key: str, make: Callable[[], T]) -> T:
        """Return `make()`, cached under `key` so that several metrics can share the result."""
        if key not in self._shared:
            self._shared[key] = make()
        return cast(T, self._shared[key])

    @property
    def groups(self) -> list[slice]:
        """The rows of each group."""
        return list(map(slice, self._starts.tolist(), (self._starts + self._sizes).tolist()))

    def by_period(self, rows: slice) -> list[Integers | slice]:
        """Divide a group's `rows` into the sets that may be ranked, as positions in the group."""
        if self.periods is None:
            return [slice(None)]
        own = self.periods[rows]
        return [np.flatnonzero(own == period) for period in np.unique(own)]

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.actual)) if self.weights is None else self.weights

    @cached_property
    def errors(self) -> Floats:
        return self.actual - self.columns["predicted"]

    @cached_property
    def squared_errors(self) -> Floats:
        return self.errors * self.errors

    @cached_property
    def mean_squared_error(self) -> Floats:
        return self.mean(self.squared_errors)

    @cached_property
    def actual_variance(self) -> Floats:
        """The variance of the actual values in each group, or NaN where they are constant."""
        highest, lowest = (f.reduceat(self.actual, self._starts) for f in (np.maximum, np.minimum))
        return np.where(highest > lowest, self.variance(self.actual), np.nan)

    def mean(self, values: Floats) -> Floats:
        """The weighted mean of `values`, one per row, in each group."""
        weighted = values if self.weights is None else values * self.weights
        return np.add.reduceat(weighted, self._starts) / self._total_weights

    def variance(self, values: Floats) -> Floats:
        """The weighted variance of `values`, one per row, in each group."""
        means = self.mean(values)
        centred = values - (means if len(means) == 1 else np.repeat(means, self._sizes))
        return self.mean(np.square(centred, out=centred))

    @cached_property
    def _starts(self) -> Integers:
        return np.zeros(1, np.intp) if self.starts is None else self.starts

    @cached_property
    def _sizes(self) -> Integers:
        return np.diff(self._starts, append=len(self.actual))

    @cached_property
    def _total_weights(self) -> Floats | Integers:
        return self._sizes if self.weights is None else np.add.reduceat(self.weights, self._starts)


class Metric(Registered):
    """A score of predictions.

    A subclass sets `name`, `label` and `meaning`. If the score is a mean of per-row losses it
    implements only `influence`. Otherwise it implements `scores` too.
    """

    packages = ("foldwise.metrics", *EXTENSIONS)
    label: ClassVar[str]
    """Its name in a sentence or a heading."""
    meaning: ClassVar[str]
    """What it measures, in a few plain words."""
    target_kinds: ClassVar[tuple[str, ...]] = ("number",)
    higher_is_better: ClassVar[bool] = False
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The lowest and highest possible scores. Confidence intervals are clipped to them."""
    is_share: ClassVar[bool] = False
    """Whether it is a share of rows or of pairs, such as AUC. A share gets Wilson's interval."""
    is_stepwise: ClassVar[bool] = False
    """Whether a row's part in it jumps when a prediction crosses a threshold, as in accuracy."""
    compared_as: ClassVar[str | None] = None
    """The name of a metric that ranks runs in the same order and is a plain mean, as MSE is for
    RMSE. Paired tests use that metric instead."""
    is_headline: ClassVar[bool] = False
    """Whether it is shown where there is room for only a few metrics."""
    position: ClassVar[float] = math.inf
    """Its place in tables. By default it comes after the others."""

    @classmethod
    def registry_key(cls) -> str:
        """Two kinds of target may each have a metric of one name, as they do with `recall`."""
        return f"{cls.name} of {cls.target_kinds}"

    @classmethod
    def clashes_with(cls, other: type[Metric]) -> bool:
        return cls.name == other.name and bool(set(cls.target_kinds) & set(other.target_kinds))

    @property
    def is_built_in(self) -> bool:
        """Whether every installation can compute it. A run stores more about any other metric."""
        return is_built_in(type(self))

    @property
    def definition(self) -> str:
        """Its parameters. Scores under one name are comparable only if this is equal too."""
        return repr(vars(self))

    def influence(self, predictions: Predictions) -> Floats:
        """Compute the influence function: one value per row.

        To first order, the score is the weighted mean of these values plus a constant. For a score
        that is a mean, they are the per-row losses. Standard errors and tests of ties are computed
        from them.

        Args:
            predictions: The rows to score, as a single group.
        """
        raise NotImplementedError

    def scores(self, predictions: Predictions) -> Floats:
        """Compute the score of each group of `predictions`, or NaN where it is undefined."""
        return predictions.mean(self.influence(predictions))

    def score(self, predictions: Predictions) -> float:
        """Compute the mean of the scores of the groups of `predictions`."""
        return float(self.scores(predictions).mean())

    def loss(self, score: float) -> float:
        """Convert `score` so that lower is better, for ranking and searching."""
        return -score if self.higher_is_better else score

    def why_undefined(self, actual: Floats) -> Finding | None:
        """A finding that explains why the score is NaN, given the target's `actual` values."""
        return None


def score_table(metrics: Sequence[Metric], predictions: Predictions) -> Floats:
    """Score `predictions` by each of `metrics`. The result has shape (groups, metrics)."""
    with np.errstate(all="ignore"):
        return np.column_stack([metric.scores(predictions) for metric in metrics])


def metric_named(
    name: str,
    key: str = "output.rank_by",
    target_kind: str | None = None,
    also: Iterable[Metric] = (),
) -> Metric:
    """Look a metric up by name, or raise InputError.

    Args:
        name: The metric's name, in any letter case.
        key: The setting that gave the name, for the error message.
        target_kind: Decides between metrics that share a name.
        also: Metrics that are not registered, such as a run's own.
    """
    known = [*also, *all_metrics()]
    namesakes = [metric for metric in known if metric.name.casefold() == name.casefold()]
    if not namesakes:
        names = dict.fromkeys(metric.name for metric in known)
        raise InputError(f"{key}={name} is not a metric. {suggestion(name, names)}")
    return max(namesakes, key=lambda metric: target_kind in metric.target_kinds)


def all_metrics(target_kind: str | None = None) -> tuple[Metric, ...]:
    """The metrics in the order of the tables: all of them, or those of one kind of target."""
    classes: tuple[Any, ...] = tuple(Metric.options().values())
    return _instances(classes, target_kind)


@cache
def _instances(classes: tuple[Any, ...], target_kind: str | None) -> tuple[Metric, ...]:
    ordered = sorted(classes, key=lambda metric: (metric.position, metric.name))
    return tuple(metric() for metric in ordered if target_kind in (None, *metric.target_kinds))
