"""Detect when a few test rows outside the training range cause much of the squared error."""

from __future__ import annotations

from foldwise.core.arrays import Floats, Integers, Rows, taken
from foldwise.core.lazy import np
from foldwise.core.messages import Finding
from foldwise.tabular.features.columns import Inputs, Levels
from foldwise.targets.base import Target
from foldwise.task import Evaluation

_FEW = 5
"""The most rows that the finding may blame."""
_LARGE_SHARE = 1 / 3
"""The share of the squared error that those rows must account for."""


def extrapolation(
    inputs: Inputs, evaluation: Evaluation, target: Target, actual: Floats, row_numbers: Integers
) -> list[Finding]:
    """At most one finding. Only the first repeat is examined, so that no row counts twice."""
    if target.class_values:  # A predicted class cannot lie beyond the training range.
        return []
    folds = [fold for fold in evaluation.folds if fold.repeat == 0]
    ends = np.cumsum([len(fold.test) for fold in folds], dtype=np.intp)
    rows = evaluation.rows[: ends.max(initial=0)]
    prediction = taken(evaluation.predictions, np.arange(len(rows)))
    if (residuals := target.residuals(actual[rows], prediction)) is None:
        return []
    predicted, squares = prediction["predicted"], residuals**2
    values, metric = target.main_column(actual), target.metrics[0]
    if evaluation.weights is not None:
        squares *= evaluation.weights[: len(rows)]
    few = min(_FEW, len(rows) // 20)
    if not few or squares.sum() <= 1e-12 * len(rows) * values.var():
        return []
    worst = np.argpartition(squares, -few)[-few:]
    # Among few rows a large share is usual, so each must also be far beyond the typical error.
    worst = worst[squares[worst] > 16 * np.delete(squares, worst).mean()]
    if squares[worst].sum() < _LARGE_SHARE * squares.sum():
        return []
    causes = {}
    for at in sorted(worst, key=lambda at: -squares[at]):
        train = folds[np.searchsorted(ends, at, side="right")].train
        column = _furthest_out(inputs, rows[at], train)
        if column or not values[train].min() <= predicted[at] <= values[train].max():
            causes[at] = f"row {row_numbers[rows[at]]}" + (f" in {column}" if column else "")
    share = squares[list(causes)].sum() / squares.sum()
    if share < _LARGE_SHARE:
        return []
    finding = Finding(
        "extrapolation",
        "{share:.0%} of the squared error comes from predicting beyond the training data ({rows}). "
        "Without that, {metric} is {rest}. Check these rows, or tame the column with "
        "features.log1p, a limit rule or a lower degree.",
        share=share,
        rows=list(causes.values()),
        metric=metric.label,
        rest=evaluation.score(metric, actual, np.delete(np.arange(len(rows)), list(causes))),
    )
    return [finding]


def _furthest_out(inputs: Inputs, row: int, train: Rows) -> str | None:
    """The numeric feature in which a row lies furthest outside the training range, if any."""
    excess = {}
    for name, column in inputs.items():
        if not isinstance(column, Levels):
            low, high = np.fmin.reduce(column[train]), np.fmax.reduce(column[train])
            if (beyond := max(low - column[row], column[row] - high)) > 0:
                excess[name] = beyond / (high - low or 1e-300)
    return max(excess, key=excess.__getitem__, default=None)
