"""The sampling variation of a least-squares fit: standard errors and Wald tests."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from foldwise.core.arrays import Arrays, Flags, Floats, Integers
from foldwise.core.lazy import linalg, np, sparse, special
from foldwise.tabular.design.base import Design
from foldwise.tabular.linear.coefficients import std_errors_of, t_tests
from foldwise.tabular.linear.fixed_effects import FixedEffects
from foldwise.tabular.linear.least_squares import LeastSquares
from foldwise.tabular.linear.leverage import FULL_LEVERAGE, squared_lengths
from foldwise.tabular.linear.sandwich import Dependence

Errors = Literal["classic", "hc1", "hc3", "cluster", "newey_west"]


@dataclass(frozen=True)
class Inference:
    """The covariance of the coefficients is `L·M·Lᵀ`, with `L` the solution's `root`.

    `M` is `σ²·I` for classic errors, and the meat of the sandwich for robust ones.
    """

    design: Design
    solution: LeastSquares
    min_norm: bool
    errors: Errors
    dependence: Dependence
    absorbed: FixedEffects | None = None
    """The fixed effects that were partialled out of the design."""

    @cached_property
    def fitted_values(self) -> Floats:
        coefficients = self.solution.coefficients
        return self.design.per_row(lambda X: X @ coefficients[1:] + coefficients[0])

    @cached_property
    def residuals(self) -> Floats:
        """The residuals, each times the square root of its row's weight."""
        residuals, weights = self.design.y - self.fitted_values, self.design.weights
        return residuals if weights is None else residuals * np.sqrt(weights)

    @cached_property
    def sse(self) -> np.float64:
        """The residual sum of squares. As a NumPy float, a zero divides without an exception."""
        return np.float64(self.residuals @ self.residuals)

    @cached_property
    def row_count(self) -> int:
        """The number of rows, without the singletons that absorbed effects fit exactly."""
        return int(self.absorbed.informative.sum()) if self.absorbed else len(self.design.y)

    @cached_property
    def df_residual(self) -> int:
        return self._df_left(())

    def _df_left(self, clusters: tuple[Integers, ...]) -> int:
        effects = self.absorbed.rank(clusters) if self.absorbed else 0
        return max(self.row_count - self.solution.rank - effects, 0)

    @property
    def df(self) -> float:
        """The denominator degrees of freedom of the t and F tests."""
        return (self.df_residual if self.dependence.df is None else self.dependence.df) or np.nan

    @property
    def variance(self) -> np.float64:
        return self.sse / (self.df_residual or np.nan)

    @cached_property
    def leverages(self) -> Floats:
        solution = self.solution
        centre, root = solution.factor.centre[:-1], solution.root[1:]
        lengths = self.design.per_row(lambda X: squared_lengths(X, centre, root))
        lengths += self.absorbed.leverages if self.absorbed else 0
        return np.minimum(self.design.weighted(lengths + solution.intercept / solution.total), 1)

    @cached_property
    def reported(self) -> Flags:
        """Flag the coefficients that have an estimate."""
        return np.append(self.solution.intercept, self.solution.factor.kept | self.min_norm)

    @cached_property
    def estimates(self) -> Floats:
        return np.where(self.reported, self._as_reported(self.solution.coefficients), np.nan)

    @cached_property
    def std_errors(self) -> Floats:
        root = self._as_reported(self.solution.root)
        if self.errors == "classic":
            variances = np.einsum("ij,ij->i", root, root) * self.variance
        else:
            variances = np.einsum("ij,ij->i", root @ self._meat, root)
        return std_errors_of(variances * self.reported)

    @property
    def tests(self) -> Arrays:
        """The standard error, t test and interval of each coefficient."""
        return t_tests(self.estimates, self.std_errors, self.df)

    def overall_test(self) -> tuple[float, float]:
        """F and its p-value, for the hypothesis that every slope is 0."""
        effects, first = self.solution.factor.R[:, -1], int(self.solution.intercept)
        if self.errors == "classic":
            return self._f_test(np.dot(effects, effects) / self.variance, len(effects))
        return self._wald_test(effects, self._meat[first:, first:])

    def joint_test(self, positions: Integers) -> tuple[int, float, float]:
        """Test that the terms at `positions` are all zero. Return the df, F and its p-value.

        Only estimable contrasts are tested, just as when two nested fits are compared.
        """
        solution = self.solution
        values, root = solution.coefficients[positions + 1], solution.root[positions + 1]
        if (shared := solution.dependencies[positions + 1]).any():
            shared = shared[:, shared.any(axis=0)]
            testable = _unaffected_by(shared / np.linalg.norm(shared, axis=0))
            values, root = testable(values), testable(root)
        # NumPy computes `root @ root.T` in half the time, by symmetry.
        is_classic = self.errors == "classic"
        covariance = root @ root.T * self.variance if is_classic else root @ self._meat @ root.T
        return len(values), *self._wald_test(values, covariance)

    def _wald_test(self, values: Floats, covariance: Floats) -> tuple[float, float]:
        # The rank of a clustered covariance is limited by the number of clusters.
        if not len(values) or (self.dependence.clusters and len(values) > self.df):
            return np.nan, np.nan
        try:
            return self._f_test(
                values @ linalg.cho_solve(linalg.cho_factor(covariance), values), len(values)
            )
        except ValueError:  # The covariance is singular or undefined.
            return np.nan, np.nan

    def _f_test(self, chi_square: float, count: int) -> tuple[float, float]:
        statistic = chi_square / (count or np.nan)
        return statistic, special.fdtrc(count, self.df, statistic)

    def _as_reported(self, values: Floats) -> Floats:
        return self.solution.shortest(values) if self.min_norm else values

    @cached_property
    def _meat(self) -> Floats:
        X, solution, root = self.design.X, self.solution, self.solution.root.copy()
        residuals = self._adjusted_residuals()[:, None]
        if self.design.weights is not None:
            residuals *= np.sqrt(self.design.weights)[:, None]
        if not isinstance(X, np.ndarray):
            return self.dependence.meat(sparse.hstack([residuals, X * residuals], "csr"), root)
        scores = np.ones((len(X), X.shape[1] + 1), order="F")
        np.subtract(X, solution.factor.centre[:-1], out=scores[:, 1:])
        scores *= residuals
        root[0, int(solution.intercept) :] = 0  # The terms have been centred.
        return self.dependence.meat(scores, root)

    def _adjusted_residuals(self) -> Floats:
        """The residuals with the small-sample correction of this kind of standard error."""
        if self.errors != "hc3":
            count = self.row_count if self.errors == "hc1" else self.row_count - 1
            df = self._df_left(self.dependence.clusters if self.errors == "cluster" else ())
            return np.asarray(self.residuals * np.sqrt(count / (df or np.nan)))
        # A row of leverage 1 has a residual of 0, so it is given the average variance.
        free = self.leverages < FULL_LEVERAGE
        return np.where(
            free, self.residuals / np.where(free, 1 - self.leverages, 1), np.sqrt(self.variance)
        )


def _unaffected_by(directions: Floats) -> Callable[[Floats], Floats]:
    """Return a map from coefficients to the contrasts that are orthogonal to `directions`."""
    R, order = linalg.qr(directions.T, mode="r", pivoting=True)
    rank = int((np.abs(R.diagonal()) > 1e-7).sum())
    shares = linalg.solve_triangular(R[:rank, :rank], R[:rank, rank:]).T
    return lambda values: values[order[rank:]] - shares @ values[order[:rank]]
