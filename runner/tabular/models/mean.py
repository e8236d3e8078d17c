"""The model that every other has to beat."""

from __future__ import annotations

from dataclasses import dataclass

from runner.core.arrays import Floats
from runner.core.context import Context
from runner.core.lazy import np
from runner.core.results import State
from runner.tabular.design import Design, Matrix
from runner.tabular.models.base import Fit, RegressionModel


class Mean(RegressionModel):
    """Predict the training mean for every row."""

    name = "mean"

    def fit(self, design: Design, context: Context) -> Fit:
        return ConstantFit(float(np.average(design.y, weights=design.weights)))

    def leave_one_out(self, design: Design, rescaled: bool) -> Floats:
        weights = design.row_weights
        return (weights @ design.y - weights * design.y) / (weights.sum() - weights)


@dataclass(frozen=True)
class ConstantFit(Fit):
    value: float

    def predict(self, X: Matrix) -> Floats:
        return np.full(X.shape[0], self.value)

    def state(self) -> State:
        return {"kind": "constant", "value": self.value}
