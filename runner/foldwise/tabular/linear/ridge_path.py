"""Solutions of `(C + shift·I)·b = c` for many shifts at once."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.lazy import linalg, np
from foldwise.tabular.linear.standardised import Correlations

_FULL_SPECTRUM = 600
"""Up to this many terms, a full eigendecomposition is used in place of Lanczos iteration."""
_FIRST_STEPS = 32
"""The initial size of the Lanczos basis, which doubles as needed."""
_TOLERANCE = 1e-11
"""The relative residual at which the iteration stops."""


def ridge_path(C: Correlations, c: Floats, shifts: Floats) -> Floats:
    """Return a row of slopes for each shift. A shift of 0 gives the minimum-norm solution."""
    if not c.any():
        return np.zeros((len(shifts), len(c)))
    if isinstance(C, np.ndarray) and len(c) <= _FULL_SPECTRUM:
        values, vectors = np.linalg.eigh(C)
        vectors[C.diagonal() == 0] = 0
    else:
        values, vectors = _ritz(C, c, shifts.min())
    # Drop the null space, in which `c` holds only rounding error.
    varies = values > 1e-14 * values[-1]
    values, vectors = values[varies], vectors[:, varies]
    return np.asarray((c @ vectors / (values + shifts[:, None])) @ vectors.T)


def largest_eigenvalue(C: Correlations, size: int) -> float:
    """Estimate the largest eigenvalue by Lanczos iteration. It may be slightly too low."""
    return float(_ritz(C, np.random.default_rng(0).normal(size=size), 1.0)[0][-1])


def _ritz(C: Correlations, c: Floats, shift: float) -> tuple[Floats, Floats]:
    """Ritz values and vectors from Lanczos iteration started at `c`, accurate enough for `shift`.

    The eigenvalues of many one-hot terms lie in a few clusters, so this converges in few steps.
    """
    basis, diagonal, off_diagonal = np.empty((_FIRST_STEPS, len(c))), [], []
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
        off_diagonal.append(length)
        vector /= length
    values, vectors = linalg.eigh_tridiagonal(diagonal, off_diagonal[: len(diagonal) - 1])
    return values, basis[: len(values)].T @ vectors
