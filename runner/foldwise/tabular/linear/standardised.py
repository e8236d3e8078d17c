"""A design's terms scaled to mean 0 and variance 1, for penalised and gradient-based models."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, sparse
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import row_blocks
from foldwise.tabular.linear.moments import MOST_DENSE_TERMS, Moments


class StandardisedRows(NamedTuple):
    """The standardised terms are `values - centre`, kept apart so that `values` stays sparse."""

    values: sparse.csr_array
    centre: Floats


@dataclass(frozen=True)
class SparseCorrelations:
    """The correlation matrix of sparse terms as a linear operator, which is never formed."""

    rows: StandardisedRows
    shares: Floats
    """Each row's share of the weight."""

    def __matmul__(self, b: Floats) -> Floats:
        values, centre = self.rows
        # These sum to zero, so the transpose needs no centring.
        return np.asarray(values.T @ (self.shares * (values @ b - centre @ b)))


Correlations: TypeAlias = "Floats | SparseCorrelations"


@dataclass(frozen=True)
class StandardisedMoments:
    """For standardised slopes `b`, the mean squared error is `variance - 2·c·b + bᵀCb`."""

    moments: Moments
    scales: Floats
    """Each term's standard deviation, or 1 for a constant term."""
    c: Floats
    """The covariance of each standardised term with the target."""
    variance: float
    by_rows: SparseCorrelations | None
    """An operator equal to `C`, if multiplying through the rows is cheaper."""

    @cached_property
    def C(self) -> Floats:
        """The correlations of the terms. A constant term has zeros."""
        C = np.outer(self.scales * self.moments.total, self.scales)
        return np.divide(self.moments.gram[:-1, :-1], C, out=C)

    @property
    def correlations(self) -> Correlations:
        """`C` or the equivalent operator, for a method that only multiplies by it."""
        return self.by_rows or self.C

    def coefficients(self, b: Floats) -> Floats:
        """The intercept and the slopes in the original units. `b` may have a row per fit."""
        slopes, means = b / self.scales, self.moments.means
        return np.concatenate([(means[-1] - slopes @ means[:-1])[..., None], slopes], axis=-1)


def standardised(design: Design) -> StandardisedMoments:
    """Compute the design's standardised moments, and cache them on it."""

    def make() -> StandardisedMoments:
        moments, scales, count = design.moments, _scales(design), len(design.terms)
        by_rows = None
        if design.is_sparse and (count > MOST_DENSE_TERMS or count**2 > 4 * design.X.size):
            shares = design.row_weights / moments.total
            by_rows = SparseCorrelations(standardised_rows(design), shares)
        c = moments.with_target / (scales * moments.total)
        return StandardisedMoments(moments, scales, c, moments.squares[-1] / moments.total, by_rows)

    return design.cached("standardised", make)


def standardised_rows(design: Design) -> StandardisedRows:
    """The rows of the standardised terms, with a constant term as zeros."""
    moments, X = design.moments, sparse.csc_array(design.X, copy=True)
    counts, means = np.diff(X.indptr), moments.means[:-1]
    inverse = (moments.squares[:-1] > 0) / _scales(design)
    # A column with no zeros is centred here, which keeps its digits if it is far from zero.
    removed = np.where(counts == X.shape[0], means, 0)
    X.data = (X.data - removed.repeat(counts)) * inverse.repeat(counts)
    values = X.tocsr()
    # scikit-learn takes only 32-bit indices.
    values.indices, values.indptr = sparse.safely_cast_index_arrays(values)
    return StandardisedRows(values, (means - removed) * inverse)


def longest_row(design: Design) -> float:
    """The largest weighted squared norm of a standardised row, which bounds a safe SGD step."""
    moments = design.moments
    if design.is_sparse:
        values, centre = standardised_rows(design)
        lengths = values.power(2).sum(axis=1) - 2 * (values @ centre) + centre @ centre
    else:
        means, inverse, lengths = (
            moments.means[:-1],
            _scales(design) ** -2.0,
            np.empty(len(design.y)),
        )
        for rows, block in row_blocks(design.X):
            lengths[rows] = (block - means) ** 2 @ inverse
    return float(design.weighted(lengths).max()) * len(lengths) / moments.total


def term_spreads(design: Design) -> Floats:
    """Each term's standard deviation, computed without the Gram matrix."""

    def make() -> Floats:
        if design.is_sparse:
            return np.sqrt(design.moments.squares[:-1] / design.moments.total)
        shares, first = design.row_weights / design.row_weights.sum(), None
        sums, squares = np.zeros((2, len(design.terms)))
        for rows, X in design.blocks():
            # Shifting by the first row avoids cancellation in the one-pass variance.
            first = X[0] if first is None else first
            shifted = X - first
            sums += shares[rows] @ shifted
            squares += np.einsum("i,ij,ij->j", shares[rows], shifted, shifted)
        return np.sqrt(np.maximum(squares - sums**2, 0))

    return design.cached("spreads", make)


def _scales(design: Design) -> Floats:
    deviations = np.sqrt(design.moments.squares[:-1] / design.moments.total)
    return np.where(deviations > 0, deviations, 1)
