"""Ordinary and weighted least squares."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pa
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output, State, aggregate_line
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.reference import for_every_level, with_reference
from foldwise.tabular.inference.estimates import Estimates
from foldwise.tabular.inference.notes import with_errors_noted
from foldwise.tabular.linear import statistics
from foldwise.tabular.linear.collinearity import aliasing, near_collinearity
from foldwise.tabular.linear.inference import Inference
from foldwise.tabular.linear.least_squares import least_squares
from foldwise.tabular.models.absorbing import AbsorbingModel, absorption
from foldwise.tabular.models.base import FittedLinear, FittedModel
from foldwise.tabular.models.grouped import FittedGroups, with_group_zeros, without_groups
from foldwise.tabular.models.inferential import LeastSquaresModel
from foldwise.tabular.models.wide_column import WideColumn, is_worth_absorbing
from foldwise.tabular.planning.shape import Shape
from foldwise.tabular.selection.gram.setup import GramScoring
from foldwise.tabular.selection.scoring import SubsetScoring
from foldwise.targets.base import Target

_SAFE_LEVERAGE = 1 - 1e-4
"""Above this leverage, the leave-one-out formula loses too many digits and the row is refitted."""


class Ols(AbsorbingModel, LeastSquaresModel):
    """Least squares, with standard errors, tests and diagnostics."""

    name = "ols"
    has_leave_one_out_formula = True
    is_quick = True
    meaning = "ordinary least squares, a weighted sum of the features"

    def check(self, key: str) -> None:
        super().check(key)
        if self.absorb and not self.intercept:
            raise InputError(
                f"The effects of {key}.absorb hold an intercept. Set {key}.intercept=true."
            )

    def fit(self, design: Design, context: Context) -> FittedModel:
        if wide := self.wide_column(design):
            slopes = least_squares(absorption(wide.grouped).within).coefficients[1:]
            return FittedOls(wide.coefficients(slopes), self)
        solution = self.solution(absorption(design, context.jobs).within if self.absorb else design)
        exact = solution.coefficients
        coefficients = solution.shortest(exact) if self.aliased == "min_norm" else exact
        if self.absorb:
            coefficients = with_group_zeros(design, coefficients)
            coefficients[0], effects = absorption(design).effects(coefficients[1:])
            return FittedAbsorbed(coefficients, effects, self)
        if not self.intercept:
            coefficients = for_every_level(design, coefficients)
        return FittedOls(coefficients, self)

    def subset_scoring(self, target: Target) -> SubsetScoring:
        return GramScoring(self, has_fast_cv=True, is_unpenalised=True, ols=self)

    def inference(self, design: Design) -> Inference:
        """The standard errors and tests, for the terms of the table of coefficients."""
        dependence, absorbed = self.dependence_and_effects(design)
        design = with_reference(absorption(design).within if absorbed else design)
        solution, min_norm = least_squares(design, self.intercept), self.aliased == "min_norm"
        return Inference(design, solution, min_norm, dependence, absorbed)

    def estimates(self, design: Design) -> Estimates | None:
        """The coefficients and their covariance, unless a column has too many levels for one."""
        if self.wide_column(design):
            return None
        inference = self.inference(design)
        return Estimates(inference.estimates, lambda: inference.reported_covariance)

    def leave_one_out(self, design: Design, rescaled: bool) -> Floats | None:
        if (rescaled and not self.intercept) or len(self.absorb) > 1:
            return None
        wide = self.wide_column(design)
        inference = self.inference(wide.grouped if wide else design)
        room = np.where(inference.leverages < _SAFE_LEVERAGE, 1 - inference.leverages, np.nan)
        return design.y - (inference.design.y - inference.fitted_values) / room

    def describe(self, design: Design) -> Output:
        """The tables, findings and summary of the fit to a design."""
        if wide := self.wide_column(design):
            inference = self.inference(wide.grouped)
            return wide.with_levels(self._described(wide.grouped, inference), inference)
        return self._described(design, self.inference(design))

    def _described(self, design: Design, inference: Inference) -> Output:
        absorbs = inference.absorbed is not None
        plain = with_reference(without_groups(design)) if absorbs else inference.design
        # A perfect fit leaves many statistics undefined, and those are stored as empty.
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = statistics.coefficient_columns(inference, plain)
            fit = statistics.fit_statistics(inference, plain)
            joint = statistics.joint_test_table(inference)
            influence = None if absorbs else statistics.row_diagnostics(inference)
        notes, findings = aliasing(inference)
        columns["note"] = pa.array(notes, "string")
        if self.intercept:
            findings += near_collinearity(inference.design, columns["vif"][1:])
        else:
            findings.append(_uncentred(fit))
        if absorbs or not self.intercept:
            columns = {name: values[1:] for name, values in columns.items()}
        tables = {
            "coefficients": columns,
            "fit": statistics.fit_table(fit),
            "influence": influence,
            "joint_tests": joint,
        }
        summary = {"Fit": aggregate_line(statistics.fit_summary(fit), "fit")}
        written = {name: table for name, table in tables.items() if table}
        described = with_errors_noted(Output(written, findings, summary), inference.dependence)
        if absorbs:
            described |= Output(summary={"Absorbed": aggregate_line(absorption(design).summary)})
        return described

    def memory(self, shape: Shape) -> float:
        if self._may_absorb and is_worth_absorbing(shape):
            # With the column's effects taken out, the other terms are dense.
            others = shape._replace(terms=shape.terms - shape.widest)
            return shape.design_bytes + 2 * others.dense_bytes + others.gram_bytes
        return shape.design_bytes + shape.gram_bytes

    @property
    def _may_absorb(self) -> bool:
        """Whether a wide text column can be absorbed without being asked for."""
        return self.intercept and self.aliased == "drop" and not self.absorb

    def wide_column(self, design: Design) -> WideColumn | None:
        """Return a text column with so many levels that it should be absorbed, if there is one."""
        return WideColumn.of(design) if self._may_absorb else None


@dataclass(frozen=True)
class FittedAbsorbed(FittedGroups):
    model: Ols

    def describe(self, design: Design, context: Context) -> Output:
        return self.model.describe(design)

    def estimates(self, design: Design) -> Estimates | None:
        return self.model.estimates(design)


@dataclass(frozen=True)
class FittedOls(FittedLinear):
    model: Ols

    def describe(self, design: Design, context: Context) -> Output:
        return self.model.describe(design)

    def estimates(self, design: Design) -> Estimates | None:
        return self.model.estimates(design)

    def exact_interval(self, design: Design) -> State | None:
        # With weights or robust errors, the variance of a new row is unknown.
        if design.weights is not None or self.model.errors not in ("auto", "classic"):
            return None
        if self.model.wide_column(design):  # It would store a matrix of levels by levels.
            return None
        inference = self.model.inference(design)
        solution = inference.solution
        if inference.dependence.clusters or not inference.df_residual:
            return None
        return {
            "variance": inference.variance,
            "df": inference.df_residual,
            "at_centre": solution.intercept / solution.total,
            "centre": for_every_level(design, np.append(0, solution.factor.centre[:-1]))[1:],
            "root": for_every_level(design, solution.root)[1:],
            "dependencies": for_every_level(design, solution.dependencies),
        }


def _uncentred(fit: dict[str, float]) -> Finding:
    return AggregateFinding(
        "uncentred_r2",
        "Without an intercept, the uncentred R² of {uncentred:.3f} and the F statistic compare "
        "the model with predicting 0, and ssr and sse do not add up to sst. Against the mean, R² "
        "is {r2:.3f}. Set {fix} unless the fit must pass through 0.",
        fix=Fix.setting("model.intercept", True),
        uncentred=fit["r2_uncentred"],
        r2=fit["r2"],
    )
