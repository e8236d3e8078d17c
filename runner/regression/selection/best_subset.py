"""The exact best subset, without scoring them all."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from runner.config.settings import Positive
from runner.context import Context
from runner.errors import counted
from runner.regression.design import Design
from runner.regression.models.base import RegressionModel
from runner.regression.selection.base import Selected
from runner.regression.selection.criteria import InSample
from runner.regression.selection.grams import Grams, Subset
from runner.regression.selection.problem import Problem, pose
from runner.regression.selection.scope import Scope, amount, duration, scope_of
from runner.regression.selection.searching import SubsetSearch
from runner.regression.selection.shards import Census, Layout
from runner.regression.selection.steps import climb
from runner.regression.selection.tally import Scale, contenders
from runner.results import Finding, Output

_BOUND_TERMS = 400
"""Past this many terms the tableaus would take gigabytes."""
_LISTING_SECONDS = 3
"""What scoring every small subset may take where bounds are of no use and `max_size` is not set."""


class BestSubset(SubsetSearch):
    """Branch and bound for the least-squares fit that is best by a criterion."""

    name = "best_subset"
    criterion: InSample = "bic"
    """What chooses between sizes."""
    every_size: bool = True
    """Whether to find the best of each size too. The overall best alone is quicker to prove."""
    time_limit: Positive = 3600
    """The seconds after which each search returns its best so far, marked as not proven."""

    def spreads(self) -> bool:
        return True

    def plan(
        self, design: Design, model: RegressionModel, fits: int, context: Context
    ) -> Mapping[str, str]:
        scope = scope_of(design, self.criterion, self.always, self.max_size)
        each = f" in each of {fits:,} searches" if fits > 1 else ""
        if _can_bound(design):
            # The effort depends on the data. Forty features take milliseconds, and sixty, seconds.
            seconds = 0.02 * 1.45 ** min(len(scope.free) - 40, 100)
            seconds = min(seconds, 2e-6 * min(scope.count, 10**100))
            how, caveat = "most ruled out by bounds", " (a rough guess)"
        else:
            listed = self._listed(scope)
            seconds = Layout.of(listed, 1).total_seconds()
            how, caveat = f"all scored up to size {listed.cap:,}", ""
        total = fits * min(seconds / context.jobs, self.time_limit)
        return {
            "Subsets": f"{amount(scope.count)}{each}, {how}",
            "Estimated time": f"{duration(total)} on {counted(context.jobs, 'core')}{caveat}",
        }

    def select(self, design: Design, model: RegressionModel, context: Context) -> Selected:
        scope = scope_of(design, self.criterion, self.always, self.max_size)
        problem = pose(design, model, context, scope, self.criterion, 1, float("inf"))
        grams = problem.scorer
        assert isinstance(grams, Grams)
        search = self._bounded if _can_bound(design) else self._enumerated
        subsets, effort, doubt = search(problem, grams, context)
        scores = dict(
            zip(ordered := sorted(subsets), problem.scores(ordered).tolist(), strict=True)
        )
        # This sheds an aliased feature that ties, and improves on a search that was cut short.
        polished = climb(problem, "both", 0, context, problem.ranked(scores)[0])
        scores[polished.best] = polished.best_score
        if doubt:
            output = Output(
                findings=[Finding("not_proven", f"The subset is not proven best: {doubt}")]
            )
            return problem.conclude(scores, f"the best found ({effort}), not proven", output)
        how = f"proven the best of {amount(scope.count)} subsets ({effort})"
        return problem.conclude(scores, how, Output())

    def _bounded(
        self, problem: Problem, grams: Grams, context: Context
    ) -> tuple[set[Subset], str, str]:
        from runner.regression.selection.kernels.branching import branch_and_bound

        outcome = branch_and_bound(problem, grams, self.every_size, self.time_limit, context)
        doubt = (
            f"the search stopped at selection.time_limit={self.time_limit:g} seconds. Raise the "
            f"limit, set selection.{'every_size=false' if self.every_size else 'max_size'}, or use "
            "fewer features."
        )
        return outcome.subsets, counted(outcome.nodes, "node"), "" if outcome.finished else doubt

    def _enumerated(
        self, problem: Problem, grams: Grams, context: Context
    ) -> tuple[set[Subset], str, str]:
        scope = self._listed(problem.scope)
        census = Census(Layout.of(scope, 1, grams), grams, problem.formula, Scale(0.0, 0.0, 0.0), 1)
        subsets, doubt = set(contenders(census.run(context), 1)), ""
        if scope.cap < problem.scope.cap:
            subsets |= set(climb(problem, "forward", problem.scope.cap, context).finalists())
            doubt = (
                f"bounds are of no use with {len(problem.design.terms):,} terms and "
                f"{len(problem.design.y):,} rows, so sizes above {scope.cap:,} were searched "
                f"greedily. Set selection.max_size={scope.cap}, or use fewer features."
            )
        return subsets, f"{scope.count:,} scored", doubt

    def _listed(self, scope: Scope) -> Scope:
        """The sizes at which there is time to score every subset."""
        seconds = min(
            self.time_limit, _LISTING_SECONDS if self.max_size is None else self.time_limit
        )
        for cap in range(len(scope.always), scope.cap):
            if Layout.of(replace(scope, cap=cap + 1), 1).total_seconds() > seconds:
                return replace(scope, cap=cap)
        return scope


def _can_bound(design: Design) -> bool:
    """A bound is the RSS of a larger subset, and that is zero while terms outnumber rows."""
    return len(design.terms) <= min(len(design.y) - 2, _BOUND_TERMS)
