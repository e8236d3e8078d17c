"""A plain function `f(actual, predicted)` as a metric."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from foldwise.config.calls import Call, parameters_of
from foldwise.core.arrays import Floats, Integers
from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.core.own_code import OwnCodeError, calling
from foldwise.metrics.base import Metric, Predictions, all_metrics
from foldwise.metrics.replication import replicated_influence

_SUPPLIED = ("actual", "predicted")
_PROBABILITY_PARAMETERS = ("probabilities", "probability", "y_score", "y_prob", "y_proba")
_TABLE_COLUMNS = (
    "rank", "run", "status", "error", "group", "seeds", "seed", "model", "metrics", "hashes",
    "own_metrics", "folder", "p_value", "tied_with_best", "trial", "chosen", "row",
)  # fmt: skip
"""The columns beside which a metric's own column stands, in leaderboard.csv and trials.csv."""
_PROBE_ROWS = 1000


class MetricCall(Call):
    """A function `f(actual, predicted)` that returns a score. Other keys are its arguments."""

    better: Literal["lower", "higher"]
    """Which way the score improves."""
    name: str | None = None
    """Its name in tables, `search.metric` and `output.rank_by`. By default, the function's."""
    probabilities: bool | Literal["auto"] = "auto"
    """For classes: whether it gets probabilities in place of the predicted class. `auto` gives them
    if its second parameter is called `probabilities`, `y_score` or the like."""

    @property
    def metric_name(self) -> str:
        return self.name or self.short_name


def function_metrics(
    calls: Sequence[MetricCall], classes: tuple[str | float, ...] = ()
) -> list[FunctionMetric]:
    """The metrics of the config's `metrics`, for a target with these `classes`, if any."""
    return [FunctionMetric(call, f"metrics.{at}", classes) for at, call in enumerate(calls)]


def check_names(calls: Sequence[MetricCall]) -> None:
    """Refuse a name that another metric, or another column of the tables, already has."""
    taken = {*_TABLE_COLUMNS, *(metric.name for metric in all_metrics())} if calls else set()
    for at, call in enumerate(calls):
        if (name := call.metric_name.casefold()) in taken:
            raise InputError(
                f"metrics.{at} is named '{call.metric_name}', and so is another metric or a column "
                f"of the tables. Set metrics.{at}.name to another name."
            )
        taken.add(name)


