"""From an evaluation to the tables of scores, and what they should make a reader doubt."""

from __future__ import annotations

from itertools import product
from typing import Any

from runner.core.arrays import Floats, Integers
from runner.core.lazy import np, pa
from runner.core.messages import Finding
from runner.core.results import Output, Table
from runner.core.wording import counted, shown
from runner.data.cleaned import Cleaned
from runner.execution.evaluation import Outcome
from runner.execution.metrics import METRICS, Sampling, influence, scores

_PREDICTORS = ("model", "baseline")
_RMSE, _R2, _MAPE = (METRICS.index(name) for name in ("rmse", "r2", "mape"))


def score(outcome: Outcome, data: Cleaned, target: Floats, clusters: Integers | None) -> Output:
    """metrics.csv, folds.csv and predictions.csv, with the findings that follow from them."""
    evaluation = outcome.evaluation
    rows, folds = evaluation.rows, evaluation.folds
    sizes = np.array([len(fold.test) for fold in folds], dtype=np.intp)
    starts = np.cumsum(sizes) - sizes
    values, errors, by_fold = {}, {}, {}
    findings: list[Finding] = []
    if outcome.train_scores is not None:
        values["train"] = outcome.train_scores
    if outcome.fold_train_scores is not None:
        by_fold["train"] = outcome.fold_train_scores
    if folds:
        actual, both = target[rows], (evaluation.predictions["predicted"], evaluation.baseline)
        repeats = starts[np.unique([fold.repeat for fold in folds], return_index=True)[1]]
        train_size = float(np.mean([fold.train_size for fold in folds]))
        sampling = Sampling.of(rows, None if clusters is None else clusters[rows], train_size)
        values["test"] = np.array([scores(actual, p, repeats).mean(axis=0) for p in both])
        by_fold["test"] = np.stack([scores(actual, p, starts) for p in both], axis=1)
        spread = [[sampling.std_error(influence(m, actual, p)) for m in METRICS] for p in both]
        errors["test"] = np.where(np.isnan(values["test"]), np.nan, spread)
        gain = influence("rmse", actual, both[1]) - influence("rmse", actual, both[0])
        findings = _doubts(values, errors["test"][0, _RMSE], sampling.std_error(gain))
    numbers = np.arange(1, len(folds) + 1)
    tables = {
        "metrics": _tidy({p: v[None] for p, v in values.items()}, None)
        | {"std_error": _stacked({p: errors.get(p, v * np.nan)[None] for p, v in values.items()})},
        "folds": _tidy(by_fold, numbers),
        "predictions": _predictions(outcome, data, target, np.repeat(numbers, sizes), clusters),
    }
    if outcome.tuned.recipe.model.memorises:
        findings = [finding for finding in findings if finding.kind != "overfit"]
    return Output(tables, _undefined(values, target) + findings)


def _stacked(parts: dict[str, Floats]) -> Floats:
    """Arrays of folds by predictors by metrics, in the order fold, predictor, part, metric."""
    return np.stack(list(parts.values()), axis=2).ravel() if parts else np.empty(0)


def _tidy(parts: dict[str, Floats], folds: Integers | None) -> dict[str, Any]:
    labels = list(product(_PREDICTORS, parts, METRICS))
    times = 1 if folds is None else len(folds)
    table: dict[str, Any] = {} if folds is None else {"fold": np.repeat(folds, len(labels))}
    for position, name in enumerate(("predictor", "part", "metric")):
        table[name] = pa.array([label[position] for label in labels] * times, "string")
    return table | {"value": _stacked(parts)}


def _predictions(
    outcome: Outcome, data: Cleaned, target: Floats, folds: Integers, clusters: Integers | None
) -> Table:
    """In file order, repeat by repeat."""
    evaluation, dataset = outcome.evaluation, data.dataset
    repeat = np.array([0, *(fold.repeat for fold in evaluation.folds)])[folds]
    order = np.argsort(repeat * len(target) + evaluation.rows, kind="stable")
    rows = evaluation.rows[order]
    table = {"row": data.frame.index.to_numpy()[rows], "fold": folds[order], "actual": target[rows]}
    table |= {name: values[order] for name, values in evaluation.predictions.items()}
    table["baseline"] = evaluation.baseline[order]
    if clusters is not None:
        table["cluster"] = clusters[rows]
    labels = {"user": dataset.user, "item": dataset.item}
    labels["id" if dataset.id in {*table, *labels, "cluster"} else str(dataset.id)] = dataset.id
    return table | {name: data.frame[c].array.take(rows) for name, c in labels.items() if c}


def _undefined(values: dict[str, Floats], target: Floats) -> list[Finding]:
    findings = []
    if any(np.isnan(part[0, _MAPE]) for part in values.values()):
        message = (
            f"mape and mpe are left empty: they divide by the target, which is 0 in "
            f"{counted(int((target == 0).sum()), 'row')}. Judge by mae or rmse."
        )
        findings.append(Finding("undefined_metric", "{text}", text=message))
    if any(np.isnan(part[0, _R2]) for part in values.values()):
        message = (
            "r2 and explained_variance are left empty: the target does not vary over the scored "
            "rows. Test on more rows."
        )
        findings.append(Finding("undefined_metric", "{text}", text=message))
    return findings


def _doubts(values: dict[str, Floats], std_error: float, gain_error: float) -> list[Finding]:
    findings = []
    model, baseline = values["test"][:, _RMSE]
    # Equal scores with no spread in their difference mean that the model is the baseline.
    if not baseline - model > 2 * gain_error and gain_error > 1e-12 * baseline:
        verdict = "no better than" if model >= baseline else "within two standard errors of"
        message = (
            f"The model's test RMSE, {shown(model)}, is {verdict} the baseline's, "
            f"{shown(baseline)}. Do not rely on it; try another model (see `foldwise list`) "
            "or more data."
        )
        findings.append(Finding("no_better_than_baseline", "{text}", text=message))
    train = values["train"][0, _RMSE] if "train" in values else model
    if model > 1.5 * train and model - train > max(2 * std_error, 0.1 * baseline):
        message = (
            f"RMSE is {shown(train)} on the training rows but {shown(model)} on the test "
            "rows, so the model has learnt noise. Quote the test score; a simpler model or a "
            "stronger penalty may improve it."
        )
        findings.append(Finding("overfit", "{text}", text=message))
    return findings
