"""The settings and the costing that the subset searches share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated

from runner.config.settings import Between, Columns, FoldCount, Positive
from runner.core.context import Context
from runner.core.errors import InputError
from runner.core.wording import counted
from runner.tabular.design import Design
from runner.tabular.models.base import TabularModel
from runner.tabular.selection.base import Selection
from runner.tabular.selection.criteria import Criterion
from runner.tabular.selection.problem import Problem, has_fast_path, pose
from runner.tabular.selection.refits import Refits, fit_seconds
from runner.tabular.selection.scope import Scope, amount, duration, scope_of

_GRAM_BYTES = 4e9


class SubsetSearch(Selection):
    is_search = True

    max_size: Annotated[int, Between(0)] | None = None
    """The most features in a subset, counting those in `always`."""
    always: Columns = ()
    """Features that are in every subset."""

    def check(self, key: str) -> None:
        if self.max_size is not None and self.max_size < len(set(self.always)):
            raise InputError(
                f"{key}.max_size={self.max_size}, but {key}.always names "
                f"{counted(len(set(self.always)), 'feature')}. Raise max_size, which counts them."
            )


class CostedSearch(SubsetSearch):
    """A search whose work can be counted in advance, and that any model can drive."""

    criterion: Criterion = "cv"
    """What scores a subset: the model's cross-validated MSE, or a criterion of the OLS fit."""
    folds: FoldCount = 5
    """How many inner folds `cv` uses."""
    time_limit: Positive = 3600
    """Refuse a run whose searches are estimated to take more seconds than this on one core."""

    def subsets(self, scope: Scope) -> int:
        """The most subsets that one search scores."""
        raise NotImplementedError

    def fast_seconds(self, scope: Scope, folds: int) -> float:
        """One search from Gram matrices, on one core."""
        raise NotImplementedError

    def scope(self, design: Design, model: TabularModel) -> Scope:
        rows, terms = len(design.y), len(design.terms)
        if self.criterion == "cv" and self.folds > rows:
            raise InputError(
                f"selection.folds={self.folds}, but a training set has only "
                f"{counted(rows, 'row')}. Set selection.folds to {rows} or fewer."
            )
        if (needed := 16 * (self.gram_count + 1) * terms**2) > _GRAM_BYTES:
            raise InputError(
                f"selection={self.name} would need {needed / 1e9:,.0f} GB for {terms:,} terms. "
                "Use fewer columns, lower selection.folds, or use model=lasso with no selection."
            )
        return scope_of(design, self.criterion, self.always, self.max_size)

    @property
    def gram_count(self) -> int:
        return self.folds if self.criterion == "cv" else 1

    def plan(
        self, design: Design, model: TabularModel, fits: int, context: Context
    ) -> Mapping[str, str]:
        scope, fast = self.scope(design, model), has_fast_path(self.criterion, model)
        seconds = fits * self._seconds(design, model, scope, fast)
        self.afford(scope, seconds, fast)
        cores = context.jobs if self.parallel_inside() or not fast else min(context.jobs, fits)
        bound = "" if self.parallel_inside() else "up to "
        each = f" in each of {fits:,} searches" if fits > 1 else ""
        return {
            "Subsets": f"{bound}{amount(self.subsets(scope))}{each}{'' if fast else ', refitted'}",
            "Estimated time": f"{duration(seconds / cores)} on {counted(cores, 'core')}",
        }

    def problem(self, design: Design, model: TabularModel, context: Context) -> Problem:
        scope = self.scope(design, model)
        problem = pose(design, model, context, scope, self.criterion, self.folds, self.work(scope))
        if isinstance(problem.scorer, Refits):
            # The plan could not know that these rows would rule out the fast path.
            self.afford(scope, self._seconds(design, model, scope, False), False)
        return problem

    def work(self, scope: Scope) -> float:
        return float(min(self.subsets(scope), 10**100))

    def afford(self, scope: Scope, seconds: float, fast: bool) -> None:
        """The limit is on one core's time, so that the verdict is the same on every machine."""
        if seconds <= self.time_limit:
            return
        ways = ["set selection.max_size", "use fewer features"]
        if self.parallel_inside():
            ways[:0] = ["use selection=best_subset (exact, by BIC) or selection=forward"]
        if not fast:
            ways.append("search with model=ols or model=ridge")
        raise InputError(
            f"selection={self.name} would score {amount(self.subsets(scope))} subsets of "
            f"{len(scope.widths):,} features per search, which takes {duration(seconds)} on one "
            f"core in all. That is over selection.time_limit={self.time_limit:g} seconds. Raise "
            f"the limit, or {', or '.join(ways)}."
        )

    def _seconds(self, design: Design, model: TabularModel, scope: Scope, fast: bool) -> float:
        rows, terms = len(design.y), len(design.terms)
        if not fast:
            typical = terms * scope.cap // max(2 * len(scope.widths), 1)
            return self.work(scope) * self.gram_count * fit_seconds(model, rows, typical)
        grams = self.gram_count * terms * (rows * (1e-8 + 5e-11 * terms) + 5e-8 * terms)
        return grams + self.fast_seconds(scope, self.gram_count)
