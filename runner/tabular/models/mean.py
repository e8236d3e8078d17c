"""The model that every other has to beat."""

from __future__ import annotations

from runner.core.arrays import Floats, mean_of_others
from runner.core.context import Context
from runner.core.cost import Cost
from runner.core.frozen import frozen
from runner.core.lazy import np
from runner.tabular.costs import Shape
from runner.tabular.design import Design
from runner.tabular.matrices import Matrix
from runner.tabular.models.base import FamilyModel, FittedModel


class Mean(FamilyModel):
    """Predict the training mean, rate or shares of the classes for every row."""

    name = "mean"
    is_baseline = True

    def fit(self, design: Design, context: Context) -> FittedModel:
        target, weights = design.target, design.weights
        [value] = target.estimates(target.baseline(design.y, weights, 1))
        if design.exposure is not None:
            value = value / np.average(design.exposure, weights=weights)
        return FittedConstant(value if value.ndim else float(value))

    def cost(self, shape: Shape) -> Cost:
        return shape.passes(0)

    def leave_one_out(self, design: Design, rescaled: bool) -> Floats:
        return mean_of_others(design.y, design.weights)


@frozen
class FittedConstant(FittedModel):
    name = "constant"
    is_linear = True

    value: float | Floats

    def predict(self, X: Matrix) -> Floats:
        return np.full((X.shape[0], *np.shape(self.value)), self.value)