@dataclass(frozen=True)
class FunctionMetric(Metric):
    """The metric of one entry of `metrics`. It is not registered, so other runs never see it."""

    is_headline = True
    target_kinds = ()

    call: MetricCall
    key: str
    """The entry's place in the config."""
    classes: tuple[str | float, ...] = ()
    """The target's classes, if it has any. Of two, the second is the positive one."""

    def __post_init__(self) -> None:
        vars(self).update(
            name=self.call.metric_name,
            label=self.call.metric_name,
            meaning=f"your own metric, where {self.call.better} is better",
            higher_is_better=self.call.better == "higher",
        )

    @property
    def is_built_in(self) -> bool:
        return False

    @property
    def definition(self) -> str:
        return repr((self.call._target_, sorted(self.call.arguments.items())))

    def check(self, columns: Sequence[str], has_weights: bool) -> None:
        """Raise InputError unless it can score predictions with these `columns`."""
        function = self.call.bound(self.key, _SUPPLIED)
        if "predicted" not in columns:
            raise InputError(
                f"{self.key} needs a predicted value for each row, but this run predicts lists of "
                "items. Remove it."
            )
        if has_weights and "sample_weight" not in parameters_of(function):
            raise InputError(
                f"{self.key}: {self.call._target_} takes no row weights, but dataset.weight is "
                "set. Give the function a parameter named sample_weight."
            )
        if self.call.probabilities is True and not self.classes:
            raise InputError(f"{self.key}.probabilities needs a target of classes. Remove it.")

    def scores(self, predictions: Predictions) -> Floats:
        score, groups = self._scorer(predictions), predictions.groups
        if len(groups) > 1:  # A fold may be too small for a score that all the rows have.
            score = _nan_on_error(score)
        rows = np.arange(len(predictions.actual))
        return np.array([score(rows[group]) for group in groups])

    def score(self, predictions: Predictions) -> float:
        if predictions.starts is not None:
            return super().score(predictions)
        return self._rescaled(predictions)(np.arange(len(predictions.actual)))

    def influence(self, predictions: Predictions) -> Floats:
        def estimate() -> Floats:
            rows = np.arange(len(predictions.actual))
            if not math.isfinite(self.score(predictions)):
                return np.full(len(rows), np.nan)
            units = rows if predictions.units is None else predictions.units
            score = _nan_on_error(self._rescaled(predictions))
            return replicated_influence(score, units, predictions.row_weights)

        return predictions.shared(f"influence on {self.name}", estimate)

    def why_undefined(self, actual: Floats) -> Finding:
        template = "{metric} is left empty, since its function returned NaN or infinity."
        return AggregateFinding("undefined_metric", template, harm=Harm.MINOR, metric=self.name)

    def _rescaled(self, predictions: Predictions) -> Callable[[Integers], float]:
        """The scorer, but if it is a sum over rows, scaled up as if to one repeat of all rows."""
        score, weights = self._scorer(predictions), predictions.row_weights
        probe = np.arange(len(weights))
        if len(probe) > _PROBE_ROWS:
            probe = np.random.RandomState(0).choice(probe, _PROBE_ROWS)
        once, twice = (_nan_on_error(score)(np.tile(probe, times)) for times in (1, 2))
        if not (once and math.isclose(twice, 2 * once, rel_tol=1e-6)):
            return score
        total = weights.sum() / predictions.repeats
        return lambda rows: float(score(rows) * total / weights[rows].sum())

    def _scorer(self, predictions: Predictions) -> Callable[[Integers], float]:
        """The score of the rows at some positions. The function gets copies, which it may alter."""
        function = self.call.bound(self.key, _SUPPLIED)
        actual, predicted, extra = self._arguments(predictions, function)

        def score(rows: Integers) -> float:
            weights = predictions.weights
            weighted = {} if weights is None else {"sample_weight": weights[rows]}
            with calling(f"{self.key} ({self.call._target_})"):
                value = function(actual[rows], predicted[rows], **extra, **weighted)
            if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
                raise InputError(
                    f"{self.key}: {self.call._target_} must return one number, but it returned a "
                    f"value of type {type(value).__name__}."
                )
            return float(value) if math.isfinite(value) else math.nan

        return score

    def _arguments(
        self, predictions: Predictions, function: Any
    ) -> tuple[Any, Any, dict[str, Any]]:
        """What the function gets as `actual` and `predicted`, and any further keywords."""
        actual, predicted = predictions.actual, predictions.columns["predicted"]
        if not self.classes:
            return actual, predicted, {}
        parameters, is_binary = parameters_of(function), len(self.classes) == 2
        wants_probabilities = self.call.probabilities
        if wants_probabilities == "auto":
            wants_probabilities = any(p in _PROBABILITY_PARAMETERS for p in list(parameters)[1:2])
        if wants_probabilities:
            table = np.column_stack([predictions.columns[f"p_{value}"] for value in self.classes])
            return actual.astype(int), table[:, 1] if is_binary else table, {}
        labels = np.array(self.classes)
        needs_positive = "pos_label" in parameters.keys() - function.keywords.keys()
        extra = {"pos_label": self.classes[1]} if needs_positive and is_binary else {}
        return labels[actual.astype(int)], labels[predicted.astype(int)], extra


def _nan_on_error(score: Callable[[Integers], float]) -> Callable[[Integers], float]:
    def tolerant(rows: Integers) -> float:
        try:
            return score(rows)
        except OwnCodeError:
            return math.nan

    return tolerant
