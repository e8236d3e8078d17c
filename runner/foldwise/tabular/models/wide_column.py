"""Least squares with a text column that has thousands of levels.

The column's block of the Gram matrix is diagonal, so it can be absorbed like fixed effects. The
levels' effects are then recovered, and reported as ordinary coefficients.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, pa, sparse, special
from foldwise.core.results import Output, Table
from foldwise.tabular.design.base import Design, Term, level_blocks
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.design.reference import (
    against_reference,
    for_every_level,
    table_positions,
    with_reference,
)
from foldwise.tabular.design.subdesigns import with_terms
from foldwise.tabular.linear.coefficients import coefficient_table, t_tests
from foldwise.tabular.linear.inference import Inference
from foldwise.tabular.linear.least_squares import least_squares
from foldwise.tabular.linear.moments import MOST_DENSE_TERMS
from foldwise.tabular.models.absorbing import absorption
from foldwise.tabular.planning.shape import Shape


def is_worth_absorbing(shape: Shape) -> bool:
    """Whether the widest column has many levels, and absorbing it needs less memory than the
    Gram."""
    others = shape.terms - shape.widest
    return shape.widest > MOST_DENSE_TERMS and shape.rows * others < shape.terms**2


@dataclass(frozen=True)
class WideColumn:
    """The text column of a design that least squares absorbs."""

    design: Design
    feature: str
    levels: Integers
    """The positions of its one-hot terms in the design."""

    @classmethod
    def of(cls, design: Design) -> WideColumn | None:
        """Find the column of `design` that is worth absorbing, or return None."""

        def find() -> WideColumn | None:
            shape, blocks = Shape.of(design.terms, len(design.y)), level_blocks(design.terms)
            if shape.widest_name not in blocks or not is_worth_absorbing(shape):
                return None
            return cls(design, shape.widest_name, blocks[shape.widest_name])

        return design.cached("wide column", find) if len(design.terms) > MOST_DENSE_TERMS else None

    @cached_property
    def others(self) -> Design:
        """The design without the column."""
        return with_terms(self.design, self._other_positions)

    @cached_property
    def grouped(self) -> Design:
        """The design with the one-hot terms replaced by a last term that holds each row's level
        code."""
        [column] = (own for own in self.design.categorical if own.feature == self.feature)
        others, codes = self.others, column.codes.astype(float)
        return replace(
            others,
            matrix=sparse.hstack([sparse.csc_array(others.X), codes[:, None]], format="csc"),
            terms=(*others.terms, Term(self.feature, self.feature, is_group=True)),
            features=(*others.features, self.feature),
            origin=absorption(others),
        )

    def coefficients(self, slopes: Floats) -> Floats:
        """Recover the intercept and the slopes of all terms, given the `slopes` of the other
        terms."""
        intercept, [column] = absorption(self.grouped).effects(np.append(slopes, 0))
        coefficients = np.full(len(self.design.terms) + 1, intercept)
        coefficients[self._other_positions + 1] = slopes
        coefficients[self.levels + 1] = column["effects"][:, 0]
        return coefficients

    def with_levels(self, absorbed: Output, inference: Inference) -> Output:
        """Add the levels' coefficients and their joint test to the tables of the `absorbed` fit."""
        tables = {
            "coefficients": self._coefficient_table(absorbed.tables["coefficients"], inference)
        }
        if inference.dependence.errors == "classic":
            test, others = self._joint_test(inference), absorbed.tables.get("joint_tests", {})
            tables["joint_tests"] = {k: [*others.get(k, ()), value] for k, value in test.items()}
        return absorbed | Output(tables)

    @cached_property
    def _other_positions(self) -> Integers:
        return np.delete(np.arange(len(self.design.terms)), self.levels)

    def _coefficient_table(self, of_others: Table, inference: Inference) -> Table:
        design, listed = self.design, with_reference(self.design)
        slopes = for_every_level(self.others, inference.solution.coefficients)[1:]
        estimates = against_reference(design, self.coefficients(slopes))
        is_level = np.array([True, *(term.feature == self.feature for term in listed.terms)])
        errors = np.full(len(estimates), np.nan)
        if inference.dependence.errors == "classic":
            errors[is_level] = np.sqrt(self._variances(inference) * inference.variance)
        tests = t_tests(estimates, errors, inference.df_residual or np.nan)
        table = coefficient_table(listed, estimates) | tests
        note = (
            None
            if inference.dependence.errors == "classic"
            else "absorbed, so it is tested only under model.errors=classic"
        )
        table |= {"vif": np.full(len(errors), np.nan), "note": np.full(len(errors), note, object)}
        for name, column in table.items():
            column[~is_level] = np.asarray(of_others[name])
        return table | {"note": pa.array(table["note"], "string")}

    def _variances(self, inference: Inference) -> Floats:
        """The variances of the intercept and of each listed level, in units of the error
        variance."""
        design, others = self.design, with_reference(self.others)
        positions = table_positions(design)
        listed = positions[np.isin(positions, self.levels)]
        members = sparse.csc_array(design.X)[
            :, np.append(np.setdiff1d(self.levels, listed), listed)
        ].T
        totals = members @ design.row_weights
        means = dense(members.multiply(design.row_weights) @ others.X) / totals[:, None]
        # The intercept is the reference level's effect, and the others are measured against that.
        means[1:] -= means[0]
        own = np.append(0, 1 / totals[1:]) + 1 / totals[0]
        return np.asarray(own + ((means @ inference.solution.root[1:]) ** 2).sum(axis=1))

    def _joint_test(self, inference: Inference) -> dict[str, object]:
        """The F test that all the levels have the same effect, as a row of joint_tests.csv."""
        others, without = self.others, least_squares(self.others)
        residuals = others.y - others.X @ without.coefficients[1:] - without.coefficients[0]
        df = len(others.y) - without.rank - inference.df_residual
        statistic = (
            (others.weighted(residuals) @ residuals - inference.sse) / df / inference.variance
        )
        return {
            "feature": self.feature,
            "terms": len(self.levels) - 1,
            "df": df,
            "f_statistic": statistic,
            "p_value": special.fdtrc(df, inference.df_residual, statistic),
        }
