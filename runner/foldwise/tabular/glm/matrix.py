"""The design matrix as IRLS uses it: an intercept and standardised terms, in blocks of rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, sparse
from foldwise.core.parallel import in_threads
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import dense, row_blocks
from foldwise.tabular.linear.leverage import quadratic_forms

T = TypeVar("T")

_BLOCK_CELLS = 1 << 20
"""The size of a block: 8 MB, within the two limits on its rows that follow."""
_BLOCK_ROWS = 1 << 15
_LEAST_ROWS = 1024
_SMALL_CELLS = 1 << 17
"""A matrix of at most this many cells always stays in double precision."""
_MOST_DENSE_WORK = 1e9
"""A sparse design is made dense if its Hessian takes fewer operations than this."""


@dataclass(frozen=True)
class Block:
    """Some consecutive rows."""

    rows: slice
    X: Floats | sparse.csr_array

    def times(self, coefficients: Floats) -> Floats:
        """The linear predictor of each vector along the last axis."""
        X, flat = self.X, coefficients.reshape(-1, coefficients.shape[-1])
        if isinstance(X, np.ndarray) and X.dtype == np.float32:
            # The intercept can dwarf the slopes, so it keeps its digits.
            slopes, terms = flat[:, 1:].astype(np.float32), X.T[1:]
            used = np.flatnonzero(slopes.any(axis=0))
            product = (
                slopes[:, used] @ terms[used] if 4 * len(used) < len(terms) else slopes @ terms
            )
            product = product + flat[:, :1]
        else:
            product = flat @ X.T if isinstance(X, np.ndarray) else (X @ flat.T).T
        return np.ascontiguousarray(product).reshape(*coefficients.shape[:-1], -1)

    def sums(self, values: Floats) -> Floats:
        """`values @ X`, for each vector along the last axis of `values`."""
        flat = values.reshape(-1, values.shape[-1]).astype(self.X.dtype, copy=False)
        product = flat @ self.X if isinstance(self.X, np.ndarray) else (self.X.T @ flat.T).T
        return np.asarray(product, float).reshape(*values.shape[:-1], -1)

    def forms(self, M: Floats) -> Floats:
        """`x·M·xᵀ` for each row `x`."""
        if isinstance(self.X, np.ndarray):
            return np.asarray(np.einsum("ij,ij->i", self.X @ M, self.X))
        return quadratic_forms(self.X, (M + M.T) / 2)

    def only(self, columns: Integers) -> Block:
        """The block with only `columns`, which must be in ascending order."""
        return self if len(columns) == self.X.shape[1] else Block(self.rows, self.X[:, columns])

    def add_gram(self, weights: Floats, gram: Floats) -> None:
        """Add `Xᵀ·diag(weights)·X` to the upper triangle of `gram`, and perhaps to the lower."""
        if not isinstance(self.X, np.ndarray):
            from foldwise.tabular.kernels.sparse_rows import add_sparse_gram

            weights = np.ascontiguousarray(weights)
            add_sparse_gram(self.X.indptr, self.X.indices, self.X.data, weights, gram)
        elif weights.min() >= 0 or weights.max() <= 0:
            # NumPy halves the work of a matrix times its own transpose.
            roots, add = np.sqrt(np.abs(weights)), np.add if weights.min() >= 0 else np.subtract
            for rows, X in row_blocks(self.X):
                scaled = X * roots[rows, None]
                add(gram, scaled.T @ scaled, out=gram)
        else:
            gram += (self.X.T * weights) @ self.X


@dataclass(frozen=True)
class StandardMatrix:
    """A column of ones, followed by `(term - shift) / scale` for each term."""

    blocks: list[Block]
    means: Floats
    shifts: Floats
    """About each term's mean, or 0 where centring would fill a sparse column."""
    scales: Floats
    """Each term's standard deviation, and infinity for a constant term."""
    level_columns: Integers
    """For each indicator term, the number of its categorical feature. Other terms have -1."""
    jobs: int = 1
    """How many threads a pass over the blocks may use."""

    @classmethod
    def of(
        cls, design: Design, outputs: int = 1, jobs: int = 1, is_rough: bool = False
    ) -> StandardMatrix:
        """`is_rough` allows single precision, which halves the time of a pass over many values."""
        shares = design.row_weights / design.row_weights.sum()
        rows, terms = len(shares), len(design.terms)
        # Loading the sparse kernels would take longer than they save on a small matrix.
        is_sparse = (
            design.is_sparse and rows * terms * max(terms, 100) * outputs**2 > _MOST_DENSE_WORK
        )
        dtype = np.float32 if is_rough and rows * terms > _SMALL_CELLS else np.float64
        parts = _of_sparse(design.X, shares) if is_sparse else _of_dense(design, shares, dtype)
        numbers = {feature: number for number, feature in enumerate(design.features)}
        levels = [numbers[term.feature] if term.indicator else -1 for term in design.terms]
        return cls(*parts, np.array(levels, np.intp), jobs)

    @classmethod
    def of_columns(cls, X: Floats) -> StandardMatrix:
        """The matrix of the columns of `X` as they are, without standardising."""
        block, zeros = Block(slice(0, len(X)), np.c_[np.ones(len(X)), X]), np.zeros(X.shape[1])
        return cls([block], X.mean(axis=0), zeros, zeros + 1, np.full(len(zeros), -1))

    @property
    def width(self) -> int:
        return 1 + len(self.scales)

    def each(self, function: Callable[[Block], T]) -> Iterator[T]:
        """Apply `function` to each block. Results come in order, so no sum depends on `jobs`."""
        return in_threads(function, self.blocks, self.jobs if len(self.blocks) > 2 else 1)

    def times(self, coefficients: Floats) -> Floats:
        return np.concatenate([*self.each(lambda block: block.times(coefficients))], axis=-1)

    def gram(self, weights: Floats) -> Floats:
        gram = np.zeros((self.width, self.width))
        for block in self.blocks:
            block.add_gram(weights[block.rows], gram)
        return mirrored(gram)

    def standardised(self, coefficients: Floats) -> Floats:
        """The inverse of `original`."""
        slopes, scales = coefficients[..., 1:], np.where(self.scales < np.inf, self.scales, 0)
        intercepts = coefficients[..., :1] + slopes @ self.shifts[:, None]
        return np.concatenate([intercepts, slopes * scales], -1)

    def original(self, coefficients: Floats) -> Floats:
        """Convert intercepts and slopes, along the last axis, to the terms' own units."""
        slopes = coefficients[..., 1:] / self.scales
        return np.concatenate([coefficients[..., :1] - slopes @ self.shifts[:, None], slopes], -1)


