"""Solutions of `(C + shift·I)·b = c` for many shifts at once."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.lazy import linalg, np
from foldwise.tabular.linear.standardised import Correlations

_FULL_SPECTRUM = 600
_FIRST_STEPS = 32
_TOLERANCE = 1e-11


def ridge_path(C: Correlations, c: Floats, shifts: Floats) -> Floats:
    """A row of slopes per shift. A shift of 0 gives the least-squares slopes of least length."""
    if not c.any():
        return np.zeros((len(shifts), len(c)))
    if isinstance(C, np.ndarray) and len(c) <= _FULL_SPECTRUM:
        values, vectors = np.linalg.eigh(C)
        vectors[C.diagonal() == 0] = 0
    else:
        values, vectors = _ritz(C, c, shifts.min())
    # `c` has no part along a direction in which the terms do not vary, other than rounding.
    varies = values > 1e-14 * values[-1]
    values, vectors = values[varies], vectors[:, varies]
    return np.asarray((c @ vectors / (values + shifts[:, None])) @ vectors.T)


def largest_eigenvalue(C: Correlations, size: int) -> float:
    """Slightly too low, at worst."""
    return float(_ritz(C, np.random.default_rng(0).normal(size=size), 1.0)[0][-1])


def _ritz(C: Correlations, c: Floats, shift: float) -> tuple[Floats, Floats]:
    """As much of the spectrum as the smallest shift needs, by Lanczos's method started at `c`.

    The eigenvalues of many one-hot terms lie in a few clusters, so this ends after few steps.
    """
    basis, diagonal, beside = np.empty((_FIRST_STEPS, len(c))), [], []
    vector, pivot, residual, length = c / np.linalg.norm(c), 1.0, 1.0, 0.0
    for step in range(len(c)):
        if step == len(basis):
            basis = np.vstack([basis, np.empty_like(basis)])
        basis[step] = vector
        vector = C @ vector
        diagonal.append(vector @ basis[step])
        for _ in range(2):
            vector -= (basis[: step + 1] @ vector) @ basis[: step + 1]
        # The relative residual of conjugate gradients, from the pivots of the tridiagonal matrix.
        pivot = diagonal[-1] + shift - length**2 / pivot
        length = float(np.linalg.norm(vector))
        residual *= length / pivot
        if abs(residual) < _TOLERANCE or length < 1e-13:
            break
        beside.append(length)
        vector /= length
    values, vectors = linalg.eigh_tridiagonal(diagonal, beside[: len(diagonal) - 1])
    return values, basis[: len(values)].T @ vectors
