"""Ridge regression."""

from __future__ import annotations

from runner.config.building import FrozenMap
from runner.core.arrays import Floats
from runner.core.lazy import linalg, np
from runner.tabular.linear.ridge_path import ridge_path
from runner.tabular.linear.standardised import Standardised
from runner.tabular.models.penalised import Penalised

_SAFE_SHIFT = 1e-9


class Ridge(Penalised):
    """Least squares plus `alpha` times the sum of the squared standardised slopes."""

    name = "ridge"
    default_space = FrozenMap({"alpha": "tag(log, interval(1e-3, 1e5))"})

    def span(self, problem: Standardised) -> tuple[float, float]:
        return 1e3 * problem.moments.total, 1e-6 * problem.moments.total

    def slopes(self, problem: Standardised, alpha: float) -> Floats:
        shift = alpha / problem.moments.total
        if shift < _SAFE_SHIFT or not problem.c.any():
            return self.path(problem, np.array([alpha]))[0]
        # For one alpha, Cholesky's method costs a twentieth of the spectrum.
        shifted = problem.C.copy()
        shifted.flat[:: len(shifted) + 1] += shift
        factor = linalg.cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
        return linalg.cho_solve(factor, problem.c, check_finite=False)

    def path(self, problem: Standardised, alphas: Floats) -> Floats:
        return ridge_path(problem.C, problem.c, alphas / problem.moments.total)
