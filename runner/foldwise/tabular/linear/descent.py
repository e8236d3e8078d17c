"""The least-squares objective of gradient descent: half the mean squared error."""

from __future__ import annotations

from collections.abc import Callable

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Design
from foldwise.tabular.linear.least_squares import least_squares
from foldwise.tabular.linear.ridge_path import largest_eigenvalue, ridge_path
from foldwise.tabular.linear.spectrum import spectral_norm
from foldwise.tabular.linear.standardised import (
    StandardisedMoments,
    longest_row,
    standardised,
    standardised_rows,
)
from foldwise.tabular.models.base import FittedLinear


class SquaresObjective:
    def __init__(self, design: Design) -> None:
        self._design, self._scaled = design, standardised(design)
        self.exact = _minimum_norm_solution(design)
        self.start: Floats = np.zeros(len(self.exact))
        self.least = max(self._scaled.variance - float(self._scaled.c @ self.exact), 0) / 2

    def evaluate(self, b: Floats) -> tuple[float, Floats]:
        if not b.any():
            return self._scaled.variance / 2, -self._scaled.c
        # The gradient over all the rows follows from their moments, at no cost per row.
        gradient = self._scaled.correlations @ b - self._scaled.c
        return self.least + max(float((b - self.exact) @ gradient), 0) / 2, gradient

    def curvatures(self, with_rows: bool) -> tuple[float, float]:
        whole = self._design.cached("curvature", lambda: _curvature(self._scaled))
        return whole, longest_row(self._design) if with_rows else whole

    def small_batches(self, size: int, seed: int) -> Callable[[Floats, float], None]:
        from foldwise.tabular.kernels.gradient_steps import epoch

        design, random = self._design, np.random.default_rng(seed)
        X, centre = standardised_rows(design)
        rows = X.indptr, X.indices, X.data, centre
        y = design.y - design.moments.means[-1]
        weights = design.row_weights / design.row_weights.mean()

        def advance(b: Floats, step: float) -> None:
            epoch(*rows, y, weights, random.permutation(len(y)), size, step, b)

        return advance

    def fitted(self, b: Floats) -> FittedLinear:
        return FittedLinear(self._scaled.coefficients(b))


def _curvature(scaled: StandardisedMoments) -> float:
    if scaled.by_rows:
        return largest_eigenvalue(scaled.by_rows, len(scaled.c))
    return spectral_norm(scaled.C)


def _minimum_norm_solution(design: Design) -> Floats:
    """The minimum-norm standardised slopes, to which gradient descent from zero converges."""
    if (scaled := standardised(design)).by_rows:
        return np.asarray(ridge_path(scaled.correlations, scaled.c, np.zeros(1))[0])
    solution, scales = least_squares(design), scaled.scales
    b = solution.coefficients[1:] * scales
    free = np.linalg.qr(solution.dependencies[1:] * scales[:, None])[0]
    return np.asarray(b - free @ (free.T @ b))
