"""Branch and bound for the least RSS, by dropping features from a swept Gram matrix.

A node is a subset whose features are each fixed or free. Its free features are sorted by what
dropping them costs, costliest first. Child i drops feature i and fixes those before it, so the
largest subtrees start from the worst RSS. Dropping never lowers the RSS, so that is their bound.

A node's swept matrix has a row for the target, first, and for each term that is free or aliased.
Only the lower triangle is kept. The diagonal is negative for a term in the fit, and zero for an
aliased one, which enters the fit when a term that it depended on is dropped.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from runner.core.arrays import Flags, Floats, Integers
from runner.core.compiling import kernel, subroutine
from runner.tabular.selection.gram.elimination import ALIASED
from runner.tabular.selection.gram.kernels import FIXED, FREE, OUT


class Objective(NamedTuple):
    """What makes one subset better than another."""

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
    needs: Integers
    """Pairs of a power or interaction and one of its parts, without which it is not allowed."""


class Incumbents(NamedTuple):
    """The best subsets so far: a slot for each size, and then one for each rank."""

    thresholds: Floats
    """The RSS to beat: minus infinity in a slot that is not wanted."""
    members: Flags
    """Slots by features: the subset that set each threshold."""


class _Path(NamedTuple):
    """The nodes from the root down. The first axis is the depth."""

    matrices: Floats
    owners: Integers
    """Each row's feature, or -1 if that is fixed."""
    counts: Integers
    """The matrix's rows, the subset's size, rank and aliased terms, its children, and the child
    that is being searched."""
    firsts: Integers
    """The first row of each free feature, costliest first."""
    bounds: Floats
    """The RSS of each child, which no subset below it can beat."""
    open: Flags
    """Whether each child is worth searching."""
    child_of: Integers
    """Scratch space: for each feature, the child that drops it, or -1."""


_ROWS, _SIZE, _RANK, _ALIASED, _CHILDREN, _CURRENT = range(6)


def search_subtree(
    root: Floats,
    owners: Integers,
    state: Integers,
    objective: Objective,
    incumbents: Incumbents,
    budget: int,
) -> tuple[int, Integers]:
    """Visit at most `budget` nodes under one. Returns their number, and the states that are left.

    `state` has OUT, FIXED or FREE for each feature. `root` is the swept matrix of all its terms,
    and `owners` gives each row's feature if that is free. The most promising state comes last.
    """
    height, free = len(root), int((state == FREE).sum())
    levels = free + 2  # The last is scratch space.
    path = _Path(
        np.empty((levels, height, height)),
        np.empty((levels, height), np.intp),
        np.empty((levels, 6), np.intp),
        np.empty((levels, free), np.intp),
        np.empty((levels, free)),
        np.empty((levels, free), np.bool_),
        np.empty(len(state), np.intp),
    )
    members, rank = state != OUT, (root.diagonal()[1:] < 0).sum()
    path.matrices[0], path.owners[0] = root, owners
    path.counts[0, :_CHILDREN] = height, members.sum(), rank, height - 1 - rank
    visited, deepest = _search(
        path, members, np.empty(height, np.intp), objective, incumbents, budget
    )
    left, state = [], state.copy()
    for depth in range(deepest + 1):
        turn = path.counts[depth, _CURRENT]
        for child in range(min(turn + 1, path.counts[depth, _CHILDREN])):
            feature = path.owners[depth, path.firsts[depth, child]]
            state[feature] = OUT
            if child < turn:
                if path.open[depth, child]:
                    left.append(state.copy())
                state[feature] = FIXED
    return visited, np.array(left, state.dtype).reshape(-1, len(state))


