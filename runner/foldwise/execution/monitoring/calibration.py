"""Whether outcomes match their predictions on average, and rise as steeply as those do."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.metrics.base import Predictions
from foldwise.targets.base import Target

_TRIVIAL_ERROR = 0.25
"""A fault must be this share of the errors' spread, which adds 3% to an RMSE."""
_TRIVIAL_RATE = 0.2
"""For a probability or a count, this share of the mean prediction is enough."""
_TRIVIAL_SLOPE = 0.2


class MeanError(NamedTuple):
    """The mean and spread of some errors, and how many independent rows they are worth."""

    mean: float
    spread: float
    rows: float

    @classmethod
    def of(
        cls, errors: Floats, weights: Floats, clusterings: Sequence[Integers | None]
    ) -> MeanError:
        """`weights` sum to 1. Of the `clusterings`, the one that costs most rows counts."""
        mean = float(errors @ weights)
        variance, parts = float((errors - mean) ** 2 @ weights), (errors - mean) * weights
        totals = (parts if own is None else np.bincount(own, parts) for own in clusterings)
        rows = variance / (max(float(own @ own) for own in totals) or 1e-300)
        return cls(mean, variance**0.5, max(min(rows, 1 / float(weights @ weights)), 1))

    def exceeds(self, tested: MeanError, critical_value: float, trivial: float) -> bool:
        """A model may have been off in its test too, as one that predicts medians is."""
        error = max(self.spread, tested.spread) * math.sqrt(1 / self.rows + 1 / tested.rows)
        excess = max(self.mean - max(tested.mean, 0), min(tested.mean, 0) - self.mean)
        return excess > max(trivial, critical_value * error)


class Calibration(NamedTuple):
    actual: float
    predicted: float
    """Their means. Of many classes, the share that is right and the likeliest's probability."""
    spread: float
    """The standard deviation of the predictions."""
    bias: MeanError
    tilt: MeanError
    """Of each error times its standardised prediction, whose mean is (slope - 1) * `spread`."""

    @classmethod
    def of(
        cls, target: Target, predictions: Predictions, clusterings: Sequence[Integers | None]
    ) -> Calibration | None:
        """None for a target whose outcomes and predictions are not on one scale."""
        if (pairs := _pairs(target, predictions)) is None:
            return None
        weights = predictions.row_weights / predictions.row_weights.sum()
        actual, predicted = (float(values @ weights) for values in pairs)
        errors, centred = pairs[0] - pairs[1], pairs[1] - predicted
        spread = float(centred**2 @ weights) ** 0.5 if np.ptp(pairs[1]) else 0.0
        tilts = (errors - (actual - predicted)) * centred / (spread or math.inf)
        bias, tilt = (MeanError.of(own, weights, clusterings) for own in (errors, tilts))
        return cls(actual, predicted, spread, bias, tilt)

    @property
    def slope(self) -> float:
        """Of the least-squares line of the outcomes on the predictions."""
        return 1 + self.tilt.mean / self.spread if self.spread else math.nan

    def is_off(self, target: Target, tested: Sequence[MeanError], critical_value: float) -> bool:
        """Whether the bias or the tilt is beyond the `tested` ones, by enough to matter."""
        bias, tilt = tested
        trivial = _TRIVIAL_ERROR * bias.spread
        if target.labels or target.variance_power:
            rate = min(self.predicted, 1 - self.predicted) if target.labels else self.predicted
            trivial = min(trivial, _TRIVIAL_RATE * rate)
        return self.bias.exceeds(bias, critical_value, trivial) or self.tilt.exceeds(
            tilt, critical_value, max(trivial, _TRIVIAL_SLOPE * self.spread)
        )


def _pairs(target: Target, predictions: Predictions) -> tuple[Floats, Floats] | None:
    """Each row's outcome and prediction, on a scale on which their means should agree."""
    if not target.labels:
        pairs = predictions.actual, predictions.columns["predicted"]
        return pairs if target.predicts_numbers else None
    probabilities = target.estimates(predictions.columns)
    if len(target.labels) == 2:
        return predictions.actual, probabilities[:, 1]
    return (probabilities.argmax(axis=1) == predictions.actual) * 1.0, probabilities.max(axis=1)
