"""Metrics of predicted class probabilities: log loss and the Brier score."""

from __future__ import annotations

import math
from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric, Predictions

_LEAST_PROBABILITY = 2.0**-52
"""Probabilities are clipped here, at machine epsilon, so that the log loss is finite."""


@dataclass(frozen=True)
class ClassMetric(Metric):
    """A metric of classes. `actual` and `predicted` hold class indices, and of two, 1 is
    positive."""

    target_kinds = ("classes",)
    bounds = (0.0, 1.0)

    columns: tuple[str, ...] = ()
    """The name of each class's column of probabilities."""

    @property
    def judged_classes(self) -> range:
        """The classes that are scored: the positive one of two, or else all, macro-averaged."""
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
