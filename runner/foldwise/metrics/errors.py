"""The size of the errors, in the target's units or their square."""

import math

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric, Predictions


class RootMeanSquaredError(Metric):
    name, label, position, is_headline = "rmse", "RMSE", 1, True
    meaning = "the typical size of an error, with large ones counting more"
    compared_as = "mse"
    bounds = 0, math.inf

    def scores(self, predictions: Predictions) -> Floats:
        return np.sqrt(predictions.mean_squared_error)

    def influence(self, predictions: Predictions) -> Floats:
        return predictions.squared_errors / (2 * self.score(predictions) or 1)


class MeanSquaredError(Metric):
    name, label, position = "mse", "MSE", 2
    meaning = "the average squared error"
    bounds = 0, math.inf

    def influence(self, predictions: Predictions) -> Floats:
        return predictions.squared_errors


class MeanAbsoluteError(Metric):
    name, label, position, is_headline = "mae", "MAE", 3, True
    meaning = "the average size of an error"
    bounds = 0, math.inf

    def influence(self, predictions: Predictions) -> Floats:
        return np.abs(predictions.errors)
