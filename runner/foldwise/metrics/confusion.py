"""Metrics of the confusion matrix, such as accuracy, precision and recall."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers, weights_of
from foldwise.core.lazy import np
from foldwise.metrics.base import Predictions
from foldwise.metrics.probabilities import ClassMetric

_COMPLEX_STEP = 1e-30
"""The step of complex-step differentiation. It has no cancellation error, so it can be tiny."""


class ClassCounts(NamedTuple):
    """The weighted counts of correct, actual and predicted rows. Classes are the last axis."""

    right: Floats
    actual: Floats
    predicted: Floats


class ConfusionMetric(ClassMetric):
    higher_is_better = is_share = is_stepwise = True

    def of_counts(self, counts: ClassCounts) -> Floats:
        """Compute the score from `counts`, using only arithmetic that works on complex numbers."""
        raise NotImplementedError

    def scores(self, predictions: Predictions) -> Floats:
        return self.of_counts(self._counts(predictions))

    def influence(self, predictions: Predictions) -> Floats:
        """The delta method, with each count's derivative found by complex-step differentiation."""
        counts, size = np.array(self._counts(predictions)), len(self.columns)
        steps = np.eye(3 * size).reshape(3, size, 3 * size).transpose(0, 2, 1)
        stepped = self.of_counts(
            ClassCounts(*(counts / counts[1].sum() + 1j * _COMPLEX_STEP * steps))
        )
        right, actual, predicted = (stepped.imag / _COMPLEX_STEP).reshape(3, size)
        by_cell = np.diag(right) + actual[:, None] + predicted
        return by_cell.take(self._cells(predictions))

    def averaged(self, top: Floats, bottom: Floats, counts: ClassCounts) -> Floats:
        """Macro-average `top / bottom` over the classes that occur or are predicted. 0/0 is 0."""
        judged = self.judged_classes
        occurs = (counts.actual + counts.predicted).real[..., judged] > 0
        return _ratio(_ratio(top, bottom)[..., judged].sum(axis=-1), occurs.sum(axis=-1))

    def _cells(self, predictions: Predictions) -> Integers:
        """Each row's cell in the flattened confusion matrix."""
        actual, predicted = predictions.actual, predictions.columns["predicted"]
        return predictions.shared(
            "cells", lambda: (actual * len(self.columns) + predicted).astype(np.intp)
        )

    def _counts(self, predictions: Predictions) -> ClassCounts:
        size, weights = len(self.columns), predictions.weights

        def count() -> ClassCounts:
            cells, totals = self._cells(predictions), []
            for rows in predictions.groups:
                table = np.bincount(cells[rows], weights_of(weights, rows), size**2)
                table = table.reshape(size, size)
                totals.append([table.diagonal().copy(), table.sum(axis=1), table.sum(axis=0)])
            return ClassCounts(*np.array(totals, float).swapaxes(0, 1))

        return predictions.shared("class counts", count)


class Accuracy(ConfusionMetric):
    name, label, position, is_headline = "accuracy", "accuracy", 5, True
    meaning = "the share of rows whose class is predicted rightly"

    def of_counts(self, counts: ClassCounts) -> Floats:
        return _ratio(counts.right.sum(axis=-1), counts.actual.sum(axis=-1))


class BalancedAccuracy(ConfusionMetric):
    name, label, position = "balanced_accuracy", "balanced accuracy", 6
    meaning = "accuracy with every class counting equally, however rare"

    def of_counts(self, counts: ClassCounts) -> Floats:
        recalls = _ratio(counts.right, counts.actual)
        return _ratio(recalls.sum(axis=-1), (counts.actual.real > 0).sum(axis=-1))


class Precision(ConfusionMetric):
    name, label, position = "precision", "precision", 7
    meaning = "the share of the rows predicted to be of the class that are"

    def of_counts(self, counts: ClassCounts) -> Floats:
        return self.averaged(counts.right, counts.predicted, counts)


class Recall(ConfusionMetric):
    name, label, position = "recall", "recall", 8
    meaning = "the share of the rows of the class that are found"

    def of_counts(self, counts: ClassCounts) -> Floats:
        return self.averaged(counts.right, counts.actual, counts)


class F1(ConfusionMetric):
    name, label, position = "f1", "F1", 9
    meaning = "the harmonic mean of precision and recall"

    def of_counts(self, counts: ClassCounts) -> Floats:
        return self.averaged(2 * counts.right, counts.actual + counts.predicted, counts)


class Matthews(ConfusionMetric):
    name, label, position, bounds = "mcc", "MCC", 10, (-1, 1)
    meaning = "the correlation between the predicted and the actual classes"
    is_share = False

    def of_counts(self, counts: ClassCounts) -> Floats:
        def covariance(agreeing: Floats, one: Floats, other: Floats) -> Floats:
            total = one.sum(axis=-1)
            return np.asarray(agreeing.sum(axis=-1) * total - (one * other).sum(axis=-1))

        right, actual, predicted = counts
        spreads = covariance(actual, actual, actual) * covariance(predicted, predicted, predicted)
        return _ratio(covariance(right, actual, predicted), np.sqrt(spreads * (spreads.real > 0)))


@dataclass(frozen=True)
class Cost(ClassMetric):
    """The mean cost of the mistakes. A run reports it only if it sets `decision.costs`."""

    name, label, position, is_headline = "cost", "cost", 2.5, True
    meaning = "what the mistakes cost per row, at the given price of each kind"
    bounds, is_stepwise = (0, math.inf), True

    false_positive: float = 1
    false_negative: float = 1

    def influence(self, predictions: Predictions) -> Floats:
        errors = predictions.errors
        return np.asarray(
            self.false_positive * (errors < 0) + self.false_negative * (errors > 0), float
        )


def _ratio(top: Floats, bottom: Floats) -> Floats:
    is_defined = bottom.real > 1e-20
    return np.where(is_defined, top / np.where(is_defined, bottom, 1), 0)
