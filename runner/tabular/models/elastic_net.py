"""The elastic net, and what it shares with the lasso."""

from __future__ import annotations

from typing import Annotated

from runner.config.building import FrozenMap
from runner.config.settings import Between
from runner.core.arrays import Floats
from runner.core.lazy import np
from runner.tabular.design import Design
from runner.tabular.linear.elastic_path import descend
from runner.tabular.linear.standardised import Standardised
from runner.tabular.models.base import FittedLinear, FittedModel
from runner.tabular.models.penalised import Penalised

_TOLERANCE = 1e-10
_PATH_TOLERANCE = 1e-7
_SLIGHT = 1e-4


class Sparsifying(Penalised):
    @property
    def l1_share(self) -> float:
        return 1.0

    def chosen(self, fitted: FittedModel, design: Design) -> tuple[str, ...] | None:
        assert isinstance(fitted, FittedLinear)
        used = (design.terms[at].feature for at in np.flatnonzero(fitted.coefficients[1:]))
        return tuple(dict.fromkeys(used))

    def span(self, problem: Standardised) -> tuple[float, float]:
        share = self.l1_share
        top = (np.abs(problem.c).max(initial=0) or 1) / share if share else 1e3
        # The squared penalty does not scale with the target, so it needs a floor of its own.
        return top, _SLIGHT * min(top, 1 / (1 - share) if share < 1 else top)

    def slopes(self, problem: Standardised, alpha: float) -> Floats:
        return self._descend(problem, np.zeros(len(problem.c)), alpha, _TOLERANCE)

    def path(self, problem: Standardised, alphas: Floats) -> Floats:
        path = [np.zeros(len(problem.c))]
        for alpha in alphas:
            path.append(self._descend(problem, path[-1], alpha, _PATH_TOLERANCE))
        return np.array(path[1:])

    def _descend(self, problem: Standardised, b: Floats, alpha: float, tolerance: float) -> Floats:
        l1 = float(alpha * self.l1_share)
        return descend(problem, b, l1, float(alpha) - l1, tolerance)


class ElasticNet(Sparsifying):
    """Least squares with a mix of the lasso's penalty and ridge's."""

    name = "elastic_net"
    default_space = FrozenMap(
        {"alpha": "tag(log, interval(1e-5, 1e3))", "l1_ratio": "interval(0.0, 1.0)"}
    )
    l1_ratio: Annotated[float, Between(0, 1)] = 0.5
    """The lasso's share of the penalty."""

    @property
    def l1_share(self) -> float:
        return self.l1_ratio
