"""The pinball loss of a predicted quantile."""

from __future__ import annotations

import math
from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric, Predictions


@dataclass(frozen=True)
class Pinball(Metric):
    name, label, position, is_headline = "pinball", "pinball loss", 0, True
    meaning = "the average size of an error, weighted by its side so that the true quantile wins"
    target_kinds, bounds = ("quantile",), (0, math.inf)

    quantile: float = 0.5

    def influence(self, predictions: Predictions) -> Floats:
        errors = predictions.errors
        return errors * np.where(errors < 0, self.quantile - 1, self.quantile)
