"""The least-squares solution of a design."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from foldwise.core.arrays import Floats
from foldwise.core.lazy import linalg, np
from foldwise.tabular.design.base import Design
from foldwise.tabular.linear.factor import TriangularFactor, factorise

_NEEDS_REFINING = 1e3
_EXTENDED_CELLS = 100_000
_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class LeastSquares:
    """Vectors here have the intercept first, as 0 if the model has none, and then the terms."""

    factor: TriangularFactor
    intercept: bool
    total: float
    """The sum of the weights."""
    coefficients: Floats
    """With 0 for each dependent term."""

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
        """Coefficients by dependent terms: each column is a combination that is 0 in every row."""
        factor = self.factor
        vectors, own = factor.null_vectors.copy(), factor.lengths[~factor.kept]
        is_constant = own <= 1e-11 * self.total**0.5 * np.abs(factor.centre[:-1][~factor.kept])
        rounding = np.abs(vectors) * factor.lengths[:, None] <= _NEGLIGIBLE * own
        vectors[(rounding | is_constant) & factor.kept[:, None]] = 0
        constant = -factor.centre[:-1] @ vectors
        constant[np.abs(constant) * self.total**0.5 <= _NEGLIGIBLE * own] = 0
        return np.vstack([constant, vectors])

    def shortest(self, values: Floats) -> Floats:
        """Coefficients, or `root`, as the pseudo-inverse gives them."""
        return values - self._null_basis @ (self._null_basis.T @ values)

    @cached_property
    def _null_basis(self) -> Floats:
        return np.linalg.qr(self.dependencies)[0]


def least_squares(design: Design, intercept: bool = True) -> LeastSquares:
    """The solution, which is kept with the design for every fit that shares it."""
    return design.cached(("least squares", intercept), lambda: _solved(design, intercept))


def _solved(design: Design, intercept: bool) -> LeastSquares:
    factor = factorise(design, intercept)
    slopes = np.zeros(len(design.terms))
    slopes[factor.kept] = factor.solve(factor.R[:, -1])
    coefficients = np.append(factor.centre[-1] - factor.centre[:-1] @ slopes, slopes)
    if factor.condition > _NEEDS_REFINING:
        coefficients += _correction(design, factor, intercept, coefficients)
    return LeastSquares(factor, intercept, design.moments.total, coefficients)


def _correction(
    design: Design, factor: TriangularFactor, intercept: bool, coefficients: Floats
) -> Floats:
    """One step of refinement: the fit to the residuals, in extended precision if that is cheap."""
    X, means = design.X, factor.centre[:-1]
    if isinstance(X, np.ndarray) and X.size <= _EXTENDED_CELLS:
        X = X.astype(np.longdouble)
    residuals = design.weighted(design.y - X @ coefficients[1:] - coefficients[0])
    gradient = (X.T @ residuals - means * residuals.sum()).astype(np.float64)
    slopes = np.zeros(len(means))
    slopes[factor.kept] = factor.solve(factor.solve(gradient[factor.kept], transposed=True))
    shift = float(residuals.sum()) / design.moments.total * intercept
    return np.append(shift - means @ slopes, slopes)
