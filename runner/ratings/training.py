"""A table of ratings as indices, and the training sets that are cut from it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from runner.core.arrays import Floats, Integers, Rows
from runner.core.lazy import np, pd
from runner.core.memo import Memo, fingerprint
from runner.ratings.matrix import Matrix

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
class Ratings:
    """Every cleaned row."""

    users: Integers
    items: Integers
    values: Floats
    shape: tuple[int, int]
    """With one spare user and one spare item, which stand for ids that the data lacks."""
    genres: Floats
    """Items by genres, as 0 and 1. It has no columns if genres are not known."""


@dataclass(frozen=True)
class Training:
    """One training set, and the work on it that models can share."""

    ratings: Ratings
    rows: Rows
    key: bytes
    """The fingerprint of `rows`."""
    memo: Memo
    reused: bool = False
    """Whether other settings are being tried on these rows."""

    @cached_property
    def matrix(self) -> Matrix:
        all_, rows = self.ratings, self.rows
        return self.shared(
            "matrix",
            lambda: Matrix.of(all_.users[rows], all_.items[rows], all_.values[rows], all_.shape),
        )

    def subset(self, rows: Rows) -> Training:
        return replace(self, rows=rows, key=fingerprint(rows))

    def shared(self, name: Hashable, make: Callable[[], T]) -> T:
        return self.memo.get((self.key, name), make)
