"""How a model's subsets are scored: the base class, which refits the model for each subset."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, get_args

from foldwise.core.arrays import Flags, Floats
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.subdesigns import inner_designs
from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.selection.criteria import Criterion, ScoreFormula
from foldwise.tabular.selection.problem import Outcome, SubsetProblem
from foldwise.tabular.selection.refits import NOMINAL_FIT_SECONDS, RefitScorer
from foldwise.tabular.selection.space import SearchSpace

ALL_CRITERIA: tuple[Criterion, ...] = get_args(Criterion)


class SearchRequest(NamedTuple):
    """What a search asks to have scored on one training set."""

    design: Design
    context: Context
    space: SearchSpace
    criterion: Criterion
    folds: int = 1
    """The number of inner folds, if the criterion is `cv`."""
    subsets: float = float("inf")
    """About how many subsets will be scored, which tells whether refitting is affordable."""


@dataclass(frozen=True)
class SubsetScoring:
    """Scores subsets by cross-validating `model`, which works for any model and any target.

    A model that has a faster way, or an in-sample criterion or significance tests of its own,
    returns a subclass from `TabularModel.subset_scoring`.
    """

    criteria: ClassVar[tuple[Criterion, ...]] = ("cv",)
    """The values of `selection.criterion` that `problem` supports."""
    has_bounds: ClassVar[bool] = False
    """Whether it implements `branch_and_bound`. If not, `best_subset` enumerates the subsets."""

    model: TabularModel
    has_fast_cv: bool = False
    """Whether it cross-validates a subset without calling `model.fit`."""
    is_unpenalised: bool = False
    """Whether the model needs more rows than terms, as a fit with no penalty does."""

    def check_criterion(self, criterion: Criterion) -> None:
        """Raise InputError if `criterion` is not one of `criteria`."""
        if criterion not in self.criteria:
            fix = Fix.setting("selection", "forward")
            fix += Fix.setting("selection.criterion", self.criteria[0])
            raise InputError(
                f"model={self.model.name} cannot score subsets of this target by {criterion}. Use "
                f"{fix}.",
                fix,
            )

    def is_fast(self, criterion: Criterion) -> bool:
        """Whether subsets are scored by `criterion` without calling `model.fit`."""
        return criterion != "cv" or self.has_fast_cv

    def subset_seconds(self, design: Design) -> float | None:
        """Estimate the time to score one subset of `design` on one fold, when `is_fast`.

        None means that the scores come from Gram matrices, which the searches cost themselves.
        """
        return NOMINAL_FIT_SECONDS

    def problem(self, request: SearchRequest) -> SubsetProblem:
        """Build the scorers and the criterion's formula for the search in `request`."""
        design, context, space, criterion, folds, _ = request
        pairs = inner_designs(design, folds, context)
        refits, output = RefitScorer.of(self.model, design, pairs, context)
        formula = ScoreFormula(np.empty(0), np.empty(0), False, 0.0, 0.0)
        whole = refits.in_sample(design)
        return SubsetProblem(
            design, space, criterion, formula, refits, whole, output, error_name="loss"
        )

    def branch_and_bound(
        self, problem: SubsetProblem, every_size: bool, time_limit: float, context: Context
    ) -> Outcome:
        """Find the best subset of `problem` and, with `every_size`, the best of each size.

        The search stops after `time_limit` seconds. `context` runs its work and records it.
        """
        raise NotImplementedError

    def p_values(self, design: Design, context: Context) -> tuple[Floats, Flags]:
        """Test each term of `design`, for `selection=pvalue`.

        Returns the p-values, and flags for the terms that have a slope but cannot be tested.
        """
        fix = Fix.setting("selection", "forward")
        raise InputError(
            f"selection=pvalue needs significance tests, which model={self.model.name} does not "
            f"have for this target. Use {fix}.",
            fix,
        )
