"""What the models that statsmodels fits have in common.

statsmodels is given whitened terms and a standardised target. Its optimisers then see a well-scaled
problem, and their tolerances do not depend on units or on the names of levels.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.errors import FitError, needless
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pa
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output, Table, aggregate_line
from foldwise.data.cleaned import Cleaned
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.design.subdesigns import unweighted
from foldwise.tabular.inference.covariance import Covariance
from foldwise.tabular.inference.dependence import Dependence
from foldwise.tabular.inference.estimates import Estimates
from foldwise.tabular.inference.notes import with_errors_noted, without_tests
from foldwise.tabular.linear.coefficients import (
    coefficient_table,
)
from foldwise.tabular.linear.collinearity import aliasing
from foldwise.tabular.linear.least_squares import least_squares
from foldwise.tabular.linear.statistics import fit_summary, fit_table
from foldwise.tabular.models.base import FittedLinear
from foldwise.tabular.models.ols import Ols
from foldwise.tabular.models.robust_errors import RobustErrors
from foldwise.tabular.planning.shape import Shape

TIED = 1e-5
"""A standardised residual below this is 0, within the tolerance of statsmodels' fits."""


class StatsmodelsModel(RobustErrors):
    takes_weights: ClassVar[bool] = True
    centres_products = None

    def memory(self, shape: Shape) -> float:
        return 2 * shape.dense_bytes + shape.gram_bytes

    def check_data(self, data: Cleaned) -> None:
        super().check_data(data)
        if data.dataset.weight and not self.takes_weights:
            reason = f"does not apply, since model={self.name} takes no row weights"
            raise needless("dataset.weight", reason)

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
            fix = Fix.setting("model", "ridge")
            raise FitError(
                f"{count:,} training rows are too few for so many terms, which fit them exactly. "
                f"Use fewer terms, or {fix}.",
                fix,
            )
        root = solution.root * count**0.5
        X = (dense(design.X) - solution.factor.centre[:-1]) @ root[1:]
        X[:, 0] = 1
        # One wild value must not set the scale, since the optimisers' tolerances are absolute.
        centre = float(np.median(design.y))
        distances = np.abs(design.y - centre)
        spread = float(np.median(distances[distances > 0])) if distances.any() else 1.0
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


Uncertainty = tuple[Covariance, Dependence]


def textbook(matrix: Floats, df: float, label: str) -> Uncertainty:
    """A model's own covariance `matrix`, for `errors: classic`."""
    return Covariance(np.eye(len(matrix)), matrix, df), Dependence("classic", label)


@dataclass(frozen=True)
class Estimate:
    """What statsmodels found on a whitened design."""

    whitened: Whitened
    parameters: Floats
    uncertainty: Callable[[], Uncertainty | Finding]
    """Computes their covariance, or says why there is none. Only the saved model needs it."""
    statistics: Mapping[str, float]
    findings: list[Finding]

    @property
    def coefficients(self) -> Floats:
        return self.whitened.coefficients(self.parameters)

    def estimates(self, design: Design) -> Estimates:
        """The intercept and the slopes of the table of coefficients, with their covariance."""
        listed = Ols().inference(design)
        whitened = self.whitened.seen_from(Whitened.of(listed.design))
        values = np.where(listed.reported, whitened.coefficients(self.parameters), np.nan)
        return Estimates(values, lambda: self.covariance(whitened.root * whitened.spread))

    def covariance(self, jacobian: Floats) -> Covariance:
        """The covariance of `jacobian @ parameters`, which is undefined if the fit has none."""
        if isinstance(found := self._uncertainty, Finding):
            return Covariance(jacobian, np.nan, np.inf)
        return replace(found[0], root=jacobian @ found[0].root)

    def describe(self, design: Design) -> Output:
        """The coefficients with their tests, and the statistics of the fit."""
        listed, estimates = Ols().inference(design), self.estimates(design)
        notes, findings = aliasing(listed)
        table = coefficient_table(listed.design, estimates.values)
        table |= estimates.tests(estimates.values, np.eye(len(notes)))
        return self.output(table | {"note": pa.array(notes, "string")}, findings)

    def output(self, coefficients: Table, findings: list[Finding]) -> Output:
        """The whole description, given the `coefficients` and the findings on their terms."""
        fit = {"rows": len(self.whitened.X), **self.statistics}
        described = Output(
            {"coefficients": coefficients, "fit": fit_table(fit)},
            findings + self.findings,
            {"Fit": aggregate_line(fit_summary(fit), "fit")},
        )
        if isinstance(found := self._uncertainty, Finding):
            return without_tests(described, "since the data cannot support them", found)
        return with_errors_noted(described, found[1])

    @cached_property
    def _uncertainty(self) -> Uncertainty | Finding:
        return self.uncertainty()


@dataclass(frozen=True)
class FittedEstimate(FittedLinear):
    estimate: Estimate

    def describe(self, design: Design, context: Context) -> Output:
        return self.estimate.describe(design)

    def estimates(self, design: Design) -> Estimates:
        return self.estimate.estimates(design)


def tied_residuals(residuals: Floats, model: str) -> Finding | None:
    """A finding if half of the standardised `residuals` are 0, so that they have no spread."""
    template = (
        "model={model} fits half of the rows exactly, as it does when most targets have the same "
        "value. Its standard errors rest on the residuals' spread, so none are given. To model "
        "the mean instead, use {fix}."
    )
    fix = Fix.setting("model", "ols")
    is_tied = np.median(np.abs(residuals)) < TIED
    return AggregateFinding("tied_residuals", template, model=model, fix=fix) if is_tied else None


def unless_converged(converged: bool, model: str) -> list[Finding]:
    """Return a finding that `model` did not converge, or none if it did."""
    template = (
        "model={model} did not converge, so its estimates and their errors may be off. Use fewer "
        "terms, or merge rare levels."
    )
    return [] if converged else [AggregateFinding("not_converged", template, model=model)]
