"""Branch and bound in rounds, so that it can be stopped, spread and replayed.

A round splits the open nodes evenly among a fixed number of batches. Each batch is searched for a
fixed number of nodes, against the incumbents (the best subsets so far) as they stood when the round
began. So the work does not depend on the cores, and the clock only decides how many rounds run.
"""

from __future__ import annotations

import time
from itertools import count
from typing import NamedTuple

from runner.core.arrays import Arrays, Floats, Integers
from runner.core.context import Context
from runner.core.lazy import np
from runner.core.parallel import with_progress
from runner.tabular.selection.gram.elimination import SweptGram
from runner.tabular.selection.gram.kernels import bound
from runner.tabular.selection.gram.kernels.bound import FIXED, FREE, OUT, Incumbents, Objective
from runner.tabular.selection.gram.scorer import GramScorer
from runner.tabular.selection.greedy_search import greedy_search
from runner.tabular.selection.problem import SubsetProblem
from runner.tabular.selection.space import Subset, subset_of

_BATCHES, _BATCH_SIZE = 8, 64
_FIRST_SECONDS, _BATCH_SECONDS = 0.05, 0.25


class Outcome(NamedTuple):
    subsets: set[Subset]
    nodes: int
    finished: bool


def _search_batch(shared: tuple[GramScorer, Objective, Floats, int], batch: Integers) -> Arrays:
    """Visit up to `budget` nodes under some open ones. Gives the incumbents and what stays open."""
    grams, objective, thresholds, budget = shared
    best = Incumbents(thresholds.copy(), np.zeros((len(thresholds), len(grams.terms)), bool))
    states, nodes = list(batch), 0
    while states and nodes < budget:
        state = states.pop()
        root, owners = _swept(grams, state)
        visited, left = bound.search_subtree(root, owners, state, objective, best, budget - nodes)
        states, nodes = [*states, *left], nodes + visited
    rest = np.array(states, np.int8).reshape(-1, batch.shape[1])
    return {**best._asdict(), "states": rest, "nodes": np.array(nodes)}


def _swept(grams: GramScorer, state: Integers) -> tuple[Floats, Integers]:
    """A node's swept matrix with the target first, and each row's feature if that is free."""
    features, A = subset_of(state != OUT), grams.train[0]
    rows = grams.rows(features)
    fit = SweptGram(A, A, rows)
    swept = fit.blocks(rows[None])[0][0]
    aliased = np.flatnonzero(np.isin(rows, fit.basis, invert=True))
    swept[aliased, aliased] = 0
    owners = [f if state[f] == FREE else -1 for f in features for _ in grams.terms[f]]
    return np.roll(swept, 1, axis=(0, 1)), np.array([-1, *owners])


def branch_and_bound(
    problem: SubsetProblem, every_size: bool, seconds: float, most: int, context: Context
) -> Outcome:
    """Search until the tree is done, the seconds are up, or about `most` nodes are visited."""
    space, grams = problem.space, problem.scorer
    assert isinstance(grams, GramScorer)
    objective = _objective(problem, grams, every_size)
    features = len(space.widths)
    thresholds = np.full(objective.sizes + objective.widths.sum() + 1, np.inf)
    thresholds[: objective.sizes] = np.inf if every_size else -np.inf
    incumbents = Incumbents(thresholds, np.zeros((len(thresholds), features), bool))
    # A constant feature changes nothing, and would keep every node off the quick path.
    loose = (f for f in space.free if f not in space.free_parts)
    constant = [f for f in loose if not grams.train[0].diagonal()[grams.terms[f]].any()]
    states = np.full((1, features), FREE, np.int8)
    states[0, list(space.always)], states[0, constant] = FIXED, OUT
    sound = subset_of(states[0] != OUT)
    per_second = _nodes_per_second(_swept(grams, states[0])[0])

    nodes, quota, deadline = 0, context.replayed("nodes"), time.monotonic() + seconds
    for number in with_progress(count(), f"{context.path}rounds", None):
        # A search of all sizes finds good incumbents itself, from the largest size down.
        if number == 1 and (not every_size or space.max_size < features or space.free_parts):
            _seed(problem, objective, incumbents, context)
        allowed = per_second * min(_FIRST_SECONDS * (1 + number / 4), _BATCH_SECONDS)
        budget = 1 + int(min(allowed, (most - nodes) / min(len(states), _BATCHES)))
        states, taken = states[: -_BATCHES * _BATCH_SIZE], states[-_BATCHES * _BATCH_SIZE :]
        batches = [taken[i::_BATCHES] for i in range(min(_BATCHES, len(taken)))]
        shared = grams, objective, thresholds.copy(), budget
        for result in context.map(f"round {number + 1}", _search_batch, shared, batches):
            better = result["thresholds"] < thresholds
            thresholds[better] = result["thresholds"][better]
            incumbents.members[better] = result["members"][better]
            states, nodes = np.vstack([states, result["states"]]), nodes + int(result["nodes"])
        late = time.monotonic() > deadline if quota is None else nodes >= quota
        if late or nodes >= most or not len(states):
            break
    context.record("nodes", nodes)
    subsets = {space.always, *map(subset_of, incumbents.members[np.isfinite(thresholds)])}
    if every_size:
        extras = range(1, min(len(constant), space.max_size - len(sound)) + 1)
        subsets |= {tuple(sorted([*sound, *constant[:extra]])) for extra in extras}
    return Outcome(subsets, nodes, not len(states))


def _objective(problem: SubsetProblem, grams: GramScorer, every_size: bool) -> Objective:
    offsets, slopes, logarithmic, floor, _ = problem.formula
    if every_size:
        offsets = slopes = np.empty(0)
    elif logarithmic:
        offsets, slopes = 0 * offsets, np.exp((offsets - offsets[0]) / slopes)
    widths = np.array([len(rows) for rows in grams.terms], np.intp)
    pairs = [(whole, part) for whole, own in enumerate(problem.space.parts) for part in sorted(own)]
    needs = np.array(pairs, np.intp).reshape(-1, 2)
    return Objective(widths, problem.space.max_size + 1, floor, offsets, slopes, needs)


def _nodes_per_second(root: Floats) -> float:
    """About how many nodes a second this tree allows."""
    aliased = int((root.diagonal()[1:] == 0).sum())
    return 1e9 / (400 + len(root) ** 2 / 3 + 2 * len(root) * (aliased + 3) ** 2 * (aliased > 0))


def _seed(problem: SubsetProblem, objective: Objective, best: Incumbents, context: Context) -> None:
    """Start from the subsets of a stepwise search, since good incumbents prune early."""
    path = greedy_search(problem, "both", 2, context)
    subsets = [path.best, *(step.subset for step in path.steps)]
    for subset, rss, rank in zip(subsets, *problem.scorer.errors(subsets), strict=True):
        members = np.isin(np.arange(len(objective.widths)), subset)
        bound.update_incumbents(
            objective, best, members, len(subset), rank, max(rss, objective.floor)
        )
