"""The walk of a greedy search, and its record."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from runner.core.arrays import Floats, Integers
from runner.core.context import Context
from runner.core.lazy import np
from runner.core.results import Table
from runner.tabular.selection.criteria import shown
from runner.tabular.selection.grams import Subset, toggled
from runner.tabular.selection.problem import LEADERS, Problem

Direction = Literal["forward", "backward", "both"]


class Step(NamedTuple):
    subset: Subset
    """Where the step starts."""
    features: list[int]
    scores: Floats
    """The score with each of the features added or removed."""
    taken: int | None


@dataclass(frozen=True)
class Trail:
    problem: Problem
    start: Subset
    start_score: float
    steps: list[Step]
    best: Subset
    best_score: float

    @property
    def count(self) -> int:
        return 1 + sum(len(step.features) for step in self.steps)

    @property
    def scores(self) -> Floats:
        return np.concatenate([[self.start_score], *(step.scores for step in self.steps)])

    def finalists(self) -> dict[Subset, float]:
        """The best subsets that were tried, and the best of each size."""
        cap, scores = self.problem.scope.cap, self.scores
        allowed = scores[self._sizes() <= cap]
        cutoff = np.sort(allowed)[: 2 * LEADERS][-1]
        found = {self.start: self.start_score, self.best: self.best_score}
        for subset, features, scores, _ in self.steps:
            adding = np.isin(features, subset, invert=True)
            wanted = scores <= cutoff
            for side in adding, ~adding:
                wanted |= side & (scores == scores[side].min(initial=np.inf))
            found |= {toggled(subset, features[at]): scores[at] for at in np.flatnonzero(wanted)}
        found = {subset: score for subset, score in found.items() if len(subset) <= cap}
        return {subset: found[subset] for subset in self.problem.leaders(found)}

    def table(self) -> Table:
        """Every candidate of every step. Step 0 is the start."""
        names, steps = self.problem.design.features, self.steps
        moves = [(step, feature) for step in steps for feature in step.features]
        return {
            "step": np.repeat(np.arange(len(steps) + 1), [1, *(len(s.features) for s in steps)]),
            "action": ["start", *("remove" if f in step.subset else "add" for step, f in moves)],
            "feature": ["", *(names[feature] for _, feature in moves)],
            "size": self._sizes(),
            "score": shown(self.problem.criterion, self.scores),
            "taken": [True, *(feature == step.taken for step, feature in moves)],
        }

    def _sizes(self) -> Integers:
        sizes = (len(s.subset) + 1 - 2 * np.isin(s.features, s.subset) for s in self.steps)
        return np.concatenate([[len(self.start)], *sizes])


def climb(
    problem: Problem,
    direction: Direction,
    patience: int,
    context: Context,
    start: Subset | None = None,
) -> Trail:
    """Take the best move until more than `patience` in a row have not beaten the best subset."""
    scope, free = problem.scope, problem.scope.free
    if start is None:
        start = tuple(range(len(scope.widths))) if direction == "backward" else scope.always
    start_score = float(problem.scores([start])[0])
    subset, best, best_score, misses = start, start, start_score, 0
    steps: list[Step] = []
    while True:
        inside, full = set(subset), len(subset) >= scope.cap
        additions = [] if direction == "backward" or full else [f for f in free if f not in inside]
        removals = [] if direction == "forward" else [f for f in free if f in inside]
        if not (features := additions + removals):
            break
        scores = problem.moves(subset, features, context.within(f"step {len(steps) + 1}"))
        feature, moved, score = _best_move(problem, subset, features, scores)
        # Above the size limit there is nothing to beat yet.
        contest = {best: best_score, moved: score}
        if len(best) > scope.cap or problem.ranked(contest)[0] != best:
            best, best_score, misses = moved, score, 0
        else:
            misses += 1
            # Looking past a bump only ever goes one way, so that the walk cannot circle.
            onward = removals if direction == "backward" else additions
            if misses > patience or not onward:
                steps.append(Step(subset, features, scores, None))
                break
            feature, moved, _ = _best_move(problem, subset, onward, scores[: len(onward)])
        steps.append(Step(subset, features, scores, feature))
        subset = moved
    return Trail(problem, start, start_score, steps, best, best_score)


def _best_move(
    problem: Problem, subset: Subset, features: list[int], scores: Floats
) -> tuple[int, Subset, float]:
    least = float(scores.min())
    tied = np.flatnonzero(scores <= least + problem.formula.margin(least))
    places = {toggled(subset, features[at]): at for at in tied}
    moved = problem.ranked(dict.fromkeys(places, least))[0]
    return features[places[moved]], moved, float(scores[places[moved]])
