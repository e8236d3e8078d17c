"""The deviance of a predicted count or amount."""

from __future__ import annotations

import math
from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, special
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.metrics.base import Metric, Predictions


@dataclass(frozen=True)
class Deviance(Metric):
    name, label, position, is_headline = "deviance", "deviance", 0, True
    meaning = "how far the actual values are from the expected ones, given their natural spread"
    target_kinds, bounds = ("amount",), (0, math.inf)

    power: float | None = 1
    """The Tweedie power, or None for the binomial deviance of shares."""

    def influence(self, predictions: Predictions) -> Floats:
        y, mean = predictions.actual, predictions.columns["predicted"]
        if self.power is None:
            return np.asarray(2 * (special.rel_entr(y, mean) + special.rel_entr(1 - y, 1 - mean)))
        return unit_deviances(y, mean, self.power)

    def why_undefined(self, actual: Floats) -> Finding:
        return AggregateFinding(
            "undefined_metric",
            "deviance is left empty: the model predicts 0 or less for some rows, which the family "
            "does not allow. Use a model with a log link, such as glm, or judge by rmse.",
            harm=Harm.MINOR,
        )


def unit_deviances(y: Floats, mean: Floats, power: float) -> Floats:
    """The Tweedie unit deviance of each row. `power` 0 is Gaussian, 1 Poisson and 2 gamma."""
    if power == 0:
        return (y - mean) ** 2
    if power == 1:
        return np.asarray(2 * (y * np.log(y / mean + (y == 0)) - y + mean))
    if power == 2:
        return 2 * (np.log(mean / y) + y / mean - 1)
    low, high = 1 - power, 2 - power
    return 2 * (y**high / (low * high) + mean**low * (mean / high - y / low))
