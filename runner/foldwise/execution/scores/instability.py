"""How much a score's variance grows because the fitted model depends on its training rows."""

from __future__ import annotations

import math
from collections.abc import Sequence

from foldwise.core.arrays import Arrays, Floats, taken, weights_of
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric, Predictions
from foldwise.task import Evaluation, FittedPipeline, Recipe, Task

_MOST_ROWS = 5000
"""The most rows that are predicted again. A correlation needs no more."""


def instabilities(
    metrics: list[Metric], task: Task[Recipe], evaluation: Evaluation, saved: FittedPipeline
) -> Floats:
    """Estimate the variance that training adds to each score, as a share of the test rows' own.

    Nadeau and Bengio's correction suits a model that has learnt only noise. For a stable model it
    gives intervals half again too wide. So this measures how far each row's part in the score
    differs between its fold's model and the saved one, and scales that up, as a jackknife does, to
    the difference that a whole new training set would make.

    Returns a row for the model and one for the baseline, with a column per metric. A value is NaN
    where it cannot be measured.
    """
    if evaluation.is_holdout:
        return np.zeros((2, len(metrics)))
    if not task.scores_train:
        return np.full((2, len(metrics)), np.nan)
    at = evaluation.sample(_MOST_ROWS)
    rows, sampling = evaluation.rows[at], evaluation.sampling(at)
    actual, weights = task.actual[rows], weights_of(evaluation.weights, at)
    ratio = evaluation.train_size * len(evaluation.folds) / len(evaluation.rows)

    def measured(metric: Metric, pair: Sequence[Predictions]) -> float:
        u, v = (sampling.totals(metric.influence(one)) for one in pair)
        unshared = np.maximum(1 - (u @ v) ** 2 / (u @ u) / (v @ v), 0)
        # The rows that cross a threshold grow with the size of a change, and not with its square.
        return float(unshared * (math.sqrt(ratio) if metric.is_stepwise else ratio))

    def of_predictor(tested: Arrays, again: Arrays, is_baseline: bool) -> list[float]:
        pair = [
            Predictions(
                actual,
                columns,
                weights=weights,
                is_baseline=is_baseline,
                units=units,
                periods=evaluation.periods(at),
            )
            for columns in (taken(tested, at), again)
        ]
        with np.errstate(all="ignore"):
            return [measured(metric, pair) for metric in metrics]

    units = rows if evaluation.clusters is None else evaluation.clusters[at]
    return np.array(
        [
            of_predictor(evaluation.predictions, saved.predict(rows), False),
            of_predictor(evaluation.baseline, task.baseline(evaluation.train, rows), True),
        ]
    )
