"""Every subset."""

from __future__ import annotations

from itertools import compress

from runner.core.arrays import Arrays, Flags
from runner.core.context import Context
from runner.core.lazy import np
from runner.core.results import Output, Table
from runner.tabular.design import Design
from runner.tabular.models.base import TabularModel
from runner.tabular.selection.base import Selected
from runner.tabular.selection.criteria import LABELS, shown
from runner.tabular.selection.grams import Grams
from runner.tabular.selection.problem import LEADERS, Problem
from runner.tabular.selection.scope import Scope
from runner.tabular.selection.searching import CostedSearch
from runner.tabular.selection.shards import Census, Layout
from runner.tabular.selection.steps import Trail, climb
from runner.tabular.selection.tally import Scale, contenders, tables, tallied

_STORED = 1 << 16
_SAMPLE = 64


class Exhaustive(CostedSearch):
    """Score every subset, and keep the best."""

    name = "exhaustive"

    def parallel_inside(self) -> bool:
        return True

    def subsets(self, scope: Scope) -> int:
        return scope.count

    def fast_seconds(self, scope: Scope, folds: int) -> float:
        return Layout.of(scope, folds).total_seconds()

    def select(self, design: Design, model: TabularModel, context: Context) -> Selected:
        problem = self.problem(design, model, context)
        scope, scorer = problem.scope, problem.scorer
        layout = Layout.of(scope, self.gram_count, scorer)
        self.afford(scope, layout.total_seconds(), isinstance(scorer, Grams))
        forward = climb(problem, "forward", 0, context)
        rival = forward.best_score - problem.formula.margin(forward.best_score)
        store_all = scope.count <= _STORED
        low, high = (0.0, 1.0) if store_all else _span(problem, forward)
        scale = Scale.between(low, high, rival)
        keep = scope.count if store_all else LEADERS
        tally = Census(layout, scorer, problem.formula, scale, keep).run(context)
        found: dict[str, Table] = {"steps": forward.table()}
        if store_all:
            members, scores = tally["members"], tally["scores"]
            scale = Scale.between(scores.min(), scores.max(), rival)
            tally = tallied(members, scores, scope.cap + 1, scale)
            found["all_subsets"] = {
                "size": members.sum(axis=1),
                "score": shown(self.criterion, scores),
                "features": _spelt(members, design.features),
            }
        found |= tables(tally, scale, scope, design.features, self.criterion)
        output = Output(found, summary={"Forward search": _verdict(problem, forward, tally)})
        how = f"the best of all {scope.count:,} subsets"
        return problem.conclude(contenders(tally, LEADERS), how, output)


def _span(problem: Problem, forward: Trail) -> tuple[float, float]:
    """A range that holds nearly all scores, from forward search and some subsets at random."""
    scope, random = problem.scope, np.random.RandomState(0)
    sizes = np.linspace(0, scope.room, _SAMPLE).round().astype(int)
    extras = (random.choice(scope.free, size, replace=False).tolist() for size in sizes)
    sample = problem.scores([tuple(sorted([*scope.always, *extra])) for extra in extras])
    scores = np.append(forward.scores, sample)
    low, high = scores.min(), max(np.quantile(scores, 0.97), forward.start_score)
    return low - 0.04 * (high - low), high + 0.04 * (high - low)


def _spelt(members: Flags, features: tuple[str, ...]) -> list[str]:
    return ["|".join(compress(features, flags)) for flags in members.tolist()]


def _verdict(problem: Problem, forward: Trail, tally: Arrays) -> str:
    count, [value] = problem.scope.count, shown(problem.criterion, np.array([forward.best_score]))
    return (
        f"its pick ({len(forward.best):,} features, {LABELS[problem.criterion]} {value:.6g}) ranks "
        f"{int(tally['ahead']) + 1:,} of {count:,}; it scored {forward.count:,} subsets and so "
        f"saved {count - forward.count:,}"
    )
