"""The sampling variation of a least-squares fit: standard errors and Wald tests."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.core.arrays import Arrays, Flags, Floats, Integers
from foldwise.core.lazy import linalg, np, sparse
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.inference.covariance import Covariance, JointTest
from foldwise.tabular.inference.dependence import Dependence
from foldwise.tabular.inference.linearised import LinearisedFit, scaled_rows
from foldwise.tabular.inference.sandwich import sandwich
from foldwise.tabular.linear.fixed_effects import FixedEffects
from foldwise.tabular.linear.least_squares import LeastSquares
from foldwise.tabular.linear.leverage import squared_lengths


@dataclass(frozen=True)
class Inference:
    """A least-squares fit with its residuals, leverages and tests."""

    design: Design
    solution: LeastSquares
    min_norm: bool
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
    def variance(self) -> np.float64:
        return self.sse / (self.df_residual or np.nan)

    @cached_property
    def leverages(self) -> Floats:
        """Each row's leverage, including what a single absorbed column adds to it."""
        if self.absorbed is None:
            return self._term_leverages
        return np.minimum(self._term_leverages + self.design.weighted(self.absorbed.leverages), 1)

    @cached_property
    def _term_leverages(self) -> Floats:
        solution = self.solution
        centre, root = solution.factor.centre[:-1], solution.root[1:]
        lengths = self.design.per_row(lambda X: squared_lengths(X, centre, root))
        return np.minimum(self.design.weighted(lengths + solution.intercept / solution.total), 1)

    @cached_property
    def reported(self) -> Flags:
        """Flag the coefficients that have an estimate."""
        return np.append(self.solution.intercept, self.solution.factor.kept | self.min_norm)

    @cached_property
    def estimates(self) -> Floats:
        return np.where(self.reported, self._as_reported(self.solution.coefficients), np.nan)

    @cached_property
    def covariance(self) -> Covariance:
        """The covariance of the intercept and the slopes."""
        return self.covariance_for(self.residuals)

    def covariance_for(self, residuals: Floats) -> Covariance:
        """The same for another target on these terms, from its weighted `residuals`."""
        if self.dependence.errors != "classic":
            return sandwich(replace(self._linearised, residuals=residuals), self.dependence)
        variance = float(residuals @ residuals) / (self.df_residual or np.nan)
        return Covariance(self.solution.root, variance, self.df_residual)

    @cached_property
    def _linearised(self) -> LinearisedFit:
        solution, dependence = self.solution, self.dependence
        whiten = solution.root.copy()
        if not self.design.is_sparse:
            whiten[0, int(solution.intercept) :] = 0  # `_working_design` centres dense terms.
        # Effects that are nested in the clusters take nothing from the variance of their sums.
        left = self._df_left(dependence.clusters if dependence.lags is None else ())
        absorbed_share, leverages = 0.0, self._term_leverages
        if self.absorbed and dependence.clusters:
            crossed = self.absorbed.rank(dependence.clusters)
            absorbed_share = crossed / (crossed + self.df_residual + solution.rank)
        elif self.absorbed and dependence.errors != "hc1":
            leverages = self.leverages
        return LinearisedFit(
            blocks=self._working_design,
            whiten=whiten,
            residuals=self.residuals,
            root=solution.root,
            df_residual=left,
            row_count=self.row_count,
            weights=self.design.weights,
            known_leverages=leverages,
            absorbed_share=absorbed_share,
        )

    @cached_property
    def tests(self) -> Arrays:
        """The standard error, t test and interval of each coefficient."""
        return self.reported_covariance.tests(self.estimates)

    @cached_property
    def reported_covariance(self) -> Covariance:
        """The covariance of `estimates`, which may be the minimum-norm solution."""
        return replace(self.covariance, root=self._as_reported(self.solution.root))

    def overall_test(self) -> JointTest:
        """Test the hypothesis that every slope is 0."""
        effects, first = self.solution.factor.R[:, -1], int(self.solution.intercept)
        return self.covariance.joint_test(effects, np.eye(self.solution.rank)[first:])

    def joint_test(self, positions: Integers) -> JointTest:
        """Test that the terms at `positions` are all zero.

        Only estimable contrasts are tested, just as when two nested fits are compared.
        """
        solution = self.solution
        values, root = solution.coefficients[positions + 1], solution.root[positions + 1]
        if (shared := solution.dependencies[positions + 1]).any():
            shared = shared[:, shared.any(axis=0)]
            testable = _unaffected_by(shared / np.linalg.norm(shared, axis=0))
            values, root = testable(values), testable(root)
        return self.covariance.joint_test(values, root)

    def _as_reported(self, values: Floats) -> Floats:
        return self.solution.shortest(values) if self.min_norm else values

    def _working_design(self) -> Iterator[tuple[slice, Matrix]]:
        """The constant and the terms, each row times the square root of its weight."""
        design, weights = self.design, self.design.weights
        for rows, X in design.blocks():
            if design.is_sparse:
                Z = sparse.hstack([np.ones((X.shape[0], 1)), X], "csr")
            else:
                Z = np.ones((len(X), X.shape[1] + 1), order="F")
                np.subtract(X, self.solution.factor.centre[:-1], out=Z[:, 1:])
            yield rows, Z if weights is None else scaled_rows(Z, np.sqrt(weights[rows]))


def _unaffected_by(directions: Floats) -> Callable[[Floats], Floats]:
    """Return a map from coefficients to the contrasts that are orthogonal to `directions`."""
    R, order = linalg.qr(directions.T, mode="r", pivoting=True)
    rank = int((np.abs(R.diagonal()) > 1e-7).sum())
    shares = linalg.solve_triangular(R[:rank, :rank], R[:rank, rank:]).T
    return lambda values: values[order[rank:]] - shares @ values[order[:rank]]
