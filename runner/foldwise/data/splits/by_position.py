"""Splits that treat the rows as exchangeable."""

from __future__ import annotations

import math
from typing import Annotated

from foldwise.config.settings import Between, Count, FoldCount, Share
from foldwise.core.errors import InputError
from foldwise.core.folds import Fold
from foldwise.core.lazy import np
from foldwise.core.wording import counted
from foldwise.data.cleaned import Cleaned
from foldwise.data.splits.base import (
    Folding,
    Split,
    Stratifiable,
    all_rows,
    at_random,
    fold_count,
    make_kfolds,
)
from foldwise.data.splits.strata import stratified_test_rows


class KFold(Stratifiable):
    """Every row is tested once, in one of several folds."""

    name = "kfold"
    folds: FoldCount = 5
    """How many folds."""
    shuffle: bool = True
    """Whether to shuffle the rows. Otherwise each fold is a block of consecutive rows."""
    repeats: Annotated[int, Between(1, 1000)] = 1
    """How many times to repeat the split with a new shuffle. The scores are averaged."""

    def check(self, key: str) -> None:
        if self.repeats > 1 and not self.shuffle:
            raise InputError(f"{key}.repeats needs {key}.shuffle=true, or the repeats are equal.")

    def folds_of(self, data: Cleaned, seed: int) -> Folding:
        rows, order = all_rows(data), seed if self.shuffle else None
        fold_count(self.folds, len(rows), counted(len(rows), "row"), inner=False)
        strata = self.strata(data)
        return at_random(make_kfolds(rows, strata, self.folds, order, self.repeats), order, strata)


class Holdout(Stratifiable):
    """One training set and one test set."""

    name = "holdout"
    train_size: Share | Count = 0.8
    """The share of the rows to train on, or their number."""
    shuffle: bool = True
    """Whether the test rows are drawn at random, or else are the last ones."""

    def folds_of(self, data: Cleaned, seed: int) -> Folding:
        rows = all_rows(data)
        size = self.train_size
        tested = len(rows) - (math.floor(size * len(rows)) if size < 1 else int(size))
        if not 0 < tested < len(rows) - 1:
            raise InputError(
                f"split.train_size={size} of {counted(len(rows), 'row')} leaves too few to train "
                "or none to test on. Give a share such as 0.8."
            )
        strata = self.strata(data)
        if not self.shuffle:
            return at_random([Fold(rows[-tested:], rows)], None, strata)
        if strata is None:
            test = np.sort(np.random.RandomState(seed).permutation(rows)[:tested])
        else:
            test = stratified_test_rows(strata, tested, seed)
        return at_random([Fold(test, rows)], seed, strata)


class LeaveOneOut(Split):
    """Every row is tested against a fit to all the others."""

    name = "loo"

    def folds_of(self, data: Cleaned, seed: int) -> Folding:
        rows = all_rows(data)
        return at_random([Fold(test, rows) for test in rows[:, None]], seed, data.strata)


class NoSplit(Split):
    """Fit all the rows, and give no test score."""

    name = "none"

    def folds_of(self, data: Cleaned, seed: int) -> Folding:
        return at_random([], seed, data.strata)
