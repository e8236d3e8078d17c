"""Symmetric trees (oblivious trees), in which all the nodes at one depth use the same split."""

import numpy as np

from foldwise.core.arrays import Floats, Integers
from foldwise.core.compiling import kernel, subroutine


@kernel(fastmath=True)
def grow_tree(
    binned: Integers,
    sizes: Integers,
    gradients: Floats,
    weights: Floats,
    candidates: Integers,
    l2: float,
    splits: Integers,
) -> None:
    """Grow one tree into `splits`.

    `splits` has a row per depth: the column, and the last bin that goes left. `binned` is columns
    by rows, and `sizes` holds each column's number of bins. `gradients` is outputs by rows, already
    weighted. `candidates` lists the columns to try at each depth.
    """
    leaves = np.zeros(binned.shape[1], np.uint8)
    room = sizes.max() << (len(splits) - 1)
    sums, totals, gains = np.empty(room), np.empty(room), np.empty(sizes.max())
    for depth in range(len(splits)):
        best = -np.inf
        for column in candidates[depth]:
            bins, size = binned[column], sizes[column]
            gains[:] = 0
            for output in range(len(gradients)):
                own = gradients[output]
                sums[: size << depth] = 0
                totals[: size << depth] = 0
                for row in range(len(bins)):
                    cell = np.uint32(leaves[row] * size + bins[row])
                    sums[cell] += own[row]
                    totals[cell] += weights[row]
                for first in range(0, size << depth, size):
                    _add_gains(sums[first : first + size], totals[first : first + size], l2, gains)
            for cut in range(size - 1):
                if gains[cut] > best:
                    best, splits[depth, 0], splits[depth, 1] = gains[cut], column, cut
        chosen, cut = binned[splits[depth, 0]], splits[depth, 1]
        for row in range(len(leaves)):
            leaves[row] = 2 * leaves[row] + (chosen[row] > cut)


@subroutine
def _add_gains(sums: Floats, totals: Floats, l2: float, gains: Floats) -> None:
    """Add the gain of splitting one node after each bin. Overwrites `sums` and `totals`."""
    for cut in range(1, len(sums)):
        sums[cut] += sums[cut - 1]
        totals[cut] += totals[cut - 1]
    whole, weight = sums[-1], totals[-1]
    for cut in range(len(sums)):
        left, right = sums[cut], whole - sums[cut]
        gains[cut] += left * left / (totals[cut] + l2) + right * right / (weight - totals[cut] + l2)


@kernel
def find_leaves(binned: Integers, splits: Integers) -> Integers:
    """Return the leaf that each row reaches in the tree of `splits`."""
    return _leaves(binned, splits)


@subroutine
def _leaves(binned: Integers, splits: Integers) -> Integers:
    leaves = np.zeros(binned.shape[1], np.uint8)
    for depth in range(len(splits)):
        chosen, cut = binned[splits[depth, 0]], splits[depth, 1]
        for row in range(len(leaves)):
            leaves[row] = 2 * leaves[row] + (chosen[row] > cut)
    return leaves


@kernel
def add_trees(binned: Integers, splits: Integers, values: Floats, margins: Floats) -> None:
    """Add to `margins`, outputs by rows, the `values` of the leaves that each row reaches."""
    for tree in range(len(splits)):
        leaves = _leaves(binned, splits[tree])
        for output in range(len(margins)):
            for row in range(len(leaves)):
                margins[output, row] += values[tree, output, leaves[row]]
