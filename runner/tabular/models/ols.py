"""Ordinary and weighted least squares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from runner.core.arrays import Floats
from runner.core.context import Context
from runner.core.lazy import np, pa
from runner.core.messages import Finding
from runner.core.results import Output, State
from runner.tabular.design import Design
from runner.tabular.linear import statistics
from runner.tabular.linear.coefficients import marked_optimistic
from runner.tabular.linear.collinearity import aliasing, near_collinearity
from runner.tabular.linear.inference import Inference
from runner.tabular.linear.least_squares import LeastSquares, least_squares
from runner.tabular.models.base import FittedLinear, FittedModel
from runner.tabular.models.robust_errors import RobustErrors
from runner.tabular.reference import for_every_level, with_reference

_SAFE_LEVERAGE = 1 - 1e-4


class Ols(RobustErrors):
    """Least squares, with standard errors, tests and diagnostics."""

    name = "ols"
    intercept: bool = True
    """Whether to fit a constant."""
    aliased: Literal["drop", "min_norm"] = "drop"
    """What to do with a term that depends on earlier ones: drop it, or use the pseudo-inverse."""

    def fit(self, design: Design, context: Context) -> FittedModel:
        solution = self.solution(design)
        exact = solution.coefficients
        coefficients = solution.shortest(exact) if self.aliased == "min_norm" else exact
        if not self.intercept:
            coefficients = for_every_level(design, coefficients)
        return FittedOls(coefficients, self)

    def solution(self, design: Design) -> LeastSquares:
        """The one that predicts. Only without an intercept does it have reference levels."""
        return least_squares(design if self.intercept else with_reference(design), self.intercept)

    def inference(self, design: Design) -> Inference:
        """The standard errors and tests, for the terms of the table of coefficients."""
        design = with_reference(design)
        solution = least_squares(design, self.intercept)
        min_norm = self.aliased == "min_norm"
        return Inference(design, solution, min_norm, self.errors, self.dependence(design))

    def leave_one_out(self, design: Design, rescaled: bool) -> Floats | None:
        if rescaled and not self.intercept:
            return None
        inference = self.inference(design)
        room = np.where(inference.leverages < _SAFE_LEVERAGE, 1 - inference.leverages, np.nan)
        return design.y - (design.y - inference.fitted_values) / room


@dataclass(frozen=True)
class FittedOls(FittedLinear):
    model: Ols

    def describe(self, design: Design, context: Context) -> Output:
        inference = self.model.inference(design)
        # A perfect fit leaves many statistics undefined, and those are stored as empty.
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = statistics.coefficient_columns(inference)
            fit = statistics.fit_statistics(inference)
            joint = statistics.joint_test_table(inference)
            influence = statistics.row_diagnostics(inference)
        notes, findings = aliasing(inference)
        columns["note"] = pa.array(notes, "string")
        if self.model.intercept:
            findings += near_collinearity(inference.design, columns["vif"][1:])
        else:
            columns = {name: values[1:] for name, values in columns.items()}
            findings.append(_uncentred(fit))
        findings += inference.dependence.findings
        tables = {
            "coefficients": columns,
            "fit": {"statistic": list(fit), "value": np.array(list(fit.values()))},
            "influence": influence,
            **({"joint_tests": joint} if joint else {}),
        }
        summary = {"Fit": _summary(fit), "Standard errors": inference.dependence.label}
        return Output(tables, findings, summary)

    def after_selection(self, described: Output) -> Output:
        return marked_optimistic(described)

    def exact_interval(self, design: Design) -> State | None:
        # Weights and robust errors both say that the variance of a new row is not known.
        if design.weights is not None or self.model.errors != "classic":
            return None
        inference = self.model.inference(design)
        solution = inference.solution
        if not inference.df_residual:
            return None
        return {
            "variance": inference.variance,
            "df": inference.df_residual,
            "at_centre": solution.intercept / solution.total,
            "centre": for_every_level(design, np.append(0, solution.factor.centre[:-1]))[1:],
            "root": for_every_level(design, solution.root)[1:],
            "dependencies": for_every_level(design, solution.dependencies),
        }


def _summary(fit: dict[str, float]) -> str:
    labels = {"r2": "R²", "adj_r2": "adjusted", "f_statistic": "F", "aic": "AIC", "bic": "BIC"}
    parts = [f"{text} {fit[key]:.6g}" for key, text in labels.items() if np.isfinite(fit[key])]
    return ", ".join(parts) + " on the training rows"


def _uncentred(fit: dict[str, float]) -> Finding:
    return Finding(
        "uncentred_r2",
        "Without an intercept, the uncentred R² of {uncentred:.3f} and the F statistic compare "
        "the model with predicting 0, and ssr and sse do not add up to sst. Against the mean, R² "
        "is {r2:.3f}. Set model.intercept=true unless the fit must pass through 0.",
        uncentred=fit["r2_uncentred"],
        r2=fit["r2"],
    )