@kernel(allocates=False, error_model="numpy", fastmath={"contract", "nsz"})
def _search(
    path: _Path,
    members: Flags,
    picks: Integers,
    objective: Objective,
    incumbents: Incumbents,
    budget: int,
) -> tuple[int, int]:
    """Depth first from the root. Gives the nodes visited, and the depth reached or -1 if done."""
    counts, depth = path.counts, 0
    rss = max(path.matrices[0, 0, 0], objective.floor)
    update_incumbents(objective, incumbents, members, counts[0, _SIZE], counts[0, _RANK], rss)
    for visited in range(1, budget + 1):
        _bound_children(path, depth, members, picks, objective, incumbents)
        _mark_open(path, depth, objective, incumbents)
        if len(objective.needs):
            _close_disallowed(path, depth, members, objective.needs)
        if visited == budget:
            break
        while True:
            counts[depth, _CURRENT] -= 1
            child = counts[depth, _CURRENT]
            if child >= 0 and path.open[depth, child]:
                break
            if child < 0:
                depth -= 1
                if depth < 0:
                    return visited, depth
                members[path.owners[depth, path.firsts[depth, counts[depth, _CURRENT]]]] = True
        members[path.owners[depth, path.firsts[depth, child]]] = False
        _make_child(
            path, depth, path.firsts[depth, child], child + 1, counts[depth, _CHILDREN], picks
        )
        depth += 1
    return budget, depth


@subroutine
def _bound_children(
    path: _Path,
    depth: int,
    members: Flags,
    picks: Integers,
    objective: Objective,
    incumbents: Incumbents,
) -> None:
    """Find the RSS without each free feature, record any that is best, and sort the features."""
    swept, owners, counts = path.matrices[depth], path.owners[depth], path.counts[depth]
    bounds, firsts = path.bounds[depth], path.firsts[depth]
    children, size = 0, counts[_SIZE] - 1
    for row in range(1, counts[_ROWS]):
        feature = owners[row]
        if feature < 0 or feature == owners[row - 1]:
            continue
        if objective.widths[feature] == 1 and not counts[_ALIASED]:
            rss, rank = swept[0, 0] - swept[row, 0] ** 2 / swept[row, row], counts[_RANK] - 1
        else:
            _make_child(path, depth, row, children, children, picks)
            rss, rank = path.matrices[depth + 1, 0, 0], path.counts[depth + 1, _RANK]
        rss = max(rss, objective.floor)
        if size < objective.sizes and rss < max(
            incumbents.thresholds[size], incumbents.thresholds[objective.sizes + rank]
        ):
            members[feature] = False
            update_incumbents(objective, incumbents, members, size, rank, rss)
            members[feature] = True
        i = children
        while i and bounds[i - 1] < rss:
            bounds[i], firsts[i] = bounds[i - 1], firsts[i - 1]
            i -= 1
        bounds[i], firsts[i] = rss, row
        children += 1
    counts[_CHILDREN] = counts[_CURRENT] = children


@subroutine
def _mark_open(path: _Path, depth: int, objective: Objective, incumbents: Incumbents) -> None:
    """Mark the children below which a subset may beat an incumbent."""
    counts = path.counts[depth]
    size, rank, threshold = counts[_SIZE], counts[_RANK], -np.inf
    for child in range(counts[_CHILDREN] - 1, -1, -1):
        # The least size and rank under this child.
        size -= 1
        rank -= objective.widths[path.owners[depth, path.firsts[depth, child]]]
        if size < objective.sizes and child < counts[_CHILDREN] - 1:
            threshold = max(
                threshold,
                incumbents.thresholds[size],
                incumbents.thresholds[objective.sizes + max(rank, 0)],
            )
        path.open[depth, child] = path.bounds[depth, child] < threshold


@subroutine
def _close_disallowed(path: _Path, depth: int, members: Flags, needs: Integers) -> None:
    """Close the children in which a feature is fixed and one of its parts is gone."""
    children, child_of = path.counts[depth, _CHILDREN], path.child_of
    for feature in range(len(child_of)):
        child_of[feature] = -1
    for child in range(children):
        child_of[path.owners[depth, path.firsts[depth, child]]] = child
    for pair in range(len(needs)):
        whole, part = needs[pair, 0], needs[pair, 1]
        # A child fixes the features of all the children before it.
        if members[whole] and not members[part]:
            for child in range(child_of[whole] + 1, children):
                path.open[depth, child] = False
        elif members[whole] and child_of[part] > child_of[whole]:
            path.open[depth, child_of[part]] = False


