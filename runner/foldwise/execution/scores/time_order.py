"""Whether the order of the rows matters, found by scoring the model both in and out of order."""

from __future__ import annotations

import math
from dataclasses import dataclass

from foldwise.core.arrays import Arrays, Floats, Integers, concatenated, taken, weights_of
from foldwise.core.context import Context
from foldwise.core.errors import FoldwiseError
from foldwise.core.folds import Fold
from foldwise.core.lazy import np, pd
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.data.cleaned import Cleaned
from foldwise.data.splits.base import Split
from foldwise.data.splits.by_position import Holdout, KFold, LeaveOneOut
from foldwise.execution.evaluation import CrossValidation
from foldwise.metrics.base import Predictions
from foldwise.metrics.sampling import Sampling
from foldwise.metrics.ties import paired_statistic, row_losses
from foldwise.task import Recipe, Task, finite_prediction

_MUCH_WORSE = 1.25
_FEWEST_ROWS = 50


@dataclass(frozen=True)
class TimeChecks:
    """Each check refits the saved model's settings, and only once there is cause to."""

    task: Task[Recipe]
    data: Cleaned
    result: CrossValidation
    context: Context

    def revised(self, findings: list[Finding], split: Split) -> list[Finding]:
        """The findings on the scores, with what the order of the rows adds or explains."""
        if split.is_ordered or (isinstance(split, KFold | Holdout) and not split.shuffle):
            return [(self._drift() or one) if one.kind == "overfit" else one for one in findings]
        is_shuffled = (
            isinstance(split, KFold | Holdout | LeaveOneOut) and self.data.held_out is None
        )
        if is_shuffled and self.data.dataset.user is None:
            return [*findings, *filter(None, [self._time_order()])]
        return findings

    def _drift(self) -> Finding | None:
        """Folds of the same sizes, dealt at random, would do no better if nothing had changed."""
        evaluation, metric = self.result.evaluation, self.task.target.metrics[0]
        dealt = np.random.RandomState(self.context.seed).permutation(len(self.task.actual))
        folds = [Fold(np.sort(dealt[f.test]), np.sort(dealt[f.pool])) for f in evaluation.folds]
        if (shuffled := self._tested(folds)) is None:
            return None
        ordered = self._predictions(evaluation.rows, evaluation.predictions)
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
            "drift", template, metric=metric.label, ordered=worse, shuffled=better
        )

    def _time_order(self) -> Finding | None:
        """Predicts the latest fifth of the rows from the rest, if neighbours in time are alike."""
        evaluation, metric = self.result.evaluation, self.task.target.metrics[0]
        actual, rows = self.task.actual, evaluation.rows
        if len(actual) < _FEWEST_ROWS or (column := self.data.time_column) is None:
            return None
        times = pd.factorize(self.data.frame[column], sort=True)[0]
        target = self.task.target
        errors = target.residuals(actual[rows], evaluation.predictions)
        once = np.unique(rows, return_index=True)[1]
        errors_drift = errors is not None and _follows(errors[once], times[rows[once]])
        if not (errors_drift or _follows(target.main_column(actual), times)):
            return None
        is_late = times > np.quantile(times, 0.8, method="lower")
        fold = Fold(np.flatnonzero(is_late), np.arange(len(actual)))
        both = once[is_late[rows[once]]]
        if len(both) < 2 or (late := self._tested([fold])) is None:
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
            "score forecasts, set split=time split.column={column}."
        )
        fields = {"metric": metric.label, "ordered": worse, "shuffled": better, "column": column}
        return AggregateFinding("time_order", template, **fields)

    def _tested(self, folds: list[Fold]) -> Predictions | None:
        """None if the model cannot be fitted to these folds, which are not the user's."""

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
    """For comparing two sets of fits as they stand, so with no allowance for other training."""
    return Sampling.of(np.arange(len(predictions.actual)), None, math.inf, predictions.weights)


def _follows(values: Floats, times: Integers) -> bool:
    """Whether the means of twenty periods differ by more than chance would make them."""
    periods = np.array_split(values[np.argsort(times, kind="stable")], min(20, len(values)))
    between = np.var([period.mean() for period in periods]) * len(values) / len(periods)
    return bool(between > 2 * values.var())
