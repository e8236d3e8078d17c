"""The baseline model, which predicts a constant."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.core.arrays import Floats, mean_of_others
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.sql.values import Sql
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.models.base import FamilyModel, FittedModel
from foldwise.tabular.planning.shape import Shape
from foldwise.tabular.sql.terms import SqlRows
from foldwise.targets.base import Target


class Mean(FamilyModel):
    """Predict the training mean, rate or shares of the classes for every row."""

    name = "mean"
    has_leave_one_out_formula = True
    is_quick = True
    meaning = "the same average for every row"
    is_baseline = True

    @classmethod
    def can_predict(cls, target: Target) -> bool:
        return target.has_objective or super().can_predict(target)

    def fit(self, design: Design, context: Context) -> FittedModel:
        target, weights = design.target, design.weights
        [value] = target.estimates(target.baseline(design.y, weights, 1))
        if design.exposure is not None:
            value = value / np.average(design.exposure, weights=weights)
        return FittedConstant(value if value.ndim else float(value))

    def memory(self, shape: Shape) -> float:
        return shape.design_bytes

    def leave_one_out(self, design: Design, rescaled: bool) -> Floats:
        return mean_of_others(design.y, design.weights)


@dataclass(frozen=True)
class FittedConstant(FittedModel):
    name = "constant"
    is_linear = True

    value: float | Floats

    def predict(self, X: Matrix) -> Floats:
        return np.full((X.shape[0], *np.shape(self.value)), self.value)

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        return [rows.query.value(value) for value in np.ravel(self.value).astype(float).tolist()]
