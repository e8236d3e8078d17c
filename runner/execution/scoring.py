"""From an evaluation to the tables of scores, and the findings that follow from them."""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

from runner.core.arrays import Arrays, Floats, Integers, taken
from runner.core.lazy import np, pa
from runner.core.messages import Finding
from runner.core.results import Output
from runner.data.cleaned import Cleaned
from runner.data.columns import resolve
from runner.data.splits.base import Split
from runner.execution.evaluation import CrossValidation
from runner.metrics.base import Metric, Predictions, score_table
from runner.metrics.sampling import Sampling
from runner.task import Evaluation, Recipe, Task

_PREDICTORS = ("model", "baseline")


class _Scores(NamedTuple):
    """Of the training rows or of the test rows. Each array ends with predictors by metrics."""

    overall: Floats
    std_errors: Floats
    by_fold: Floats | None


def score(result: CrossValidation, task: Task[Recipe], data: Cleaned, split: Split) -> Output:
    """metrics.csv, folds.csv and predictions.csv, with their findings."""
    evaluation, metrics = result.evaluation, task.target.metrics
    parts, verdicts = {}, []
    if (train := result.train_scores) is not None:
        parts["train"] = _Scores(train, np.full_like(train, np.nan), result.fold_train_scores)
    if evaluation.folds:
        parts["test"], gain_error = _test_scores(evaluation, task)
        verdicts += _no_gain(metrics[0], parts["test"], gain_error)
        if train is not None and not result.tuned.recipe.model.memorises:
            verdicts += _overfit(metrics[0], train[0, 0], parts["test"])
    by_fold = {name: part.by_fold for name, part in parts.items() if part.by_fold is not None}
    overall = _tidy({name: part.overall for name, part in parts.items()}, metrics)
    overall["std_error"] = _flattened({name: part.std_errors for name, part in parts.items()})
    count = len(evaluation.folds)
    fold_column = np.repeat(np.arange(1, count + 1), len(_PREDICTORS) * len(by_fold) * len(metrics))
    tables = {
        "metrics": overall,
        "folds": {"fold": fold_column} | _tidy(by_fold, metrics, count),
        "predictions": _predictions(evaluation, task, data, split),
    }
    undefined = [
        metric.why_undefined(task.actual)
        for position, metric in enumerate(metrics)
        if any(np.isnan(part.overall[0, position]) for part in parts.values())
    ]
    return Output(tables, [*filter(None, undefined), *verdicts])


def _test_scores(evaluation: Evaluation, task: Task[Recipe]) -> tuple[_Scores, float]:
    """Also the standard error of the model's gain over the baseline, in the main metric."""
    rows, folds, metrics = evaluation.rows, evaluation.folds, task.target.metrics
    actual, predictors = task.actual[rows], (evaluation.predictions, evaluation.baseline)
    weights = evaluation.weights

    def grouped(starts: Integers) -> Floats:
        return np.stack(
            [score_table(metrics, Predictions(actual, p, starts, weights)) for p in predictors], 1
        )

    fold_starts = np.cumsum([0, *(len(fold.test) for fold in folds[:-1])])
    repeat_starts = fold_starts[np.unique([fold.repeat for fold in folds], return_index=True)[1]]
    overall = grouped(repeat_starts).mean(axis=0)
    train_size = float(np.mean([fold.train_size for fold in folds]))
    sampling = Sampling.of(rows, evaluation.clusters, train_size, weights)
    model, baseline = (Predictions(actual, columns, weights=weights) for columns in predictors)
    with np.errstate(all="ignore"):
        errors = [[sampling.std_error(m.influence(p)) for m in metrics] for p in (model, baseline)]
        gain = metrics[0].influence(baseline) - metrics[0].influence(model)
    scores = _Scores(overall, np.where(np.isnan(overall), np.nan, errors), grouped(fold_starts))
    return scores, sampling.std_error(gain)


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


def _predictions(evaluation: Evaluation, task: Task[Recipe], data: Cleaned, split: Split) -> Arrays:
    """In file order, repeat by repeat."""
    dataset, sizes = data.dataset, np.array([len(fold.test) for fold in evaluation.folds], np.intp)
    fold_numbers = np.repeat(np.arange(1, len(sizes) + 1), sizes)
    repeat = np.array([0, *(fold.repeat for fold in evaluation.folds)])[fold_numbers]
    order = np.argsort(repeat * len(task.actual) + evaluation.rows, kind="stable")
    rows = evaluation.rows[order]
    table = {"row": data.frame.index.to_numpy()[rows], "fold": fold_numbers[order]}
    table |= task.target.table(
        task.actual[rows], taken(evaluation.predictions, order), taken(evaluation.baseline, order)
    )
    optional = {"weight": evaluation.weights, "cluster": evaluation.clusters}
    table |= {name: values[order] for name, values in optional.items() if values is not None}
    labels = {"user": dataset.user, "item": dataset.item}
    if split.is_ordered and dataset.user is None:
        [labels["time"]] = resolve(split.reserved, data.frame.columns, "split.column")
    labels["id" if dataset.id in {*table, *labels, *optional} else str(dataset.id)] = dataset.id
    return table | {name: data.frame[c].array.take(rows) for name, c in labels.items() if c}


def _no_gain(metric: Metric, test: _Scores, gain_error: float) -> list[Finding]:
    model, baseline = test.overall[:, 0]
    gain = metric.loss(baseline) - metric.loss(model)
    # Equal scores with no spread in their difference mean that the model is the baseline.
    if gain > 2 * gain_error or not gain_error > 1e-12 * abs(baseline):
        return []
    verdict = "no better than" if gain <= 0 else "within two standard errors of"
    template = (
        "The model's test {metric}, {model}, is " + verdict + " the baseline's, {baseline}. Do "
        "not rely on it; try another model (see `foldwise list`) or more data."
    )
    return [
        Finding(
            "no_better_than_baseline", template, metric=metric.label, model=model, baseline=baseline
        )
    ]


def _overfit(metric: Metric, train: float, scores: _Scores) -> list[Finding]:
    (test, baseline), std_error = scores.overall[:, 0], scores.std_errors[0, 0]
    gap = metric.loss(test) - metric.loss(train)
    if not (gap > 0.5 * abs(train) and gap > max(2 * std_error, 0.1 * abs(baseline))):
        return []
    template = (
        "{metric} is {train} on the training rows but {test} on the test rows, so the model has "
        "learnt noise. Quote the test score; a simpler model or a stronger penalty may improve it."
    )
    return [Finding("overfit", template, metric=metric.label, train=train, test=test)]
