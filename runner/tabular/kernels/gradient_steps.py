"""One epoch of stochastic or mini-batch gradient descent on least squares."""

import numpy as np

from runner.core.arrays import Floats, Integers
from runner.core.compiling import kernel


@kernel(fastmath=True)
def epoch(
    starts: Integers,
    terms: Integers,
    values: Floats,
    centre: Floats,
    y: Floats,
    weights: Floats,
    order: Integers,
    batch_size: int,
    step: float,
    b: Floats,
) -> None:
    """Move the slopes `b` once per batch of the rows in `order`.

    The rows are those of a CSR matrix less `centre`, which is subtracted here to keep it sparse.
    A short last batch takes a step in proportion to its rows.
    """
    gradient = np.zeros(len(b))
    for first in range(0, len(order), batch_size):
        offset, total = 0.0, 0.0
        for j in range(len(b)):
            offset += centre[j] * b[j]
        for row in order[first : first + batch_size]:
            error = -offset - y[row]
            for entry in range(starts[row], starts[row + 1]):
                error += values[entry] * b[terms[entry]]
            error *= weights[row]
            total += error
            for entry in range(starts[row], starts[row + 1]):
                gradient[terms[entry]] += error * values[entry]
        for j in range(len(b)):
            b[j] -= step / batch_size * (gradient[j] - total * centre[j])
            gradient[j] = 0
