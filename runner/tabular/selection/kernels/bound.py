"""Branch and bound for the least RSS, by dropping features from a swept Gram matrix.

A node is a subset whose features are each fixed or free. Its free features are sorted by what
dropping them costs, dearest first. Child i drops feature i and fixes those before it, so the
largest subtrees start from the worst RSS. Dropping never lowers the RSS, so that is their bound.

A node's tableau has a row for the target, first, and for each term that is free or aliased. Only
the lower triangle is kept. The diagonal is negative for a term in the fit, and zero for an aliased
one, which enters the fit when a term that it depended on is dropped.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from runner.core.arrays import Flags, Floats, Integers
from runner.core.compiling import kernel
from runner.tabular.selection.grams import ALIASED

OUT, FIXED, FREE = 0, 1, 2

# Nothing here allocates, so numba's reference counts would be pure cost.
_inner = kernel(_nrt=False, error_model="numpy", fastmath={"contract", "nsz"})


class Goal(NamedTuple):
    widths: Integers
    """The number of terms of each feature."""
    sizes: int
    """One more than the greatest size."""
    floor: float
    """The RSS below which fits are all perfect."""
    offsets: Floats
    slopes: Floats
    """A fit of rank k is as good as another if `offsets[k] + slopes[k] * rss` is equal.

    With empty arrays, a fit is only known to beat those with no less RSS and no less rank.
    """


class Records(NamedTuple):
    """A place for each size, and then for each rank."""

    bars: Floats
    """The RSS to beat: minus infinity in a place that is not wanted."""
    members: Flags
    """Places by features: the subset that set each bar."""


class _Path(NamedTuple):
    """The nodes from the root down. The first axis is the depth."""

    tableaus: Floats
    owners: Integers
    """Each row's feature, or -1 if that is fixed."""
    counts: Integers
    """See `_ORDER` and the names beside it."""
    firsts: Integers
    """The first row of each free feature, dearest first."""
    bounds: Floats
    open: Flags


_ORDER, _SIZE, _RANK, _SPARE, _CHILDREN, _TURN = range(6)


def explore(
    root: Floats, owners: Integers, state: Integers, goal: Goal, records: Records, budget: int
) -> tuple[int, Integers]:
    """Visit at most `budget` nodes under one. Returns their number, and the states that are left.

    `state` has OUT, FIXED or FREE for each feature. `root` is the tableau of all its terms, and
    `owners` gives each row's feature if that is free. The most promising state comes last.
    """
    order, free = len(root), int((state == FREE).sum())
    levels = free + 2  # The last is scratch space.
    path = _Path(
        np.empty((levels, order, order)),
        np.empty((levels, order), np.intp),
        np.empty((levels, 6), np.intp),
        np.empty((levels, free), np.intp),
        np.empty((levels, free)),
        np.empty((levels, free), np.bool_),
    )
    members, rank = state != OUT, (root.diagonal()[1:] < 0).sum()
    path.tableaus[0], path.owners[0] = root, owners
    path.counts[0, :_CHILDREN] = order, members.sum(), rank, order - 1 - rank
    visited, deepest = _search(path, members, np.empty(order, np.intp), goal, records, budget)
    left, state = [], state.copy()
    for depth in range(deepest + 1):
        turn = path.counts[depth, _TURN]
        for child in range(min(turn + 1, path.counts[depth, _CHILDREN])):
            feature = path.owners[depth, path.firsts[depth, child]]
            state[feature] = OUT
            if child < turn:
                left += [state.copy()] * int(path.open[depth, child])
                state[feature] = FIXED
    return visited, np.array(left, state.dtype).reshape(-1, len(state))


@_inner
def _search(
    path: _Path, members: Flags, picks: Integers, goal: Goal, records: Records, budget: int
) -> tuple[int, int]:
    # With a plain 0, numba would compile each callee once more for that literal.
    counts, depth = path.counts, int(np.intp(0))
    rss = max(path.tableaus[0, 0, 0], goal.floor)
    offer(goal, records, members, counts[0, _SIZE], counts[0, _RANK], rss)
    for visited in range(1, budget + 1):
        _price(path, depth, members, picks, goal, records)
        _open(path, depth, goal, records)
        if visited == budget:
            break
        while True:
            counts[depth, _TURN] -= 1
            child = counts[depth, _TURN]
            if child >= 0 and path.open[depth, child]:
                break
            if child < 0:
                depth -= 1
                if depth < 0:
                    return visited, depth
                members[path.owners[depth, path.firsts[depth, counts[depth, _TURN]]]] = True
        members[path.owners[depth, path.firsts[depth, child]]] = False
        _drop(path, depth, path.firsts[depth, child], child + 1, counts[depth, _CHILDREN], picks)
        depth += 1
    return budget, depth


