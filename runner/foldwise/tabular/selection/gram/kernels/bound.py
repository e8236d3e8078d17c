"""Branch and bound for the least RSS, by dropping features from a swept Gram matrix.

A node is a subset whose features are each fixed or free. Its free features are sorted by what
dropping them costs, costliest first. Child i drops feature i and fixes those before it, so the
largest subtrees start from the worst RSS. Dropping never lowers the RSS, so it is their bound.

A node's swept matrix has a row for the target, first, and for each term that is free or aliased.
Only the lower triangle is kept. The diagonal is negative for a term in the fit, and zero for an
aliased one, which enters the fit when a term that it depended on is dropped.

The loops take few and plain arguments, and avoid `min` and `max`, which halves the time to compile.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.borrowing import borrowed
from foldwise.core.compiling import kernel, subroutine
from foldwise.tabular.selection.gram.elimination import ALIASED
from foldwise.tabular.selection.gram.kernels import FIXED, FREE, OUT
from foldwise.tabular.selection.gram.kernels.incumbents import (
    Incumbents,
    Objective,
    update_incumbents,
)


class _Path(NamedTuple):
    """The nodes on the path from the root to the current one. The first axis is the depth."""

    matrices: Floats
    owners: Integers
    """Each row's feature, or -1 if that is fixed."""
    counts: Integers
    """Six counters per node, indexed by the constants below: the matrix's rows, the subset's
    size, its rank, its aliased terms, its children, and the child being searched."""
    firsts: Integers
    """The first row of each free feature, costliest first."""
    bounds: Floats
    """The RSS of each child, which no subset below it can beat."""
    open: Flags
    """Whether each child is worth searching."""
    child_of: Integers
    """Scratch space: for each feature, the child that drops it, or -1."""
    picks: Integers
    """Scratch space: the rows that a child copies from its parent."""


_ROWS, _SIZE, _RANK, _ALIASED, _CHILDREN, _CURRENT = range(6)


