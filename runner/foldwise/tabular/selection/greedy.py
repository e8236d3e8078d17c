"""The greedy selections, which add or remove one feature at a time."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from foldwise.config.settings import Between
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.results import Output
from foldwise.core.wording import counted
from foldwise.tabular.design.base import Design, term_count
from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.selection.base import Selected
from foldwise.tabular.selection.default_scoring import scoring_for
from foldwise.tabular.selection.greedy_search import Direction, greedy_search
from foldwise.tabular.selection.searching import CostedSearch
from foldwise.tabular.selection.space import SearchSpace


class Greedy(CostedSearch):
    direction: ClassVar[Direction]
    patience: Annotated[int, Between(0)] | Literal["all"] = 0
    """How many steps in a row may fail to beat the best score; `all` walks the whole path."""

    def subsets(self, space: SearchSpace) -> int:
        free, steps = len(space.free), self._steps(space)
        return 1 + steps * free - steps * (steps - 1) // 2

    def fast_seconds(self, space: SearchSpace, folds: int) -> float:
        terms, steps = sum(space.widths), self._steps(space)
        fitted = terms * steps / max(len(space.widths), 1)
        return steps * folds * (3e-4 + 1e-10 * terms * fitted**2)

    def select(self, design: Design, model: TabularModel, context: Context) -> Selected:
        problem = self.problem(design, model, context)
        patience = len(design.features) if self.patience == "all" else self.patience
        path = greedy_search(problem, self.direction, patience, context)
        how = f"the best of the {counted(path.count, 'subset')} that {self.name} search tried"
        return problem.conclude(path.finalists(), how, Output({"steps": path.table()}))

    def _steps(self, space: SearchSpace) -> int:
        """The number of steps that the cost estimate assumes."""
        return space.max_free


class Forward(Greedy):
    """Start with no features, and add the one that helps most."""

    name = direction = "forward"


class Backward(Greedy):
    """Start with every feature, and remove the one that is missed least."""

    name = direction = "backward"

    def space(self, design: Design, model: TabularModel) -> SearchSpace:
        rows, terms = len(design.y), term_count(design.terms)
        if terms > rows - 2 and (
            self.criterion != "cv" or scoring_for(model, design.target).is_unpenalised
        ):
            forward, stepwise = (
                Fix.setting("selection", "forward"),
                Fix.setting("selection", "stepwise"),
            )
            raise InputError(
                f"selection=backward starts from all {terms:,} terms, which cannot be judged "
                f"unpenalised on {rows:,} training rows. Use {forward} or {stepwise}.",
                forward,
                stepwise,
            )
        return super().space(design, model)

    def _steps(self, space: SearchSpace) -> int:
        return len(space.free)


class Stepwise(Greedy):
    """Start with no features, and at each step add or remove whichever helps most."""

    name = "stepwise"
    direction = "both"

    def subsets(self, space: SearchSpace) -> int:
        """An estimate, from twice the steps of a forward search. There is no useful upper bound."""
        return 1 + self._steps(space) * len(space.free)

    def _steps(self, space: SearchSpace) -> int:
        return 2 * space.max_free
