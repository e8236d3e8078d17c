"""The one evaluation loop: fit the whole procedure on each training set, and predict."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from runner.core.arrays import Arrays, Floats, Rows
from runner.core.context import Context
from runner.core.folds import Fold
from runner.core.lazy import np
from runner.core.parallel import both
from runner.execution.experiment import Experiment
from runner.execution.metrics import scores
from runner.execution.search.base import Tuned, predictions_of
from runner.task import AnyTask, Evaluation


@dataclass(frozen=True)
class Outcome:
    tuned: Tuned[Experiment]
    fitted: Any
    """The saved model."""
    evaluation: Evaluation
    train_scores: Floats | None
    """The saved model and its baseline on their own rows: predictors by metrics."""
    fold_train_scores: Floats | None
    """The same for each fold's model."""
    fold_settings: list[Arrays]
    """What the search chose in each fold."""


def evaluate(task: AnyTask, experiment: Experiment, folds: list[Fold], context: Context) -> Outcome:
    train = folds[0].train if len(folds) == 1 else np.arange(len(task.target))
    shortcut = None
    if experiment.split.name == "loo" and len(folds) > 1 and experiment.search.name == "none":
        shortcut = task.leave_one_out(experiment, context)
    to_fit = [] if shortcut or len(folds) == 1 else folds
    # Either the folds run side by side, or they take turns and each spreads its own work.
    spread = task.spreads(experiment) or not to_fit
    inner = context if spread else context.alone(max(1, context.jobs // (len(to_fit) + 1)))

    outer = context.alone() if spread else context
    each = replace(inner, journal=None) if outer.cluster else inner
    items = [(experiment, f, each.within(f"fold {i}")) for i, f in enumerate(to_fit, start=1)]
    coming = outer.map("fold", _fit_and_test, task, items)
    # The saved model takes the first core that the folds leave free.
    results = list(islice(coming, 0 if outer.cluster else max(len(items) + 1 - outer.jobs, 0)))
    last, saved = both(
        lambda: list(coming), lambda: _fit(task, experiment, train, inner), outer.jobs
    )
    results += last
    tuned, fitted = saved
    if len(folds) == 1:
        results = [_test(task, tuned, fitted, folds[0])]
    for result in results:
        context.work.update({k: int(v) for k, v in _section(result, "work").items()})
    own = results[0] if len(folds) == 1 else _train_scores(task, fitted, train)
    predictions = dict(shortcut or _joined([_section(result, "test") for result in results]))
    evaluation = Evaluation(
        folds=folds,
        rows=np.concatenate([np.empty(0, np.intp), *(fold.test for fold in folds)]),
        baseline=predictions.pop("baseline"),
        predictions=predictions,
        reviews=[_section(result, "review") for result in results],
        train=train,
        tuned=bool(tuned.values),
    )
    by_fold = [result["train"] for result in results if "train" in result]
    return Outcome(
        tuned,
        fitted,
        evaluation,
        own.get("train"),
        np.array(by_fold) if len(by_fold) == len(folds) > 0 else None,
        [_section(result, "setting") for result in results],
    )


def _fit(
    task: AnyTask, experiment: Experiment, rows: Rows, context: Context
) -> tuple[Tuned[Experiment], Any]:
    tuned = experiment.search.tune(task, experiment, rows, context)
    return tuned, task.fit(tuned.recipe, rows, context)


def _fit_and_test(task: AnyTask, item: tuple[Experiment, Fold, Context]) -> Arrays:
    experiment, fold, context = item
    context = replace(context, work={})
    tuned, fitted = _fit(task, experiment, fold.train, context)
    # A training score per left-out row would cost n² and say nothing new.
    result = _test(task, tuned, fitted, fold, score_train=experiment.split.name != "loo")
    return result | {f"work/{name}": np.array(amount) for name, amount in context.work.items()}


def _test(
    task: AnyTask, tuned: Tuned[Experiment], fitted: Any, fold: Fold, score_train: bool = True
) -> Arrays:
    """All that one fold gives, as flat arrays that can be checkpointed or sent back by a worker."""
    train = fold.train
    sections = {
        "test": predictions_of(fitted, fold.test) | {"baseline": task.baseline(train, fold.test)},
        "review": fitted.review(fold.test),
        "setting": {key: np.array(str(value)) for key, value in tuned.values.items()},
    }
    result = {f"{name}/{key}": v for name, arrays in sections.items() for key, v in arrays.items()}
    return result | (_train_scores(task, fitted, train) if score_train else {})


def _train_scores(task: AnyTask, fitted: Any, train: Rows) -> Arrays:
    if not task.scores_train:
        return {}
    actual = task.target[train]
    pair = predictions_of(fitted, train)["predicted"], task.baseline(train, train)
    return {"train": np.concatenate([scores(actual, predicted) for predicted in pair])}


def _section(result: Arrays, name: str) -> Arrays:
    prefix = f"{name}/"
    return {key[len(prefix) :]: value for key, value in result.items() if key.startswith(prefix)}


def _joined(parts: list[Arrays]) -> Arrays:
    if not parts:
        return {"predicted": np.empty(0), "baseline": np.empty(0)}
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
