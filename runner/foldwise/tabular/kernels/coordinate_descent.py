"""Coordinate descent for the elastic net, on the correlations of the terms."""

from foldwise.core.arrays import Floats
from foldwise.core.compiling import kernel


@kernel(fastmath=True)
def coordinate_descent(
    C: Floats, b: Floats, downhill: Floats, l1: float, l2: float, tolerance: float, most: int
) -> bool:
    """Pass over the slopes `b` at most `most` times, keeping `downhill = c - C·b`, both in place.

    Gives whether a pass moved no slope by more than `tolerance`.
    """
    for _ in range(most):
        largest = 0.0
        for j in range(len(b)):
            row = C[j]
            alone = downhill[j] + row[j] * b[j]
            new = 0.0
            if abs(alone) > l1:
                new = (alone - l1 if alone > 0 else alone + l1) / (row[j] + l2)
            change = new - b[j]
            if change != 0:
                b[j] = new
                for k in range(len(b)):
                    downhill[k] -= change * row[k]
                largest = max(largest, abs(change) * (row[j] + l2))
        if largest <= tolerance:
            return True
    return False
