"""Adding or removing one feature at a time, and the record of the steps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.results import Table
from foldwise.tabular.selection.criteria import criterion_values
from foldwise.tabular.selection.problem import TOP_COUNT, SubsetProblem
from foldwise.tabular.selection.space import Move, SearchSpace, Subset, toggled

Direction = Literal["forward", "backward", "both"]


class GreedyStep(NamedTuple):
    subset: Subset
    """Where the step starts."""
    moves: list[Move]
    scores: Floats
    """The score after each of the moves."""
    taken: Move | None
    """None where the search stopped."""

    @property
    def sizes(self) -> Integers:
        """The number of features after each of the moves."""
        inside = set(self.subset)
        return np.array([len(inside) + (-1 if m[0] in inside else len(m)) for m in self.moves])


@dataclass(frozen=True)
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
        return 1 + sum(len(step.moves) for step in self.steps)

    @property
    def scores(self) -> Floats:
        return np.concatenate([[self.start_score], *(step.scores for step in self.steps)])

    def finalists(self) -> dict[Subset, float]:
        """The best subsets that were tried, and the best of each size."""
        max_size, scores = self.problem.space.max_size, self.scores
        allowed = scores[self._sizes() <= max_size]
        cutoff = np.sort(allowed)[: 2 * TOP_COUNT][-1]
        found = {self.start: self.start_score, self.best: self.best_score}
        for step in self.steps:
            wanted, sizes = step.scores <= cutoff, step.sizes
            for size in set(sizes.tolist()):
                wanted |= (sizes == size) & (step.scores == step.scores[sizes == size].min())
            for i in np.flatnonzero(wanted):
                found[toggled(step.subset, step.moves[i])] = step.scores[i]
        ranked = self.problem.ranked({s: score for s, score in found.items() if len(s) <= max_size})
        by_size = {len(subset): subset for subset in reversed(ranked)}
        return {s: found[s] for i, s in enumerate(ranked) if i < TOP_COUNT or by_size[len(s)] == s}

    def table(self) -> Table:
        """Every candidate of every step. Step 0 is the start."""
        steps, names = self.steps, self.problem.names
        tried = [(step, move) for step in steps for move in step.moves]
        return {
            "step": np.repeat(np.arange(len(steps) + 1), [1, *(len(s.moves) for s in steps)]),
            "action": ["start", *("remove" if m[0] in s.subset else "add" for s, m in tried)],
            "feature": ["", *("|".join(names(move)) for _, move in tried)],
            "size": self._sizes(),
            "score": criterion_values(self.problem.criterion, self.scores),
            "taken": [True, *(move == step.taken for step, move in tried)],
        }

    def _sizes(self) -> Integers:
        return np.concatenate([[len(self.start)], *(step.sizes for step in self.steps)])


def greedy_search(
    problem: SubsetProblem,
    direction: Direction,
    patience: int,
    context: Context,
    start: Subset | None = None,
) -> GreedyPath:
    """Take the best move until more than `patience` in a row have not beaten the best subset.

    A power or an interaction may matter though its parts do not. So where no single feature helps,
    each is tried together with the parts that it lacks.
    """
    space = problem.space
    if start is None:
        start = tuple(range(len(space.widths))) if direction == "backward" else space.always
    start_score = float(problem.scores([start])[0])
    subset, best, best_score, misses = start, start, start_score, 0
    steps: list[GreedyStep] = []

    def scored(moves: list[Move], name: str) -> Floats:
        within = context.within(f"{name} {len(steps) + 1}")
        return problem.formula.scores(*problem.scorer.moves(subset, moves, within))

    def improves(move: Move, score: float) -> bool:
        contest = {best: best_score, toggled(subset, move): score}
        # Above the size limit there is nothing to beat yet.
        return len(best) > space.max_size or problem.ranked(contest)[0] != best

    while True:
        additions = [] if direction == "backward" else _additions(space, subset)
        singles: list[Move] = [move for move in additions if len(move) == 1]
        removals = [] if direction == "forward" else _removals(space, subset)
        if not (moves := singles + removals):
            break
        scores = scored(moves, "step")
        move, score = _best_move(problem, subset, moves, scores)
        products = [move for move in additions if len(move) > 1]
        if products and not misses and not improves(move, score):
            moves, scores = moves + products, np.append(scores, scored(products, "products"))
            move, score = _best_move(problem, subset, moves, scores)
        if improves(move, score):
            best, best_score, misses = toggled(subset, move), score, 0
        else:
            misses += 1
            # A step that does not improve may only go onward, so the search cannot cycle.
            onward = removals if direction == "backward" else singles
            if misses > patience or not onward:
                steps.append(GreedyStep(subset, moves, scores, None))
                break
            move, _ = _best_move(problem, subset, onward, scores[: len(onward)])
        steps.append(GreedyStep(subset, moves, scores, move))
        subset = toggled(subset, move)
    return GreedyPath(problem, start, start_score, steps, best, best_score)


def _additions(space: SearchSpace, subset: Subset) -> list[Move]:
    """Each feature that is out, with those of its parts that are, if there is room for them."""
    inside, room = set(subset), space.max_size - len(subset)
    moves = (tuple(sorted({f, *space.parts[f]} - inside)) for f in space.free if f not in inside)
    return [move for move in moves if len(move) <= room]


def _removals(space: SearchSpace, subset: Subset) -> list[Move]:
    needed = set(space.always).union(*(space.parts[feature] for feature in subset))
    return [(feature,) for feature in subset if feature not in needed]


def _best_move(
    problem: SubsetProblem, subset: Subset, moves: list[Move], scores: Floats
) -> tuple[Move, float]:
    least = float(scores.min())
    tied = np.flatnonzero(scores <= least + problem.formula.margin(least))
    candidates = {toggled(subset, moves[i]): i for i in tied}
    winner = candidates[problem.ranked(dict.fromkeys(candidates, least))[0]]
    return moves[winner], float(scores[winner])