def search_subtree(
    root: Floats,
    owners: Integers,
    state: Integers,
    objective: Objective,
    incumbents: Incumbents,
    budget: int,
) -> tuple[int, Integers]:
    """Search up to `budget` nodes below one node, updating `incumbents`.

    `state` has OUT, FIXED or FREE for each feature. `root` is the swept matrix of the node's
    terms, and `owners` gives each row's feature, or -1 if it is fixed. Returns the number of
    nodes visited and the states of those still open, with the most promising last.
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
        np.empty(height, np.intp),
    )
    members, rank = state != OUT, (root.diagonal()[1:] < 0).sum()
    path.matrices[0], path.owners[0] = root, owners
    path.counts[0, :_CHILDREN] = height, members.sum(), rank, height - 1 - rank
    update_incumbents(
        objective, incumbents, members, members.sum(), rank, max(root[0, 0], objective.floor)
    )
    # numba leaves out the code for an argument that is None, and most searches need neither.
    needs = objective.needs if len(objective.needs) else None
    least_pivot = ALIASED if rank < height - 1 else None
    visited, deepest = _search(path, members, objective, incumbents, budget, needs, least_pivot)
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


@kernel(error_model="numpy", fastmath={"contract", "nsz"})
def _search(
    path: _Path,
    members: Flags,
    objective: Objective,
    incumbents: Incumbents,
    budget: int,
    needs: Integers | None,
    least_pivot: float | None,
) -> tuple[int, int]:
    """Search depth first. Return the nodes visited, and the depth reached or -1 if finished.

    `least_pivot` is the smallest pivot at which an aliased term enters the fit, or None if no
    term is aliased.
    """
    matrices, owners, counts, firsts, bounds, is_open, child_of, picks = borrowed(path)
    widths, sizes, floor, _, _, _ = objective
    thresholds, depth, visited = incumbents.thresholds, 0, 0
    while True:
        # Find the RSS without each free feature, record any that is best, and sort the features.
        swept, own, count = matrices[depth], owners[depth], counts[depth]
        first, bound, below = firsts[depth], bounds[depth], counts[depth + 1]
        children, size = 0, count[_SIZE] - 1
        for row in range(1, count[_ROWS]):
            feature = own[row]
            if feature < 0 or feature == own[row - 1]:
                continue
            if widths[feature] == 1 and not count[_ALIASED]:
                rss, rank = swept[0, 0] - swept[row, 0] ** 2 / swept[row, row], count[_RANK] - 1
            else:
                _make_child(
                    matrices,
                    owners,
                    counts,
                    first,
                    depth,
                    row,
                    children,
                    children,
                    picks,
                    least_pivot,
                )
                rss, rank = matrices[depth + 1, 0, 0], below[_RANK]
            rss = rss if rss > floor else floor
            if size < sizes and (rss < thresholds[size] or rss < thresholds[sizes + rank]):
                members[feature] = False
                update_incumbents(objective, incumbents, members, size, rank, rss)
                members[feature] = True
            place = children
            while place and bound[place - 1] < rss:
                bound[place], first[place] = bound[place - 1], first[place - 1]
                place -= 1
            bound[place], first[place] = rss, row
            children += 1
        count[_CHILDREN] = count[_CURRENT] = children
        _mark_open(is_open[depth], own, count, first, bound, widths, sizes, thresholds)
        if needs is not None:
            _close_disallowed(is_open[depth], own, first, children, members, needs, child_of)
        visited += 1
        if visited == budget:
            return visited, depth

        # Go to the next open child, of this node or else of an ancestor.
        child = children - 1
        while child < 0 or not is_open[depth, child]:
            if child < 0:
                depth -= 1
                if depth < 0:
                    return visited, depth
                child = counts[depth, _CURRENT]
                members[owners[depth, firsts[depth, child]]] = True
            child -= 1
        counts[depth, _CURRENT], row = child, firsts[depth, child]
        members[owners[depth, row]] = False
        children = counts[depth, _CHILDREN]
        _make_child(
            matrices,
            owners,
            counts,
            firsts[depth],
            depth,
            row,
            child + 1,
            children,
            picks,
            least_pivot,
        )
        depth += 1


@subroutine
def _mark_open(
    is_open: Flags,
    owners: Integers,
    count: Integers,
    firsts: Integers,
    bounds: Floats,
    widths: Integers,
    sizes: int,
    thresholds: Floats,
) -> None:
    """Mark the children below which a subset may beat an incumbent."""
    size, rank, last, threshold = count[_SIZE], count[_RANK], count[_CHILDREN] - 1, -np.inf
    for child in range(last, -1, -1):
        # The least size and rank under this child.
        size -= 1
        rank -= widths[owners[firsts[child]]]
        if size < sizes and child < last:
            of_size, of_rank = thresholds[size], thresholds[sizes + (rank if rank > 0 else 0)]
            threshold = of_size if of_size > threshold else threshold
            threshold = of_rank if of_rank > threshold else threshold
        is_open[child] = bounds[child] < threshold


@subroutine
def _close_disallowed(
    is_open: Flags,
    owners: Integers,
    firsts: Integers,
    children: int,
    members: Flags,
    needs: Integers,
    child_of: Integers,
) -> None:
    """Close the children in which a feature is fixed and one of its parts is gone."""
    for feature in range(len(child_of)):
        child_of[feature] = -1
    for child in range(children):
        child_of[owners[firsts[child]]] = child
    for pair in range(len(needs)):
        whole, part = needs[pair, 0], needs[pair, 1]
        # A child fixes the features of all the children before it.
        if members[whole] and not members[part]:
            for child in range(child_of[whole] + 1, children):
                is_open[child] = False
        elif members[whole] and child_of[part] > child_of[whole]:
            is_open[child_of[part]] = False


@subroutine
def _make_child(
    matrices: Floats,
    all_owners: Integers,
    all_counts: Integers,
    firsts: Integers,
    depth: int,
    first: int,
    start: int,
    stop: int,
    picks: Integers,
    least_pivot: float | None,
) -> None:
    """Write the child that drops the feature at row `first` into the next depth.

    The features of the parent's children `start` to `stop - 1` stay free, and the others are
    fixed.
    """
    old, new = matrices[depth], matrices[depth + 1]
    owners, counts = all_owners[depth], all_counts[depth]
    next_owners, height, rank = all_owners[depth + 1], counts[_ROWS], counts[_RANK]
    # `picks` lists the rows to copy: the target, the free, the aliased, and last those to drop.
    picks[0], next_owners[0], kept = 0, -1, 1
    for child in range(start, stop):
        row = firsts[child]
        feature = owners[row]
        while row < height and owners[row] == feature:
            picks[kept], next_owners[kept] = row, feature
            kept, row = kept + 1, row + 1
    if least_pivot is not None:
        free = kept
        for row in range(1, height):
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
            other = picks[j]
            high, low = row if row > other else other, other if row > other else row
            new[k, j] = old[np.uintp(high), np.uintp(low)]
    # Pivoting on a fitted term takes it out of the fit.
    for pivot in range(rows - 1, kept - 1, -1):
        inverse = 1 / new[pivot, pivot]
        for k in range(pivot):
            factor = new[pivot, k] * inverse
            for j in range(k + 1):
                new[k, j] -= factor * new[pivot, j]
    # Aliased terms that depended on the dropped ones now enter the fit.
    aliased = 0
    if least_pivot is not None:
        for k in range(1, kept):
            if new[k, k] > least_pivot:
                _pivot_in(new, kept, k)
                rank += 1
        for k in range(1, kept):
            if new[k, k] > -least_pivot:
                new[k, k] = 0.0
                aliased += 1
    after = all_counts[depth + 1]
    after[_ROWS], after[_SIZE] = kept, counts[_SIZE] - 1
    after[_RANK], after[_ALIASED] = rank, aliased


@subroutine
def _pivot_in(swept: Floats, height: int, pivot: int) -> None:
    """Bring an aliased term into the fit."""
    inverse = 1 / swept[pivot, pivot]
    # The pivot's row is completed from its column, in the triangle that is not otherwise used.
    for k in range(pivot + 1, height):
        swept[pivot, k] = swept[k, pivot]
    for k in range(height):
        for j in range(k + 1):
            if k != pivot and j != pivot:
                swept[k, j] -= swept[pivot, k] * inverse * swept[pivot, j]
    for k in range(height):
        swept[pivot, k] = swept[k, pivot] = swept[pivot, k] * inverse
    swept[pivot, pivot] = -inverse
