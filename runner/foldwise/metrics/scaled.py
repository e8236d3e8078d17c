"""The errors of forecasts, on a scale that series of any size share."""

import math
from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric, Predictions


@dataclass(frozen=True)
class MeanAbsoluteScaledError(Metric):
    """Hyndman and Koehler's MASE. Each row's `scale` comes from its series before the origin."""

    name, label, position, is_headline = "mase", "MASE", 0, True
    meaning = "the average error, in units of each series' usual change over a season or period"
    target_kinds = ("series",)
    bounds = 0, math.inf

    season: int = 1
    """The lag of the changes that make the scale. Scores under two seasons do not compare."""

    def influence(self, predictions: Predictions) -> Floats:
        return np.asarray(np.abs(predictions.errors) / predictions.columns["scale"])
