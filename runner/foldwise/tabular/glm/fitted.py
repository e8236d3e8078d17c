"""The stored form of every generalised linear model: coefficients and a family."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.results import Output, State
from foldwise.core.sql.values import Sql
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.design.reference import against_reference, table_positions, with_reference
from foldwise.tabular.glm.tables import by_class, coefficient_rows
from foldwise.tabular.linear.standardised import term_spreads
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.sql.terms import SqlRows
from foldwise.targets.families import Family


@dataclass(frozen=True)
class FittedGeneralised(FittedModel):
    name = "generalised_linear"

    family: Family
    coefficients: Floats
    """For each output, the intercept and then a slope per term in the original units."""

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> FittedModel:
        return cls(Family.restore(fields["family"]), fields["coefficients"])

    @property
    def link(self) -> str:
        return self.family.link

    def means_and_slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        return self.family.means(eta), self.family.mean_slopes(eta)

    @property
    def linear_coefficients(self) -> Floats:
        return np.atleast_2d(self.coefficients)

    def predict(self, X: Matrix) -> Floats:
        eta = np.ascontiguousarray((X @ self.coefficients[:, 1:].T).T) + self.coefficients[:, :1]
        with np.errstate(over="ignore", divide="ignore"):
            return self.family.estimates(eta)

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        return self.family.sql_estimates([rows.linear(own) for own in self.coefficients])

    def describe(self, design: Design, context: Context) -> Output:
        estimates = against_reference(design, self.coefficients.T).T
        spreads, design = term_spreads(design)[table_positions(design)], with_reference(design)
        tables = coefficient_rows(design, self.family, estimates, None, spreads)
        return Output({"coefficients": by_class(design, tables)})

    def state(self) -> State:
        """A subclass adds only what `describe` needs."""
        return {"kind": self.name, "family": self.family.state(), "coefficients": self.coefficients}
