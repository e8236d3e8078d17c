"""How good the probabilities of the classes are."""

from __future__ import annotations

import math
from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric, Predictions

_LEAST_PROBABILITY = 2.0**-52


@dataclass(frozen=True)
class ClassMetric(Metric):
    """`actual` and `predicted` are positions in `columns`. Of two, the second is positive."""

    target_kinds = ("classes",)
    bounds = (0.0, 1.0)

    columns: tuple[str, ...] = ()
    """The name of each class's column of probabilities."""

    @property
    def judged_classes(self) -> range:
        """The positive class, or all of more than two, whose scores are then averaged."""
        return range(1, 2) if len(self.columns) == 2 else range(len(self.columns))


class LogLoss(ClassMetric):
    name, label, position, is_headline = "log_loss", "log loss", 1, True
    meaning = "how surprising the actual classes were, with confident mistakes counting most"
    bounds = (0, math.inf)

    def influence(self, predictions: Predictions) -> Floats:
        given = np.zeros(len(predictions.actual))
        for code, name in enumerate(self.columns):
            given += predictions.columns[name] * (predictions.actual == code)
        return -np.log(np.maximum(given, _LEAST_PROBABILITY))


class Brier(ClassMetric):
    name, label, position = "brier", "Brier score", 4
    meaning = "the average squared error of the probabilities"
    bounds = (0, 2)

    def influence(self, predictions: Predictions) -> Floats:
        squares = np.zeros(len(predictions.actual))
        for code in self.judged_classes:
            squares += (predictions.columns[self.columns[code]] - (predictions.actual == code)) ** 2
        return squares