def mirrored(upper: Floats) -> Floats:
    """The symmetric matrix that has this upper triangle."""
    return np.triu(upper) + np.triu(upper, 1).T


def _row_slices(count: int, width: int) -> list[slice]:
    step = min(max(_BLOCK_CELLS // width, _LEAST_ROWS), _BLOCK_ROWS)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def _scales(variances: Floats, means: Floats) -> Floats:
    # Rounding in a constant column's mean leaves it a spread of a few units in the last place.
    return np.where(variances > (1e-13 * means) ** 2, np.sqrt(np.abs(variances)), np.inf)


def _of_dense(
    design: Design, shares: Floats, dtype: type
) -> tuple[list[Block], Floats, Floats, Floats]:
    width, parts = 1 + len(design.terms), []
    centre, sums, squares = None, np.zeros(width - 1), np.zeros(width - 1)
    for outer, given in design.blocks():
        first, X = outer.start or 0, dense(given)
        for run in _row_slices(X.shape[0], width):
            rows = slice(first + run.start, first + run.stop)
            # The first rows' means are near enough to the centre that no digits are lost.
            centre = X[run].mean(axis=0) if centre is None else centre
            part = np.empty((run.stop - run.start, width), order="F")
            part[:, 0], terms = 1, np.subtract(X[run], centre, out=part[:, 1:])
            sums += shares[rows] @ terms
            squares += np.einsum("i,ij,ij->j", shares[rows], terms, terms)
            parts.append(Block(rows, part))
    assert centre is not None
    scales = _scales(squares - sums**2, centre + sums)
    for at, block in enumerate(parts):
        scaled = block.X if block.X.dtype == dtype else np.empty_like(block.X, dtype)
        np.multiply(block.X, np.append(1, 1 / scales), out=scaled)
        parts[at] = Block(block.rows, scaled)
    return parts, centre + sums, centre, scales


def _of_sparse(X: sparse.csc_array, shares: Floats) -> tuple[list[Block], Floats, Floats, Floats]:
    from foldwise.tabular.kernels.sparse_rows import column_variances, count_by_row, standard_rows

    X = X if X.has_sorted_indices else X.sorted_indices()
    means, variances = shares @ X, np.empty(X.shape[1])
    column_variances(X.indptr, X.indices, X.data, shares, means, variances)
    scales = _scales(variances, means)
    shifts = np.where(np.diff(X.indptr) == len(shares), means, 0)
    cursors, blocks = X.indptr[:-1].copy(), []
    for rows in _row_slices(len(shares), 1):
        # Each row begins with its constant.
        before, counts = cursors.copy(), np.ones(rows.stop - rows.start, np.int32)
        count_by_row(cursors, X.indptr[1:], X.indices, rows.start, counts)
        starts = np.cumulative_sum(counts, dtype=np.int32, include_initial=True)
        stored = np.ones(starts[-1]), np.zeros(starts[-1], np.int32)
        source = before, cursors, X.indices, X.data, shifts, scales
        standard_rows(*source, rows.start, starts[:-1] + 1, *stored)
        part = sparse.csr_array((*stored, starts), (len(counts), 1 + len(means)))
        blocks.append(Block(rows, part))
    return blocks, means, shifts, scales
