"""What the models that statsmodels fits have in common.

statsmodels is given whitened terms and a standardised target. Its optimisers then see a well-scaled
problem, and their tolerances do not depend on units or on the names of levels.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import ClassVar

from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.errors import FitError, InputError
from foldwise.core.lazy import np, pa
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output, aggregate_line
from foldwise.data.cleaned import Cleaned
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.design.subdesigns import unweighted
from foldwise.tabular.linear.coefficients import (
    coefficient_table,
    std_errors_of,
    t_tests,
)
from foldwise.tabular.linear.collinearity import aliasing
from foldwise.tabular.linear.least_squares import least_squares
from foldwise.tabular.linear.statistics import fit_summary, fit_table
from foldwise.tabular.models.base import FittedLinear, TabularModel
from foldwise.tabular.models.ols import Ols
from foldwise.tabular.planning.shape import Shape


class StatsmodelsModel(TabularModel):
    takes_weights: ClassVar[bool] = True

    def memory(self, shape: Shape) -> float:
        return 2 * shape.dense_bytes + shape.gram_bytes

    def check_data(self, data: Cleaned) -> None:
        if data.dataset.weight and not self.takes_weights:
            raise InputError(f"model={self.name} takes no row weights. Remove dataset.weight.")

    @contextmanager
    def fitting(self) -> Iterator[None]:
        """Turn statsmodels' errors into messages. Findings replace its warnings."""
        from statsmodels.tools.sm_exceptions import ModelWarning

        # Warning filters are shared by threads, so they are restored when the run ends, not here.
        warnings.filterwarnings("ignore", category=ModelWarning)
        warnings.filterwarnings("ignore", module="statsmodels")
        try:
            with np.errstate(all="ignore"):
                yield
        except (ValueError, ArithmeticError) as error:
            raise FitError(
                f"model={self.name} could not be fitted: {str(error).splitlines()[0]}. Use fewer "
                "terms, or model=ols."
            ) from None


@dataclass(frozen=True)
class Whitened:
    """A design as a constant and uncorrelated terms, with its target standardised."""

    X: Floats
    y: Floats
    root: Floats
    """Turns parameters on `X` into the design's intercept and slopes."""
    centre: float
    spread: float

    @classmethod
    def of(cls, design: Design) -> Whitened:
        solution, count = least_squares(unweighted(design)), len(design.y)
        if solution.rank >= count:
            raise FitError(
                f"{count:,} training rows are too few for so many terms, which fit them exactly. "
                "Use fewer terms, or model=ridge."
            )
        root = solution.root * count**0.5
        X = (dense(design.X) - solution.factor.centre[:-1]) @ root[1:]
        X[:, 0] = 1
        centre, spread = float(design.y.mean()), float(design.y.std()) or 1
        return cls(X, (design.y - centre) / spread, root, centre, spread)

    def scaled(self, factors: Floats) -> tuple[Floats, Floats]:
        """`y` and `X` with each row times a factor, which is how weights reach statsmodels."""
        factors = factors / factors.mean()
        return self.y * factors, self.X * factors[:, None]

    def coefficients(self, parameters: Floats) -> Floats:
        """The intercept and slopes, in the original units."""
        coefficients = self.root @ parameters * self.spread
        coefficients[0] += self.centre
        return coefficients

    def seen_from(self, other: Whitened) -> Whitened:
        """Express the same parameters in `other`'s coding of the terms."""
        return replace(self, root=other.root @ (other.X.T @ self.X) / len(self.X))


@dataclass(frozen=True)
class Estimate:
    """What statsmodels found on a whitened design."""

    whitened: Whitened
    parameters: Floats
    covariance: Floats
    df: float
    """The degrees of freedom of the t tests, or infinity for z tests."""
    errors: str
    """The kind of standard errors, as a table's footer gives it."""
    statistics: Mapping[str, float]
    findings: list[Finding]

    @property
    def coefficients(self) -> Floats:
        return self.whitened.coefficients(self.parameters)

    def describe(self, design: Design) -> Output:
        """The coefficients with their tests, and the statistics of the fit."""
        least_squares_fit = Ols().inference(design)
        design, reported = least_squares_fit.design, least_squares_fit.reported
        whitened = self.whitened.seen_from(Whitened.of(design))
        estimates = np.where(reported, whitened.coefficients(self.parameters), np.nan)
        variances = np.einsum("ij,ij->i", whitened.root @ self.covariance, whitened.root)
        errors = std_errors_of(variances * reported) * whitened.spread
        notes, findings = aliasing(least_squares_fit)
        table = coefficient_table(design, estimates) | t_tests(estimates, errors, self.df)
        fit = {"rows": len(design.y), **self.statistics}
        tables = {
            "coefficients": table | {"note": pa.array(notes, "string")},
            "fit": fit_table(fit),
        }
        summary = {
            "Fit": aggregate_line(fit_summary(fit), "fit"),
            "Standard errors": aggregate_line(self.errors, "standard_errors"),
        }
        return Output(tables, findings + self.findings, summary)


@dataclass(frozen=True)
class FittedEstimate(FittedLinear):
    estimate: Estimate

    def describe(self, design: Design, context: Context) -> Output:
        return self.estimate.describe(design)


def unless_converged(converged: bool, model: str) -> list[Finding]:
    """Return a finding that `model` did not converge, or none if it did."""
    template = (
        "model={model} did not converge, so its estimates and their errors may be off. Use fewer "
        "terms, or merge rare levels."
    )
    return [] if converged else [AggregateFinding("not_converged", template, model=model)]
