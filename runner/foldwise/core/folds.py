"""Folds as plain data, so that candidates and workers can share them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.core.arrays import Integers, Rows
from foldwise.core.lazy import np


@dataclass(frozen=True)
class Fold:
    """One train/test split. The training rows are those of `pool` that are not in `test`."""

    test: Rows
    pool: Rows
    repeat: int = 0

    @property
    def train(self) -> Rows:
        # Derived on demand: leave-one-out would otherwise hold n arrays of n rows.
        return rows_without(self.pool, self.test)

    @property
    def train_size(self) -> int:
        return len(self.pool) - len(self.test)


def fold_numbers(folds: Sequence[Fold]) -> Integers:
    """The fold of each test row, from 0, when those of all the `folds` are put end to end."""
    return np.repeat(np.arange(len(folds)), np.array([len(fold.test) for fold in folds], np.intp))


def rows_without(rows: Rows, some: Rows) -> Rows:
    """Remove `some` from `rows`, which must be ascending and contain them all."""
    is_kept = np.ones(rows[-1] + 1, bool)
    is_kept[some] = False
    return rows.compress(is_kept[rows])


def k_folds(rows: Rows, count: int, seed: int | None, repeats: int = 1) -> list[Fold]:
    """Make the same folds as scikit-learn's `KFold` and `RepeatedKFold`.

    Args:
        rows: The rows to divide.
        count: The number of folds.
        seed: The seed of the shuffle, or None to keep the order.
        repeats: How many times to divide them.
    """
    random = np.random.RandomState(seed)
    return [
        Fold(np.sort(test), rows, repeat)
        for repeat in range(repeats)
        for test in np.array_split(rows if seed is None else random.permutation(rows), count)
    ]
