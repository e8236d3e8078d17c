"""Searches that add or remove one feature at a time."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from runner.config.settings import Between
from runner.core.context import Context
from runner.core.errors import InputError
from runner.core.results import Output
from runner.core.wording import counted
from runner.tabular.design import Design
from runner.tabular.models.base import TabularModel
from runner.tabular.models.ols import Ols
from runner.tabular.selection.base import Selected
from runner.tabular.selection.scope import Scope
from runner.tabular.selection.searching import CostedSearch
from runner.tabular.selection.steps import Direction, climb


class Greedy(CostedSearch):
    direction: ClassVar[Direction]
    patience: Annotated[int, Between(0)] | Literal["all"] = 0
    """How many steps in a row may fail to beat the best score; `all` walks the whole path."""

    def subsets(self, scope: Scope) -> int:
        free, steps = len(scope.free), self._steps(scope)
        return 1 + steps * free - steps * (steps - 1) // 2

    def fast_seconds(self, scope: Scope, folds: int) -> float:
        terms, steps = sum(scope.widths), self._steps(scope)
        fitted = terms * steps / max(len(scope.widths), 1)
        return steps * folds * (3e-4 + 1e-10 * terms * fitted**2)

    def select(self, design: Design, model: TabularModel, context: Context) -> Selected:
        problem = self.problem(design, model, context)
        patience = len(design.features) if self.patience == "all" else self.patience
        trail = climb(problem, self.direction, patience, context)
        how = f"the best of the {counted(trail.count, 'subset')} that {self.name} search tried"
        return problem.conclude(trail.finalists(), how, Output({"steps": trail.table()}))

    def _steps(self, scope: Scope) -> int:
        return scope.room


class Forward(Greedy):
    """Start with no features, and add the one that helps most."""

    name = direction = "forward"


class Backward(Greedy):
    """Start with every feature, and remove the one that is missed least."""

    name = direction = "backward"

    def scope(self, design: Design, model: TabularModel) -> Scope:
        rows, terms = len(design.y), len(design.terms)
        if terms > rows - 2 and (self.criterion != "cv" or isinstance(model, Ols)):
            raise InputError(
                f"selection=backward starts from all {terms:,} terms, which least squares cannot "
                f"judge on {rows:,} training rows. Use selection=forward or selection=stepwise."
            )
        return super().scope(design, model)

    def _steps(self, scope: Scope) -> int:
        return len(scope.free)


class Stepwise(Greedy):
    """Start with no features, and at each step add or remove whichever helps most."""

    name = "stepwise"
    direction = "both"

    def subsets(self, scope: Scope) -> int:
        """There is no useful bound, so this allows for twice the steps of forward search."""
        return 1 + self._steps(scope) * len(scope.free)

    def _steps(self, scope: Scope) -> int:
        return 2 * scope.room
