"""Walking rows down an ensemble of trees."""

import numpy as np

from foldwise.core.arrays import Floats, Integers
from foldwise.core.compiling import kernel

_BATCH = 256
"""How many rows descend a tree together. It affects speed only."""


@kernel
def add_leaves(
    X: Floats,
    roots: Integers,
    terms: Integers,
    children: Integers,
    thresholds: Floats,
    values: Floats,
    sums: Floats,
    scratch: Integers,
) -> None:
    """Add to each row of `sums` the `values` of the leaf that it reaches in each tree, in turn.

    A batch of rows descends one level at a time without branching, so that their memory reads
    overlap. `scratch` is an unsigned array of shape (3, rows).
    """
    rows, nodes, reached = scratch[0], scratch[1], scratch[2]
    for root in roots:
        for start in range(0, len(X), _BATCH):
            size = min(_BATCH, len(X) - start)
            for i in range(size):
                rows[i], nodes[i], reached[start + i] = start + i, root, root
            moving = size if terms[root] >= 0 else 0
            while moving:
                kept = np.uint64(0)
                for i in range(moving):
                    row, node = rows[i], nodes[i]
                    is_right = X[row, np.uint32(terms[node])] > thresholds[node]
                    node = np.uint32(children[node, np.uint8(is_right)])
                    rows[kept], nodes[kept], reached[row] = row, node, node
                    kept += np.uint64(terms[node] >= 0)
                moving = np.intp(kept)  # type: ignore[assignment]
        for row in range(len(X)):
            for output in range(sums.shape[1]):
                sums[row, output] += values[reached[row], output]
