"""Errors as a percentage of the actual value."""

import math
from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.metrics.base import Metric, Predictions


@dataclass(frozen=True)
class MeanAbsolutePercentageError(Metric):
    name, label, position = "mape", "MAPE (%)", 6
    meaning = "the average size of an error, as a share of the actual value"
    bounds = 0, math.inf

    expects_zeros: bool = False
    """Whether zeros are normal for this target, so that an undefined score needs no finding."""

    def influence(self, predictions: Predictions) -> Floats:
        return np.abs(_percentage_errors(predictions))

    def why_undefined(self, actual: Floats) -> Finding | None:
        if self.expects_zeros:
            return None
        return AggregateFinding(
            "undefined_metric",
            "mape and mpe are left empty: they divide by the target, which is 0 in {zeros:row}. "
            "Judge by the other metrics.",
            harm=Harm.MINOR,
            zeros=(actual == 0).sum(),
        )


class MeanPercentageError(Metric):
    name, label, position = "mpe", "MPE (%)", 7
    meaning = "how far the predictions fall short on average, as a share of the actual value"

    def influence(self, predictions: Predictions) -> Floats:
        return _percentage_errors(predictions)

    def loss(self, score: float) -> float:
        """A bias is as bad in either direction."""
        return abs(score)


def _percentage_errors(predictions: Predictions) -> Floats:
    def make() -> Floats:
        percentages = 100 * (predictions.errors / predictions.actual)
        percentages[np.isinf(percentages)] = np.nan
        return percentages

    return predictions.shared("percentage errors", make)
