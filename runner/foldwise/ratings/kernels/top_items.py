"""Each user's best items, from a block of scores."""

from __future__ import annotations

import numpy as np

from foldwise.core.arrays import Floats, Integers
from foldwise.core.compiling import kernel, subroutine
from foldwise.ratings.inputs.matrix import SparseRows

_BLOCK = 64
"""Columns are checked in blocks of this size, and a block is skipped if none can enter the list."""


@subroutine
def _any_above(scores: Floats, priors: Floats, factor: float, bar: float) -> bool:
    """Whether any value exceeds `bar`. Counting compiles to SIMD, where an early exit would not."""
    count = np.int32(0)
    for at in range(len(scores)):
        count = np.int32(count + (scores[at] + factor * priors[at] > bar))
    return bool(count > 0)


def best_items(
    scores: Floats, priors: Floats, factors: Floats, items: Integers, seen: SparseRows, n: int
) -> tuple[Integers, Floats]:
    """Each user's `n` best items that they have not `seen`, padded with -1, and their values.

    Column c stands for `items[c]`, and its value is `scores[user, c] + factors[user] * priors[c]`.
    `scores` may lack the last columns, which then count as 0. `priors` must not rise, and
    ends with the last candidate. Of equal values the earlier column comes first.
    """
    shape = len(scores), n
    lists, values = np.full(shape, -1, np.int32), np.full(shape, -np.inf, scores.dtype)
    seen_by = np.full(len(items), -1, np.int32)
    _fill_lists(scores, priors, factors, items, seen, seen_by, lists, values)
    return lists, values


@kernel
def _fill_lists(
    scores: Floats,
    priors: Floats,
    factors: Floats,
    items: Integers,
    seen: SparseRows,
    seen_by: Integers,
    lists: Integers,
    values: Floats,
) -> None:
    """`seen_by` is scratch space, for the last user who has seen each item."""
    width, n = scores.shape[1], lists.shape[1]
    for user in range(len(scores)):
        own, factor, listed, best = scores[user], factors[user], lists[user], values[user]
        for item in seen.indices[seen.starts[user] : seen.starts[user + 1]]:
            seen_by[item] = user
        for first in range(0, len(priors), _BLOCK):
            last = min(first + _BLOCK, len(priors))
            if first >= width and factor * priors[first] <= best[-1]:
                break
            if last <= width and not _any_above(
                own[first:last], priors[first:last], factor, best[-1]
            ):
                continue
            for column in range(first, last):
                value = factor * priors[column]
                if column < width:
                    value += own[column]
                if value > best[-1] and seen_by[items[column]] != user:
                    place = n - 1
                    while place > 0 and best[place - 1] < value:
                        best[place], listed[place] = best[place - 1], listed[place - 1]
                        place -= 1
                    best[place], listed[place] = value, items[column]
