"""The model that every other has to beat."""

from __future__ import annotations

from dataclasses import dataclass

from runner.core.arrays import Floats, mean_of_others
from runner.core.context import Context
from runner.core.lazy import np
from runner.tabular.design import Design
from runner.tabular.matrices import Matrix
from runner.tabular.models.base import FittedModel, TabularModel


class Mean(TabularModel):
    """Predict the training mean for every row."""

    name = "mean"
    is_baseline = True

    def fit(self, design: Design, context: Context) -> FittedModel:
        return FittedConstant(float(np.average(design.y, weights=design.weights)))

    def leave_one_out(self, design: Design, rescaled: bool) -> Floats:
        return mean_of_others(design.y, design.weights)


@dataclass(frozen=True)
class FittedConstant(FittedModel):
    name = "constant"
    is_linear = True

    value: float

    def predict(self, X: Matrix) -> Floats:
        return np.full(X.shape[0], self.value)
