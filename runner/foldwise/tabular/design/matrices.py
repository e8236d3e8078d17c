"""A matrix of rows by terms: dense, sparse, or encoded a block at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

from foldwise.core.arrays import Floats, Integers, Rows
from foldwise.core.lazy import np, sparse

Matrix: TypeAlias = "Floats | sparse.csc_array"
"""Column-major, and sparse when text columns make it large and mostly zero. Both kinds support
`X @ b`, `X.T @ v` and `X[:, terms]`."""

_CACHE_CELLS = 1 << 17
_STREAMED_CELLS = 1 << 19


def dense(X: Matrix) -> Floats:
    return X if isinstance(X, np.ndarray) else np.asarray(X.toarray(order="F"))


def row_blocks(X: Matrix, least: int = 1024) -> Iterator[tuple[slice, Matrix]]:
    """Runs of rows that fit in the processor's cache, so that work on them copies little."""
    step = max(_CACHE_CELLS // (X.shape[1] + 1), least)
    by_row = X if isinstance(X, np.ndarray) else X.tocsr()
    for start in range(0, X.shape[0], step):
        rows = slice(start, start + step)
        yield rows, by_row[rows]


@dataclass(frozen=True)
class StreamedMatrix:
    """A long dense matrix that is held whole only if a model asks for it."""

    encode: Callable[[Rows], Matrix]
    rows: Rows
    width: int

    @cached_property
    def whole(self) -> Matrix:
        return self.encode(self.rows)

    def blocks(self) -> Iterator[tuple[slice, Matrix]]:
        step = max(_STREAMED_CELLS // max(self.width, 1), 1024)
        for start in range(0, len(self.rows), step):
            rows = slice(start, start + step)
            yield rows, self.whole[rows] if "whole" in vars(self) else self.encode(self.rows[rows])


@dataclass(frozen=True)
class FactoredMatrix:
    """The sparse matrix `known + is_unseen @ shares`, of rows some of which have new levels.

    Written out, each such row would hold a share for every level of its column.
    """

    known: sparse.csc_array
    is_unseen: sparse.csr_array
    """Rows by text columns."""
    shares: sparse.csr_array
    """Text columns by terms."""

    @cached_property
    def whole(self) -> Matrix:
        return self.known + (self.is_unseen @ self.shares).tocsc()

    @property
    def size(self) -> int:
        """How many values `whole` holds."""
        return int(self.known.nnz + self.is_unseen.sum(axis=0) @ np.diff(self.shares.indptr))

    def blocks(self) -> Iterator[tuple[slice, Matrix]]:
        known = self.known.tocsr()
        step = max(_STREAMED_CELLS * known.shape[0] // (self.size + 1), 1)
        for start in range(0, known.shape[0], step):
            rows = slice(start, start + step)
            yield rows, (known[rows] + self.is_unseen[rows] @ self.shares).tocsc()

    def products(self, slopes: Floats) -> Iterator[tuple[slice, Floats]]:
        """The matrix times `slopes`, in runs of rows."""
        averages = self.shares @ slopes
        for rows, block in row_blocks(self.known):
            yield rows, block @ slopes + self.is_unseen[rows] @ averages


LazyMatrix = StreamedMatrix | FactoredMatrix


def columns_of(X: Matrix | LazyMatrix, positions: Integers) -> Matrix | LazyMatrix:
    """Some terms of a matrix, in the same form."""
    if isinstance(X, FactoredMatrix):
        return FactoredMatrix(X.known[:, positions], X.is_unseen, X.shares[:, positions])
    if isinstance(X, StreamedMatrix):
        return StreamedMatrix(
            partial(_encoded_columns, X.encode, positions), X.rows, len(positions)
        )
    return X[:, positions]


def _encoded_columns(encode: Callable[[Rows], Matrix], positions: Integers, rows: Rows) -> Matrix:
    return encode(rows)[:, positions]
