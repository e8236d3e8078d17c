"""Laying out a sparse design by rows, and its weighted cross-products.

Unsigned positions spare numba its checks for negative ones, which would take half of the time.
"""

import numpy as np

from runner.core.arrays import Floats, Integers
from runner.core.compiling import kernel


@kernel(fastmath=True)
def add_sparse_gram(
    starts: Integers, columns: Integers, values: Floats, weights: Floats, gram: Floats
) -> None:
    """Add `Xᵀ·diag(weights)·X` to the upper triangle of `gram`, for `X` in sorted CSR form."""
    for row in range(len(weights)):
        stop = np.uint64(starts[row + 1])
        for first in range(np.uint64(starts[row]), stop):
            column, weighted = np.uint32(columns[first]), weights[row] * values[first]
            for second in range(first, stop):
                gram[column, np.uint32(columns[second])] += weighted * values[second]


@kernel(fastmath=True)
def column_variances(
    starts: Integers, rows: Integers, values: Floats, shares: Floats, means: Floats
) -> Floats:
    """Of a CSC matrix, with the rows weighted by `shares`, which sum to 1."""
    variances = np.empty(len(means))
    for column, mean in enumerate(means):
        squares, stored = 0.0, 0.0
        for entry in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
            share = shares[np.uint32(rows[entry])]
            squares += share * (values[entry] - mean) ** 2
            stored += share
        is_full = starts[column + 1] - starts[column] == len(shares)
        variances[column] = squares if is_full else squares + (1 - stored) * mean**2
    return variances


@kernel
def standard_rows(
    cursors: Integers,
    ends: Integers,
    rows: Integers,
    values: Floats,
    shifts: Floats,
    scales: Floats,
    first: int,
    stop: int,
) -> tuple[Floats, Integers, Integers]:
    """The rows from `first` to `stop` of a sorted CSC matrix, in CSR form after a column of ones.

    Each stored value is shifted and scaled. `cursors` says where each column has got to, and is
    moved on, so that consecutive runs of rows take one pass in all.
    """
    starts, stops = np.ones(stop - first + 1, np.int32), cursors.copy()
    for column in range(len(cursors)):
        entry = cursors[column]
        while entry < ends[column] and rows[np.uint64(entry)] < stop:
            starts[np.uint32(rows[np.uint64(entry)] - first + 1)] += 1
            entry += 1
        stops[column] = entry
    starts[0] = 0
    for row in range(stop - first):
        starts[row + 1] += starts[row]
    entries, columns = np.ones(starts[-1]), np.zeros(starts[-1], np.int32)
    filled = starts[:-1] + np.int32(1)
    for column in range(len(cursors)):
        shift, factor = shifts[column], 1 / scales[column]
        for stored in range(np.uint64(cursors[column]), np.uint64(stops[column])):
            own = np.uint32(rows[stored] - first)
            place = np.uint32(filled[own])
            entries[place], columns[place] = (values[stored] - shift) * factor, column + 1
            filled[own] += 1
        cursors[column] = stops[column]
    return entries, columns, starts
