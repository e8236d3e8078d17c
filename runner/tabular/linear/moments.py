"""Weighted means and centred cross-products, from which the linear models are fitted."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from runner.core.arrays import Flags, Floats, Integers
from runner.core.lazy import np, sparse
from runner.tabular.matrices import Matrix, dense, row_blocks

_LEAST_LEFT = 0.1


@dataclass(frozen=True)
class Moments:
    """Of the terms and, last, the target."""

    total: float
    """The sum of the weights, or the number of rows."""
    means: Floats
    gram: Floats
    """The centred cross-products. A constant column has exact zeros here."""

    def of_terms(self, positions: Integers) -> Moments:
        """Those of some terms and the target."""
        index = np.append(positions, -1).astype(np.intp)
        return Moments(self.total, self.means[index], self.gram[np.ix_(index, index)])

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


def dense_moments(blocks: Iterable[Matrix], y: Floats, weights: Floats | None) -> Moments:
    """In one pass: each block is centred on its own means, and the scatter of those is added."""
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


def sparse_moments(
    X: sparse.csc_array, is_indicator: Flags, y: Floats, weights: Floats | None
) -> Moments:
    """Indicators stay sparse, since their products are counts and lose nothing uncentred."""
    levels, numbers = np.flatnonzero(is_indicator), np.flatnonzero(np.append(~is_indicator, True))
    S, D = X[:, levels], dense(X[:, numbers[:-1]])
    plain = dense_moments([D], y, weights)
    weighted = S.T if weights is None else S.T.multiply(weights).tocsr()
    means, gram = np.empty(X.shape[1] + 1), np.empty((X.shape[1] + 1,) * 2)
    counts = weighted.sum(axis=1)
    means[numbers], means[levels] = plain.means, counts / plain.total
    gram[np.ix_(numbers, numbers)] = plain.gram
    for position, column, mean in zip(numbers, [*D.T, y], plain.means, strict=True):
        gram[levels, position] = weighted @ (column - mean)
    gram[np.ix_(numbers, levels)] = gram[np.ix_(levels, numbers)].T
    gram[np.ix_(levels, levels)] = (weighted @ S).toarray() - np.outer(counts, means[levels])
    return _with_exact_constants(plain.total, means, gram)


def _with_exact_constants(total: float, means: Floats, gram: Floats) -> Moments:
    # Rounding in a constant column's mean leaves it a spread of a few units in the last place.
    constant = gram.diagonal() <= total * (1e-13 * means) ** 2
    gram[constant, :] = gram[:, constant] = 0
    return Moments(total, means, gram)
