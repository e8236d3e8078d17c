"""Branch and bound for least squares, run in rounds so that it can be parallel and replayed.

Each round divides the open nodes among a fixed number of batches. A batch does a fixed amount of
work, and prunes against the incumbents (the best subsets so far) from the start of the round.
The result therefore does not depend on the number of cores, and the clock only decides how many
rounds run. Work is counted in estimated seconds, never in measured ones.
"""

from __future__ import annotations

import time
from itertools import count
from typing import NamedTuple

from foldwise.core.arrays import Arrays, Floats, Integers
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.parallel import with_progress
from foldwise.tabular.selection.gram.elimination import SweptGram
from foldwise.tabular.selection.gram.kernels import FIXED, FREE, OUT
from foldwise.tabular.selection.gram.kernels.bound import search_subtree
from foldwise.tabular.selection.gram.kernels.incumbents import Incumbents, Objective, offer
from foldwise.tabular.selection.gram.scorer import GramScorer
from foldwise.tabular.selection.gram.splitting import Node, Splitter
from foldwise.tabular.selection.greedy_search import greedy_search
from foldwise.tabular.selection.problem import Outcome, SubsetProblem
from foldwise.tabular.selection.space import subset_of

_BATCHES, _BATCH_SIZE = 8, 64
"""The batches in a round, and the most open nodes that each starts with."""
_FIRST_SECONDS, _BATCH_SECONDS = 0.05, 0.25
"""A batch's work in the first round, and the most that it grows to. Early rounds are short so
that the batches share good incumbents soon."""
_FEW_FEATURES = 20
"""Up to this many free features, the compiled kernel is faster than the perspective bound."""


class _Round(NamedTuple):
    """The inputs that all the batches of a round share."""

    grams: GramScorer
    objective: Objective
    splitter: Splitter | None
    thresholds: Floats
    seconds: float


def branch_and_bound(
    problem: SubsetProblem, every_size: bool, time_limit: float, most_work: float, context: Context
) -> Outcome:
    """Find the best subset of `problem` and, with `every_size`, the best of each size.

    The search stops early after `time_limit` seconds on the clock, or `most_work` estimated
    seconds of work.
    """
    space, grams = problem.space, problem.scorer
    assert isinstance(grams, GramScorer)
    objective, features = _objective(problem, grams, every_size), len(space.widths)
    thresholds = np.full(objective.sizes + objective.widths.sum() + 1, np.inf)
    thresholds[: objective.sizes] = np.inf if every_size else -np.inf
    best = Incumbents(thresholds, np.zeros((len(thresholds), features), bool))
    # Exclude constant features: they change no fit, and would force the kernel's slow aliased path.
    loose = (f for f in space.free if f not in space.free_parts)
    constant = [f for f in loose if not grams.train[0].diagonal()[grams.terms[f]].any()]
    state = np.full(features, FREE, np.int8)
    state[list(space.always)], state[constant] = FIXED, OUT
    # Seed the incumbents greedily. An unconstrained search of every size finds good ones unaided.
    if not every_size or space.max_size < features or space.free_parts:
        path = greedy_search(problem, "both", 2, context)
        for subset in path.best, space.always, *(step.subset for step in path.steps):
            offer(subset, grams, objective, best)
    splitter = None if every_size else Splitter.of(grams, objective)
    splitter = splitter if splitter and splitter.helps(state) else None
    start = np.zeros((3, len(splitter.gram) if splitter else 0))
    stack = [Node(state, np.array([0, objective.widths.sum()]), start)]

    nodes, work = 0, 0.0
    quota, deadline = context.replayed("nodes"), time.perf_counter() + time_limit
    for number in with_progress(count(), f"{context.path}rounds", None):
        stack, taken = stack[: -_BATCHES * _BATCH_SIZE], stack[-_BATCHES * _BATCH_SIZE :]
        batches = [taken[i::_BATCHES] for i in range(min(_BATCHES, len(taken)))]
        seconds = min(_FIRST_SECONDS * (1 + number / 4), _BATCH_SECONDS)
        seconds = min(seconds, (most_work - work) / len(batches))
        shared = _Round(grams, objective, splitter, thresholds.copy(), seconds)
        for result in context.map(f"round {number + 1}", _search_batch, shared, batches):
            better = result["thresholds"] < thresholds
            thresholds[better] = result["thresholds"][better]
            best.members[better] = result["members"][better]
            stack += map(Node, *(result[field] for field in Node._fields))
            nodes, work = nodes + int(result["nodes"]), work + float(result["work"])
        is_late = time.perf_counter() > deadline if quota is None else nodes >= quota
        if is_late or work >= most_work or not stack:
            break
    context.record("nodes", nodes)
    subsets = {space.always, *map(subset_of, best.members[np.isfinite(thresholds)])}
    if every_size:
        sound = subset_of(state != OUT)
        extras = range(1, min(len(constant), space.max_size - len(sound)) + 1)
        subsets |= {tuple(sorted([*sound, *constant[:extra]])) for extra in extras}
    return Outcome(subsets, nodes, not stack)


