"""The evaluation loop: fit the whole pipeline on each training set, and predict its test rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from foldwise.core.arrays import (
    Arrays,
    Floats,
    Rows,
    concatenated,
    labelled,
    weights_of,
    with_label,
)
from foldwise.core.context import Context
from foldwise.core.folds import Fold
from foldwise.core.lazy import np
from foldwise.data.splits.base import Folding
from foldwise.execution.experiment import Experiment
from foldwise.execution.scheduling import run_folds_and_saved_model
from foldwise.execution.search.base import Tuned
from foldwise.metrics.base import Predictions, score_table
from foldwise.task import Evaluation, FittedPipeline, Recipe, Task, finite_prediction


@dataclass(frozen=True)
class CrossValidation:
    """The model to be saved, with the out-of-fold predictions and scores of its pipeline."""

    tuned: Tuned
    fitted: FittedPipeline
    evaluation: Evaluation
    train_scores: Floats | None
    """Training scores: a row each for the saved model and the baseline, a column per metric."""
    fold_train_scores: Floats | None
    """The same for each fold's model."""
    fold_settings: list[Arrays]
    """What the search chose in each fold."""


def evaluate(
    task: Task[Recipe], experiment: Experiment, folding: Folding, context: Context
) -> CrossValidation:
    """Test the experiment's procedure on each fold, and fit the model that is to be saved."""
    folds, is_holdout = folding.folds, folding.is_holdout
    train = folds[0].train if is_holdout else np.arange(len(task.actual))
    closed_form = None
    if experiment.split.name == "loo" and len(folds) > 1 and experiment.search.name == "none":
        closed_form = task.leave_one_out(experiment.recipe, context)
    has_own_limit = experiment.recipe.prints_plan or experiment.search.has_time_limit
    results, (tuned, fitted) = run_folds_and_saved_model(
        _fit_and_test,
        task,
        experiment,
        [] if closed_form or is_holdout else folds,
        partial(_fit, task, experiment, train),
        task.parallel_inside(experiment.recipe),
        context,
        None if has_own_limit else experiment.limits.seconds,
    )
    train_scores = _train_scores(task, fitted, train)
    if is_holdout:
        results = [_test(task, tuned, fitted, folds[0]) | train_scores]

    def by_fold(name: str) -> list[Arrays]:
        return [with_label(name, result) for result in results]

    for result in results:
        context.restore_work(result)
    no_rows = {name: np.empty(0) for name in task.target.columns}
    predictions, baseline = closed_form or (
        concatenated(by_fold(name) or [no_rows]) for name in ("prediction", "baseline")
    )
    rows = np.concatenate([np.empty(0, np.intp), *(fold.test for fold in folds)])
    evaluation = Evaluation(
        folds=folds,
        rows=rows,
        predictions=predictions,
        baseline=baseline,
        fold_diagnostics=by_fold("diagnostics"),
        train=train,
        tuned=bool(tuned.values),
        weights=weights_of(task.weights, rows),
        clusters=None if folding.clusters is None else folding.clusters[rows],
        is_ordered=experiment.split.is_ordered,
        structure=task.structure.take(rows),
    )
    fold_scores = [result["train_scores"] for result in results if "train_scores" in result]
    return CrossValidation(
        tuned,
        fitted,
        evaluation,
        train_scores.get("train_scores"),
        np.array(fold_scores) if fold_scores else None,
        by_fold("setting"),
    )


def _fit(
    task: Task[Recipe], experiment: Experiment, rows: Rows, context: Context
) -> tuple[Tuned, FittedPipeline]:
    context = replace(context, refits=experiment.search.name != "none")
    tuned = experiment.search.tune(task, experiment, rows, context)
    # A resumed search may choose other values, so they are part of the checkpoints' keys.
    context = replace(context, inputs=context.inputs + repr(tuned.values))
    return tuned, task.fit(tuned.recipe, rows, context)


def _fit_and_test(task: Task[Recipe], item: tuple[Experiment, Fold, Context]) -> Arrays:
    experiment, fold, context = item
    context, train = replace(context, work={}), fold.train
    tuned, fitted = _fit(task, experiment, train, context)
    result = _test(task, tuned, fitted, fold) | context.stored_work()
    # Training scores for every leave-one-out fold would cost n², and hardly differ.
    return result if experiment.split.name == "loo" else result | _train_scores(task, fitted, train)


def _test(task: Task[Recipe], tuned: Tuned, fitted: FittedPipeline, fold: Fold) -> Arrays:
    """Predict a fold's test rows. The result is flat arrays, which a checkpoint can hold."""
    return (
        labelled("prediction", finite_prediction(fitted, fold.test))
        | labelled("baseline", task.baseline(fold.train, fold.test))
        | labelled("diagnostics", fitted.fold_diagnostics(fold.test))
        | labelled("setting", {key: np.array(str(value)) for key, value in tuned.values.items()})
    )


def _train_scores(task: Task[Recipe], fitted: FittedPipeline, train: Rows) -> Arrays:
    if not task.scores_train:
        return {}
    actual, metrics = task.actual[train], task.target.metrics
    predictors = finite_prediction(fitted, train), task.baseline(train, train)
    weights = weights_of(task.weights, train)
    scores = [score_table(metrics, Predictions(actual, p, weights=weights)) for p in predictors]
    return {"train_scores": np.concatenate(scores)}
