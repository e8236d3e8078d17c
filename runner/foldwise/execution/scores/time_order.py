"""Whether the order of the rows matters, found by scoring the model both in and out of order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.core.arrays import Arrays, Floats, Integers, concatenated, taken, weights_of
from foldwise.core.context import Context
from foldwise.core.errors import FoldwiseError
from foldwise.core.fixes import Fix
from foldwise.core.folds import Fold
from foldwise.core.lazy import np, pd
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.data.cleaned import Cleaned
from foldwise.data.splits.base import Split
from foldwise.data.splits.by_column import Grouped
from foldwise.data.splits.by_position import Holdout, KFold, LeaveOneOut
from foldwise.execution.evaluation import CrossValidation
from foldwise.execution.scores.scoring import held_out
from foldwise.metrics.base import Predictions
from foldwise.metrics.sampling import Sampling
from foldwise.metrics.ties import paired_statistic, row_losses
from foldwise.task import Recipe, Task, finite_prediction

_MUCH_WORSE = 1.25
"""A gap between ordered and shuffled scores is reported only from this ratio up."""
_FEWEST_ROWS = 50
"""With fewer rows the time-order check is skipped: its test set would have under ten."""


@dataclass(frozen=True)
class TimeChecks:
    """Checks for drift and for leakage from the future. They refit only if there are signs."""

    task: Task[Recipe]
    data: Cleaned
    result: CrossValidation
    context: Context

    def revised(self, findings: Sequence[Finding], split: Split) -> list[Finding]:
        """Add a `time_order` finding, or replace `overfit` by `drift`, if the refits show it."""
        if split.is_ordered or (isinstance(split, KFold | Holdout) and not split.shuffle):
            return [(self._drift() or one) if one.kind == "overfit" else one for one in findings]
        is_shuffled = (
            isinstance(split, KFold | Holdout | LeaveOneOut | Grouped)
            and self.data.held_out is None
        )
        if is_shuffled and self.data.dataset.user is None:
            return [*findings, *filter(None, [self._time_order()])]
        return list(findings)

    def _drift(self) -> Finding | None:
        """Report drift if random folds of the same sizes score much better than ordered ones."""
        evaluation, metric = self.result.evaluation, self.task.target.metrics[0]
        order = np.random.RandomState(self.context.seed).permutation(len(self.task.actual))
        folds = [Fold(np.sort(order[f.test]), np.sort(order[f.pool])) for f in evaluation.folds]
        if (shuffled := self._cross_predict(folds)) is None:
            return None
        ordered = held_out(self.task, evaluation)[0]
        std_errors = [_by_row(p).std_error(metric.influence(p)) for p in (ordered, shuffled)]
        worse, better = metric.score(ordered), metric.score(shuffled)
        gap = metric.loss(worse) - metric.loss(better)
        if not gap > max((_MUCH_WORSE - 1) * abs(better), 2 * math.hypot(*std_errors)):
            return None
        template = (
            "The data changes over time: {metric} is {ordered} with the rows in order, but "
            "{shuffled} with the same folds dealt at random. Quote the former for the future. "
            "Refit often, train on recent rows, or add features that track the change."
        )
        return AggregateFinding(
            "drift",
            template,
            harm=Harm.SERIOUS,
            metric=metric.label,
            ordered=worse,
            shuffled=better,
        )

    def _time_order(self) -> Finding | None:
        """If values vary with time, compare shuffled folds with forecasting the latest fifth."""
        evaluation, metric = self.result.evaluation, self.task.target.metrics[0]
        actual, rows = self.task.actual, evaluation.rows
        if (
            len(actual) < _FEWEST_ROWS
            or (column := self.data.dataset.time or self.data.time_column) is None
        ):
            return None
        times = pd.factorize(self.data.frame[column], sort=True)[0]
        target = self.task.target
        errors = target.residuals(actual[rows], evaluation.predictions)
        once = np.unique(rows, return_index=True)[1]
        errors_drift = errors is not None and _varies_with_time(errors[once], times[rows[once]])
        if not (errors_drift or _varies_with_time(target.main_column(actual), times)):
            return None
        is_late = times > np.quantile(times, 0.8, method="lower")
        fold = Fold(np.flatnonzero(is_late), np.arange(len(actual)))
        both = once[is_late[rows[once]]]
        if len(both) < 2 or (late := self._cross_predict([fold])) is None:
            return None
        shuffled = self._predictions(rows[both], taken(evaluation.predictions, both))
        same_rows = taken(late.columns, np.searchsorted(fold.test, rows[both]))
        ordered = self._predictions(rows[both], same_rows)
        worse, better = metric.score(ordered), metric.score(shuffled)
        sampling, losses = _by_row(ordered), (row_losses(metric, p) for p in (shuffled, ordered))
        is_real = paired_statistic(sampling, *losses) > sampling.critical_value
        if not is_real or abs(worse - better) < (_MUCH_WORSE - 1) * abs(better):
            return None
        template = (
            "The rows are in time order, and shuffled folds train on the future. On the latest "
            "fifth of the rows {metric} is {shuffled}, but {ordered} from earlier rows alone. To "
            "score forecasts, set {fix}."
        )
        fields = {"metric": metric.label, "ordered": worse, "shuffled": better, "column": column}
        fix = Fix.setting("dataset.time", column) + Fix.setting("split", "time")
        return AggregateFinding("time_order", template, harm=Harm.CRITICAL, fix=fix, **fields)

    def _cross_predict(self, folds: list[Fold]) -> Predictions | None:
        """Refit and predict on these folds. Returns None if a fit fails, to skip the check."""

        def predicted(fold: Fold, context: Context) -> Arrays:
            fitted = self.task.fit(self.result.tuned.recipe, fold.train, context)
            return finite_prediction(fitted, fold.test)

        parts = []
        for number, fold in enumerate(folds, 1):
            context = self.context.within(f"time check {number}")
            try:
                parts.append(context.checkpointed(predicted, fold, context))
            except FoldwiseError:
                return None
        return self._predictions(np.concatenate([f.test for f in folds]), concatenated(parts))

    def _predictions(self, rows: Integers, columns: Arrays) -> Predictions:
        weights = weights_of(self.task.weights, rows)
        return Predictions(self.task.actual[rows], columns, weights=weights)


def _by_row(predictions: Predictions) -> Sampling:
    """Treat rows as independent, with no correction for the variance between training sets."""
    return Sampling.of(np.arange(len(predictions.actual)), None, math.inf, predictions.weights)


def _varies_with_time(values: Floats, times: Integers) -> bool:
    """Whether the means of 20 periods vary over twice as much as those of shuffled rows would."""
    periods = np.array_split(values[np.argsort(times, kind="stable")], min(20, len(values)))
    between = np.var([period.mean() for period in periods]) * len(values) / len(periods)
    return bool(between > 2 * values.var())
