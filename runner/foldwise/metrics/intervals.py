"""A statistic of some test rows, with its 95% interval."""

from __future__ import annotations

import math

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric, Predictions
from foldwise.metrics.sampling import Sampling


class Share(Metric):
    """The share of the rows whose `actual` is 1."""

    bounds, is_share = (0, 1), True

    def influence(self, predictions: Predictions) -> Floats:
        return predictions.actual


def estimate(
    metric: Metric, predictions: Predictions, sampling: Sampling
) -> tuple[float, float, float]:
    """The score of `predictions`, and the ends of its interval. They are NaN where undefined."""
    with np.errstate(all="ignore"):
        if math.isnan(score := metric.score(predictions)):
            return score, score, score
    return score, *sampling.interval(metric, predictions, score)[1:]
