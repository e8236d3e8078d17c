"""Checks of a metric, on the test predictions of the default model."""

from __future__ import annotations

from dataclasses import replace

from foldwise.core.arrays import Integers, taken
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric, Predictions
from foldwise.testing.case import Case, require
from foldwise.testing.inputs import inputs_watched


def metric_is_described(case: Case) -> None:
    for attribute in "label", "meaning":
        require(getattr(case.part, attribute, ""), f"Set `{attribute}`, which the report shows.")


def inputs_are_untouched(case: Case) -> None:
    metric, predictions = _scored(case)
    with inputs_watched(type(metric)):
        metric.scores(predictions)
        metric.influence(predictions)


def folds_are_scored_separately(case: Case) -> None:
    metric, whole = _scored(case)
    first, second = np.array_split(np.arange(len(whole.actual)), 2)
    apart = [metric.score(_rows(whole, rows)) for rows in (first, second)]
    together = metric.scores(replace(whole, starts=np.array([0, len(first)])))
    require(
        np.shape(together) == (2,) and np.allclose(together, apart),
        "`scores` must give each of `predictions.groups` the score that it would have alone.",
    )


def a_weight_counts_as_repeated_rows(case: Case) -> None:
    metric, predictions = _scored(case)
    rows = np.arange(len(predictions.actual))
    counts = 1 + rows % 3
    weighted = metric.score(replace(predictions, weights=counts / 7))
    require(
        np.isclose(weighted, metric.score(_rows(predictions, rows.repeat(counts)))),
        "A row of weight 2 must count as two rows. Average with `predictions.mean`.",
    )


def influence_matches_the_score(case: Case) -> None:
    metric, predictions = _scored(case)
    influence = np.asarray(metric.influence(predictions))
    require(influence.shape == (len(predictions.actual),), "`influence` must give a value per row.")
    if np.isnan(influence).all():
        return  # The metric declares that it has no standard error.
    # The influence function is the derivative of the score with respect to each row's weight.
    steps = np.random.default_rng(0).uniform(-1e-3, 1e-3, (8, len(influence)))
    score = metric.score(predictions)
    found = [metric.score(replace(predictions, weights=1 + step)) - score for step in steps]
    expected = [np.average(influence, weights=1 + step) - influence.mean() for step in steps]
    require(
        np.linalg.norm(np.subtract(found, expected)) <= 0.1 * np.linalg.norm(found) + 1e-12,
        "Reweighting the rows moves the score otherwise than the mean of `influence`, so its "
        "intervals and ties would be wrong.",
    )


def _scored(case: Case) -> tuple[Metric, Predictions]:
    problem = case.pose()
    target, kind = problem.task.target, case.loaded_class()
    metric = next((metric for metric in target.metrics if type(metric) is kind), None)
    require(
        metric is not None,
        f"It does not score this experiment's target, of the kind '{target.name}'. Give data and "
        "overrides that suit it.",
    )
    assert metric is not None
    return metric, Predictions(problem.task.actual[problem.test], problem.predictions())


def _rows(predictions: Predictions, rows: Integers) -> Predictions:
    return Predictions(predictions.actual[rows], taken(predictions.columns, rows))
