"""Measures of calibration. They have an ideal value and no better direction, so rank no runs."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric, Predictions

_LEAST_PROBABILITY = 1e-12
"""Probabilities are kept this far from 0 and 1, so that their log odds are finite."""
_MOST_STEPS = 50
"""The most steps of Newton's method. It needs more only if the classes are separated."""


class MeanResidual(Metric):
    """The mean of actual minus predicted. It is 0 if the predictions are right on average."""

    def influence(self, predictions: Predictions) -> Floats:
        return predictions.errors


class CalibrationSlope(Metric):
    """The slope of a logistic regression of the outcome on the predicted log odds.

    `actual` is 0 or 1, and `predicted` a probability. The ideal is 1, and less means that the
    probabilities are too extreme.
    """

    def influence(self, predictions: Predictions) -> Floats:
        # The log odds are also the offset, so the search starts from a slope of 1.
        return 1 + predictions.shared("slope", lambda: _last_coefficient(predictions, 2))


class CalibrationIntercept(Metric):
    """The shift in log odds that makes the probabilities right on average, with the slope at 1.

    This is calibration-in-the-large. The ideal is 0, and more means that they are too low.
    """

    def influence(self, predictions: Predictions) -> Floats:
        return predictions.shared("intercept", lambda: _last_coefficient(predictions, 1))


def _log_odds(predictions: Predictions) -> Floats:
    given = np.clip(predictions.columns["predicted"], _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.asarray(np.log(given / (1 - given)))


def _last_coefficient(predictions: Predictions, count: int) -> Floats:
    """Fit a logistic regression, offset by the predicted log odds, on `count` terms: a constant,
    and then those log odds.

    Returns the last coefficient plus each row's influence on it, or NaN if it is undefined.
    """
    outcome, shares = predictions.actual, predictions.row_weights / predictions.row_weights.sum()
    offset, coefficients = _log_odds(predictions), np.zeros(count)
    terms, step, least_loss = np.array([np.ones(len(offset)), offset][:count]), coefficients, np.inf
    for _ in range(_MOST_STEPS):
        scores = offset + (coefficients + step) @ terms
        losses = np.logaddexp(0, scores)
        if (loss := float(shares @ (losses - outcome * scores))) > least_loss + 1e-14:
            step /= 2
            continue
        coefficients, least_loss, fitted = coefficients + step, loss, np.exp(scores - losses)
        hessian = (terms * (shares * fitted * (1 - fitted))) @ terms.T
        if not np.linalg.cond(hessian) < 1e10:
            break
        influence = np.linalg.inv(hessian) @ terms * (outcome - fitted)
        if np.abs(step := influence @ shares).max() < 1e-7:
            return np.asarray(coefficients[-1] + influence[-1])
    return np.full(len(outcome), np.nan)
