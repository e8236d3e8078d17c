"""Laying out a sparse design by rows, and its weighted cross-products.

Indices are unsigned so that numba skips its checks for negative ones, which take half the time.
The caller allocates every array, since compiling NumPy's functions triples the compile time.
"""

import numpy as np

from foldwise.core.arrays import Floats, Integers
from foldwise.core.compiling import kernel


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
    starts: Integers,
    rows: Integers,
    values: Floats,
    shares: Floats,
    means: Floats,
    variances: Floats,
) -> None:
    """Fill `variances` for a CSC matrix whose rows are weighted by `shares`, which sum to 1."""
    for column in range(len(means)):
        mean, squares, stored = means[column], 0.0, 0.0
        for entry in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
            share = shares[np.uint32(rows[entry])]
            squares += share * (values[entry] - mean) * (values[entry] - mean)
            stored += share
        is_full = starts[column + 1] - starts[column] == len(shares)
        variances[column] = squares if is_full else squares + (1 - stored) * mean * mean


@kernel
def count_by_row(
    cursors: Integers, ends: Integers, rows: Integers, first: int, counts: Integers
) -> None:
    """Add to `counts` how many values a sorted CSC matrix has in each row from `first` on.

    `cursors` says where each column has got to, and is moved past those rows.
    """
    for column in range(len(cursors)):
        entry = cursors[column]
        while entry < ends[column] and rows[np.uint64(entry)] < first + len(counts):
            counts[np.uint32(rows[np.uint64(entry)] - first)] += 1
            entry += 1
        cursors[column] = entry


@kernel
def standard_rows(
    starts: Integers,
    stops: Integers,
    rows: Integers,
    values: Floats,
    shifts: Floats,
    scales: Floats,
    first: int,
    places: Integers,
    entries: Floats,
    columns: Integers,
) -> None:
    """Shift and scale a CSC matrix's values from `starts` to `stops`, and lay them out by rows.

    `places` says where the next value of each row from `first` goes, in `entries` and `columns`.
    The columns are numbered from 1.
    """
    for column in range(len(starts)):
        shift, factor = shifts[column], 1 / scales[column]
        for stored in range(np.uint64(starts[column]), np.uint64(stops[column])):
            own = np.uint32(rows[stored] - first)
            place = np.uint32(places[own])
            entries[place], columns[place] = (values[stored] - shift) * factor, column + 1
            places[own] += 1
