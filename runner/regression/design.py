"""The numbers that a regression model is fitted to."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

from runner.arrays import Floats, Integers, Rows
from runner.context import Context
from runner.lazy import np, pd

T = TypeVar("T")

Matrix: TypeAlias = Any
"""Rows by terms: a column-major ndarray, or a SciPy CSC array when text columns make it large and
mostly zero. Both support `X @ b`, `X.T @ v` and `X[:, terms]`; `dense` gives an ndarray."""

_BLOCK_CELLS = 1 << 17


def dense(X: Matrix) -> Floats:
    return X if isinstance(X, np.ndarray) else X.toarray(order="F")


def row_blocks(X: Matrix, least: int = 1024) -> Iterator[tuple[slice, Matrix]]:
    """Runs of rows that fit in the cache, so that work on them needs no copy of all X."""
    step = max(_BLOCK_CELLS // (X.shape[1] + 1), least)
    by_row = X if isinstance(X, np.ndarray) else X.tocsr()
    for start in range(0, X.shape[0], step):
        rows = slice(start, start + step)
        yield rows, by_row[rows]


def centred_blocks(
    X: Matrix, y: Floats, centre: Floats, weights: Floats | None, least: int = 1024
) -> Iterator[Floats]:
    """Runs of rows of `[X, y] - centre`, each row times the root of its weight."""
    for rows, part in row_blocks(X, least):
        block = np.empty((part.shape[0], len(centre)), order="F")
        np.subtract(dense(part), centre[:-1], out=block[:, :-1])
        block[:, -1] = y[rows] - centre[-1]
        if weights is not None:
            block *= np.sqrt(weights[rows])[:, None]
        yield block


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


@dataclass(frozen=True)
class Design:
    """Some rows as terms, in their original units, with no intercept column."""

    X: Matrix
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
    _whole: tuple[Design, Integers] | None = field(default=None, init=False, repr=False)
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def nbytes(self) -> int:
        """The matrix, and room for the few terms-by-terms matrices that get shared."""
        cells = self.X.nbytes if isinstance(self.X, np.ndarray) else 2 * self.X.data.nbytes
        return cells + 24 * len(self.terms) ** 2

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keep a factorisation with this design, for every job and trial that fits to it."""
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    @property
    def moments(self) -> Moments:
        # Always sliced, never recomputed: the last digits must not depend on what is cached.
        whole = self._whole
        return self.shared("moments", lambda: _sliced(*whole) if whole else _moments(self))

    @property
    def coefficient_names(self) -> list[str]:
        return ["intercept", *(term.name for term in self.terms)]

    def per_deviation(self, coefficients: Floats) -> Floats:
        """Each slope per standard deviation of its term, after a NaN for the intercept."""
        variances = self.moments.gram.diagonal()[:-1] / self.moments.total
        return np.append(np.nan, coefficients[1:] * np.sqrt(variances))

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
            X=self.X[:, positions],
            terms=terms,
            features=tuple(feature for feature in self.features if feature in kept),
            encode=self.encode and _Narrowed(self.encode, frozenset(terms)),
        )
        object.__setattr__(part, "_whole", (self, positions))
        return part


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
    X, y = design.X, design.y
    weights = np.ones(len(y)) if design.weights is None else design.weights
    total = float(weights.sum())
    means = np.append(X.T @ weights, y @ weights) / total
    if isinstance(X, np.ndarray):
        gram = _centred_gram(X, y, means, design.weights)
    else:
        gram = _sparse_gram(design, means, weights)
    # Rounding in a constant column's mean leaves it a spread of a few units in the last place.
    constant = gram.diagonal() <= total * (1e-13 * means) ** 2
    gram[constant, :] = gram[:, constant] = 0
    return Moments(total, means, gram)


def _centred_gram(X: Floats, y: Floats, means: Floats, weights: Floats | None) -> Floats:
    """Centring before multiplying keeps the digits."""
    gram = np.zeros((len(means), len(means)))
    for block in centred_blocks(X, y, means, weights):
        gram += block.T @ block
    return gram


def _sparse_gram(design: Design, means: Floats, weights: Floats) -> Floats:
    """Indicators stay sparse, since their products are counts and lose nothing uncentred."""
    is_indicator = np.array([*(term.indicator for term in design.terms), False])
    levels, numbers = np.flatnonzero(is_indicator), np.flatnonzero(~is_indicator)
    S, D = design.X[:, levels], dense(design.X[:, numbers[:-1]])
    weighted = S.T.multiply(weights).tocsr()
    gram = np.empty((len(means), len(means)))
    gram[np.ix_(numbers, numbers)] = _centred_gram(D, design.y, means[numbers], design.weights)
    gram[np.ix_(levels, numbers)] = weighted @ (np.column_stack([D, design.y]) - means[numbers])
    gram[np.ix_(numbers, levels)] = gram[np.ix_(levels, numbers)].T
    shares = means[levels]
    gram[np.ix_(levels, levels)] = (weighted @ S).toarray() - np.outer(
        shares, shares * weights.sum()
    )
    return gram
