"""The exact best subset, without scoring them all."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from runner.config.settings import Positive
from runner.core.context import Context
from runner.core.messages import Finding
from runner.core.results import Output
from runner.core.wording import counted
from runner.tabular.design import Design
from runner.tabular.models.base import TabularModel
from runner.tabular.selection.base import Selected
from runner.tabular.selection.criteria import InSample
from runner.tabular.selection.grams import Grams, Subset, toggled
from runner.tabular.selection.problem import Problem, pose
from runner.tabular.selection.scope import Scope, amount, duration, scope_of
from runner.tabular.selection.searching import SubsetSearch
from runner.tabular.selection.shards import Census, Layout
from runner.tabular.selection.steps import climb
from runner.tabular.selection.tally import Scale, contenders

_BOUND_TERMS = 400
"""Past this many terms the tableaus would take gigabytes."""
_LISTING_SECONDS = 3
"""What scoring every small subset may take where bounds are of no use and `max_size` is not set."""
_EASY_FEATURES, _SIZE_NODES = 40, 1_000_000


class _Found(NamedTuple):
    subsets: set[Subset]
    effort: str
    doubt: str = ""
    """Why the overall best is not proven."""
    sizes_proven: bool = False


class BestSubset(SubsetSearch):
    """Branch and bound for the least-squares fit that is best by a criterion."""

    name = "best_subset"
    criterion: InSample = "bic"
    """What chooses between sizes."""
    every_size: bool | Literal["auto"] = "auto"
    """Whether to prove the best of each size too. Past 40 features, `auto` tries only briefly."""
    time_limit: Positive = 3600
    """The seconds after which each search returns its best so far, marked as not proven."""

    def parallel_inside(self) -> bool:
        return True

    def plan(
        self, design: Design, model: TabularModel, fits: int, context: Context
    ) -> Mapping[str, str]:
        scope = scope_of(design, self.criterion, self.always, self.max_size)
        each = f" in each of {fits:,} searches" if fits > 1 else ""
        if _can_bound(design):
            growth = 1.45 if self.every_size is True else 1.2
            seconds = 0.2 * growth ** min(len(scope.free) - _EASY_FEATURES, 100)
            seconds = min(seconds, 2e-6 * min(scope.count, 10**100))
            how, caveat = "most ruled out by bounds", ", but it depends greatly on the data"
        else:
            listed = self._listed(scope)
            seconds = Layout.of(listed, 1).total_seconds()
            how, caveat = f"all scored up to size {listed.cap:,}", ""
        total = fits * min(seconds / context.jobs, self.time_limit)
        return {
            "Subsets": f"{amount(scope.count)}{each}, {how}",
            "Estimated time": f"{duration(total)} on {counted(context.jobs, 'core')}{caveat}",
        }

    def select(self, design: Design, model: TabularModel, context: Context) -> Selected:
        scope = scope_of(design, self.criterion, self.always, self.max_size)
        problem = pose(design, model, context, scope, self.criterion, 1, float("inf"))
        grams = problem.scorer
        assert isinstance(grams, Grams)
        search = self._bounded if _can_bound(design) else self._enumerated
        subsets, effort, doubt, sizes_proven = search(problem, grams, context)
        if not sizes_proven:
            path = climb(problem, "forward", scope.cap, context).steps
            subsets |= {toggled(step.subset, step.taken) for step in path if step.taken is not None}
        ordered = sorted(subsets)
        scores = dict(zip(ordered, problem.scores(ordered).tolist(), strict=True))
        # This sheds an aliased feature that ties, and improves on a search that was cut short.
        polished = climb(problem, "both", 0, context, problem.ranked(scores)[0])
        scores[polished.best] = polished.best_score
        if doubt:
            finding = Finding("not_proven", f"The subset is not proven best: {doubt}")
            how = f"the best found ({effort}), not proven"
            return problem.conclude(scores, how, Output(findings=[finding]))
        sizes = "the best found, not proven; selection.every_size=true proves them, slowly"
        output = Output(summary={"Best of each size": "proven" if sizes_proven else sizes})
        how = f"proven the best of {amount(scope.count)} subsets ({effort})"
        return problem.conclude(scores, how, output)

    def _bounded(self, problem: Problem, grams: Grams, context: Context) -> _Found:
        from runner.tabular.selection.kernels.branching import branch_and_bound

        auto, limit = self.every_size == "auto", self.time_limit
        sizes = len(problem.scope.free) <= _EASY_FEATURES if auto else bool(self.every_size)
        subsets, nodes, done = branch_and_bound(problem, grams, sizes, limit, sys.maxsize, context)
        if not done:
            doubt = (
                f"the search stopped at selection.time_limit={limit:g} seconds. Raise the limit, "
                f"set selection.{'every_size=false' if sizes else 'max_size'}, or use fewer "
                "features."
            )
            return _Found(subsets, counted(nodes, "node"), doubt)
        if auto and not sizes:
            # The sizes far from the best can take thousands of times longer than the best itself.
            more = branch_and_bound(
                problem, grams, True, limit, _SIZE_NODES, context.within("sizes")
            )
            subsets, nodes, sizes = subsets | more.subsets, nodes + more.nodes, more.finished
        return _Found(subsets, counted(nodes, "node"), "", sizes)

    def _enumerated(self, problem: Problem, grams: Grams, context: Context) -> _Found:
        scope = self._listed(problem.scope)
        census = Census(Layout.of(scope, 1, grams), grams, problem.formula, Scale(0.0, 0.0, 0.0), 1)
        subsets, effort = set(contenders(census.run(context), 1)), f"{scope.count:,} scored"
        if scope.cap == problem.scope.cap:
            return _Found(subsets, effort, "", True)
        doubt = (
            f"bounds are of no use with {len(problem.design.terms):,} terms and "
            f"{len(problem.design.y):,} rows, so sizes above {scope.cap:,} were searched "
            f"greedily. Set selection.max_size={scope.cap}, or use fewer features."
        )
        return _Found(subsets, effort, doubt)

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
