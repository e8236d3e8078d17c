"""Growing one tree of a random forest, by the exact best split of each node.

One criterion covers both squared error and Gini impurity. Each row adds its `amount` to one
`output`: its target to the only output in regression, or its weight to its class. Each side of a
split scores the sum of its squared output totals, divided by its weight.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Floats, Integers
from foldwise.core.borrowing import borrowed
from foldwise.core.compiling import inline_subroutine, kernel

_FEWEST_FOR_RADIX, _MOST_DIGIT_BITS = 32, 11
"""Smaller nodes are sorted by comparison, and a radix digit has at most this many bits so that its
buckets stay in the processor's cache. Both affect speed only."""
_ROW_BITS, _ROW_MASK = 32, 2**32 - 1
"""A sort key has a row's rank in its high bits, and its position in the node in its low bits."""


class RankedRows(NamedTuple):
    """A training set. Its terms are numbered with the numeric ones first, and then the flags."""

    ranks: Integers
    """Numeric terms by rows."""
    flag_starts: Integers
    flags: Integers
    """The terms that are 1 in row n are `flags[flag_starts[n]:flag_starts[n + 1]]`."""
    term_count: int
    outputs: Integers
    output_count: int


class Growth(NamedTuple):
    """The settings of a tree."""

    max_depth: int
    min_leaf: int
    terms_tried: int
    is_poisson: bool


class GrownTree(NamedTuple):
    """Arrays with an entry per node. A right child is numbered just after its left sibling."""

    terms: Integers
    """-1 at a leaf."""
    lefts: Integers
    cuts: Integers
    """The highest rank that goes left."""
    sums: Floats
    """The total amount of each output, and then the total weight."""


class _Scratch(NamedTuple):
    pending: Integers
    """A stack of the nodes to split: each one's number, its rows' start and end, and its depth."""
    amounts: Floats
    weights: Floats
    outputs: Integers
    """These three hold the current node's rows contiguously, so that they stay in the cache."""
    keys: Integers
    """Two buffers, which the radix sort alternates between."""
    buckets: Integers
    candidates: Integers
    flag_counts: Integers
    left_sums: Floats
    """For each term, the `GrownTree.sums` of the left side."""


