"""Rescaling columns whose variation scikit-learn's single-precision trees would round away."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.registry import fields_of
from foldwise.core.results import Output, State
from foldwise.core.sql.values import Sql
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import Matrix, dense
from foldwise.tabular.estimators.units import TargetUnits
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.sql.terms import SqlRows

_LEAST_SPREAD = 1e-4
"""A column is rescaled if its spread is below this fraction of its centre, or of 1. Single
precision has seven digits, so it keeps three of such a spread."""


def fit_in_safe_units(fit: Callable[[Design], FittedModel], design: Design) -> FittedModel:
    """Call `fit` on `design`, after rescaling any column that is too narrow or too far from
    zero."""
    centres, scales = np.zeros(len(design.terms) + 1), np.ones(len(design.terms) + 1)
    numbers = (position for position, term in enumerate(design.terms) if not term.indicator)
    target = [-1] if design.target.is_transformable else []
    for position in *numbers, *target:
        units = TargetUnits.of(design.y if position < 0 else dense(design.X[:, [position]])[:, 0])
        if units.scale < _LEAST_SPREAD * max(abs(units.centre), 1):
            centres[position], scales[position] = units.centre, units.scale
    if not centres.any() and (scales == 1).all():
        return fit(design)
    X, y = (dense(design.X) - centres[:-1]) / scales[:-1], (design.y - centres[-1]) / scales[-1]
    return Rescaled(fit(replace(design, matrix=X, y=y)), centres, scales)


@dataclass(frozen=True)
class Rescaled(FittedModel):
    name = "rescaled"

    fitted: FittedModel
    centres: Floats
    scales: Floats
    """`centres` and `scales` have an entry for each term, and a last one for the target."""

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> FittedModel:
        inner = fields["fitted"]
        fitted = FittedModel.named(inner["kind"]).from_fields(fields_of(inner), trust)
        return cls(fitted, fields["centres"], fields["scales"])

    def predict(self, X: Matrix) -> Floats:
        predicted = self.fitted.predict((dense(X) - self.centres[:-1]) / self.scales[:-1])
        return np.asarray(self.centres[-1] + self.scales[-1] * predicted)

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        *units, (centre, scale) = zip(self.centres.tolist(), self.scales.tolist(), strict=True)
        terms = [(term - own[0]) / own[1] for term, own in zip(rows.terms, units, strict=True)]
        return [centre + scale * own for own in self.fitted.to_sql(replace(rows, terms=terms))]

    def describe(self, design: Design, context: Context) -> Output:
        return self.fitted.describe(design, context)

    def state(self) -> State:
        return super().state() | {"fitted": self.fitted.state()}
