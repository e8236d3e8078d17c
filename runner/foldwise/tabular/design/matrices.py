"""A matrix of rows by terms: dense, sparse, or encoded a block at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

from foldwise.core.arrays import Floats, Integers, Rows
from foldwise.core.lazy import np, sparse

Matrix: TypeAlias = "Floats | sparse.csc_array"
"""A column-major matrix. It is sparse when text columns make it large and mostly zero. Both
forms support `X @ b`, `X.T @ v` and `X[:, terms]`."""

_CACHE_CELLS = 1 << 17
"""The cells in a block of `row_blocks`: 1 MB of floats, so that it fits in the processor's
cache."""
_STREAMED_CELLS = 1 << 19
"""The cells that a lazy matrix encodes at a time: 4 MB of floats."""


def dense(X: Matrix) -> Floats:
    """Return `X` as a NumPy array, without a copy if it is one already."""
    return X if isinstance(X, np.ndarray) else np.asarray(X.toarray(order="F"))


def column_of(X: Matrix, position: int) -> Floats:
    """Return one term of `X` as a vector."""
    return dense(X[:, position : position + 1])[:, 0]


def row_blocks(X: Matrix, least: int = 1024) -> Iterator[tuple[slice, Matrix]]:
    """Iterate over `X` in blocks that fit in the processor's cache, each of at least `least`
    rows."""
    step = max(_CACHE_CELLS // (X.shape[1] + 1), least)
    by_row = X if isinstance(X, np.ndarray) else X.tocsr()
    for start in range(0, X.shape[0], step):
        rows = slice(start, start + step)
        yield rows, by_row[rows]


@dataclass(frozen=True)
class StreamedMatrix:
    """A long dense matrix that is encoded a block at a time, unless a model asks for all of it."""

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
    """A sparse matrix with unseen levels, kept in the factored form `known + is_unseen @
    shares`.

    A row with an unseen level holds every level's training share, so the expanded matrix can be
    far larger than its factors.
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
        """The number of stored values in the expanded matrix."""
        return int(self.known.nnz + self.is_unseen.sum(axis=0) @ np.diff(self.shares.indptr))

    def blocks(self) -> Iterator[tuple[slice, Matrix]]:
        known = self.known.tocsr()
        step = max(_STREAMED_CELLS * known.shape[0] // (self.size + 1), 1)
        for start in range(0, known.shape[0], step):
            rows = slice(start, start + step)
            yield rows, (known[rows] + self.is_unseen[rows] @ self.shares).tocsc()

    def products(self, slopes: Floats) -> Iterator[tuple[slice, Floats]]:
        """Iterate over the matrix times `slopes` in blocks of rows, without expanding it."""
        averages = self.shares @ slopes
        for rows, block in row_blocks(self.known):
            yield rows, block @ slopes + self.is_unseen[rows] @ averages


LazyMatrix = StreamedMatrix | FactoredMatrix


def columns_of(X: Matrix | LazyMatrix, positions: Integers) -> Matrix | LazyMatrix:
    """Select the columns at `positions`. A lazy matrix stays lazy."""
    if isinstance(X, FactoredMatrix):
        return FactoredMatrix(X.known[:, positions], X.is_unseen, X.shares[:, positions])
    if isinstance(X, StreamedMatrix):
        return StreamedMatrix(
            partial(_encoded_columns, X.encode, positions), X.rows, len(positions)
        )
    return X[:, positions]


def _encoded_columns(encode: Callable[[Rows], Matrix], positions: Integers, rows: Rows) -> Matrix:
    return encode(rows)[:, positions]
