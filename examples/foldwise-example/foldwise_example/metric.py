"""The share of predictions that are close enough."""

import numpy as np

from foldwise.parts import Floats, Metric, Predictions


class WithinTenth(Metric):
    name, label = "within_tenth", "Within 10%"
    meaning = "the share of predictions that are within a tenth of the actual value"
    higher_is_better = True
    bounds = 0, 1

    def influence(self, predictions: Predictions) -> Floats:
        """The score is a mean over the rows, so each row's influence is its own value."""
        return (np.abs(predictions.errors) <= np.abs(predictions.actual) / 10).astype(float)
