"""A design's terms as the IRLS takes them: standardised, after a constant, in runs of rows."""

from __future__ import annotations

from dataclasses import dataclass

from runner.core.arrays import Floats, Integers
from runner.core.lazy import np, sparse
from runner.tabular.design import Design

_BLOCK_CELLS = 1 << 20
_BLOCK_ROWS = 1 << 15
_LEAST_ROWS = 1024


@dataclass(frozen=True)
class Block:
    """Some consecutive rows."""

    rows: slice
    X: Floats | sparse.csr_array

    def times(self, coefficients: Floats) -> Floats:
        """The linear predictor of each vector along the last axis."""
        flat = coefficients.reshape(-1, coefficients.shape[-1])
        product = flat @ self.X.T if isinstance(self.X, np.ndarray) else (self.X @ flat.T).T
        return np.ascontiguousarray(product).reshape(*coefficients.shape[:-1], -1)

    def sums(self, values: Floats) -> Floats:
        """Each column's product with each vector along the last axis."""
        flat = values.reshape(-1, values.shape[-1])
        product = flat @ self.X if isinstance(self.X, np.ndarray) else (self.X.T @ flat.T).T
        return np.reshape(product, (*values.shape[:-1], -1))

    def only(self, columns: Integers) -> Block:
        """With some of the columns, which ascend."""
        return self if len(columns) == self.X.shape[1] else Block(self.rows, self.X[:, columns])

    def add_gram(self, weights: Floats, gram: Floats) -> None:
        """Add `Xᵀ·diag(weights)·X` to the upper triangle of `gram`, and perhaps to the lower."""
        if not isinstance(self.X, np.ndarray):
            from runner.tabular.kernels.sparse_gram import add_sparse_gram

            weights = np.ascontiguousarray(weights)
            add_sparse_gram(self.X.indptr, self.X.indices, self.X.data, weights, gram)
        elif weights.min() >= 0:
            # NumPy halves the work of a matrix times its own transpose.
            scaled = self.X * np.sqrt(weights)[:, None]
            gram += scaled.T @ scaled
        else:
            gram += (self.X.T * weights) @ self.X


@dataclass(frozen=True)
class StandardMatrix:
    """A column of ones, then each term less its shift and over its scale."""

    blocks: list[Block]
    means: Floats
    shifts: Floats
    """Each term's mean, or 0 where centring would fill a sparse column."""
    scales: Floats
    """Each term's standard deviation, and infinity for a constant term."""
    level_columns: Integers
    """For each term that is a level, a number that it shares with its column's others; else -1."""

    @classmethod
    def of(cls, design: Design) -> StandardMatrix:
        shares = design.row_weights / design.row_weights.sum()
        parts = _of_sparse(design.X, shares) if design.is_sparse else _of_dense(design, shares)
        numbers = {feature: number for number, feature in enumerate(design.features)}
        levels = [numbers[term.feature] if term.indicator else -1 for term in design.terms]
        return cls(*parts, np.array(levels, np.intp))

    @classmethod
    def of_columns(cls, X: Floats) -> StandardMatrix:
        """Of terms that are to be taken as they stand."""
        block, zeros = Block(slice(0, len(X)), np.c_[np.ones(len(X)), X]), np.zeros(X.shape[1])
        return cls([block], X.mean(axis=0), zeros, zeros + 1, np.full(len(zeros), -1))

    @property
    def width(self) -> int:
        return 1 + len(self.scales)

    def times(self, coefficients: Floats) -> Floats:
        return np.concatenate([block.times(coefficients) for block in self.blocks], axis=-1)

    def gram(self, weights: Floats) -> Floats:
        gram = np.zeros((self.width, self.width))
        for block in self.blocks:
            block.add_gram(weights[block.rows], gram)
        return mirrored(gram)

    def original(self, coefficients: Floats) -> Floats:
        """The intercept and slopes along the last axis, for the terms in their own units."""
        slopes = coefficients[..., 1:] / self.scales
        return np.concatenate([coefficients[..., :1] - slopes @ self.shifts[:, None], slopes], -1)


def mirrored(upper: Floats) -> Floats:
    """The symmetric matrix that has this upper triangle."""
    return np.triu(upper) + np.triu(upper, 1).T


def _runs(count: int, width: int) -> list[slice]:
    step = min(max(_BLOCK_CELLS // width, _LEAST_ROWS), _BLOCK_ROWS)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def _scales(variances: Floats, means: Floats) -> Floats:
    # Rounding in a constant column's mean leaves it a spread of a few units in the last place.
    return np.where(variances > (1e-13 * means) ** 2, np.sqrt(np.abs(variances)), np.inf)


def _of_dense(design: Design, shares: Floats) -> tuple[list[Block], Floats, Floats, Floats]:
    width, parts = 1 + len(design.terms), []
    for outer, X in design.blocks():
        first = outer.start or 0
        for run in _runs(X.shape[0], width):
            part = np.empty((run.stop - run.start, width), order="F")
            part[:, 0], part[:, 1:] = 1, X[run]
            parts.append((slice(first + run.start, first + run.stop), part))
    means = np.sum([shares[rows] @ part for rows, part in parts], axis=0)[1:]
    variances = np.zeros(width - 1)
    for rows, part in parts:
        part[:, 1:] -= means
        variances += shares[rows] @ np.square(part[:, 1:])
    scales = _scales(variances, means)
    for _, part in parts:
        part[:, 1:] *= 1 / scales
    return [Block(rows, part) for rows, part in parts], means, means, scales


def _of_sparse(X: sparse.csc_array, shares: Floats) -> tuple[list[Block], Floats, Floats, Floats]:
    count = len(shares)
    whole = sparse.hstack([sparse.csc_array(np.ones((count, 1))), X], format="csc")
    means = shares @ X
    shifts, scales = np.where(np.diff(X.indptr) == count, means, 0), np.empty(len(means))
    for term, (start, stop) in enumerate(zip(whole.indptr[1:-1], whole.indptr[2:], strict=True)):
        values, own = whole.data[start:stop], shares[whole.indices[start:stop]]
        zeros = 1 - own.sum() if stop - start < count else 0
        variance = own @ (values - means[term]) ** 2 + zeros * means[term] ** 2
        scales[term] = _scales(variance, means[term])
        values -= shifts[term]
        values /= scales[term]
    by_row = whole.tocsr()
    blocks = [Block(rows, by_row[rows]) for rows in _runs(count, 1)]
    return blocks, means, shifts, scales
