"""The inner loops of matrix factorisation: refitting one side, and estimating pairs."""

from __future__ import annotations

from foldwise.core.arrays import Floats, Integers
from foldwise.core.compiling import kernel, subroutine
from foldwise.ratings.inputs.matrix import SparseRows


@subroutine
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for at in range(len(a)):
        total += a[at] * b[at]
    return total


@kernel(fastmath=True)
def products(
    of_users: Floats, of_items: Floats, users: Integers, items: Integers, result: Floats
) -> None:
    """Fill `result` with the dot product of each pair's vectors."""
    for pair in range(len(users)):
        result[pair] = _dot(of_users[users[pair]], of_items[items[pair]])


@kernel(fastmath=True)
def refit_vectors(
    rows: SparseRows,
    inputs: Floats,
    free: Floats,
    penalty: float,
    steps: int,
    priors: Floats,
    vectors: Floats,
    scratch: Floats,
) -> None:
    """Move each row's vector v towards the minimum of its ridge regression,

        Σ_j (value_j - inputs[j] · v)² + penalty · |v - prior|²,

    changing only the columns where `free` is 1. A step of conjugate gradients is linear in the
    width where an exact solve is cubic, and the sweep before has left a good start. As many steps
    as there are free columns give the exact minimum. `scratch` is three vectors of zeros.
    """
    width = len(free)
    residual, direction, curvature = scratch[0], scratch[1], scratch[2]
    for row in range(len(vectors)):
        vector, entries = vectors[row], range(rows.starts[row], rows.starts[row + 1])
        for d in range(width):
            residual[d] = penalty * (priors[row, d] - vector[d])
        for at in entries:
            other = inputs[rows.indices[at]]
            error = rows.values[at] - _dot(other, vector)
            for d in range(width):
                residual[d] += error * other[d]
        for d in range(width):
            residual[d] *= free[d]
        size, momentum = _dot(residual, residual), 0.0
        enough = max(1e-24 * size, 1e-60)
        for _ in range(steps):
            if size <= enough:
                break
            for d in range(width):
                direction[d] = residual[d] + momentum * direction[d]
                curvature[d] = penalty * direction[d]
            for at in entries:
                other = inputs[rows.indices[at]]
                along = _dot(other, direction)
                for d in range(width):
                    curvature[d] += along * other[d]
            length = size / _dot(direction, curvature)
            for d in range(width):
                vector[d] += length * direction[d]
                residual[d] -= length * curvature[d] * free[d]
            before, size = size, _dot(residual, residual)
            momentum = size / before
