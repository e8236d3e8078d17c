"""The ratings of one training set, as a sparse matrix that can be walked from either side."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from runner.core.arrays import Floats, Integers
from runner.core.lazy import np, sparse
from runner.core.results import State


class Lines(NamedTuple):
    """Compressed rows: line n holds `indices[starts[n]:starts[n + 1]]`, ascending, with values.

    A rating of 0 is an entry like any other.
    """

    starts: Integers
    indices: Integers
    values: Floats

    @classmethod
    def of(cls, compressed: Any) -> Lines:
        # One type for every size of data, so that each kernel is compiled once.
        indices = compressed.indices.astype(np.int32, copy=False)
        return cls(compressed.indptr.astype(np.int64), indices, compressed.data)

    @property
    def counts(self) -> Integers:
        return np.diff(self.starts)

    def line(self, number: int) -> tuple[Integers, Floats]:
        span = slice(self.starts[number], self.starts[number + 1])
        return self.indices[span], self.values[span]

    def sums(self) -> Floats:
        sums, filled = np.zeros(len(self.starts) - 1), self.counts > 0
        sums[filled] = np.add.reduceat(self.values, self.starts[:-1][filled])
        return sums

    def means(self) -> Floats:
        return self.sums() / np.maximum(self.counts, 1)

    def shifted(self, per_line: Floats, per_index: Floats) -> Lines:
        """With `per_line[n] + per_index[j]` taken from entry j of line n."""
        if not (per_line.any() or per_index.any()):
            return self
        shift = np.repeat(per_line, self.counts)
        shift += per_index[self.indices]
        return self._replace(values=np.subtract(self.values, shift, out=shift))


@dataclass(frozen=True)
class Matrix:
    """Users and items are indices. One with no ratings here is unknown, as the last always is."""

    by_user: Lines
    by_item: Lines

    @classmethod
    def of(cls, users: Integers, items: Integers, values: Floats, shape: tuple[int, int]) -> Matrix:
        rows = sparse.coo_array((values, (users, items)), shape).tocsr()
        return cls(Lines.of(rows), Lines.of(rows.tocsc()))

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

    def knows(self, users: Any, items: Any) -> Any:
        """Whether both sides of each pair have ratings."""
        return (self.user_counts[users] > 0) & (self.item_counts[items] > 0)

    def clipped(self, values: Floats) -> Floats:
        return np.clip(values, *self.scale)

    def pattern(self) -> Any:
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
    def restore(cls, state: State) -> Matrix:
        arrays = state["ratings"].astype(np.float64), state["items"], state["starts"]
        rows = sparse.csr_array(arrays, tuple(state["shape"]))
        # The kernels do not check their indices, and the file may be damaged.
        rows.check_format(full_check=True)
        rows.sum_duplicates()
        return cls(Lines.of(rows), Lines.of(rows.tocsc()))
