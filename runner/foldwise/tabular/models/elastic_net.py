"""The elastic net, and what it shares with the lasso."""

from __future__ import annotations

import math
from typing import Annotated, Literal

from foldwise.config.building import FrozenMap
from foldwise.config.settings import Between
from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Design
from foldwise.tabular.glm.fitted import FittedGeneralised
from foldwise.tabular.glm.irls import Penalty
from foldwise.tabular.glm.path import PenalisedLikelihood
from foldwise.tabular.linear.elastic_path import elastic_path, solve_elastic_net
from foldwise.tabular.linear.standardised import StandardisedMoments
from foldwise.tabular.models.base import FittedLinear, FittedModel
from foldwise.tabular.models.penalised import Penalised

_TOLERANCE = 1e-10
"""The convergence tolerance of a final fit, relative to the target's standard deviation."""
_PATH_TOLERANCE = 1e-7
"""A looser one for the fits along a path, which only choose alpha."""
_ALPHA_MIN_RATIO = 1e-4
"""The smallest alpha of a path, as a share of the largest. glmnet has the same default."""


class L1Penalised(Penalised):
    scale_target: bool | Literal["auto"] = "auto"
    """Whether alpha applies to the target scaled to variance 1, so that it means the same in any
    units. `auto` does so only for the elastic net's default path, where units would alter the mix
    of penalties."""

    @property
    def l1_share(self) -> float:
        return 1.0

    def chosen(self, fitted: FittedModel, design: Design) -> tuple[str, ...] | None:
        assert isinstance(fitted, FittedLinear | FittedGeneralised)
        is_used = np.atleast_2d(fitted.coefficients)[:, 1:].any(axis=0)
        used = (design.terms[position].feature for position in np.flatnonzero(is_used))
        return tuple(dict.fromkeys(used))

    def alpha_range(self, scaled: StandardisedMoments) -> tuple[float, float]:
        share = self.l1_share
        largest = np.abs(scaled.c).max(initial=0) / self._unit(scaled)
        top = (largest or 1) / share if share else 1e3
        # The path must also go low enough for the L2 part of the penalty to be negligible.
        return top, _ALPHA_MIN_RATIO * min(top, 1 / (1 - share) if share < 1 else top)

    def family_range(self, problem: PenalisedLikelihood) -> tuple[float, float]:
        unit = self.penalty(problem, 1.0)
        top = (
            (problem.l1_max or unit.l1) / unit.l1 if unit.l1 else 1e3 * problem.curvature / unit.l2
        )
        # With more terms than rows, a very small penalty only overfits, so stop sooner.
        bottom = top * (100 * _ALPHA_MIN_RATIO if problem.is_wide else _ALPHA_MIN_RATIO)
        return top, min(
            bottom, 100 * _ALPHA_MIN_RATIO * problem.curvature / unit.l2
        ) if unit.l2 else bottom

    def penalty(self, problem: PenalisedLikelihood, alpha: float) -> Penalty:
        size = problem.likelihood.start_deviance if self.scale_target is True else problem.total
        return Penalty(alpha * size * self.l1_share, alpha * size * (1 - self.l1_share))

    def slopes(self, scaled: StandardisedMoments, alpha: float) -> Floats:
        (l1, l2), tolerance = self._parts(scaled), _TOLERANCE * math.sqrt(scaled.variance)
        start = np.zeros(len(scaled.c))
        return solve_elastic_net(scaled.C, scaled.c, start, alpha * l1, alpha * l2, tolerance)

    def path(self, scaled: StandardisedMoments, alphas: Floats) -> Floats:
        (l1, l2), tolerance = self._parts(scaled), _PATH_TOLERANCE * math.sqrt(scaled.variance)
        return elastic_path(scaled.C, scaled.c, alphas * l1, alphas * l2, tolerance)

    def _parts(self, scaled: StandardisedMoments) -> Penalty:
        """Return the L1 and L2 penalties at an alpha of 1, under squared error."""
        return Penalty(self.l1_share * self._unit(scaled), 1.0 - self.l1_share)

    def _unit(self, scaled: StandardisedMoments) -> float:
        """Return the target's standard deviation if alpha applies to the scaled target, else 1."""
        return (math.sqrt(scaled.variance) or 1.0) if self._scales_target else 1.0

    @property
    def _scales_target(self) -> bool:
        is_own_path = self.alpha == "auto" and not self.alphas and self.l1_share < 1
        return is_own_path if self.scale_target == "auto" else bool(self.scale_target)

    @property
    def alpha_units(self) -> str:
        return " with model.scale_target=true" if self._scales_target else ""


class ElasticNet(L1Penalised):
    """A linear model with a mix of the lasso's penalty and ridge's."""

    name = "elastic_net"
    meaning = "a weighted sum of the features, with weak ones shrunk or dropped"
    default_space = FrozenMap(
        {
            "alpha": "tag(log, interval(1e-5, 10.0))",
            "l1_ratio": "interval(0.0, 1.0)",
            "scale_target": "choice(true)",
        }
    )
    l1_ratio: Annotated[float, Between(0, 1)] = 0.5
    """The lasso's share of the penalty."""

    @property
    def l1_share(self) -> float:
        return self.l1_ratio
