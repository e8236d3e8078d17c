"""Finding the exact best subset by branch and bound, without scoring every subset."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from foldwise.config.settings import Positive
from foldwise.core.context import Context
from foldwise.core.estimates import duration, time_on
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output, aggregate_line
from foldwise.core.wording import counted
from foldwise.tabular.design.base import Design, term_count
from foldwise.tabular.linear.factor import has_precise_subsets
from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.selection.base import Selected
from foldwise.tabular.selection.costs import as_float, count_text
from foldwise.tabular.selection.criteria import InSample
from foldwise.tabular.selection.default_scoring import scoring_for
from foldwise.tabular.selection.distribution import ScoreBins, best_scores
from foldwise.tabular.selection.enumeration import SubsetEnumerator, SubsetTree
from foldwise.tabular.selection.gram.elimination import cholesky_inverse, independent_terms
from foldwise.tabular.selection.gram.perspective import even_share
from foldwise.tabular.selection.gram.scorer import GramScorer
from foldwise.tabular.selection.greedy_search import greedy_search
from foldwise.tabular.selection.problem import SubsetProblem
from foldwise.tabular.selection.scoring import SearchRequest, SubsetScoring
from foldwise.tabular.selection.searching import SubsetSearch
from foldwise.tabular.selection.space import SearchSpace, Subset, search_space, toggled

_BOUND_TERMS = 400
"""The most terms for branch and bound. With more, the swept matrices would take gigabytes."""
_ENUMERATION_SECONDS = 3
"""The time budget for enumerating small subsets, when bounds cannot be used and `max_size` is
not set."""
_NODE_SECONDS = 2e-6
"""The approximate time of one least-squares node. It is used only for the plan's worst case."""
_BRIEF_SECONDS = 10
"""The plan mentions the worst case only if it is longer than this."""
_EASY_FEATURES, _EASY_LIKELIHOOD_FEATURES = 40, 14
"""The most features for which `every_size: auto` proves the best subset of every size, for least
squares and for generalised linear models."""
_SIZE_SECONDS = 1.0
"""With more features, the estimated work that `auto` spends on proving every size for least
squares."""


class _Found(NamedTuple):
    """The candidate subsets from a search, and how much has been proven about them."""

    subsets: set[Subset]
    effort: str
    """The amount of work in words, such as `1,200 nodes`."""
    doubt: Finding | None = None
    """Why the overall best is not proven, or None if it is."""
    sizes_proven: bool = False


