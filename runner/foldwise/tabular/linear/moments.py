"""Weighted means and centred cross-products, from which the linear models are fitted."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import np, sparse
from foldwise.tabular.design.matrices import Matrix, dense, row_blocks

MOST_DENSE_TERMS = 2000
"""With more terms than this, a model does without the whole Gram matrix if it can."""
_LEAST_LEFT = 0.1
"""Moments are subtracted only if this share of the weight and of each sum of squares remains, so
that about one digit at most is lost."""


class Moments:
    """The weighted means and centred cross-products of the terms and, last, the target."""

    def __init__(self, total: float, means: Floats, gram: Floats) -> None:
        self.total = total
        """The sum of the weights, or the number of rows."""
        self.means = means
        self.gram = gram
        """The centred cross-products. A constant column has exact zeros here."""

    @property
    def squares(self) -> Floats:
        """The diagonal of `gram`, which a subclass can compute without the whole matrix."""
        return self.gram.diagonal()

    @property
    def with_target(self) -> Floats:
        """Each term's centred cross-product with the target."""
        return self.gram[-1, :-1]

    def of_terms(self, positions: Integers) -> Moments:
        """The moments of the terms at `positions`, and of the target."""
        index = np.append(positions, -1).astype(np.intp)
        return Moments(self.total, self.means[index], self.gram[np.ix_(index, index)])

    def without(self, part: Moments) -> Moments | None:
        """Subtract the moments of some rows. Return None if cancellation would lose digits."""
        total, shift = self.total - part.total, self.means - part.means
        if total < _LEAST_LEFT * self.total:
            return None
        shift[self.gram.diagonal() == 0] = 0
        gram = self.gram - part.gram - np.outer(shift, shift) * (part.total * self.total / total)
        if (gram.diagonal() < _LEAST_LEFT * self.gram.diagonal()).any():
            return None
        return Moments(total, self.means + shift * (part.total / total), gram)


def dense_moments(blocks: Iterable[Matrix], y: Floats, weights: Floats | None) -> Moments:
    """Compute moments in one pass, as the sum of the within-block and between-block scatter."""
    totals, means, done = [], [], 0
    within: Floats = np.zeros(1)
    for X in (part for block in blocks for _, part in row_blocks(block)):
        rows, done = slice(done, done + len(X)), done + len(X)
        w = np.ones(len(X)) if weights is None else weights[rows]
        totals.append(w.sum())
        means.append(np.append(w @ X, w @ y[rows]) / totals[-1])
        centred = np.empty((len(X), X.shape[1] + 1), order="F")
        np.subtract(X, means[-1][:-1], out=centred[:, :-1])
        centred[:, -1] = y[rows] - means[-1][-1]
        if weights is not None:
            centred *= np.sqrt(w)[:, None]
        within = within + centred.T @ centred
    overall = np.average(means, axis=0, weights=totals)
    between = (np.array(means) - overall) * np.sqrt(totals)[:, None]
    return _with_exact_constants(float(sum(totals)), overall, within + between.T @ between)


class SparseMoments(Moments):
    """The moments of a sparse design. `gram` can be huge, so it is built only on demand.

    Indicators are not centred, so that they stay sparse. Their products are counts, so this loses
    no precision.
    """

    def __init__(
        self, X: sparse.csc_array, is_indicator: Flags, y: Floats, weights: Floats | None
    ) -> None:
        self._source = X, is_indicator, y, weights
        self._levels = np.flatnonzero(is_indicator)
        self._numbers = np.flatnonzero(np.append(~is_indicator, True))
        self._S, D = X[:, self._levels], dense(X[:, self._numbers[:-1]])
        self._plain = dense_moments([D], y, weights)
        self._w = np.ones(len(y)) if weights is None else weights
        self.total, self.means = self._plain.total, np.empty(X.shape[1] + 1)
        self.means[self._numbers] = self._plain.means
        self.means[self._levels] = self._S.T @ self._w / self.total
        centred = np.column_stack([D, y]) - self._plain.means
        self._mixed = self._S.T @ (centred * self._w[:, None]) * (self._plain.squares > 0)
        """Levels by numbers, with the target last."""

    @cached_property
    def gram(self) -> Floats:  # type: ignore[override]
        levels, numbers = self._levels, self._numbers
        gram = np.outer(-self.total * self.means, self.means)
        counts = (self._S.T.multiply(self._w).tocsr() @ self._S).tocoo()
        gram[levels[counts.row], levels[counts.col]] += counts.data
        gram[np.ix_(numbers, numbers)] = self._plain.gram
        gram[np.ix_(levels, numbers)], gram[np.ix_(numbers, levels)] = self._mixed, self._mixed.T
        constant = self.squares == 0
        gram[constant, :] = gram[:, constant] = 0
        return gram

    @cached_property
    def squares(self) -> Floats:
        squares, shares = np.empty(len(self.means)), self.means[self._levels]
        squares[self._numbers] = self._plain.squares
        uncentred = self._S.power(2).T @ self._w
        centred = uncentred - shares * self.total * shares
        squares[self._levels] = np.where(centred > 1e-13 * uncentred, centred, 0)
        return squares

    @property
    def with_target(self) -> Floats:
        products = np.empty(len(self.means))
        products[self._numbers], products[self._levels] = self._plain.gram[-1], self._mixed[:, -1]
        return np.asarray((products * (self.squares > 0))[:-1])

    def of_terms(self, positions: Integers) -> Moments:
        if len(self.means) <= MOST_DENSE_TERMS:
            return super().of_terms(positions)
        X, is_indicator, y, weights = self._source
        return SparseMoments(X[:, positions], is_indicator[positions], y, weights)


def _with_exact_constants(total: float, means: Floats, gram: Floats) -> Moments:
    # Rounding in a constant column's mean leaves it a spread of a few units in the last place.
    constant = gram.diagonal() <= total * (1e-13 * means) ** 2
    gram[constant, :] = gram[:, constant] = 0
    return Moments(total, means, gram)
