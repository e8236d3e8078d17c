"""The weighted cross-products of a sparse matrix."""

from runner.core.arrays import Floats, Integers
from runner.core.compiling import kernel


@kernel(fastmath=True)
def add_sparse_gram(
    starts: Integers, columns: Integers, values: Floats, weights: Floats, gram: Floats
) -> None:
    """Add `Xᵀ·diag(weights)·X` to the upper triangle of `gram`, for `X` in sorted CSR form."""
    for row in range(len(weights)):
        own, entries = columns[starts[row] : starts[row + 1]], values[starts[row] : starts[row + 1]]
        for first in range(len(own)):
            target, weighted = gram[own[first]], weights[row] * entries[first]
            for second in range(first, len(own)):
                target[own[second]] += weighted * entries[second]