class BestSubset(SubsetSearch):
    """Branch and bound for the linear or generalised linear fit that is best by a criterion."""

    name = "best_subset"
    criterion: InSample = "bic"
    """The criterion that compares subsets of different sizes."""
    every_size: bool | Literal["auto"] = "auto"
    """Whether to prove the best of each size too. Past 40 features, `auto` tries only briefly.
    For classes and families it does so up to 14 features."""
    time_limit: Positive = 3600
    """The seconds after which each search returns its best so far, marked as not proven."""

    def parallel_inside(self) -> bool:
        return True

    def plan(
        self, design: Design, model: TabularModel, fits: int, context: Context
    ) -> Mapping[str, str]:
        scoring, space = self._setup(design, model)
        each = scoring.subset_seconds(design)
        if _can_bound(design, scoring):
            how = "most ruled out by bounds"
            # In the worst case nothing is pruned, and each subset costs a node or a fit.
            worst = (each or _NODE_SECONDS) * as_float(space.count)
            usual = min(self._usual_seconds(space, design, each), worst)
        else:
            listed = self._enumerable(space, each)
            how = f"all scored up to size {listed.max_size:,}"
            usual = worst = _enumeration_seconds(listed, each)
        usual, worst = (fits * min(own / context.jobs, self.time_limit) for own in (usual, worst))
        estimate = time_on(context.jobs, usual)
        if _can_bound(design, scoring) and worst > _BRIEF_SECONDS:
            estimate += f" as a rough guess: it may take far less, or up to {duration(worst)}"
        return {"Subsets": f"{_count(space, fits)}, {how}", "Estimated time": estimate}

    def _usual_seconds(
        self, space: SearchSpace, design: Design, fit_seconds: float | None
    ) -> float:
        """Estimate one typical search on one core, from curves fitted to timings on generated
        tables."""
        features = min(len(space.free), _BOUND_TERMS)
        if fit_seconds is not None:
            return 10 * fit_seconds * (1.45 if self.every_size is True else 1.2) ** features
        sizes = 0.03 * 1.3 ** (features - _EASY_FEATURES)
        if self.every_size is True:
            return sizes
        collinearity = _collinearity(design) if features > _EASY_FEATURES else 0
        best = (0.02 + 5e-8 * features**3) * math.exp(
            features * collinearity * (1 + collinearity) / 20
        )
        return best + (min(sizes, _SIZE_SECONDS) if self.every_size == "auto" else 0)

    def select(self, design: Design, model: TabularModel, context: Context) -> Selected:
        scoring, space = self._setup(design, model)
        request = SearchRequest(design, context, space, self.criterion, 1, as_float(space.count))
        problem = scoring.problem(request)
        if not problem.has_bounds:  # The scoring has found it affordable to refit every subset.
            found = self._enumerated(problem, problem.space, context)
        elif _can_bound(design, scoring):
            found = self._bounded(scoring, problem, context)
        else:
            affordable = self._enumerable(problem.space, problem.scorer.subset_seconds)
            found = self._enumerated(problem, affordable, context)
        subsets, effort, doubt, sizes_proven = found
        if not sizes_proven:
            path = greedy_search(problem, "forward", space.max_size, context).steps
            subsets |= {toggled(step.subset, step.taken) for step in path if step.taken is not None}
        ordered = sorted(filter(space.allows, subsets))
        scores = dict(zip(ordered, problem.scores(ordered).tolist(), strict=True))
        # Stepwise moves drop a feature that adds nothing, and improve a search that was cut short.
        polished = greedy_search(problem, "both", 0, context, problem.ranked(scores)[0])
        scores[polished.best] = polished.best_score
        steps = {"steps": greedy_search(problem, "forward", 0, context).table()}
        is_refitted = not problem.has_bounds
        if doubt or not (problem.is_precise and (is_refitted or has_precise_subsets(design))):
            how = f"the best found ({effort}), not proven"
            return problem.conclude(scores, how, Output(steps, [doubt] if doubt else []))
        sizes = "the best found, not proven; selection.every_size=true proves them, slowly"
        line = aggregate_line("proven", "sizes_proven") if sizes_proven else aggregate_line(sizes)
        output = Output(steps, [], {"Best of each size": line})
        how = f"proven the best of {_count(space)} subsets ({effort})"
        return problem.conclude(scores, how, output)

    def _setup(self, design: Design, model: TabularModel) -> tuple[SubsetScoring, SearchSpace]:
        scoring = scoring_for(model, design.target)
        scoring.check_criterion(self.criterion)
        return scoring, search_space(design, self.criterion, self.always, self.max_size)

    def _bounded(self, scoring: SubsetScoring, problem: SubsetProblem, context: Context) -> _Found:
        """Search by branch and bound."""
        auto, limit = self.every_size == "auto", self.time_limit
        fits_each_subset = problem.scorer.subset_seconds is not None
        easy = _EASY_LIKELIHOOD_FEATURES if fits_each_subset else _EASY_FEATURES
        sizes = len(problem.space.free) <= easy if auto else bool(self.every_size)
        subsets, nodes, done = scoring.branch_and_bound(problem, sizes, limit, context)
        if not done:
            doubt = AggregateFinding(
                "not_proven",
                "The subset is not proven best: the search stopped at selection.time_limit="
                "{seconds:g} seconds. Raise the limit, set {setting}, or use fewer features.",
                seconds=limit,
                setting="selection.every_size=false" if sizes else "selection.max_size",
            )
            return _Found(subsets, counted(nodes, "node"), doubt)
        if auto and not sizes and not fits_each_subset:
            from foldwise.tabular.selection.gram.branching import branch_and_bound

            # Limit the work: sizes far from the best can take thousands of times longer to prove.
            more = branch_and_bound(problem, True, limit, _SIZE_SECONDS, context.within("sizes"))
            subsets, nodes, sizes = subsets | more.subsets, nodes + more.nodes, more.finished
        return _Found(subsets, counted(nodes, "node"), None, sizes)

    def _enumerated(self, problem: SubsetProblem, space: SearchSpace, context: Context) -> _Found:
        """Score every subset in `space`, which may stop short of the problem's largest size."""
        tree, bins = SubsetTree.of(space, 1, problem.scorer), ScoreBins(0.0, 0.0, 0.0)
        enumerator = SubsetEnumerator(tree, problem.scorer, problem.formula, bins, 1)
        subsets, effort = set(best_scores(enumerator.run(context), 1)), f"{space.count:,} scored"
        if space.max_size == problem.space.max_size:
            return _Found(subsets, effort, None, True)
        doubt = AggregateFinding(
            "not_proven",
            "The subset is not proven best: bounds are of no use with {term_count} terms and "
            "{rows} rows, so sizes above {size} were searched greedily. Set "
            "{fix}, or use fewer features.",
            fix=Fix.setting("selection.max_size", space.max_size),
            term_count=term_count(problem.design.terms),
            rows=len(problem.design.y),
            size=space.max_size,
        )
        return _Found(subsets, effort, doubt)

    def _enumerable(self, space: SearchSpace, each: float | None) -> SearchSpace:
        """Lower the size limit until there is time to score every subset, at `each` seconds
        apiece."""
        seconds = min(self.time_limit, _ENUMERATION_SECONDS if self.max_size is None else np.inf)
        for size in range(len(space.always), space.max_size):
            if _enumeration_seconds(replace(space, max_size=size + 1), each) > seconds:
                return replace(space, max_size=size)
        return space


def _collinearity(design: Design) -> float:
    """Measure collinearity, as the terms per row at which independent random terms would be as
    collinear."""
    gram = GramScorer.of(design, [(design, design)], intercept=True).train[0]
    share = even_share(cholesky_inverse(independent_terms(gram)[1]))
    return ((1 - share) / (1 + share)) ** 2


def _count(space: SearchSpace, searches: int = 1) -> str:
    """The number of subsets in words."""
    text = count_text(space.count, searches)
    return f"fewer than {text}" if space.branches is None else text


def _enumeration_seconds(space: SearchSpace, each: float | None) -> float:
    """Estimate the time to score every subset: at `each` seconds apiece, or from Gram matrices
    if None."""
    return SubsetTree.of(space, 1).total_seconds() if each is None else each * as_float(space.count)


def _can_bound(design: Design, scoring: SubsetScoring) -> bool:
    """Whether bounds can prune. Each is a larger subset's error, which is 0 if terms outnumber
    rows."""
    return scoring.has_bounds and term_count(design.terms) <= min(len(design.y) - 2, _BOUND_TERMS)
