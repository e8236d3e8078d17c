"""From an evaluation to the tables of scores, and the findings that follow from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from foldwise.core.arrays import Arrays, Floats, Integers, taken
from foldwise.core.columns import resolve
from foldwise.core.folds import fold_numbers
from foldwise.core.lazy import np, pa
from foldwise.core.results import Output, aggregate_line
from foldwise.core.wording import shown
from foldwise.data.cleaned import Cleaned
from foldwise.data.splits.base import Split
from foldwise.execution.evaluation import CrossValidation
from foldwise.execution.scores.instability import instabilities
from foldwise.execution.scores.verdicts import (
    collapsed,
    follows_baseline,
    no_gain,
    overfit,
    scores_as_baseline,
)
from foldwise.metrics.base import Metric, Predictions, score_table
from foldwise.metrics.stored import ROW_LOSSES
from foldwise.metrics.ties import row_losses
from foldwise.task import Evaluation, FittedPipeline, Recipe, Task

_PREDICTORS = ("model", "baseline")
_UNCERTAINTY = ("std_error", "lower", "upper")


class _Scores(NamedTuple):
    """The training or the test scores. Each array's last two axes are predictor and metric."""

    overall: Floats
    uncertainty: Floats
    """Its first axis follows `_UNCERTAINTY`."""
    by_fold: Floats | None


def score(result: CrossValidation, task: Task[Recipe], data: Cleaned, split: Split) -> Output:
    """Build metrics.csv, folds.csv and predictions.csv, with the findings on the scores."""
    evaluation, metrics = result.evaluation, task.target.metrics
    parts, verdicts, model = {}, [], result.tuned.recipe.model
    losses: Arrays = {}
    checks = []
    if (train := result.train_scores) is not None:
        unknown = np.full((len(_UNCERTAINTY), *train.shape), np.nan)
        parts["train"] = _Scores(train, unknown, result.fold_train_scores)
    if evaluation.folds:
        of_model, of_baseline = predictors = held_out(task, evaluation)
        test = parts["test"] = held_out_scores(metrics, predictors, task, evaluation, result.fitted)
        losses = {m.name: row_losses(m, of_model) for m in metrics if not m.is_built_in}
        has_collapsed = follows_baseline(of_model, of_baseline, task.target)
        if not (model.is_baseline and has_collapsed):
            checks.append("a model no better than the baseline")
            is_estimating = result.tuned.recipe.asks_for_estimates
            verdicts += no_gain(task.target, *predictors, evaluation.sampling(), is_estimating)
        if train is not None and not model.memorises:
            (tested, baseline), std_error = test.overall[:, 0], test.uncertainty[0, 0, 0]
            checks.append("overfitting")
            verdicts += overfit(metrics[0], train[0, 0], tested, std_error, baseline)
    else:
        has_collapsed = train is not None and scores_as_baseline(*train[:, 0])
        if has_collapsed:
            rows = evaluation.train
            columns = result.fitted.predict(rows), task.baseline(rows, rows)
            ours, theirs = (Predictions(task.actual[rows], own) for own in columns)
            has_collapsed = follows_baseline(ours, theirs, task.target)
    if has_collapsed and not model.is_baseline:
        verdicts.insert(0, collapsed())
    by_fold = {name: part.by_fold for name, part in parts.items() if part.by_fold is not None}
    overall = _tidy({name: part.overall for name, part in parts.items()}, metrics)
    for at, column in enumerate(_UNCERTAINTY):
        overall[column] = _flattened({name: part.uncertainty[at] for name, part in parts.items()})
    count = len(evaluation.folds)
    fold_column = np.repeat(np.arange(1, count + 1), len(_PREDICTORS) * len(by_fold) * len(metrics))
    tables = {
        "metrics": overall,
        "folds": {"fold": fold_column} | _tidy(by_fold, metrics, count),
        "predictions": _predictions(evaluation, task, data, split),
    }
    if losses:
        tables[ROW_LOSSES] = taken(losses, _file_order(evaluation, len(task.actual)))
    undefined = [
        metric.why_undefined(task.actual)
        for position, metric in enumerate(metrics)
        if any(np.isnan(part.overall[0, position]) for part in parts.values())
    ]
    findings = [*filter(None, undefined), *verdicts]
    return Output(tables, findings, _summary(metrics[0], parts.get("test")), checks)


