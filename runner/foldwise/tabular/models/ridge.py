"""Ridge regression."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

from foldwise.config.building import FrozenMap
from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.lazy import linalg, np
from foldwise.core.results import Output, aggregate_line
from foldwise.tabular.design.base import Design
from foldwise.tabular.glm.irls import Penalty
from foldwise.tabular.glm.path import PenalisedLikelihood
from foldwise.tabular.linear.ridge_path import ridge_path
from foldwise.tabular.linear.standardised import StandardisedMoments
from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.models.ols import Ols
from foldwise.tabular.models.penalised import FittedFamilyPath, FittedPath, Penalised
from foldwise.tabular.planning.shape import Shape
from foldwise.tabular.selection.gram.setup import GramScoring
from foldwise.tabular.selection.scoring import SubsetScoring
from foldwise.targets.base import Target

_SAFE_SHIFT = 1e-9
"""With a smaller penalty per row, Cholesky's method may fail, so the spectral path is used."""


class Ridge(Penalised):
    """Squared error or deviance, plus `alpha` times the sum of the squared standardised slopes."""

    name = "ridge"
    meaning = "a weighted sum of the features, with the weights held small"
    default_space = FrozenMap({"alpha": "tag(log, interval(1e-3, 1e5))"})

    def memory(self, shape: Shape) -> float:
        if shape.is_least_squares and shape.is_sparse:  # Lanczos's method needs no Gram matrix.
            return shape.design_bytes + 6e3 * shape.terms
        return super().memory(shape)

    def subset_scoring(self, target: Target) -> SubsetScoring | None:
        return _RidgeScoring(self, has_fast_cv=True, ols=Ols()) if target.is_least_squares else None

    def tuned_for_selection(self, design: Design, context: Context) -> tuple[TabularModel, Output]:
        fit = self.fit(design, context)
        if not isinstance(fit, FittedPath | FittedFamilyPath):  # `alpha` is a number already.
            return self, Output()
        line = aggregate_line(f"{fit.scores.alpha:.4g}, tuned on all features")
        return replace(fit.model, alpha=fit.scores.alpha), Output(summary={"Search alpha": line})

    def alpha_range(self, scaled: StandardisedMoments) -> tuple[float, float]:
        return 1e3 * scaled.moments.total, 1e-6 * scaled.moments.total

    def family_range(self, problem: PenalisedLikelihood) -> tuple[float, float]:
        return 1e3 * problem.curvature, (1e-3 if problem.is_wide else 1e-6) * problem.curvature

    def penalty(self, problem: PenalisedLikelihood, alpha: float) -> Penalty:
        return Penalty(0, alpha)

    def slopes(self, scaled: StandardisedMoments, alpha: float) -> Floats:
        shift = alpha / scaled.moments.total
        if shift < _SAFE_SHIFT or scaled.by_rows or not scaled.c.any():
            return self.path(scaled, np.array([alpha])).ravel()
        # For one alpha, Cholesky's method takes a twentieth of the time of an eigendecomposition.
        shifted = scaled.C.copy()
        shifted.flat[:: len(shifted) + 1] += shift
        factor = linalg.cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
        return np.asarray(linalg.cho_solve(factor, scaled.c, check_finite=False))

    def path(self, scaled: StandardisedMoments, alphas: Floats) -> Floats:
        return ridge_path(scaled.correlations, scaled.c, alphas / scaled.moments.total)


class _RidgeScoring(GramScoring):
    def alpha(self, tuned: TabularModel) -> float:
        return float(cast("Ridge", tuned).alpha)
