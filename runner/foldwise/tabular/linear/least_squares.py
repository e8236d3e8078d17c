"""The least-squares solution of a design."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from foldwise.core.arrays import Floats
from foldwise.core.lazy import linalg, np
from foldwise.tabular.design.base import Design
from foldwise.tabular.linear.factor import TriangularFactor, factorise

_NEEDS_REFINING = 1e3
"""Above this condition number, the solution gets a step of iterative refinement."""
_EXTENDED_CELLS = 100_000
"""The largest design that is refined in extended precision, for which there is no fast BLAS."""
_NEGLIGIBLE = 1e-7
"""A smaller relative part in a linear dependency is taken to be rounding error."""


@dataclass(frozen=True)
class LeastSquares:
    """A least-squares solution. Vectors hold the intercept (0 if there is none), then the terms."""

    factor: TriangularFactor
    intercept: bool
    total: float
    """The sum of the weights."""
    coefficients: Floats
    """A linearly dependent term has 0."""

    @property
    def rank(self) -> int:
        return int(self.factor.kept.sum()) + self.intercept

    @cached_property
    def root(self) -> Floats:
        """`L`, coefficients by rank: `√w·[1, X]·L` is orthonormal, and `L·Lᵀ` is `(XᵀWX)⁻¹`."""
        root, kept = np.zeros((len(self.coefficients), self.rank)), self.factor.kept
        if kept.any():
            root[1:][kept, int(self.intercept) :] = linalg.lapack.dtrtri(self.factor.triangle)[0]
        if self.intercept:
            root[0] = -self.factor.centre[:-1] @ root[1:]
            root[0, 0] = self.total**-0.5
        return root

    @cached_property
    def dependencies(self) -> Floats:
        """A basis of the null space of `[1, X]`, with a column for each dependent term."""
        factor = self.factor
        vectors, own = factor.null_vectors.copy(), factor.lengths[~factor.kept]
        is_constant = own <= 1e-11 * self.total**0.5 * np.abs(factor.centre[:-1][~factor.kept])
        rounding = np.abs(vectors) * factor.lengths[:, None] <= _NEGLIGIBLE * own
        vectors[(rounding | is_constant) & factor.kept[:, None]] = 0
        constant = -factor.centre[:-1] @ vectors
        constant[np.abs(constant) * self.total**0.5 <= _NEGLIGIBLE * own] = 0
        return np.vstack([constant, vectors])

    def shortest(self, values: Floats) -> Floats:
        """Project coefficients, or `root`, to the minimum-norm solution of the pseudo-inverse."""
        return values - self._null_basis @ (self._null_basis.T @ values)

    @cached_property
    def _null_basis(self) -> Floats:
        return np.linalg.qr(self.dependencies)[0]


def least_squares(design: Design, intercept: bool = True) -> LeastSquares:
    """Fit weighted least squares. The solution is cached on the design.

    Args:
        design: The rows to fit. A term that depends on earlier ones gets a slope of 0.
        intercept: Whether to fit a constant.
    """
    return design.cached(("least squares", intercept), lambda: _solve(design, intercept))


def _solve(design: Design, intercept: bool) -> LeastSquares:
    factor = factorise(design, intercept)
    slopes = np.zeros(len(design.terms))
    slopes[factor.kept] = factor.solve(factor.R[:, -1])
    coefficients = np.append(factor.centre[-1] - factor.centre[:-1] @ slopes, slopes)
    if factor.condition > _NEEDS_REFINING:
        coefficients += _refinement_step(design, factor, intercept, coefficients)
    return LeastSquares(factor, intercept, design.moments.total, coefficients)


def _refinement_step(
    design: Design, factor: TriangularFactor, intercept: bool, coefficients: Floats
) -> Floats:
    """One step of iterative refinement, with residuals in extended precision for a small design."""
    X, means = design.X, factor.centre[:-1]
    if isinstance(X, np.ndarray) and X.size <= _EXTENDED_CELLS:
        X = X.astype(np.longdouble)
    residuals = design.weighted(design.y - X @ coefficients[1:] - coefficients[0])
    gradient = (X.T @ residuals - means * residuals.sum()).astype(np.float64)
    slopes = np.zeros(len(means))
    slopes[factor.kept] = factor.solve(factor.solve(gradient[factor.kept], transposed=True))
    shift = float(residuals.sum()) / design.moments.total * intercept
    return np.append(shift - means @ slopes, slopes)