def _search_batch(shared: _Round, batch: list[Node]) -> Arrays:
    """Search a batch of nodes depth first. Return the incumbents and the nodes that are still
    open."""
    grams, objective, splitter, thresholds, seconds = shared
    best = Incumbents(thresholds.copy(), np.zeros((len(thresholds), len(grams.terms)), bool))
    stack, nodes, work = list(batch), 0, 0.0
    while stack and work < seconds:
        node = stack.pop()
        if splitter and (node.state == FREE).sum() > _FEW_FEATURES:
            children, taken = splitter.children(node, best)
            stack, nodes, work = stack + children, nodes + 1, work + taken
        else:
            root, owners = _swept(grams, node.state)
            each = _node_seconds(root)
            budget = 1 + int((seconds - work) / each)
            visited, left = search_subtree(root, owners, node.state, objective, best, budget)
            stack += [node._replace(state=state) for state in left]
            nodes, work = nodes + visited, work + visited * each
    still_open = {name: np.array([getattr(n, name) for n in stack]) for name in Node._fields}
    return {**best._asdict(), **still_open, "nodes": np.array(nodes), "work": np.array(work)}


def _swept(grams: GramScorer, state: Integers) -> tuple[Floats, Integers]:
    """Sweep a node's Gram matrix, target first. Also give each row's feature, or -1 if it is
    fixed."""
    features, A = subset_of(state != OUT), grams.train[0]
    rows = grams.rows(features)
    fit = SweptGram(A, A, rows)
    swept = fit.blocks(rows[None])[0][0]
    aliased = np.flatnonzero(np.isin(rows, fit.basis, invert=True))
    swept[aliased, aliased] = 0
    owners = [f if state[f] == FREE else -1 for f in features for _ in grams.terms[f]]
    return np.roll(swept, 1, axis=(0, 1)), np.array([-1, *owners])


def _objective(problem: SubsetProblem, grams: GramScorer, every_size: bool) -> Objective:
    """Rewrite the criterion as a linear function of the RSS for each rank, as the kernel needs
    it."""
    offsets, slopes, logarithmic, floor, _ = problem.formula
    if every_size:
        offsets = slopes = np.empty(0)
    elif logarithmic:
        offsets, slopes = 0 * offsets, np.exp((offsets - offsets[0]) / slopes)
    widths = np.array([len(rows) for rows in grams.terms], np.intp)
    pairs = [(whole, part) for whole, own in enumerate(problem.space.parts) for part in sorted(own)]
    needs = np.array(pairs, np.intp).reshape(-1, 2)
    return Objective(widths, problem.space.max_size + 1, floor, offsets, slopes, needs)


def _node_seconds(root: Floats) -> float:
    """Estimate the kernel's time for each node below the one with this swept matrix."""
    aliased = int((root.diagonal()[1:] == 0).sum())
    return 1e-9 * (400 + len(root) ** 2 / 3 + 2 * len(root) * (aliased + 3) ** 2 * (aliased > 0))
