"""The `decision` section: from a model's probabilities to the class that is predicted."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

from foldwise.config.settings import FoldCount, Positive, Settings, Share
from foldwise.core.arrays import Arrays, Floats, Rows
from foldwise.core.context import Context
from foldwise.core.errors import InputError, needless
from foldwise.core.lazy import np
from foldwise.core.results import Output, State, aggregate_line
from foldwise.core.sql.values import Sql
from foldwise.core.wording import shown
from foldwise.metrics.base import Predictions
from foldwise.metrics.confusion import ClassCounts, ConfusionMetric
from foldwise.metrics.curves import Cuts
from foldwise.tabular.prediction.calibration import calibrated, calibration_knots, sql_calibrated
from foldwise.targets.base import Target
from foldwise.task import Evaluation, FittedPipeline

_DEFAULT_METRIC = "balanced_accuracy"


@dataclass(frozen=True)
class DecisionRule:
    """A fitted calibration and threshold. The default rule changes nothing."""

    threshold: float | None = None
    knots: list[Floats] = field(default_factory=list)

    def apply(self, target: Target, prediction: Arrays) -> Arrays:
        """Calibrate the probabilities in `prediction`, then apply the threshold."""
        if self.knots:
            prediction = target.prediction(calibrated(target.estimates(prediction), self.knots))
        if self.threshold is None:
            return prediction
        is_called = prediction[target.columns[-1]] > self.threshold
        return prediction | {"predicted": is_called.astype(np.float64)}

    def sql_calibrated(self, estimates: list[Sql]) -> list[Sql]:
        return sql_calibrated(estimates, self.knots) if self.knots else estimates


class Costs(Settings):
    """What each kind of mistake costs, in any one unit."""

    false_positive: Positive = 1
    """The cost of predicting the positive class for a row that is not of it."""
    false_negative: Positive = 1
    """The cost of missing a row of the positive class."""


class Decision(Settings):
    """How probabilities become a class. All that is learnt here is learnt on inner folds."""

    threshold: Share | Literal["auto"] | None = None
    """Of two classes, the probability above which the positive one is predicted. `auto` chooses it
    on inner folds. By default 0.5, or `auto` if `metric` or `costs` is set."""
    metric: Literal["balanced_accuracy", "f1", "mcc", "accuracy"] | None = None
    """What `auto` maximises, unless there are costs. By default, `balanced_accuracy`."""
    costs: Costs | None = None
    """The costs of the two kinds of mistake, whose total `auto` minimises."""
    calibration: Literal["none", "sigmoid", "isotonic"] = "none"
    """How to correct the probabilities: by a logistic curve, or by any rising one."""
    folds: FoldCount = 5
    """How many inner folds give the predictions that these are learnt from. `model=auto` uses its
    own."""

    def check(self, key: str) -> None:
        if self.metric and (self.costs or not self._tunes_threshold):
            other = f"{key}.costs" if self.costs else f"{key}.threshold={self.threshold}"
            raise InputError(f"{key}.metric and {other} would each set the threshold. Remove one.")

    def check_target(self, target: Target) -> None:
        """Raise InputError if these settings do not apply to `target`."""
        if self != Decision() and not target.class_values:
            raise needless("decision", f"is for classes, but the target is {target.description}")
        if (self.threshold not in (None, 0.5) or self._tunes_threshold or self.costs) and len(
            target.class_values
        ) > 2:
            reason = (
                "sets a threshold, which needs two classes; of more, the likeliest is predicted"
            )
            raise needless("decision", reason)

    def with_costs(self, target: Target) -> Target:
        """`target`, with the cost metric added if `costs` is set."""
        if self.costs:
            return target.with_costs(self.costs.false_positive, self.costs.false_negative)
        return target

    @property
    def inner_fits(self) -> int:
        """How many more fits each training set needs."""
        return self.folds if self._tunes_threshold or self.calibration != "none" else 0

    @property
    def fixed_rule(self) -> DecisionRule:
        """The part of the rule that the config states, and that needs no fitting."""
        return DecisionRule(None if self.threshold in ("auto", 0.5) else self.threshold)

    def learn(self, target: Target, held_out: Predictions) -> DecisionRule:
        """Fit the calibration and the threshold to `held_out`, the inner folds' predictions."""
        rule, actual, weights = self.fixed_rule, held_out.actual, held_out.weights
        if self.calibration != "none":
            columns = list(enumerate(target.estimates(held_out.columns).T))
            knots = [
                calibration_knots(self.calibration, own, actual == code, weights)
                for code, own in (columns[1:] if len(columns) == 2 else columns)
            ]
            rule = replace(rule, knots=knots)
        if not self._tunes_threshold:
            return rule
        positive = rule.apply(target, held_out.columns)[target.columns[-1]]
        return replace(
            rule, threshold=self._best_threshold(target, Cuts(positive, actual == 1, weights))
        )

    def describe(self, target: Target, rule: DecisionRule, tested: Predictions) -> Output:
        """Summarise `rule`. `tested` holds the outer predictions, each under its own fold's
        rule."""
        summary, inner = {}, "on inner folds"
        if rule.knots:
            summary["Calibration"] = aggregate_line(f"{self.calibration}, learnt {inner}")
        if rule.threshold is not None:
            goal = "least cost" if self.costs else f"best {self.metric or _DEFAULT_METRIC}"
            how = f", chosen for the {goal} {inner}" if self._tunes_threshold else ""
            summary["Threshold"] = aggregate_line(shown(rule.threshold) + how)
        if self.costs and len(tested.actual):
            cost, zeros = target.metric("cost", ""), np.zeros(len(tested.actual))
            own, never, always = (
                shown(cost.score(replace(tested, columns={"predicted": predicted})))
                for predicted in (tested.columns["predicted"], zeros, zeros + 1)
            )
            summary["Cost"] = aggregate_line(
                f"{own} per test row, against {never} for never predicting the positive class and "
                f"{always} for always"
            )
        tables = {} if rule.threshold is None else {"decision": {"threshold": [rule.threshold]}}
        return Output(tables, summary=summary)

    @property
    def _tunes_threshold(self) -> bool:
        return self.threshold == "auto" or (
            self.threshold is None and bool(self.metric or self.costs)
        )

    def _best_threshold(self, target: Target, cuts: Cuts) -> float:
        """The best midpoint between adjacent probabilities. Ties go to the one nearest 0.5."""
        hits, called = np.append(0, cuts.hits), np.append(0, cuts.called)
        positives, total = hits[-1], called[-1]
        if self.costs:
            missed, alarms = positives - hits, called - hits
            losses = self.costs.false_negative * missed + self.costs.false_positive * alarms
        else:
            metric = target.metric(self.metric or _DEFAULT_METRIC, "decision.metric")
            assert isinstance(metric, ConfusionMetric)
            right = np.column_stack([total - positives - (called - hits), hits])
            actual = np.broadcast_to([total - positives, positives], right.shape)
            losses = -metric.of_counts(
                ClassCounts(right, actual, np.column_stack([total - called, called]))
            )
        edges = np.r_[1, cuts.thresholds, 0]
        thresholds = ((edges[:-1] + edges[1:]) / 2)[losses == losses.min()]
        return float(thresholds[np.abs(thresholds - 0.5).argmin()])


@dataclass(frozen=True)
class DecidedPipeline:
    """A fitted pipeline followed by a `DecisionRule`."""

    pipeline: FittedPipeline
    decision: Decision
    rule: DecisionRule
    target: Target
    actual: Floats

    def predict(self, rows: Rows) -> Arrays:
        return self.rule.apply(self.target, self.pipeline.predict(rows))

    def fold_diagnostics(self, test: Rows) -> Arrays:
        return self.pipeline.fold_diagnostics(test)

    def describe(self, evaluation: Evaluation, context: Context) -> Output:
        actual, weights = self.actual[evaluation.rows], evaluation.weights
        tested = Predictions(actual, evaluation.predictions, weights=weights)
        return self.pipeline.describe(evaluation, context) | self.decision.describe(
            self.target, self.rule, tested
        )

    def state(self, evaluation: Evaluation) -> State:
        return self.pipeline.state(evaluation) | {"decision": vars(self.rule)}
