"""The inner loops of the rankers. `refit_implicit` works in single precision."""

from __future__ import annotations

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.compiling import kernel
from foldwise.ratings.inputs.matrix import SparseRows

_TOLERANCE = 1e-9
"""Conjugate gradients stop when the squared residual falls to this share of its first value."""


def refit_implicit(
    rows: SparseRows, inputs: Floats, confidence: float, steps: int, vectors: Floats
) -> None:
    """Move each row's vector v, by conjugate gradients, towards the solution of

        v + Σ_j c_j (inputs[j] · v) inputs[j] = Σ_j (1 + c_j) min(s_j, 1) inputs[j],

    where s_j are the row's values and c_j = confidence · s_j. This is the equation of Hu, Koren
    and Volinsky (2008) once `inputs` are whitened, which makes a few steps enough.
    """
    width, longest = inputs.shape[1], rows.counts.max(initial=0)
    shapes = (longest, width), (2, longest), (3, width)
    gathered, by_entry, by_factor = (np.zeros(shape, np.float32) for shape in shapes)
    _refit_rows(rows, inputs, confidence, steps, vectors, gathered, by_entry, by_factor)


@kernel(fastmath=True)
def _refit_rows(
    rows: SparseRows,
    inputs: Floats,
    confidence: float,
    steps: int,
    vectors: Floats,
    gathered: Floats,
    by_entry: Floats,
    by_factor: Floats,
) -> None:
    """The last three arguments are scratch space."""
    width, weights, along = inputs.shape[1], by_entry[0], by_entry[1]
    residual, direction, curvature = by_factor[0], by_factor[1], by_factor[2]
    for row in range(len(vectors)):
        first, count = rows.starts[row], rows.starts[row + 1] - rows.starts[row]
        vector, others, sums = vectors[row], gathered[:count], along[:count]
        if count == 0:
            vector[:] = 0
            continue
        for at in range(count):
            other = inputs[np.uint32(rows.indices[first + at])]
            for d in range(width):
                others[at, d] = other[d]
        np.dot(others, vector, sums)
        strengths = rows.values[first : first + count]
        for at in range(count):
            weights[at] = confidence * strengths[at]
            sums[at] = (1 + weights[at]) * min(strengths[at], 1) - weights[at] * sums[at]
        np.dot(sums, others, residual)
        for d in range(width):
            residual[d] -= vector[d]
            direction[d] = residual[d]
        size = np.dot(residual, residual)
        enough = max(_TOLERANCE * size, 1e-30)
        for _ in range(steps):
            if size <= enough:
                break
            np.dot(others, direction, sums)
            for at in range(count):
                sums[at] *= weights[at]
            np.dot(sums, others, curvature)
            for d in range(width):
                curvature[d] += direction[d]
            length = size / np.dot(direction, curvature)
            for d in range(width):
                vector[d] += length * direction[d]
                residual[d] -= length * curvature[d]
            before, size = size, np.dot(residual, residual)
            for d in range(width):
                direction[d] = residual[d] + size / before * direction[d]


@kernel(fastmath=True)
def quadratic_forms(rows: SparseRows, symmetric: Floats, result: Floats) -> None:
    """Add x · symmetric · x to `result`, for each sparse row x."""
    for row in range(len(result)):
        span = slice(rows.starts[row], rows.starts[row + 1])
        indices, values = rows.indices[span], rows.values[span]
        for a in range(len(indices)):
            entries, total = symmetric[indices[a]], 0.0
            for b in range(a):
                total += entries[np.uint32(indices[b])] * values[b]
            result[row] += values[a] * (2 * total + entries[indices[a]] * values[a])


@kernel
def upper_gram(rows: SparseRows, gram: Floats) -> None:
    """Add to `gram` the upper triangle of Σ xᵀx over the sparse rows x."""
    for row in range(len(rows.starts) - 1):
        end = np.uint64(rows.starts[row + 1])
        for a in range(np.uint64(rows.starts[row]), end):
            entries, value = gram[rows.indices[a]], rows.values[a]
            for b in range(a, end):
                entries[np.uint32(rows.indices[b])] += value * rows.values[b]