def _summary(metric: Metric, test: _Scores | None) -> dict[str, str]:
    if test is None or np.isnan(test.uncertainty[0, 0, 0]):
        return {}
    value, lower, upper = map(shown, [test.overall[0, 0], *test.uncertainty[1:, 0, 0]])
    return {
        "Test score": aggregate_line(
            f"{metric.label} {value}, with a 95% interval of {lower} to {upper}"
        )
    }


def held_out(task: Task[Recipe], evaluation: Evaluation) -> tuple[Predictions, Predictions]:
    """The test predictions of the model and of the baseline."""
    actual, weights = task.actual[evaluation.rows], evaluation.weights
    units = evaluation.rows if evaluation.clusters is None else evaluation.clusters
    of_model = Predictions(
        actual,
        evaluation.predictions,
        weights=weights,
        units=units,
        repeats=evaluation.repeats,
        periods=evaluation.periods(),
    )
    return of_model, replace(of_model, columns=evaluation.baseline, is_baseline=True)


def held_out_scores(
    metrics: list[Metric],
    predictors: Sequence[Predictions],
    task: Task[Recipe],
    evaluation: Evaluation,
    saved: FittedPipeline,
) -> _Scores:
    """Score the `predictors` from `held_out`, with intervals for the `saved` model."""
    folds, sampling = evaluation.folds, evaluation.sampling()
    instability = instabilities(metrics, task, evaluation, saved)

    def grouped(starts: Integers) -> Floats:
        # For a single group, keep the same objects so that their cached values are reused.
        groups = (replace(p, starts=starts) if len(starts) > 1 else p for p in predictors)
        return np.stack([score_table(metrics, own) for own in groups], 1)

    fold_starts = np.cumsum([0, *(len(fold.test) for fold in folds[:-1])])
    repeat_starts = fold_starts[np.unique([fold.repeat for fold in folds], return_index=True)[1]]
    overall = grouped(repeat_starts).mean(axis=0)
    uncertainty = np.full((len(_UNCERTAINTY), *overall.shape), np.nan)
    for row, column in np.argwhere(~np.isnan(overall)):
        own, value = sampling.with_instability(instability[row, column]), overall[row, column]
        uncertainty[:, row, column] = own.interval(metrics[column], predictors[row], value)
    return _Scores(overall, uncertainty, grouped(fold_starts))


def _flattened(parts: dict[str, Floats]) -> Floats:
    """Scores in the order of the tables: by any fold, then predictor, part and metric."""
    return np.stack(list(parts.values()), axis=-2).ravel() if parts else np.empty(0)


def _tidy(parts: dict[str, Floats], metrics: list[Metric], fold_count: int = 1) -> Arrays:
    labels = list(product(_PREDICTORS, parts, [metric.name for metric in metrics]))
    columns = {
        name: pa.array([label[position] for label in labels] * fold_count, "string")
        for position, name in enumerate(("predictor", "part", "metric"))
    }
    return columns | {"value": _flattened(parts)}


def _file_order(evaluation: Evaluation, row_count: int) -> Integers:
    """The positions that sort the test predictions by repeat, and then by row."""
    repeats = np.array([fold.repeat for fold in evaluation.folds], np.intp)
    repeat = repeats[fold_numbers(evaluation.folds)]
    return np.argsort(repeat * row_count + evaluation.rows, kind="stable")


def _predictions(evaluation: Evaluation, task: Task[Recipe], data: Cleaned, split: Split) -> Arrays:
    """The columns of predictions.csv, sorted by repeat and then by row."""
    dataset, numbers = data.dataset, fold_numbers(evaluation.folds) + 1
    order = _file_order(evaluation, len(task.actual))
    rows = evaluation.rows[order]
    table = {"row": data.frame.index.to_numpy()[rows], "fold": numbers[order]}
    table |= task.target.table(
        task.actual[rows], taken(evaluation.predictions, order), taken(evaluation.baseline, order)
    )
    optional = {"weight": evaluation.weights, "cluster": evaluation.clusters}
    table |= {name: values[order] for name, values in optional.items() if values is not None}
    labels = {"user": dataset.user, "item": dataset.item}
    if split.is_ordered and dataset.user is None:
        [labels["time"]] = resolve(split.reserved_in(dataset), data.frame.columns, "split.column")
    if task.target.names_groups:
        labels |= {name: name for name in dataset.group_columns if name not in (*table, *labels)}
    labels["id" if dataset.id in {*table, *labels, *optional} else str(dataset.id)] = dataset.id
    return table | {name: data.frame[c].array.take(rows) for name, c in labels.items() if c}
