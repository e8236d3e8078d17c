"""The new rows whose outcome is known, and their scores."""

from __future__ import annotations

import math
from collections.abc import Sequence

from foldwise.core.arrays import Arrays
from foldwise.core.columns import present
from foldwise.core.lazy import np, pd
from foldwise.core.results import State
from foldwise.metrics.base import Metric, Predictions, score_table
from foldwise.targets.base import Target

_WEIGHTS = ("weight", "trials", "frequency")
"""The keys of `dataset` whose columns say how much a row counts in a score."""


def known_outcomes(
    target: Target, name: str, dataset: State, frame: pd.DataFrame, columns: Arrays
) -> pd.DataFrame | None:
    """The actual values, predictions and `weight` of the rows that can be scored, if any can.

    Args:
        target: The run's kind of target.
        name: Its column.
        dataset: That section of the run's config.
        frame: The cleaned rows, whose index is kept.
        columns: Their predictions.
    """
    has_outcome = {name, *target.outcome_columns.values()} <= set(frame.columns)
    if not has_outcome or not set(target.columns) <= columns.keys():
        return None
    actual, weights = target.read_actual(frame, name), np.ones(len(frame))
    is_known = ~np.isnan(np.column_stack([actual, columns["predicted"]])).any(axis=1)
    if (exposure := target.exposures(frame)) is not None:
        is_known &= exposure > 0
    for weight in sorted(present(filter(None, map(dataset.get, _WEIGHTS)), frame.columns)):
        is_known &= (frame[weight] > 0).to_numpy()
        weights = weights * frame[weight].to_numpy()
    if not is_known.any():
        return None
    bounds = ("lower", "upper") if target.has_intervals else ()
    table = dict(zip(target.actual_columns, np.atleast_2d(actual.T), strict=True))
    table |= {column: columns[column] for column in (*target.columns, *bounds)}
    return pd.DataFrame(table | {"weight": weights}, frame.index, copy=False)[is_known]


def as_predictions(target: Target, outcomes: pd.DataFrame) -> Predictions:
    """`outcomes` in the form that a metric takes."""
    # A target's own `read` expects labels, and these classes are codes already.
    return Target.read(target, {name: column.to_numpy() for name, column in outcomes.items()})


def scores_of(target: Target, outcomes: pd.DataFrame, metrics: Sequence[Metric]) -> State:
    """The `metrics`, and any intervals' `coverage`, over so many `rows`."""
    [values] = score_table(metrics, as_predictions(target, outcomes)).tolist()
    scores = {metric.name: value for metric, value in zip(metrics, values, strict=True)}
    if target.has_intervals:
        held = outcomes["actual"].between(outcomes["lower"], outcomes["upper"]).sum()
        bounded = outcomes["lower"].count()
        scores["coverage"] = float(held / bounded) if bounded else math.nan
    return {"rows": len(outcomes), **scores}
