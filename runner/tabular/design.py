"""The numbers that a regression model is fitted to."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from runner.core.arrays import Floats, Integers, Rows
from runner.core.context import Context
from runner.core.lazy import np, pd

T = TypeVar("T")

Matrix: TypeAlias = Any
"""Rows by terms: a column-major ndarray, or a SciPy CSC array when text columns make it large and
mostly zero. Both support `X @ b`, `X.T @ v` and `X[:, terms]`; `dense` gives an ndarray."""

_BLOCK_CELLS = 1 << 17
_PART_CELLS = 1 << 19
_LEAST_LEFT = 0.1


def dense(X: Matrix) -> Floats:
    return X if isinstance(X, np.ndarray) else X.toarray(order="F")


def row_blocks(X: Matrix, least: int = 1024) -> Iterator[tuple[slice, Matrix]]:
    """Runs of rows that fit in the cache, so that work on them needs no copy of all X."""
    step = max(_BLOCK_CELLS // (X.shape[1] + 1), least)
    by_row = X if isinstance(X, np.ndarray) else X.tocsr()
    for start in range(0, X.shape[0], step):
        rows = slice(start, start + step)
        yield rows, by_row[rows]


class Term(NamedTuple):
    name: str
    feature: str
    """What a selection moves it with: a text column for one of its levels, else the term itself."""
    indicator: bool = False
    product: bool = False


@dataclass(frozen=True)
class Moments:
    """Weighted means and centred cross-products of the terms and, last, the target."""

    total: float
    """The sum of the weights, or the number of rows."""
    means: Floats
    gram: Floats
    """A constant column has exact zeros here."""

    def without(self, part: Moments) -> Moments | None:
        """Those of the other rows, unless `part` holds so much that subtracting loses digits."""
        total, shift = self.total - part.total, self.means - part.means
        if total < _LEAST_LEFT * self.total:
            return None
        shift[self.gram.diagonal() == 0] = 0
        gram = self.gram - part.gram - np.outer(shift, shift) * (part.total * self.total / total)
        if (gram.diagonal() < _LEAST_LEFT * self.gram.diagonal()).any():
            return None
        return Moments(total, self.means + shift * (part.total / total), gram)


@dataclass(frozen=True)
class Deferred:
    """A long dense matrix that is encoded only when, and as far as, it is needed."""

    encode: Callable[[Rows], Floats]


@dataclass(frozen=True)
class Design:
    """Some rows as terms, in their original units, with no intercept column."""

    matrix: Matrix | Deferred
    y: Floats
    """The target on the scale that it is fitted on."""
    terms: tuple[Term, ...]
    rows: Rows
    weights: Floats | None = None
    features: tuple[str, ...] = ()
    """Every feature in order, even one that has no term on these rows."""
    encode: Callable[[Rows, Rows], tuple[Design, Design]] | None = None
    """Gives the designs of other training and test rows, with the encoding learnt afresh."""
    frame: pd.DataFrame | None = field(default=None, repr=False)
    """The cleaned table in which `rows` are positions."""
    _derive: Callable[[], Moments | None] | None = field(default=None, init=False, repr=False)
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def X(self) -> Matrix:
        if not isinstance(self.matrix, Deferred):
            return self.matrix
        return self.shared("X", lambda: self.matrix.encode(self.rows))

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray | Deferred)

    def parts(self) -> Iterator[tuple[slice, Matrix]]:
        """`X` in runs of rows, for one pass over it. A long one is never held whole."""
        if not isinstance(self.matrix, Deferred):
            return iter([(slice(None), self.matrix)])
        step = max(_PART_CELLS // len(self.terms), 1024)
        runs = (slice(start, start + step) for start in range(0, len(self.rows), step))
        return ((run, self.matrix.encode(self.rows[run])) for run in runs)

    def per_row(self, function: Callable[[Matrix], Floats]) -> Floats:
        """`function(X)`, which gives a value for each row, in one such pass."""
        return np.concatenate([function(X) for _, X in self.parts()])

    @property
    def nbytes(self) -> int:
        """The matrix, and room for the few terms-by-terms matrices that get shared."""
        cells = 2 * self.X.nnz if self.is_sparse else len(self.y) * len(self.terms)
        return 8 * cells + 32 * len(self.terms) ** 2

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keep a factorisation with this design, for every job and trial that fits to it."""
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    @property
    def moments(self) -> Moments:
        return self.shared("moments", lambda: (self._derive and self._derive()) or _moments(self))

    def deriving_moments(self, derive: Callable[[], Moments | None]) -> Design:
        """Ask `derive` before making a pass. Its answer must not depend on what is cached."""
        object.__setattr__(self, "_derive", derive)
        return self

    @property
    def coefficient_names(self) -> list[str]:
        return ["intercept", *(term.name for term in self.terms)]

    def per_deviation(self, coefficients: Floats) -> Floats:
        """Each slope per standard deviation of its term, after a NaN for the intercept."""
        variances = self.moments.gram.diagonal()[:-1] / self.moments.total
        return np.append(np.nan, coefficients[1:] * np.sqrt(variances))

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def weighted(self, values: Floats) -> Floats:
        """A value per row, times the row's weight."""
        return values if self.weights is None else values * self.weights

    def inner(self, count: int, context: Context) -> list[tuple[Design, Design]]:
        """The training and test design of each inner fold.

        Gaps are imputed and levels are found on each inner training set, so its terms may be fewer
        than these. Match them by name.
        """
        assert self.encode is not None
        folds = context.inner_folds(self.rows, count)
        return [self.encode(fold.train, fold.test) for fold in folds]

    def positions(self, features: Sequence[str]) -> Integers:
        """Where the terms of these features are."""
        wanted = set(features)
        return np.flatnonzero([term.feature in wanted for term in self.terms])

    def take(self, positions: Integers) -> Design:
        """The design of some terms alone, in its inner folds too."""
        terms = tuple(self.terms[position] for position in positions)
        kept = {term.feature for term in terms}
        part = replace(
            self,
            matrix=self.X[:, positions],
            terms=terms,
            features=tuple(feature for feature in self.features if feature in kept),
            encode=self.encode and _Narrowed(self.encode, frozenset(terms)),
        )
        return part.deriving_moments(partial(_sliced, self, positions))


