"""Terms and targets in forms that do not depend on their units, for trees.

Libraries grow trees in single precision and with absolute thresholds, so a column of tiny values,
or one far from zero, would look constant to them.
"""

from __future__ import annotations

from runner.core.arrays import Floats, Integers
from runner.core.frozen import frozen
from runner.core.lazy import np, sparse
from runner.tabular.design import Design
from runner.tabular.matrices import Matrix, dense

_GRID = 2.0**-24
_PAST_HALFWAY = 0.501
"""Rounded data often has values exactly halfway between two others. They always go to the left."""


@frozen
class Ranks:
    """Replaces each numeric term by its rank among the distinct training values."""

    cuts: dict[int, Floats]
    """By term: a point between each two neighbouring values."""

    @classmethod
    def of(cls, design: Design) -> Ranks:
        cuts = {}
        for position, term in enumerate(design.terms):
            if not term.indicator:
                values = np.unique(dense(design.X[:, [position]]))
                between = values[:-1] + _PAST_HALFWAY * np.diff(values)
                cuts[position] = np.where(between < values[1:], between, values[:-1])
        return cls(cuts)

    def apply(self, X: Matrix) -> Matrix:
        """Sparse if `X` is."""
        numbers = list(self.cuts)
        ranks = np.empty((X.shape[0], len(numbers)), np.float32, order="F")
        for column, (position, cuts) in zip(ranks.T, self.cuts.items(), strict=True):
            column[:] = np.searchsorted(cuts, dense(X[:, [position]])[:, 0])
        if isinstance(X, np.ndarray):
            ranked = np.empty(X.shape, np.float32, order="F")
            levels = np.delete(np.arange(X.shape[1]), numbers)
            ranked[:, levels], ranked[:, numbers] = X[:, levels], ranks
            return ranked
        order = np.arange(X.shape[1])
        order[numbers] = X.shape[1] + np.arange(len(numbers))
        joined = sparse.hstack([X, sparse.csc_array(ranks)], format="csc")[:, order]
        # scikit-learn takes only 32-bit indices.
        joined.indices, joined.indptr = sparse.safely_cast_index_arrays(joined)
        return joined

    def thresholds(self, terms: Integers, on_ranks: Floats) -> Floats:
        """Splits in the terms' own units, which send every value the way that its rank went."""
        thresholds = on_ranks.copy()
        for position, cuts in self.cuts.items():
            splits = terms == position
            thresholds[splits] = cuts[on_ranks[splits].astype(np.intp)]
        return thresholds


@frozen
class TargetUnits:
    """A centre and a scale that a few wild values do not move."""

    centre: float
    scale: float

    @classmethod
    def of(cls, y: Floats) -> TargetUnits:
        centre = float(np.quantile(y, 0.5, method="lower"))
        distances = np.abs(y[y != centre] - centre)
        return cls(centre, float(np.median(distances)) if distances.size else 1.0)

    def remove(self, y: Floats) -> Floats:
        """Rounded so finely that only sums notice: they are exact, so equal splits tie exactly."""
        return np.round((y - self.centre) / (self.scale * _GRID)) * _GRID

    def restore(self, values: Floats) -> Floats:
        return self.centre + self.scale * values
