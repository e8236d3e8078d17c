"""Branch and bound in rounds, so that it can be stopped, spread and replayed.

A round deals the open nodes into a fixed number of hands. Each hand is searched for a fixed number
of nodes, from the records as they stood when the round began. So the work does not depend on the
cores or the clock, which only decides how many rounds there are.
"""

from __future__ import annotations

import time
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from runner.core.arrays import Arrays, Floats, Integers
from runner.core.context import Context
from runner.core.lazy import np
from runner.core.parallel import with_progress
from runner.tabular.selection.grams import Grams, Subset, Tableau, subset_of
from runner.tabular.selection.kernels.bound import (
    FIXED,
    FREE,
    OUT,
    Goal,
    Records,
    explore,
    offer,
)
from runner.tabular.selection.problem import Problem
from runner.tabular.selection.steps import climb

_HANDS, _HAND_SIZE = 8, 64
_FIRST_SECONDS, _HAND_SECONDS = 0.05, 0.25


class Outcome(NamedTuple):
    subsets: set[Subset]
    nodes: int
    finished: bool


class Hand(NamedTuple):
    states: Integers
    bars: Floats
    budget: int


@dataclass(frozen=True)
class Tree:
    grams: Grams
    goal: Goal

    def search(self, hand: Hand) -> Arrays:
        records = Records(hand.bars.copy(), np.zeros((len(hand.bars), len(self.grams.terms)), bool))
        states, nodes = list(hand.states), 0
        while states and nodes < hand.budget:
            state = states.pop()
            root, owners = self.tableau(state)
            visited, left = explore(root, owners, state, self.goal, records, hand.budget - nodes)
            states, nodes = [*states, *left], nodes + visited
        rest = np.array(states, np.int8).reshape(-1, hand.states.shape[1])
        return {**records._asdict(), "states": rest, "nodes": np.array(nodes)}

    def tableau(self, state: Integers) -> tuple[Floats, Integers]:
        features, A = subset_of(state != OUT), self.grams.train[0]
        rows = self.grams.rows(features)
        fit = Tableau(A, A, rows)
        swept = fit.blocks(rows[None])[0][0]
        aliased = np.flatnonzero(np.isin(rows, fit.basis, invert=True))
        swept[aliased, aliased] = 0
        owners = [f if state[f] == FREE else -1 for f in features for _ in self.grams.terms[f]]
        return np.roll(swept, 1, axis=(0, 1)), np.array([-1, *owners])


def branch_and_bound(
    problem: Problem, grams: Grams, every_size: bool, seconds: float, most: int, context: Context
) -> Outcome:
    """Search until the tree is done, the seconds are up, or about `most` nodes are visited."""
    scope, goal = problem.scope, _goal(problem, grams, every_size)
    tree, features = Tree(grams, goal), len(scope.widths)
    bars = np.full(goal.sizes + goal.widths.sum() + 1, np.inf)
    bars[: goal.sizes] = np.inf if every_size else -np.inf
    records = Records(bars, np.zeros((len(bars), features), bool))
    # A constant feature changes nothing, and would keep every node off the quick path.
    constant = [f for f in scope.free if not grams.train[0].diagonal()[grams.terms[f]].any()]
    states = np.full((1, features), FREE, np.int8)
    states[0, list(scope.always)], states[0, constant] = FIXED, OUT
    sound = subset_of(states[0] != OUT)
    per_second = _pace(tree.tableau(states[0])[0])

    nodes, quota, deadline = 0, context.replayed("nodes"), time.monotonic() + seconds
    for number in with_progress(count(), f"{context.path}rounds", None):
        # A search of all sizes sets its own records as it goes, from the largest size down.
        if number == 1 and (not every_size or scope.cap < features):
            _seed(problem, grams, goal, records, context)
        allowed = per_second * min(_FIRST_SECONDS * (1 + number / 4), _HAND_SECONDS)
        budget = 1 + int(min(allowed, (most - nodes) / min(len(states), _HANDS)))
        states, dealt = states[: -_HANDS * _HAND_SIZE], states[-_HANDS * _HAND_SIZE :]
        hands = [Hand(dealt[i::_HANDS], bars.copy(), budget) for i in range(_HANDS)[: len(dealt)]]
        for result in context.map(f"round {number + 1}", Tree.search, tree, hands):
            better = result["bars"] < bars
            bars[better], records.members[better] = (
                result["bars"][better],
                result["members"][better],
            )
            states, nodes = np.vstack([states, result["states"]]), nodes + int(result["nodes"])
        late = time.monotonic() > deadline if quota is None else nodes >= quota
        if late or nodes >= most or not len(states):
            break
    context.record("nodes", nodes)
    subsets = {scope.always, *map(subset_of, records.members[np.isfinite(bars)])}
    if every_size:
        extras = range(1, min(len(constant), scope.cap - len(sound)) + 1)
        subsets |= {tuple(sorted([*sound, *constant[:extra]])) for extra in extras}
    return Outcome(subsets, nodes, not len(states))


def _goal(problem: Problem, grams: Grams, every_size: bool) -> Goal:
    offsets, slopes, logarithmic, floor, _ = problem.formula
    if every_size:
        offsets = slopes = np.empty(0)
    elif logarithmic:
        offsets, slopes = 0 * offsets, np.exp((offsets - offsets[0]) / slopes)
    widths = np.array([len(rows) for rows in grams.terms], np.intp)
    return Goal(widths, problem.scope.cap + 1, floor, offsets, slopes)


def _pace(root: Floats) -> float:
    """About how many nodes a second this tree allows."""
    aliased = int((root.diagonal()[1:] == 0).sum())
    return 1e9 / (400 + len(root) ** 2 / 3 + 2 * len(root) * (aliased + 3) ** 2 * (aliased > 0))


def _seed(problem: Problem, grams: Grams, goal: Goal, records: Records, context: Context) -> None:
    """Offer the subsets of a stepwise search, since good records prune from the start."""
    trail = climb(problem, "both", 2, context)
    subsets = [trail.best, *(step.subset for step in trail.steps)]
    for subset, rss, rank in zip(subsets, *grams.errors(subsets), strict=True):
        members = np.isin(np.arange(len(grams.terms)), subset)
        offer(goal, records, members, len(subset), rank, max(rss, goal.floor))