@dataclass(frozen=True)
class _Narrowed:
    encode: Callable[[Rows, Rows], tuple[Design, Design]]
    terms: frozenset[Term]

    def __call__(self, train_rows: Rows, test_rows: Rows) -> tuple[Design, Design]:
        train, test = self.encode(train_rows, test_rows)
        positions = np.flatnonzero([term in self.terms for term in train.terms])
        return train.take(positions), test.take(positions)


def _sliced(design: Design, positions: Integers) -> Moments:
    whole, index = design.moments, np.append(positions, len(design.terms)).astype(np.intp)
    return Moments(whole.total, whole.means[index], whole.gram[np.ix_(index, index)])


def _moments(design: Design) -> Moments:
    if design.is_sparse:
        moments = _sparse_moments(design)
    else:
        moments = _dense_moments((X for _, X in design.parts()), design.y, design.weights)
    # Rounding in a constant column's mean leaves it a spread of a few units in the last place.
    constant = moments.gram.diagonal() <= moments.total * (1e-13 * moments.means) ** 2
    moments.gram[constant, :] = moments.gram[:, constant] = 0
    return moments


def _dense_moments(parts: Iterable[Floats], y: Floats, weights: Floats | None) -> Moments:
    """In one pass: each block is centred on its own means, and the scatter of those is added."""
    totals, means, done = [], [], 0
    within: Any = 0
    for X in (block for part in parts for _, block in row_blocks(part)):
        rows, done = slice(done, done + len(X)), done + len(X)
        w = np.ones(len(X)) if weights is None else weights[rows]
        totals.append(w.sum())
        means.append(np.append(w @ X, w @ y[rows]) / totals[-1])
        block = np.empty((len(X), X.shape[1] + 1), order="F")
        np.subtract(X, means[-1][:-1], out=block[:, :-1])
        block[:, -1] = y[rows] - means[-1][-1]
        if weights is not None:
            block *= np.sqrt(w)[:, None]
        within += block.T @ block
    overall = np.average(means, axis=0, weights=totals)
    between = (np.array(means) - overall) * np.sqrt(totals)[:, None]
    return Moments(float(sum(totals)), overall, within + between.T @ between)


def _sparse_moments(design: Design) -> Moments:
    """Indicators stay sparse, since their products are counts and lose nothing uncentred."""
    is_indicator = np.array([*(term.indicator for term in design.terms), False])
    levels, numbers = np.flatnonzero(is_indicator), np.flatnonzero(~is_indicator)
    S, D = design.X[:, levels], dense(design.X[:, numbers[:-1]])
    plain = _dense_moments([D], design.y, design.weights)
    weighted = S.T if design.weights is None else S.T.multiply(design.weights).tocsr()
    means, gram = np.empty(len(is_indicator)), np.empty((len(is_indicator),) * 2)
    counts = weighted.sum(axis=1)
    means[numbers], means[levels] = plain.means, counts / plain.total
    gram[np.ix_(numbers, numbers)] = plain.gram
    for at, column, mean in zip(numbers, [*D.T, design.y], plain.means, strict=True):
        gram[levels, at] = weighted @ (column - mean)
    gram[np.ix_(numbers, levels)] = gram[np.ix_(levels, numbers)].T
    gram[np.ix_(levels, levels)] = (weighted @ S).toarray() - np.outer(counts, means[levels])
    return Moments(plain.total, means, gram)
