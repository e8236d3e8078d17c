"""The ratings of one training set, as a sparse matrix that can be read by user or by item."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from runner.core.arrays import Flags, Floats, Integers
from runner.core.lazy import np, sparse
from runner.core.results import State


class SparseRows(NamedTuple):
    """Compressed rows: row n holds `indices[starts[n]:starts[n + 1]]`, ascending, with values.

    A rating of 0 is an entry like any other.
    """

    starts: Integers
    indices: Integers
    values: Floats

    @classmethod
    def of(cls, compressed: sparse.csr_array | sparse.csc_array) -> SparseRows:
        # One type for every size of data, so that each kernel is compiled once.
        indices = compressed.indices.astype(np.int32, copy=False)
        return cls(compressed.indptr.astype(np.int64), indices, compressed.data)

    @property
    def counts(self) -> Integers:
        return np.diff(self.starts)

    def row(self, number: int) -> tuple[Integers, Floats]:
        """One row's column indices and values."""
        span = slice(self.starts[number], self.starts[number + 1])
        return self.indices[span], self.values[span]

    def sums(self) -> Floats:
        sums, filled = np.zeros(len(self.starts) - 1), self.counts > 0
        sums[filled] = np.add.reduceat(self.values, self.starts[:-1][filled])
        return sums

    def means(self) -> Floats:
        return self.sums() / np.maximum(self.counts, 1)

    def shifted(self, per_row: Floats, per_column: Floats) -> SparseRows:
        """With `per_row[n] + per_column[j]` taken from entry j of row n."""
        if not (per_row.any() or per_column.any()):
            return self
        shift = np.repeat(per_row, self.counts)
        shift += per_column[self.indices]
        return self._replace(values=np.subtract(self.values, shift, out=shift))


@dataclass(frozen=True)
class RatingMatrix:
    """Users by items. One with no ratings is unknown; the last row and column are always empty."""

    by_user: SparseRows
    by_item: SparseRows

    @classmethod
    def of(cls, rows: sparse.csr_array) -> RatingMatrix:
        return cls(SparseRows.of(rows), SparseRows.of(rows.tocsc()))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.by_user.starts) - 1, len(self.by_item.starts) - 1

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self.by_user, *self.by_item))

    @cached_property
    def user_counts(self) -> Integers:
        return self.by_user.counts

    @cached_property
    def item_counts(self) -> Integers:
        return self.by_item.counts

    @cached_property
    def mean(self) -> float:
        return float(self.by_user.values.mean())

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The lowest and the highest rating."""
        return float(self.by_user.values.min()), float(self.by_user.values.max())

    def knows(self, users: Integers, items: Integers) -> Flags:
        """Whether both sides of each pair have ratings."""
        return (self.user_counts[users] > 0) & (self.item_counts[items] > 0)

    def clipped(self, values: Floats) -> Floats:
        """Estimates brought within the scale."""
        return np.clip(values, *self.scale)

    def indicator(self) -> sparse.csr_array:
        """A SciPy matrix of users by items, with 1 for each rating."""
        starts, items, values = self.by_user
        starts = starts.astype(np.promote_types(np.int32, np.min_scalar_type(-len(items))))
        return sparse.csr_array((np.ones(len(values)), items, starts), self.shape)

    def state(self) -> State:
        starts, items, values = self.by_user
        short = values.astype(np.float32)
        ratings = short if np.array_equal(short, values) else values
        return {"shape": self.shape, "starts": starts, "items": items, "ratings": ratings}

    @classmethod
    def restore(cls, state: State) -> RatingMatrix:
        arrays = state["ratings"].astype(np.float64), state["items"], state["starts"]
        rows = sparse.csr_array(arrays, tuple(state["shape"]))
        # The kernels do not check their indices, and the file may be damaged.
        rows.check_format(full_check=True)
        rows.sum_duplicates()
        return cls.of(rows)
