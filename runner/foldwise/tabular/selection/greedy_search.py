"""Forward, backward and stepwise search, with a record of every step."""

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
    """One step of a greedy search: the candidate moves, their scores, and the move that was
    made."""

    subset: Subset
    """The subset before the step."""
    moves: list[Move]
    scores: Floats
    """The score after each of the moves."""
    taken: Move | None
    """The move that was made, or None if the search stopped here."""

    @property
    def sizes(self) -> Integers:
        """The number of features after each of the moves."""
        inside = set(self.subset)
        return np.array([len(inside) + (-1 if m[0] in inside else len(m)) for m in self.moves])


@dataclass(frozen=True)
class GreedyPath:
    """Every step of a greedy search, and the best subset that it found."""

    problem: SubsetProblem
    start: Subset
    start_score: float
    steps: list[GreedyStep]
    best: Subset
    best_score: float

    @property
    def count(self) -> int:
        """How many subsets were scored."""
        return 1 + sum(len(step.moves) for step in self.steps)

    @property
    def scores(self) -> Floats:
        """The score of the starting subset, and then of every candidate in order."""
        return np.concatenate([[self.start_score], *(step.scores for step in self.steps)])

    def finalists(self) -> dict[Subset, float]:
        """The scores of the best `TOP_COUNT` subsets that were tried, and of the best of each
        size."""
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
        """Build steps.csv, with a row for each candidate of each step. Step 0 is the starting
        subset."""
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
    """Repeat the best move until more than `patience` moves in a row fail to improve the best
    score.

    `direction` says whether a move adds a feature, removes one, or may do either. `start`
    defaults to all features for a backward search, and otherwise to the required ones.

    A power or an interaction can matter even if its parts do not. So when no single feature
    helps, each one is also tried together with its missing parts.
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
        # A backward search above the size limit has no valid subset yet, so any move improves.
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
            # A step that does not improve must keep the main direction, to avoid cycles.
            onward = removals if direction == "backward" else singles
            if misses > patience or not onward:
                steps.append(GreedyStep(subset, moves, scores, None))
                break
            move, _ = _best_move(problem, subset, onward, scores[: len(onward)])
        steps.append(GreedyStep(subset, moves, scores, move))
        subset = toggled(subset, move)
    return GreedyPath(problem, start, start_score, steps, best, best_score)


def _additions(space: SearchSpace, subset: Subset) -> list[Move]:
    """The moves that add one feature and its missing parts, within the size limit."""
    inside, room = set(subset), space.max_size - len(subset)
    moves = (tuple(sorted({f, *space.parts[f]} - inside)) for f in space.free if f not in inside)
    return [move for move in moves if len(move) <= room]


def _removals(space: SearchSpace, subset: Subset) -> list[Move]:
    """The moves that remove a feature that is neither required nor a part of another."""
    needed = set(space.always).union(*(space.parts[feature] for feature in subset))
    return [(feature,) for feature in subset if feature not in needed]


def _best_move(
    problem: SubsetProblem, subset: Subset, moves: list[Move], scores: Floats
) -> tuple[Move, float]:
    """The move with the lowest score, and that score. Ties follow `SubsetProblem.ranked`."""
    least = float(scores.min())
    tied = np.flatnonzero(scores <= least + problem.formula.margin(least))
    candidates = {toggled(subset, moves[i]): i for i in tied}
    winner = candidates[problem.ranked(dict.fromkeys(candidates, least))[0]]
    return moves[winner], float(scores[winner])
