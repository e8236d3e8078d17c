"""Probability calibration, by Platt scaling or isotonic regression."""

from __future__ import annotations

from foldwise.core.arrays import Flags, Floats
from foldwise.core.lazy import np, special
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql
from foldwise.metrics.curves import Cuts
from foldwise.tabular.glm.likelihood import Likelihood
from foldwise.tabular.glm.matrix import StandardMatrix
from foldwise.tabular.glm.unpenalised import maximum_likelihood
from foldwise.targets.families import Binomial

_MOST_LOG_ODDS = 30.0
"""Log-odds are clipped to this size, so that probabilities of 0 and 1 stay finite."""


def calibration_knots(
    method: str, probabilities: Floats, is_class: Flags, weights: Floats | None
) -> Floats:
    """Fit a piecewise-linear map from old log-odds (first row) to new ones (second row).

    `method` is `sigmoid` or `isotonic`. `probabilities` are the out-of-fold ones of one class, and
    `is_class` says which rows are of that class.
    """
    # Platt's targets stop short of 0 and 1, so that no new probability is a certainty.
    hits, others = np.count_nonzero(is_class), np.count_nonzero(~is_class)
    low, high = 1 / (others + 2), (hits + 1) / (hits + 2)
    if method == "sigmoid":
        return _sigmoid(_log_odds(probabilities), np.where(is_class, high, low), weights)
    from scipy.optimize import isotonic_regression

    cuts = Cuts(probabilities, is_class, weights)
    sizes, found = (np.diff(totals, prepend=0)[::-1] for totals in (cuts.called, cuts.hits))
    steps = isotonic_regression(low + (high - low) * found / sizes, weights=sizes)
    corners = np.union1d(steps.blocks[:-1], steps.blocks[1:] - 1)
    return _log_odds(np.array([cuts.thresholds[::-1], steps.x])[:, corners])


def calibrated(probabilities: Floats, knots: list[Floats]) -> Floats:
    """Calibrate `probabilities`, which are rows by classes.

    `knots` holds one map for the positive class or, with more than two classes, one for each.
    """
    columns = zip(probabilities.T[-len(knots) :], knots, strict=True)
    new = np.column_stack([special.expit(np.interp(_log_odds(p), *own)) for p, own in columns])
    if len(knots) == 1:
        return np.column_stack([1 - new, new])
    return np.asarray(new / new.sum(axis=1, keepdims=True))


def sql_calibrated(probabilities: list[Sql], knots: list[Floats]) -> list[Sql]:
    """`calibrated` in SQL."""
    new = []
    for probability, own in zip(probabilities[-len(knots) :], knots, strict=True):
        known = maths.clipped(probability, 1e-15, 1 - 1e-15).named("uncalibrated")
        log_odds = (known / (1.0 - known)).call("LN(_0)").named("log odds")
        mapped = maths.interpolated(log_odds, *own).named("new log odds")
        new.append(maths.logistic(mapped).named("calibrated"))
    return maths.shares(new) if len(knots) > 1 else [1.0 - new[0], new[0]]


def _sigmoid(log_odds: Floats, targets: Floats, weights: Floats | None) -> Floats:
    """Platt scaling: a logistic regression of `targets` on `log_odds`, as two knots."""
    matrix = StandardMatrix.of_columns(log_odds[:, None])
    likelihood = Likelihood(matrix, Binomial("logit"), targets[None], weights, None)
    intercept, slope = maximum_likelihood(likelihood).coefficients
    ends = np.array([-_MOST_LOG_ODDS, _MOST_LOG_ODDS])
    return np.array([ends, intercept + slope * ends])


def _log_odds(probabilities: Floats) -> Floats:
    return np.asarray(np.clip(special.logit(probabilities), -_MOST_LOG_ODDS, _MOST_LOG_ODDS))
