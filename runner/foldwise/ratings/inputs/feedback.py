"""Implicit feedback for the rankers: the strength of each user's preference for each item."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, sparse
from foldwise.ratings.inputs.matrix import RatingMatrix, SparseRows
from foldwise.ratings.inputs.training import TrainingRatings
from foldwise.targets.lists import Lists

_NOT_LIKED = 1 / 3
"""The strength of a rating below the threshold, since choosing the item still shows interest. See
"Where the defaults came from" in docs/methods/recommenders.md."""


@dataclass(frozen=True)
class Feedback:
    """A training set as a matrix of users by items, with the most popular item in column 0.

    In that order, the items with at least any given number of ratings are the leading columns.
    """

    matrix: RatingMatrix
    threshold: float | None
    """The lowest rating that counts as liking an item. None if the values are counts of clicks."""

    @classmethod
    def of(cls, training: TrainingRatings, target: Lists) -> Feedback:
        return cls(training.matrix, training.threshold(target.threshold))

    @cached_property
    def columns(self) -> Integers:
        """Each item's column."""
        return np.argsort(self.matrix.by_popularity).astype(np.int32)

    @cached_property
    def strengths(self) -> sparse.csr_array:
        """1 for a liked item, `_NOT_LIKED` for a lower rating, and log2(1 + clicks) for clicks."""
        values = self.matrix.by_user.values
        if self.threshold is None:
            table = self.matrix.with_values(np.log2(1 + values))
        else:
            table = self.matrix.with_values(np.where(values >= self.threshold, 1, _NOT_LIKED))
        return sparse.csr_array(
            (table.data, self.columns[table.indices], table.indptr), table.shape
        )

    @cached_property
    def compact_sides(self) -> tuple[SparseRows, SparseRows]:
        """`strengths` in single precision and without its empty rows, by user and by column."""
        rows = SparseRows.of(self.strengths).in_single_precision()
        starts = np.unique(self.strengths.indptr)
        table = sparse.csr_array(
            (rows.values, rows.indices, starts), (len(starts) - 1, len(self.columns))
        )
        return SparseRows.of(table), SparseRows.of(table.tocsc())

    @cached_property
    def popularity(self) -> Floats:
        """Each column's share of all the ratings."""
        counts = self.matrix.item_counts[self.matrix.by_popularity]
        return np.asarray(counts / max(counts.sum(), 1))

    def history_of(self, items: Integers) -> sparse.csr_array:
        """The row of `strengths` that a new user who likes these items would have."""
        entries = np.ones(len(items)), self.columns[items], [0, len(items)]
        return sparse.csr_array(entries, (1, len(self.columns)))
