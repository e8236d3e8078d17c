"""The share of the target's variance that a model accounts for."""

import math

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.metrics.base import Metric, Predictions


class RSquared(Metric):
    name, label, position, is_headline = "r2", "R²", 4, True
    meaning = "the share of the target's variation that is predicted"
    compared_as = "mse"
    higher_is_better = True
    bounds = -math.inf, 1

    def scores(self, predictions: Predictions) -> Floats:
        return _share_explained(predictions.mean_squared_error, predictions)

    def influence(self, predictions: Predictions) -> Floats:
        return _share_influence(predictions.squared_errors, predictions)

    def why_undefined(self, actual: Floats) -> Finding:
        return AggregateFinding(
            "undefined_metric",
            "r2 and explained_variance are left empty: the target does not vary over the scored "
            "rows. Test on more rows.",
            harm=Harm.MINOR,
        )


class ExplainedVariance(Metric):
    name, label, position = "explained_variance", "Explained variance", 5
    meaning = "R² with any constant offset forgiven"
    higher_is_better = True
    bounds = -math.inf, 1

    def scores(self, predictions: Predictions) -> Floats:
        return _share_explained(predictions.variance(predictions.errors), predictions)

    def influence(self, predictions: Predictions) -> Floats:
        errors = predictions.errors
        return _share_influence((errors - predictions.mean(errors)) ** 2, predictions)


def _share_explained(unexplained: Floats, predictions: Predictions) -> Floats:
    share = 1 - unexplained / predictions.actual_variance
    return np.where(np.abs(share) < 1e-13, 0, share)  # The mean explains 0, not -2e-16.


def _share_influence(losses: Floats, predictions: Predictions) -> Floats:
    """The influence function of one minus a ratio of two means, by the delta method."""
    actual, mean = predictions.actual, predictions.mean
    spread = predictions.shared("spread", lambda: (actual - mean(actual)) ** 2)
    variance = mean(spread)
    return np.asarray((mean(losses) / variance * spread - losses) / variance)
