"""A linear predictor plus an effect for each group, whether the effects are fixed or random."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.core.results import State
from foldwise.core.sql.values import Sql
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.design.matrices import Matrix, dense
from foldwise.tabular.design.subdesigns import with_terms
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.sql.terms import SqlRows


class GroupEffects(TypedDict):
    """What the levels of one column add to a prediction."""

    position: int
    """The term that holds each row's group."""
    slopes: list[int]
    """The terms whose slopes differ by group."""
    effects: Floats
    """Groups by an intercept and those slopes."""
    covariance: Floats
    """The covariance of the effects across groups."""


@dataclass(frozen=True)
class FittedGroups(FittedModel):
    """A linear model with effects by group. An unseen group gets the average effect, zero."""

    name = "grouped"
    is_linear = True

    coefficients: Floats
    """The intercept, then a slope per term, which is 0 for a term that holds groups."""
    columns: list[GroupEffects]

    def predict(self, X: Matrix) -> Floats:
        predicted = np.asarray(X @ self.coefficients[1:] + self.coefficients[0])
        for column, groups, Z in self._parts(X):
            predicted += np.einsum("ij,ij->i", Z, column["effects"][groups]) * (groups >= 0)
        return predicted

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        parts = []
        for column in self.columns:
            groups = rows.terms[column["position"]]
            intercepts, *slopes = (
                rows.query.case(enumerate(own), 0.0, groups) for own in column["effects"].T.tolist()
            )
            terms = (rows.terms[position] for position in column["slopes"])
            parts += [intercepts, *(a * b for a, b in zip(slopes, terms, strict=True))]
        return [rows.linear(self.coefficients, parts)]

    def new_group_variance(self, rows: EncodedRows) -> Floats:
        variances = np.zeros(len(rows))
        for column, groups, Z in self._parts(rows.X):
            variances += np.einsum("ij,ij->i", Z @ column["covariance"], Z) * (groups < 0)
        return variances

    def state(self) -> State:
        """Store only what prediction needs. The fields of subclasses serve `describe`."""
        return {"kind": self.name, "coefficients": self.coefficients, "columns": self.columns}

    def _parts(self, X: Matrix) -> Iterator[tuple[GroupEffects, Integers, Floats]]:
        """Each column with its rows' groups, and the values that their effects multiply."""
        for column in self.columns:
            Z = dense(X[:, [column["position"], *column["slopes"]]])
            groups, Z[:, 0] = Z[:, 0].astype(np.intp), 1
            yield column, groups, Z


def group_codes(design: Design) -> dict[int, Integers]:
    """Each training row's group, by the position of the term that holds it."""
    positions = (position for position, term in enumerate(design.terms) if term.is_group)
    return {p: dense(design.X[:, p : p + 1]).ravel().astype(np.intp) for p in positions}


def without_groups(design: Design) -> Design:
    """Return the design without the terms that hold group numbers."""
    positions = np.flatnonzero([not term.is_group for term in design.terms])
    return design.cached("without groups", lambda: with_terms(design, positions))


def with_group_zeros(design: Design, coefficients: Floats) -> Floats:
    """Expand the coefficients of `without_groups(design)` with a zero for each group term."""
    spread = np.zeros(len(design.terms) + 1)
    spread[[True, *(not term.is_group for term in design.terms)]] = coefficients
    return spread
