"""Coordinate descent for the elastic net, on the correlations of the terms."""

from foldwise.core.arrays import Floats
from foldwise.core.compiling import kernel


@kernel(fastmath=True)
def coordinate_descent(
    C: Floats,
    b: Floats,
    negative_gradient: Floats,
    l1: float,
    l2: float,
    tolerance: float,
    passes: int,
) -> bool:
    """Update the slopes `b` and `negative_gradient = c - C·b` in place, for up to `passes` passes.

    Returns whether it converged, that is, whether a pass moved no slope by more than `tolerance`.
    """
    for _ in range(passes):
        largest = 0.0
        for j in range(len(b)):
            row = C[j]
            unpenalised = negative_gradient[j] + row[j] * b[j]
            new = 0.0
            if abs(unpenalised) > l1:
                new = (unpenalised - l1 if unpenalised > 0 else unpenalised + l1) / (row[j] + l2)
            change = new - b[j]
            if change != 0:
                b[j] = new
                for k in range(len(b)):
                    negative_gradient[k] -= change * row[k]
                largest = max(largest, abs(change) * (row[j] + l2))
        if largest <= tolerance:
            return True
    return False
