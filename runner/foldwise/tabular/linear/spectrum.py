"""The largest singular value, without the cost of all the others."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np

_SMALL = 200


def spectral_norm(matrix: Floats) -> float:
    """Exact for a small matrix, and else to about five digits."""
    if not matrix.any():
        return 0.0
    if min(matrix.shape) <= _SMALL:
        return float(np.linalg.norm(matrix, 2))
    from scipy.sparse.linalg import svds

    start = np.random.default_rng(0).normal(size=min(matrix.shape))
    return float(svds(matrix, k=1, v0=start, tol=1e-5, return_singular_vectors=False)[0])
