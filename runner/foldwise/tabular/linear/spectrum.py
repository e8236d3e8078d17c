"""The spectral norm of a matrix, without a full singular value decomposition."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np

_SMALL = 200
"""Up to this size, a full decomposition is used."""


def spectral_norm(matrix: Floats) -> float:
    """The largest singular value: exact for a small matrix, and otherwise to about five digits."""
    if not matrix.any():
        return 0.0
    if min(matrix.shape) <= _SMALL:
        return float(np.linalg.norm(matrix, 2))
    from scipy.sparse.linalg import svds

    start = np.random.default_rng(0).normal(size=min(matrix.shape))
    return float(svds(matrix, k=1, v0=start, tol=1e-5, return_singular_vectors=False)[0])
