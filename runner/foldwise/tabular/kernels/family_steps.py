"""One epoch of stochastic or mini-batch gradient descent on a deviance."""

import numpy as np

from foldwise.core.arrays import Floats, Integers
from foldwise.core.compiling import kernel


@kernel
def family_epoch(
    starts: Integers,
    columns: Integers,
    values: Floats,
    y: Floats,
    weights: Floats,
    offset: Floats,
    power: float,
    dispersion: float,
    order: Integers,
    batch_size: int,
    step: float,
    b: Floats,
) -> None:
    """Move `b`, which is outputs by columns, once per batch of the CSR matrix's rows in `order`.

    A negative `power` stands for classes under the logit link. Otherwise the link is log, and the
    variance is `mean ** power + dispersion * mean ** 2`.
    """
    outputs = len(b)
    slopes = np.empty((batch_size, outputs))
    for first in range(0, len(order), batch_size):
        batch = order[first : first + batch_size]
        for i, row in enumerate(batch):
            own, total = slopes[i], 1.0 if outputs == 1 else 0.0
            for output in range(outputs):
                eta = offset[row]
                for entry in range(starts[row], starts[row + 1]):
                    eta += values[entry] * b[output, columns[entry]]
                own[output] = np.exp(min(eta, 300.0))
                total += own[output]
            for output in range(outputs):
                mean = own[output] / total if power < 0 else own[output]
                factor = 1.0 if power < 0 else 1 / (mean ** (power - 1) + dispersion * mean)
                own[output] = (mean - y[output, row]) * factor * weights[row] * step / batch_size
        for i, row in enumerate(batch):
            for output in range(outputs):
                for entry in range(starts[row], starts[row + 1]):
                    b[output, columns[entry]] -= slopes[i, output] * values[entry]
