"""What rankers learn from: how strongly each user chose each item."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, sparse
from foldwise.ratings.inputs.matrix import RatingMatrix, SparseRows
from foldwise.ratings.inputs.training import TrainingRatings
from foldwise.targets.lists import Lists

_NOT_LIKED = 1 / 3
"""The strength of a rating below the threshold. Choosing the item still shows some interest."""


@dataclass(frozen=True)
class Feedback:
    """A training set as users by columns, where a column is an item in order of popularity.

    In that order the items with at least some number of ratings are always the leading columns.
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
        """1 for a liked item or one click, less for a lower rating, more for further clicks."""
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

    def liking(self, items: Integers) -> sparse.csr_array:
        """The history of someone who likes these items, as a row of `strengths` would hold it."""
        entries = np.ones(len(items)), self.columns[items], [0, len(items)]
        return sparse.csr_array(entries, (1, len(self.columns)))
