"""One epoch of stochastic or mini-batch gradient descent on least squares."""

import numpy as np

from foldwise.core.arrays import Floats, Integers
from foldwise.core.compiling import kernel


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

    The design is a CSR matrix minus `centre`, which is subtracted here to keep the matrix sparse.
    A short last batch takes a step in proportion to its rows.
    """
    # The slopes are `b + shift * centre` until the end, so that a step touches only stored values.
    errors, shift, offset, length = np.empty(batch_size), 0.0, 0.0, 0.0
    for j in range(len(b)):
        offset += centre[j] * b[j]
        length += centre[j] * centre[j]
    for first in range(0, len(order), batch_size):
        batch = order[first : first + batch_size]
        for i, row in enumerate(batch):
            error = -offset - y[row]
            for entry in range(starts[row], starts[row + 1]):
                error += values[entry] * (b[terms[entry]] + shift * centre[terms[entry]])
            errors[i] = error * weights[row] * step / batch_size
        for i, row in enumerate(batch):
            shift += errors[i]
            offset += errors[i] * length
            for entry in range(starts[row], starts[row + 1]):
                b[terms[entry]] -= errors[i] * values[entry]
                offset -= errors[i] * values[entry] * centre[terms[entry]]
    for j in range(len(b)):
        b[j] += shift * centre[j]
