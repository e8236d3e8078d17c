"""The boosting problem of a target that brings its own `Objective`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from foldwise.core.arrays import Floats, Integers
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Design
from foldwise.tabular.learners.base import GAUSSIAN, Problem, ResponseScale
from foldwise.targets.objective import Objective


@dataclass(frozen=True)
class OwnLossProblem(Problem):
    """Its response is all zeros, so the margins start at zero and only the objective moves them."""

    design: Design

    @classmethod
    def of(cls, design: Design, context: Context) -> OwnLossProblem:
        zeros, weights = np.zeros(len(design.y)), design.row_weights / design.row_weights.mean()
        fields = design.encoded, design.terms, ResponseScale(GAUSSIAN), zeros, weights
        return cls(*fields, [], False, context.seed, design)

    def loss(self, rows: Integers, margins: Floats) -> float:
        own = self._tested if rows is self.tested else self._objective(rows)
        return own.loss(margins[:, 0])

    def removable(self, loss: float) -> float:
        """No perfect loss is known. Near its minimum, a loss is about half its total curvature."""
        return float(self._tested.derivatives(np.zeros(len(self.tested)))[1].sum()) / 2

    def derivatives(self, rows: Integers) -> Callable[[Floats], tuple[Floats, Floats]]:
        objective = self._objective(rows)
        # The limits on a leaf count rows, so an average row is given a curvature of 1.
        unit = objective.derivatives(np.zeros(len(rows)))[1].mean() or 1

        def scaled(margins: Floats) -> tuple[Floats, Floats]:
            gradient, curvature = objective.derivatives(margins.ravel().astype(float))
            return gradient / unit, curvature / unit

        return scaled

    @cached_property
    def _tested(self) -> Objective:
        return self._objective(self.tested)

    def _objective(self, rows: Integers) -> Objective:
        return self.design.target.objective(self.design.y[rows], self.weights[rows])