def grow_tree(
    data: RankedRows, amounts: Floats, weights: Floats, growth: Growth, seed: int
) -> GrownTree:
    """Grow a tree on the rows of nonzero weight. `amounts` is already multiplied by `weights`."""
    rows, width = np.flatnonzero(weights), data.output_count + 1
    most = min(2 * max(len(rows) // growth.min_leaf, 1), 2 << min(growth.max_depth, 40))
    terms, lefts, cuts = np.full(most, -1), np.zeros(most, np.int64), np.zeros(most, np.int64)
    sums = np.zeros((most, width))
    scratch = _Scratch(
        pending=np.zeros((most, 4), np.int64),
        amounts=np.zeros(len(rows)),
        weights=np.zeros(len(rows)),
        outputs=np.zeros(len(rows), np.uint32),
        keys=np.zeros((2, len(rows)), np.int64),
        buckets=np.zeros(1 + 2**_MOST_DIGIT_BITS, np.int64),
        candidates=np.zeros(data.term_count, np.int64),
        flag_counts=np.zeros(data.term_count, np.int64),
        left_sums=np.zeros((data.term_count, width)),
    )
    tree = GrownTree(terms, lefts, cuts, sums)
    nodes = _grow(data, amounts, weights, growth, seed, rows, tree, scratch)
    return GrownTree(terms[:nodes], lefts[:nodes], cuts[:nodes], sums[:nodes])


@inline_subroutine
def _draw(state: int, count: int) -> tuple[int, int]:
    """The next state of a linear congruential generator, and a number below `count`."""
    state = state * 6364136223846793005 + 1442695040888963407
    return state, (state >> _ROW_BITS & _ROW_MASK) * count >> _ROW_BITS


@inline_subroutine
def _split_score(left: Floats, whole: Floats, is_poisson: bool) -> float:
    """Score a split, higher being better. Under Poisson loss, neither side may be all zeros."""
    last = len(whole) - 1
    left_weight, right_weight = left[last], whole[last] - left[last]
    if is_poisson:
        own, rest = left[0], whole[0] - left[0]
        if min(own, rest) <= 1e-12 * whole[0]:
            return -np.inf
        return float(own * np.log(own / left_weight) + rest * np.log(rest / right_weight))
    own = rest = 0.0
    for output in range(last):
        own += left[output] * left[output]
        rest += (whole[output] - left[output]) * (whole[output] - left[output])
    return float(own / left_weight + rest / right_weight)


@inline_subroutine
def _sort_keys(ranks: Integers, rows: Integers, both: Integers, buckets: Integers) -> int:
    """Sort the rows' keys, by radix unless they are few, and say which of `both` holds them."""
    count, keys, spare = len(rows), both[0], both[1]
    lowest = highest = np.int64(ranks[rows[0]])
    for at in range(count):
        rank = np.int64(ranks[np.uint64(rows[at])])
        keys[at] = rank << _ROW_BITS | at
        lowest, highest = min(lowest, rank), max(highest, rank)
    if count < _FEWEST_FOR_RADIX:
        for at in range(count):
            key, place = keys[at], 0
            for other in range(count):
                place += keys[other] < key
            spare[place] = key
        return 1
    bits, passes, done = 0, 1, 0
    while highest - lowest >> bits * passes:
        bits += 1
        if bits > _MOST_DIGIT_BITS or 1 << bits > 2 * count:
            bits, passes = 1, passes + 1
    for _ in range(passes):
        base, shift, mask = lowest << _ROW_BITS, _ROW_BITS + done, (1 << bits) - 1
        for digit in range(mask + 2):
            buckets[digit] = 0
        for at in range(count):
            buckets[np.uint64((keys[at] - base >> shift & mask) + 1)] += 1
        for digit in range(mask):
            buckets[digit + 1] += buckets[digit]
        for at in range(count):
            bucket = np.uint64(keys[at] - base >> shift & mask)
            spare[np.uint64(buckets[bucket])] = keys[at]
            buckets[bucket] += 1
        keys, spare, done = spare, keys, done + bits
    return passes % 2


@inline_subroutine
def _best_cut(
    keys: Integers, scratch: _Scratch, growth: Growth, whole: Floats, left: Floats
) -> tuple[float, int]:
    """Return the best split's score, and the rank midway between the two rows that it parts."""
    best, best_at, last, amount, weight = -np.inf, 0, len(left) - 1, 0.0, 0.0
    is_plain, total, total_weight = last == 1 and not growth.is_poisson, whole[0], whole[last]
    for output in range(last):
        left[output] = 0
    for at in range(len(keys) - growth.min_leaf):
        place = np.uint64(keys[at] & _ROW_MASK)
        amount, weight = amount + scratch.amounts[place], weight + scratch.weights[place]
        if is_plain:  # `_split_score`, with the sums kept in registers.
            rest = total - amount
            score = amount * amount / weight + rest * rest / (total_weight - weight)
        else:
            left[scratch.outputs[place]] += scratch.amounts[place]
            left[last] = weight
            score = _split_score(left, whole, growth.is_poisson)
        can_cut = ((keys[at] ^ keys[at + 1]) > _ROW_MASK) & (at + 1 >= growth.min_leaf)
        if can_cut & (score > best):
            best, best_at = score, at
    return best, (keys[best_at] >> _ROW_BITS) + (keys[best_at + 1] >> _ROW_BITS) >> 1


@inline_subroutine
def _list_candidates(
    data: RankedRows, amounts: Floats, weights: Floats, rows: Integers, scratch: _Scratch
) -> int:
    """List the numeric terms and the flags that some of these rows have, with the flags' sums."""
    count, sums = len(data.ranks), scratch.left_sums
    for term in range(count):
        scratch.candidates[term] = term
    for row in rows:
        for at in range(data.flag_starts[row], data.flag_starts[row + 1]):
            term = data.flags[at]
            if not scratch.flag_counts[term]:
                scratch.candidates[count] = term
                count += 1
                for output in range(data.output_count + 1):
                    sums[term, output] = 0
            scratch.flag_counts[term] += 1
            sums[term, data.outputs[row]] += amounts[row]
            sums[term, data.output_count] += weights[row]
    return count


@inline_subroutine
def _partition(data: RankedRows, rows: Integers, term: int, cut: int, spare: Integers) -> int:
    """Move the rows that go left to the front, keeping their order, and count them."""
    left = right = 0
    for row in rows:
        goes_right = term < len(data.ranks) and data.ranks[term, row] > cut
        if term >= len(data.ranks):
            for at in range(data.flag_starts[row], data.flag_starts[row + 1]):
                goes_right |= data.flags[at] == term
        rows[left] = spare[right] = row
        left, right = left + 1 - goes_right, right + goes_right
    for at in range(right):
        rows[left + at] = spare[at]
    return left


@kernel(error_model="numpy")
def _grow(
    data: RankedRows,
    amounts: Floats,
    weights: Floats,
    growth: Growth,
    state: int,
    all_rows: Integers,
    tree: GrownTree,
    scratch: _Scratch,
) -> int:
    """Fill `tree`, and count its nodes."""
    data, tree, scratch = borrowed(data), borrowed(tree), borrowed(scratch)
    amounts, weights, all_rows = borrowed(amounts), borrowed(weights), borrowed(all_rows)
    pending, candidates, outputs = scratch.pending, scratch.candidates, data.outputs
    pending[0, 2], waiting, nodes = len(all_rows), 1, 1
    while waiting:
        waiting -= 1
        top = pending[waiting]
        node, start, end, depth = top[0], top[1], top[2], top[3]
        rows, whole, first, is_pure = all_rows[start:end], tree.sums[node], all_rows[start], True
        for at in range(len(rows)):
            output, amount, weight = outputs[rows[at]], amounts[rows[at]], weights[rows[at]]
            scratch.outputs[at], scratch.amounts[at], scratch.weights[at] = output, amount, weight
            whole[output] += amount
            whole[data.output_count] += weight
            is_pure &= output == outputs[first]
            is_pure &= amount * weights[first] == amounts[first] * weight
        if is_pure or depth == growth.max_depth or len(rows) < 2 * growth.min_leaf:
            continue
        count, drawn = _list_candidates(data, amounts, weights, rows, scratch), 0
        for at in range(count):  # Count the candidates in a random draw from all the terms.
            state, number = _draw(state, data.term_count - at)
            drawn += number < growth.terms_tried - drawn
        best, best_cut = -np.inf, 0
        for at in range(count):
            state, number = _draw(state, count - at)
            term = candidates[at + number]
            candidates[at + number] = candidates[at]
            score, cut, flagged = -np.inf, 0, scratch.flag_counts[term]
            scratch.flag_counts[term], left = 0, scratch.left_sums[term]
            # If none of those drawn can split the node, further terms are tried.
            if at >= drawn and best > -np.inf:
                continue
            if term < len(data.ranks):
                side = _sort_keys(data.ranks[term], rows, scratch.keys, scratch.buckets)
                keys = scratch.keys[side][: len(rows)]
                score, cut = _best_cut(keys, scratch, growth, whole, left)
            elif min(flagged, len(rows) - flagged) >= growth.min_leaf:
                score = _split_score(left, whole, growth.is_poisson)
            if score > best:
                best, best_cut, tree.terms[node] = score, cut, term
        if best > -np.inf:
            middle = start + _partition(data, rows, tree.terms[node], best_cut, scratch.keys[0])
            tree.lefts[node], tree.cuts[node] = nodes, best_cut
            for low, high in (start, middle), (middle, end):
                top = pending[waiting]
                top[0], top[1], top[2], top[3] = nodes, low, high, depth + 1
                nodes, waiting = nodes + 1, waiting + 1
    return nodes
