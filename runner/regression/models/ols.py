"""Ordinary and weighted least squares."""

from __future__ import annotations

from typing import Literal

from runner.context import Context
from runner.regression.design import Design
from runner.regression.linear.least_squares import least_squares
from runner.regression.models.base import Fit, LinearFit, RegressionModel


class Ols(RegressionModel):
    """Least squares, with standard errors, tests and diagnostics."""

    name = "ols"
    intercept: bool = True
    """Whether to fit a constant."""
    aliased: Literal["drop", "min_norm"] = "drop"
    """What to do with a term that depends on earlier ones: drop it, or use the pseudo-inverse."""

    def fit(self, design: Design, context: Context) -> Fit:
        solution = least_squares(design, self.intercept)
        exact = solution.coefficients
        return LinearFit(solution.shortest(exact) if self.aliased == "min_norm" else exact)
