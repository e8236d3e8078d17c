"""The settings and cost estimates that the subset searches share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated

from foldwise.config.settings import Between, Columns, FoldCount, Positive
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.estimates import duration, size, time_on
from foldwise.core.fixes import Fix
from foldwise.core.wording import counted
from foldwise.tabular.design.base import Design, term_count
from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.selection.base import Selection
from foldwise.tabular.selection.costs import as_float, count_text, refit_seconds
from foldwise.tabular.selection.criteria import Criterion
from foldwise.tabular.selection.default_scoring import scoring_for
from foldwise.tabular.selection.problem import SubsetProblem
from foldwise.tabular.selection.refits import RefitScorer
from foldwise.tabular.selection.scoring import SearchRequest, SubsetScoring
from foldwise.tabular.selection.space import SearchSpace, search_space

_GRAM_BYTES = 4e9
"""The most memory that a search's Gram matrices may need before it is refused."""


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
    """A search whose number of subsets is known in advance, and that works with any model."""

    criterion: Criterion = "cv"
    """What scores a subset: the model's cross-validated loss, or a criterion of a linear fit."""
    folds: FoldCount = 5
    """How many inner folds `cv` uses."""
    time_limit: Positive = 3600
    """Refuse a run whose searches are estimated to take more seconds than this on one core."""

    def subsets(self, space: SearchSpace) -> int:
        """The most subsets of `space` that one search scores."""
        raise NotImplementedError

    def fast_seconds(self, space: SearchSpace, folds: int) -> float:
        """Estimate the time on one core to search `space` from the Gram matrices of `folds`
        folds."""
        raise NotImplementedError

    def space(self, design: Design, model: TabularModel) -> SearchSpace:
        """The subsets to search for `model`. Raises InputError if `design` cannot support the
        settings."""
        scoring_for(model, design.target).check_criterion(self.criterion)
        rows, terms = len(design.y), term_count(design.terms)
        if self.criterion == "cv" and self.folds > rows:
            fix = Fix.setting("selection.folds", rows)
            raise InputError(
                f"selection.folds={self.folds}, but a training set has only "
                f"{counted(rows, 'row')}. Set {fix} or fewer.",
                fix,
            )
        if (needed := 16 * (self.gram_count + 1) * terms**2) > _GRAM_BYTES:
            fix = Fix.setting("model", "lasso") + Fix.setting("selection", "none")
            raise InputError(
                f"selection={self.name} would need {size(needed)} for {terms:,} terms. "
                f"Use fewer columns, lower selection.folds, or use {fix}.",
                fix,
            )
        return search_space(design, self.criterion, self.always, self.max_size)

    @property
    def gram_count(self) -> int:
        """How many folds each subset is scored on."""
        return self.folds if self.criterion == "cv" else 1

    def plan(
        self, design: Design, model: TabularModel, fits: int, context: Context
    ) -> Mapping[str, str]:
        scoring, space = scoring_for(model, design.target), self.space(design, model)
        fast = scoring.is_fast(self.criterion)
        seconds = fits * self._seconds(design, scoring, space, fast)
        self.check_time_limit(space, seconds, fast)
        cores = context.jobs if self.parallel_inside() or not fast else min(context.jobs, fits)
        bound = "" if self.parallel_inside() else "up to "
        subsets = count_text(self.subsets(space), fits)
        return {
            "Subsets": f"{bound}{subsets}{'' if fast else ', refitted'}",
            "Estimated time": time_on(cores, seconds / cores),
        }

    def problem(self, design: Design, model: TabularModel, context: Context) -> SubsetProblem:
        """Set up the search of the training set `design`, with the scoring that `model` brings."""
        scoring, space = scoring_for(model, design.target), self.space(design, model)
        count = as_float(self.subsets(space))
        request = SearchRequest(design, context, space, self.criterion, self.folds, count)
        problem = scoring.problem(request)
        if isinstance(problem.scorer, RefitScorer) and scoring.is_fast(self.criterion):
            # The plan assumed the fast path, but these rows turned out to need refitting.
            self.check_time_limit(space, self._seconds(design, scoring, space, False), False)
        return problem

    def check_time_limit(self, space: SearchSpace, seconds: float, fast: bool) -> None:
        """Refuse a search whose estimated `seconds` on one core exceed the limit, whatever
        `jobs` is.

        `fast` says whether it avoids refitting, which decides the advice in the message.
        """
        if seconds <= self.time_limit:
            return
        ways = ["set selection.max_size", "use fewer features"]
        fixes = []
        if self.parallel_inside():
            fixes = [Fix.setting("selection", "best_subset"), Fix.setting("selection", "forward")]
            ways[:0] = [f"use {fixes[0]} (exact, by BIC) or {fixes[1]}"]
        if not fast:
            ways.append("search with a model such as ols, ridge, logistic or glm")
        raise InputError(
            f"selection={self.name} would score {count_text(self.subsets(space))} subsets of "
            f"{len(space.widths):,} features per search, which takes {duration(seconds)} on one "
            f"core in all. That is over selection.time_limit={self.time_limit:g} seconds. Raise "
            f"the limit, or {', or '.join(ways)}.",
            *fixes,
        )

    def _seconds(
        self, design: Design, scoring: SubsetScoring, space: SearchSpace, fast: bool
    ) -> float:
        """Estimate the time of one search on one core."""
        rows, terms = len(design.y), term_count(design.terms)
        if not fast:
            typical = terms * space.max_size // max(2 * len(space.widths), 1)
            fits = as_float(self.subsets(space)) * self.gram_count
            return refit_seconds(scoring.model, design, typical, fits)
        if (each := scoring.subset_seconds(design)) is not None:
            return as_float(self.subsets(space)) * self.gram_count * each
        grams = self.gram_count * terms * (rows * (1e-8 + 5e-11 * terms) + 5e-8 * terms)
        return grams + self.fast_seconds(space, self.gram_count)
