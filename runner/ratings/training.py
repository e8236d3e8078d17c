"""A table of ratings as indices, and the training sets that are cut from it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from runner.core.arrays import Floats, Integers, Rows
from runner.core.lazy import np, pd, sparse
from runner.core.memo import Memo, fingerprint
from runner.ratings.matrix import RatingMatrix

T = TypeVar("T")


def indexed(column: pd.Series) -> tuple[Integers, list[str]]:
    """Each row's index, and each index's id.

    Shorter ids come first, then by character, which puts numbers in their own order. Ties between
    neighbours follow this order, so they depend neither on the machine nor on the order of rows.
    """
    labels = column.astype("category").array
    ids = labels.categories.astype(str).tolist()
    order = sorted(range(len(ids)), key=lambda at: (len(ids[at]), ids[at]))
    return np.argsort(order).astype(np.int32)[labels.codes], [ids[at] for at in order]


@dataclass(frozen=True)
class IndexedRatings:
    """Every cleaned row."""

    users: Integers
    items: Integers
    values: Floats
    shape: tuple[int, int]
    """With one spare user and one spare item, which stand for ids that the data lacks."""
    genres: Floats
    """Items by genres, as 0 and 1. It has no columns if genres are not known."""

    def pairs(self, rows: Rows) -> tuple[Integers, Integers]:
        """The user and the item of each of these rows."""
        return self.users[rows], self.items[rows]

    def table(self, rows: Rows) -> sparse.csr_array:
        """These rows' ratings, as users by items."""
        return sparse.csr_array((self.values[rows], self.pairs(rows)), self.shape)


@dataclass(frozen=True)
class TrainingSet:
    """One training set, and the work on it that models can share."""

    ratings: IndexedRatings
    rows: Rows
    key: bytes
    """The fingerprint of `rows`."""
    memo: Memo
    reused: bool = False
    """Whether other settings are being tried on these rows."""

    @cached_property
    def matrix(self) -> RatingMatrix:
        return self.shared("matrix", lambda: RatingMatrix.of(self.ratings.table(self.rows)))

    def subset(self, rows: Rows) -> TrainingSet:
        """Some of these rows, as the training set of an inner fold."""
        return replace(self, rows=rows, key=fingerprint(rows))

    def shared(self, name: Hashable, make: Callable[[], T]) -> T:
        """`make()`, computed once for all the models that are fitted to these rows."""
        return self.memo.get((self.key, name), make)
