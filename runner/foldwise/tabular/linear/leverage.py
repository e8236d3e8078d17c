"""Leverages: the quadratic forms behind the variance of a fitted value."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, sparse
from foldwise.tabular.design.matrices import Matrix, dense, row_blocks

FULL_LEVERAGE = 1 - 1e-7
"""A leverage above this counts as 1: the row is fitted exactly, like the only row of a level."""
_MOSTLY_ZERO = 20
"""The sparse formula is used when a dense product would have this many times as many values."""
_MOST_PAIRED = 100
"""A row with more stored values than this is handled densely, since its pairs are too many."""


def squared_lengths(X: Matrix, centre: Floats, root: Floats) -> Floats:
    """`‖(x - centre)·root‖²` for each row `x`."""
    if not isinstance(X, np.ndarray) and root.shape[1] * X.shape[0] > _MOSTLY_ZERO * X.nnz:
        V = root @ root.T
        toward = V @ centre
        return np.asarray(quadratic_forms(X.tocsr(), V) - 2 * (X @ toward) + centre @ toward)
    lengths, root = np.empty(X.shape[0]), np.ascontiguousarray(root)
    for rows, block in row_blocks(X):
        Q = (block - centre) @ root if isinstance(X, np.ndarray) else block @ root - centre @ root
        lengths[rows] = np.einsum("ij,ij->i", Q, Q)
    return lengths


def quadratic_forms(X: sparse.csr_array, V: Floats) -> Floats:
    """`x·V·xᵀ` for a symmetric `V`, from the pairs of stored values in each row."""
    counts, forms = np.diff(X.indptr), np.zeros(X.shape[0])
    # A row with an unseen level has a value for every level, so it is handled densely.
    full = np.flatnonzero(counts > _MOST_PAIRED)
    for rows, block in row_blocks(X[full]):
        values = dense(block)
        forms[full[rows]] = np.einsum("ij,ij->i", values @ V, values)
    counts[full] = 0
    slots = np.arange(counts.max(initial=0))[:, None]
    entry = np.minimum(X.indptr[:-1] + slots, X.nnz - 1)
    terms, values = X.indices[entry], X.data[entry] * (slots < counts)
    for slot, (term, value) in enumerate(zip(terms, values, strict=True)):
        earlier = (V[term, terms[:slot]] * values[:slot]).sum(axis=0)
        forms += value * (value * V[term, term] + 2 * earlier)
    return forms
