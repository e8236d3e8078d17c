"""Exhaustive search, which scores every subset and reports the distribution of the scores."""

from __future__ import annotations

from itertools import compress

from foldwise.core.arrays import Arrays, Flags
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.results import Output, Table, aggregate_line
from foldwise.tabular.design.base import Design
from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.selection.base import Selected
from foldwise.tabular.selection.criteria import criterion_values
from foldwise.tabular.selection.distribution import ScoreBins, best_scores, score_tables, summarise
from foldwise.tabular.selection.enumeration import SubsetEnumerator, SubsetTree
from foldwise.tabular.selection.greedy_search import GreedyPath, greedy_search
from foldwise.tabular.selection.problem import TOP_COUNT, SubsetProblem
from foldwise.tabular.selection.refits import RefitScorer
from foldwise.tabular.selection.searching import CostedSearch
from foldwise.tabular.selection.space import SearchSpace

_STORED = 1 << 16
"""Up to this many subsets (16 features), every score is stored in all_subsets.csv."""
_SAMPLE = 64
"""How many random subsets are scored to choose the range of the histogram."""


class Exhaustive(CostedSearch):
    """Score every subset, and keep the best."""

    name = "exhaustive"

    def parallel_inside(self) -> bool:
        return True

    def space(self, design: Design, model: TabularModel) -> SearchSpace:
        space = super().space(design, model)
        if space.branches is None:
            fix = Fix.setting("selection", "stepwise")
            raise InputError(
                f"selection=exhaustive cannot list the subsets of {len(space.widths):,} features "
                f"with so many powers and interactions. Lower selection.max_size, or use {fix}.",
                fix,
            )
        return space

    def subsets(self, space: SearchSpace) -> int:
        return space.count

    def fast_seconds(self, space: SearchSpace, folds: int) -> float:
        return SubsetTree.of(space, folds).total_seconds()

    def select(self, design: Design, model: TabularModel, context: Context) -> Selected:
        problem = self.problem(design, model, context)
        space, scorer = problem.space, problem.scorer
        tree = SubsetTree.of(space, self.gram_count, scorer)
        if not isinstance(scorer, RefitScorer):  # Refits have been timed on a sample already.
            self.check_time_limit(space, tree.total_seconds(), fast=True)
        forward = greedy_search(problem, "forward", 0, context)
        to_beat = forward.best_score - problem.formula.margin(forward.best_score)
        store_all = space.count <= _STORED
        low, high = (0.0, 1.0) if store_all else _score_range(problem, forward)
        bins = ScoreBins.between(low, high, to_beat)
        keep = space.count if store_all else TOP_COUNT
        summary = SubsetEnumerator(tree, scorer, problem.formula, bins, keep).run(context)
        found: dict[str, Table] = {"steps": forward.table()}
        if store_all:
            members, scores = summary["members"], summary["scores"]
            bins = ScoreBins.between(scores.min(), scores.max(), to_beat)
            summary = summarise(members, scores, space.max_size + 1, bins)
            found["all_subsets"] = {
                "size": members.sum(axis=1),
                "score": criterion_values(self.criterion, scores),
                "features": _joined_names(members, design.features),
            }
        found |= score_tables(summary, bins, space, design.features, self.criterion)
        output = Output(
            found,
            [],
            {
                "Forward search": aggregate_line(
                    _forward_rank(problem, forward, summary), "forward_search"
                )
            },
        )
        how = f"the best of all {space.count:,} subsets"
        return problem.conclude(best_scores(summary, TOP_COUNT), how, output)


def _score_range(problem: SubsetProblem, forward: GreedyPath) -> tuple[float, float]:
    """Estimate a range that covers nearly all scores, from forward search and random subsets."""
    space, random = problem.space, np.random.RandomState(0)
    sizes = np.linspace(0, space.max_free, _SAMPLE).round().astype(int)
    extras = (random.choice(space.free, size, replace=False).tolist() for size in sizes)
    sample = problem.scores([tuple(sorted([*space.always, *extra])) for extra in extras])
    scores = np.append(forward.scores, sample)
    low, high = scores.min(), max(np.quantile(scores, 0.97), forward.start_score)
    return low - 0.04 * (high - low), high + 0.04 * (high - low)


def _joined_names(members: Flags, features: tuple[str, ...]) -> list[str]:
    return ["|".join(compress(features, flags)) for flags in members.tolist()]


def _forward_rank(problem: SubsetProblem, forward: GreedyPath, summary: Arrays) -> str:
    """Describe where the subset chosen by forward search ranks among all subsets."""
    count = problem.space.count
    [value] = criterion_values(problem.criterion, np.array([forward.best_score]))
    return (
        f"its pick ({len(forward.best):,} features, {problem.label} {value:.6g}) ranks "
        f"{int(summary['ahead']) + 1:,} of {count:,}; it scored {forward.count:,} subsets and so "
        f"saved {count - forward.count:,}"
    )
