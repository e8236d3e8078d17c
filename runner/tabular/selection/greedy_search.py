"""Adding or removing one feature at a time, and the record of the steps."""

from __future__ import annotations

from typing import Literal, NamedTuple

from runner.core.arrays import Floats, Integers
from runner.core.context import Context
from runner.core.frozen import frozen
from runner.core.lazy import np
from runner.core.results import Table
from runner.tabular.selection.criteria import criterion_values
from runner.tabular.selection.problem import TOP_COUNT, SubsetProblem
from runner.tabular.selection.space import Subset, toggled

Direction = Literal["forward", "backward", "both"]


class GreedyStep(NamedTuple):
    subset: Subset
    """Where the step starts."""
    features: list[int]
    scores: Floats
    """The score with each of the features added or removed."""
    taken: int | None
    """The feature that was moved, or None where the search stopped."""


@frozen
class GreedyPath:
    """Every step that a greedy search tried, and the best subset that it met."""

    problem: SubsetProblem
    start: Subset
    start_score: float
    steps: list[GreedyStep]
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
        max_size, scores = self.problem.space.max_size, self.scores
        allowed = scores[self._sizes() <= max_size]
        cutoff = np.sort(allowed)[: 2 * TOP_COUNT][-1]
        found = {self.start: self.start_score, self.best: self.best_score}
        for subset, features, scores, _ in self.steps:
            adding = np.isin(features, subset, invert=True)
            wanted = scores <= cutoff
            for side in adding, ~adding:
                wanted |= side & (scores == scores[side].min(initial=np.inf))
            found |= {toggled(subset, features[i]): scores[i] for i in np.flatnonzero(wanted)}
        ranked = self.problem.ranked({s: score for s, score in found.items() if len(s) <= max_size})
        by_size = {len(subset): subset for subset in reversed(ranked)}
        return {s: found[s] for i, s in enumerate(ranked) if i < TOP_COUNT or by_size[len(s)] == s}

    def table(self) -> Table:
        """Every candidate of every step. Step 0 is the start."""
        names, steps = self.problem.design.features, self.steps
        moves = [(step, feature) for step in steps for feature in step.features]
        return {
            "step": np.repeat(np.arange(len(steps) + 1), [1, *(len(s.features) for s in steps)]),
            "action": ["start", *("remove" if f in step.subset else "add" for step, f in moves)],
            "feature": ["", *(names[feature] for _, feature in moves)],
            "size": self._sizes(),
            "score": criterion_values(self.problem.criterion, self.scores),
            "taken": [True, *(feature == step.taken for step, feature in moves)],
        }

    def _sizes(self) -> Integers:
        sizes = (len(s.subset) + 1 - 2 * np.isin(s.features, s.subset) for s in self.steps)
        return np.concatenate([[len(self.start)], *sizes])


def greedy_search(
    problem: SubsetProblem,
    direction: Direction,
    patience: int,
    context: Context,
    start: Subset | None = None,
) -> GreedyPath:
    """Take the best move until more than `patience` in a row have not beaten the best subset."""
    space, free = problem.space, problem.space.free
    if start is None:
        start = tuple(range(len(space.widths))) if direction == "backward" else space.always
    start_score = float(problem.scores([start])[0])
    subset, best, best_score, misses = start, start, start_score, 0
    steps: list[GreedyStep] = []
    while True:
        inside, full = set(subset), len(subset) >= space.max_size
        additions = [] if direction == "backward" or full else [f for f in free if f not in inside]
        removals = [] if direction == "forward" else [f for f in free if f in inside]
        additions = [f for f in additions if space.parts[f] <= inside]
        needed = set().union(*(space.parts[f] for f in subset))
        removals = [f for f in removals if f not in needed]
        if not (features := additions + removals):
            break
        within = context.within(f"step {len(steps) + 1}")
        scores = problem.formula.scores(*problem.scorer.moves(subset, features, within))
        feature, moved, score = _best_move(problem, subset, features, scores)
        # Above the size limit there is nothing to beat yet.
        contest = {best: best_score, moved: score}
        if len(best) > space.max_size or problem.ranked(contest)[0] != best:
            best, best_score, misses = moved, score, 0
        else:
            misses += 1
            # A step that does not improve may only go onward, so the search cannot cycle.
            onward = removals if direction == "backward" else additions
            if misses > patience or not onward:
                steps.append(GreedyStep(subset, features, scores, None))
                break
            feature, moved, _ = _best_move(problem, subset, onward, scores[: len(onward)])
        steps.append(GreedyStep(subset, features, scores, feature))
        subset = moved
    return GreedyPath(problem, start, start_score, steps, best, best_score)


def _best_move(
    problem: SubsetProblem, subset: Subset, features: list[int], scores: Floats
) -> tuple[int, Subset, float]:
    least = float(scores.min())
    tied = np.flatnonzero(scores <= least + problem.formula.margin(least))
    candidates = {toggled(subset, features[i]): i for i in tied}
    moved = problem.ranked(dict.fromkeys(candidates, least))[0]
    return features[candidates[moved]], moved, float(scores[candidates[moved]])
