"""The ratings of one training set, as a sparse matrix that can be read by user or by item."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import np, sparse
from foldwise.core.parallel import in_threads
from foldwise.core.results import State

_ENTRIES_PER_CHUNK = 200_000
"""The entries in one thread's chunk of rows. It is fixed, so results do not depend on `jobs`."""


class SparseRows(NamedTuple):
    """A CSR matrix as plain arrays, which numba kernels accept.

    Row n has the ascending columns `indices[starts[n]:starts[n + 1]]`, and their `values`. A rating
    of 0 is stored like any other.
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

    def in_single_precision(self) -> SparseRows:
        return self._replace(values=self.values.astype(np.float32))

    def for_each_chunk(self, work: Callable[[SparseRows, slice], None], jobs: int) -> None:
        """Call `work(rows, span)` on `jobs` threads, for chunks of about equally many entries."""

        def piece(span: tuple[int, int]) -> None:
            work(self._replace(starts=self.starts[span[0] : span[1] + 1]), slice(*span))

        cuts = np.searchsorted(self.starts, np.arange(0, self.starts[-1], _ENTRIES_PER_CHUNK))
        list(in_threads(piece, pairwise([*cuts.tolist(), len(self.starts) - 1]), jobs))

    def sums(self) -> Floats:
        sums, filled = np.zeros(len(self.starts) - 1), self.counts > 0
        sums[filled] = np.add.reduceat(self.values, self.starts[:-1][filled])
        return sums

    def means(self) -> Floats:
        return self.sums() / np.maximum(self.counts, 1)

    def shifted(self, per_row: Floats, per_column: Floats) -> SparseRows:
        """Subtract `per_row[n] + per_column[j]` from the entry in row n and column j."""
        if not (per_row.any() or per_column.any()):
            return self
        shift = np.repeat(per_row, self.counts)
        shift += per_column[self.indices]
        return self._replace(values=np.subtract(self.values, shift, out=shift))


@dataclass(frozen=True)
class RatingCounts:
    """How many ratings each user and each item has: the shape of the data."""

    user_counts: Integers
    item_counts: Integers

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_counts), len(self.item_counts)

    @cached_property
    def size(self) -> int:
        """The number of ratings."""
        return int(self.user_counts.sum())

    @cached_property
    def by_popularity(self) -> Integers:
        """All the items, the most rated first."""
        return np.argsort(-self.item_counts, kind="stable")

    def candidates(self, min_ratings: int) -> Integers:
        """The items with at least `min_ratings` ratings, the most rated first."""
        return self.by_popularity[: np.count_nonzero(self.item_counts >= min_ratings)]

    def default_min_ratings(self, wanted: int) -> int:
        """Lower the minimum `wanted` until the items that reach it hold half of all ratings."""
        counts = self.item_counts[self.by_popularity[::-1]]
        return max(1, min(wanted, int(counts[np.searchsorted(np.cumsum(counts), self.size / 2)])))


@dataclass(frozen=True)
class RatingMatrix(RatingCounts):
    """The ratings as users by items.

    A user or an item with no ratings is unknown. The last row and column are always empty, and
    stand for ids that are not in the data.
    """

    by_user: SparseRows

    @classmethod
    def of(cls, table: sparse.csr_array) -> RatingMatrix:
        rows = SparseRows.of(table)
        return cls(rows.counts, np.bincount(rows.indices, minlength=table.shape[1]), rows)

    @cached_property
    def by_item(self) -> SparseRows:
        return SparseRows.of(self.with_values(self.by_user.values).tocsc())

    @property
    def nbytes(self) -> int:
        return 2 * sum(array.nbytes for array in self.by_user)

    @cached_property
    def mean(self) -> float:
        return float(self.by_user.values.mean())

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The lowest and the highest rating."""
        return float(self.by_user.values.min()), float(self.by_user.values.max())

    def knows(self, users: Integers, items: Integers) -> Flags:
        """Whether both the user and the item of each pair have ratings."""
        return (self.user_counts[users] > 0) & (self.item_counts[items] > 0)

    def has(self, users: Integers, items: Integers) -> Flags:
        """Whether each pair has a rating."""
        return values_at(self.with_values(np.ones(self.size, bool)), users, items) > 0

    def seen_by(self, users: Integers) -> sparse.csr_array:
        """A matrix of these users by all items, with True where there is a rating."""
        return self.with_values(np.ones(self.size, bool))[users]

    def clipped(self, values: Floats) -> Floats:
        """Clip estimates to the range of the training ratings."""
        return np.clip(values, *self.scale)

    def indicator(self) -> sparse.csr_array:
        """A SciPy matrix of users by items, with 1 for each rating."""
        return self.with_values(np.ones(self.size))

    def with_values(self, values: Floats | Flags) -> sparse.csr_array:
        """A SciPy matrix of users by items, with these values in place of the ratings."""
        starts, items, _ = self.by_user
        starts = starts.astype(np.promote_types(np.int32, np.min_scalar_type(-len(items))))
        return sparse.csr_array((values, items, starts), self.shape)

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


def values_at(table: sparse.csr_array, rows: Integers, columns: Integers) -> Integers:
    """The entries at pairs of indices. Unlike SciPy's indexing, it is dense even for no pairs."""
    return np.asarray(table[rows, columns]) if len(rows) else rows