@subroutine
def _make_child(
    path: _Path, depth: int, first: int, start: int, stop: int, picks: Integers
) -> None:
    """Make the node without the feature at row `first`, in which some children stay free."""
    old, new = path.matrices[depth], path.matrices[depth + 1]
    owners, counts = path.owners[depth], path.counts[depth]
    next_owners, height, rank = path.owners[depth + 1], counts[_ROWS], counts[_RANK]
    # `picks` lists the rows to copy: the target, the free, the aliased, and last those to drop.
    picks[0], next_owners[0], kept = 0, -1, 1
    for child in range(start, stop):
        row = path.firsts[depth, child]
        feature = owners[row]
        while row < height and owners[row] == feature:
            picks[kept], next_owners[kept] = row, feature
            kept, row = kept + 1, row + 1
    free = kept
    for row in range(1, height if counts[_ALIASED] else 0):
        wanted = old[row, row] >= 0 and owners[row] != owners[first]
        for i in range(1, free if wanted else 0):
            wanted &= picks[i] != row
        if wanted:
            picks[kept], next_owners[kept] = row, -1
            kept += 1
    rows, row = kept, first
    while row < height and owners[row] == owners[first]:
        if old[row, row] < 0:
            picks[rows] = row
            rows, rank = rows + 1, rank - 1
        row += 1

    for k in range(rows):
        row = picks[k]
        for j in range(k + 1):
            new[k, j] = old[np.uintp(max(row, picks[j])), np.uintp(min(row, picks[j]))]
    # Pivoting on a fitted term takes it out of the fit.
    for pivot in range(rows - 1, kept - 1, -1):
        inverse = 1 / new[pivot, pivot]
        for k in range(pivot):
            factor = new[pivot, k] * inverse
            for j in range(k + 1):
                new[k, j] -= factor * new[pivot, j]
    # Aliased terms that depended on the dropped ones now enter the fit.
    aliased = 0
    if counts[_ALIASED]:
        for k in range(1, kept):
            if new[k, k] > ALIASED:
                _pivot_in(new, kept, k)
                rank += 1
        for k in range(1, kept):
            if new[k, k] > -ALIASED:
                new[k, k] = 0.0
                aliased += 1
    after = path.counts[depth + 1]
    after[_ROWS], after[_SIZE], after[_RANK], after[_ALIASED] = (
        kept,
        counts[_SIZE] - 1,
        rank,
        aliased,
    )


@subroutine
def _pivot_in(swept: Floats, height: int, pivot: int) -> None:
    """Bring an aliased term into the fit."""
    inverse = 1 / swept[pivot, pivot]
    for k in range(height):
        factor = swept[max(k, pivot), min(k, pivot)] * inverse
        for j in range(k + 1):
            if k != pivot and j != pivot:
                swept[k, j] -= factor * swept[max(j, pivot), min(j, pivot)]
    for k in range(height):
        swept[max(k, pivot), min(k, pivot)] *= inverse
    swept[pivot, pivot] = -inverse


@subroutine
def update_incumbents(
    objective: Objective, incumbents: Incumbents, members: Flags, size: int, rank: int, rss: float
) -> None:
    """Put a subset in each slot whose incumbent it beats."""
    if size >= objective.sizes:
        return
    for pair in range(len(objective.needs)):
        if members[objective.needs[pair, 0]] and not members[objective.needs[pair, 1]]:
            return
    for slot in range(len(incumbents.thresholds)):
        other = slot - objective.sizes
        if other < 0:
            threshold = rss if slot == size else np.inf
        elif other == rank or not len(objective.offsets):
            threshold = rss if other >= rank else np.inf
        else:
            worth = (
                objective.offsets[rank] - objective.offsets[other] + objective.slopes[rank] * rss
            )
            threshold = worth / objective.slopes[other]
        if threshold < incumbents.thresholds[slot]:
            incumbents.thresholds[slot] = threshold
            for feature in range(len(members)):
                incumbents.members[slot, feature] = members[feature]