@_inner
def _price(
    path: _Path, depth: int, members: Flags, picks: Integers, goal: Goal, records: Records
) -> None:
    """Find the RSS without each free feature, offer that subset, and sort the features."""
    tableau, owners, counts = path.tableaus[depth], path.owners[depth], path.counts[depth]
    bounds, firsts = path.bounds[depth], path.firsts[depth]
    children, size = 0, counts[_SIZE] - 1
    for row in range(1, counts[_ORDER]):
        feature = owners[row]
        if feature < 0 or feature == owners[row - 1]:
            continue
        if goal.widths[feature] == 1 and not counts[_SPARE]:
            rss, rank = tableau[0, 0] - tableau[row, 0] ** 2 / tableau[row, row], counts[_RANK] - 1
        else:
            _drop(path, depth, row, children, children, picks)
            rss, rank = path.tableaus[depth + 1, 0, 0], path.counts[depth + 1, _RANK]
        rss = max(rss, goal.floor)
        if size < goal.sizes and rss < max(records.bars[size], records.bars[goal.sizes + rank]):
            members[feature] = False
            offer(goal, records, members, size, rank, rss)
            members[feature] = True
        at = children
        while at and bounds[at - 1] < rss:
            bounds[at], firsts[at] = bounds[at - 1], firsts[at - 1]
            at -= 1
        bounds[at], firsts[at] = rss, row
        children += 1
    counts[_CHILDREN] = counts[_TURN] = children


@_inner
def _open(path: _Path, depth: int, goal: Goal, records: Records) -> None:
    """Mark the children under which a record may lie. They have been offered themselves."""
    counts = path.counts[depth]
    size, rank, bar = counts[_SIZE], counts[_RANK], -np.inf
    for child in range(counts[_CHILDREN] - 1, -1, -1):
        # The least size and rank under this child.
        size -= 1
        rank -= goal.widths[path.owners[depth, path.firsts[depth, child]]]
        if size < goal.sizes and child < counts[_CHILDREN] - 1:
            bar = max(bar, records.bars[size], records.bars[goal.sizes + max(rank, 0)])
        path.open[depth, child] = path.bounds[depth, child] < bar


@_inner
def _drop(path: _Path, depth: int, first: int, start: int, stop: int, picks: Integers) -> None:
    """Make the node without the feature at row `first`, in which some children stay free."""
    old, new = path.tableaus[depth], path.tableaus[depth + 1]
    owners, counts = path.owners[depth], path.counts[depth]
    next_owners, order, rank = path.owners[depth + 1], counts[_ORDER], counts[_RANK]
    picks[0], next_owners[0], kept = 0, -1, 1
    for child in range(start, stop):
        row = path.firsts[depth, child]
        feature = owners[row]
        while row < order and owners[row] == feature:
            picks[kept], next_owners[kept] = row, feature
            kept, row = kept + 1, row + 1
    free = kept
    for row in range(1, order if counts[_SPARE] else 0):
        wanted = old[row, row] >= 0 and owners[row] != owners[first]
        for at in range(1, free if wanted else 0):
            wanted &= picks[at] != row
        if wanted:
            picks[kept], next_owners[kept] = row, -1
            kept += 1
    rows, row = kept, first
    while row < order and owners[row] == owners[first]:
        if old[row, row] < 0:
            picks[rows] = row
            rows, rank = rows + 1, rank - 1
        row += 1

    for k in range(rows):
        row = picks[k]
        for j in range(k + 1):
            new[k, j] = old[np.uintp(max(row, picks[j])), np.uintp(min(row, picks[j]))]
    for pivot in range(rows - 1, kept - 1, -1):
        inverse = 1 / new[pivot, pivot]
        for k in range(pivot):
            factor = new[pivot, k] * inverse
            for j in range(k + 1):
                new[k, j] -= factor * new[pivot, j]
    spare = 0
    if counts[_SPARE]:
        for k in range(1, kept):
            if new[k, k] > ALIASED:
                _sweep(new, kept, k)
                rank += 1
        for k in range(1, kept):
            if new[k, k] > -ALIASED:
                new[k, k] = 0.0
                spare += 1
    after = path.counts[depth + 1]
    after[_ORDER], after[_SIZE], after[_RANK], after[_SPARE] = kept, counts[_SIZE] - 1, rank, spare


@_inner
def _sweep(tableau: Floats, order: int, pivot: int) -> None:
    """Bring an aliased term into the fit."""
    inverse = 1 / tableau[pivot, pivot]
    for k in range(order):
        factor = tableau[max(k, pivot), min(k, pivot)] * inverse
        for j in range(k + 1):
            if k != pivot and j != pivot:
                tableau[k, j] -= factor * tableau[max(j, pivot), min(j, pivot)]
    for k in range(order):
        tableau[max(k, pivot), min(k, pivot)] *= inverse
    tableau[pivot, pivot] = -inverse


@_inner
def offer(goal: Goal, records: Records, members: Flags, size: int, rank: int, rss: float) -> None:
    if size >= goal.sizes:
        return
    for place in range(len(records.bars)):
        other = place - goal.sizes
        if other < 0:
            bar = rss if place == size else np.inf
        elif other == rank or not len(goal.offsets):
            bar = rss if other >= rank else np.inf
        else:
            worth = goal.offsets[rank] - goal.offsets[other] + goal.slopes[rank] * rss
            bar = worth / goal.slopes[other]
        if bar < records.bars[place]:
            records.bars[place] = bar
            for feature in range(len(members)):
                records.members[place, feature] = members[feature]
