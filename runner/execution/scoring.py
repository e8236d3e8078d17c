"""From an evaluation to the tables of scores, and the findings that follow from them."""

from __future__ import annotations

from itertools import product

from runner.core.arrays import Floats, Integers, taken
from runner.core.lazy import np, pa
from runner.core.messages import Finding
from runner.core.results import Output, Table
from runner.data.cleaned import Cleaned
from runner.execution.evaluation import CrossValidation
from runner.metrics.base import Metric, Predictions, score_table
from runner.metrics.sampling import Sampling
from runner.task import Evaluation, Recipe, Task

_PREDICTORS = ("model", "baseline")


def score(
    result: CrossValidation, task: Task[Recipe], data: Cleaned, clusters: Integers | None
) -> Output:
    """metrics.csv, folds.csv and predictions.csv, with their findings."""
    evaluation, metrics = result.evaluation, task.target.metrics
    rows, folds = evaluation.rows, evaluation.folds
    sizes = np.array([len(fold.test) for fold in folds], dtype=np.intp)
    # Each holds, for the parts `train` and `test`, predictors by metrics.
    overall, std_errors, by_fold = {}, {}, {}
    verdicts: list[Finding] = []
    if result.train_scores is not None:
        overall["train"] = result.train_scores
        std_errors["train"] = np.full_like(result.train_scores, np.nan)
    if result.fold_train_scores is not None:
        by_fold["train"] = result.fold_train_scores
    if folds:

        def tested(starts: Integers | None = None) -> list[Predictions]:
            return [
                Predictions(actual, p, starts)
                for p in (evaluation.predictions, evaluation.baseline)
            ]

        actual, fold_starts = task.actual[rows], np.cumsum(sizes) - sizes
        repeat_starts = fold_starts[np.unique([f.repeat for f in folds], return_index=True)[1]]
        overall["test"] = np.array([score_table(metrics, p).mean(0) for p in tested(repeat_starts)])
        by_fold["test"] = np.stack([score_table(metrics, p) for p in tested(fold_starts)], axis=1)
        train_size = float(np.mean([fold.train_size for fold in folds]))
        sampling = Sampling.of(rows, None if clusters is None else clusters[rows], train_size)
        model, baseline = tested()
        with np.errstate(all="ignore"):
            errors = [
                [sampling.std_error(m.influence(p)) for m in metrics] for p in (model, baseline)
            ]
            gain_error = sampling.std_error(
                metrics[0].influence(baseline) - metrics[0].influence(model)
            )
        std_errors["test"] = np.where(np.isnan(overall["test"]), np.nan, errors)
        verdicts = _no_gain(metrics[0], overall["test"][:, 0], gain_error)
        if "train" in overall and not result.tuned.recipe.model.memorises:
            verdicts += _overfit(
                metrics[0], overall["train"][0, 0], overall["test"][:, 0], errors[0][0]
            )
    fold_numbers = np.arange(1, len(folds) + 1)
    scores_per_fold = len(_PREDICTORS) * len(by_fold) * len(metrics)
    tables: dict[str, Table] = {
        "metrics": {**_tidy(overall, metrics), "std_error": _flattened(std_errors)},
        "folds": {
            "fold": np.repeat(fold_numbers, scores_per_fold),
            **_tidy(by_fold, metrics, len(folds)),
        },
        "predictions": _predictions(
            evaluation, task, data, np.repeat(fold_numbers, sizes), clusters
        ),
    }
    undefined = [
        metric.why_undefined(task.actual)
        for position, metric in enumerate(metrics)
        if any(np.isnan(part[0, position]) for part in overall.values())
    ]
    return Output(tables, [*filter(None, undefined), *verdicts])


def _flattened(parts: dict[str, Floats]) -> Floats:
    """Scores in the order of the tables: by any fold, then predictor, part and metric."""
    return np.stack(list(parts.values()), axis=-2).ravel() if parts else np.empty(0)


def _tidy(parts: dict[str, Floats], metrics: list[Metric], fold_count: int = 1) -> Table:
    labels = list(product(_PREDICTORS, parts, [metric.name for metric in metrics]))
    columns = {
        name: pa.array([label[position] for label in labels] * fold_count, "string")
        for position, name in enumerate(("predictor", "part", "metric"))
    }
    return columns | {"value": _flattened(parts)}


def _predictions(
    evaluation: Evaluation,
    task: Task[Recipe],
    data: Cleaned,
    fold_numbers: Integers,
    clusters: Integers | None,
) -> Table:
    """In file order, repeat by repeat."""
    dataset = data.dataset
    repeat = np.array([0, *(fold.repeat for fold in evaluation.folds)])[fold_numbers]
    order = np.argsort(repeat * len(task.actual) + evaluation.rows, kind="stable")
    rows = evaluation.rows[order]
    table = {"row": data.frame.index.to_numpy()[rows], "fold": fold_numbers[order]}
    table |= task.target.table(
        task.actual[rows], taken(evaluation.predictions, order), taken(evaluation.baseline, order)
    )
    if clusters is not None:
        table["cluster"] = clusters[rows]
    labels = {"user": dataset.user, "item": dataset.item}
    labels["id" if dataset.id in {*table, *labels, "cluster"} else str(dataset.id)] = dataset.id
    return table | {name: data.frame[c].array.take(rows) for name, c in labels.items() if c}


def _no_gain(metric: Metric, test_scores: Floats, gain_error: float) -> list[Finding]:
    model, baseline = test_scores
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


def _overfit(metric: Metric, train: float, test_scores: Floats, std_error: float) -> list[Finding]:
    test, baseline = test_scores
    gap = metric.loss(test) - metric.loss(train)
    if not (gap > 0.5 * abs(train) and gap > max(2 * std_error, 0.1 * abs(baseline))):
        return []
    template = (
        "{metric} is {train} on the training rows but {test} on the test rows, so the model has "
        "learnt noise. Quote the test score; a simpler model or a stronger penalty may improve it."
    )
    return [Finding("overfit", template, metric=metric.label, train=train, test=test)]
