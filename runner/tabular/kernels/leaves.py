"""Walking rows down an ensemble of trees."""

import numpy as np

from runner.core.arrays import Floats, Integers
from runner.core.compiling import kernel

_BATCH = 256


@kernel
def add_leaves(
    X: Floats, roots: Integers, terms: Integers, children: Integers, numbers: Floats, sums: Floats
) -> None:
    """Add to `sums` the leaf that each row reaches in each tree, in the trees' order.

    A batch of rows goes down a level at a time, with no branch to mispredict, so that their waits
    for memory overlap.
    """
    rows, nodes = np.empty(_BATCH, np.uint32), np.empty(_BATCH, np.uint32)
    reached = np.empty(len(X), np.uint32)
    for root in roots:
        for start in range(0, len(X), _BATCH):
            batch = range(start, min(start + _BATCH, len(X)))
            for i, row in enumerate(batch):
                rows[i], nodes[i], reached[row] = row, root, root
            moving = len(batch) if terms[root] >= 0 else 0
            while moving:
                kept = np.uint64(0)
                for i in range(moving):
                    row, node = rows[i], nodes[i]
                    is_right = X[row, np.uint32(terms[node])] > numbers[node]
                    node = np.uint32(children[node, np.uint8(is_right)])
                    rows[kept], nodes[kept], reached[row] = row, node, node
                    kept += np.uint64(terms[node] >= 0)
                moving = np.intp(kept)  # type: ignore[assignment]
        for row in range(len(X)):
            sums[row] += numbers[reached[row]]
