"""Holdouts that test on a part of every user's ratings."""

from __future__ import annotations

from functools import partial

from foldwise.config.settings import Count, Share
from foldwise.core.arrays import Integers, Rows
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.folds import Fold
from foldwise.core.lazy import np, pd
from foldwise.data.cleaned import Cleaned
from foldwise.data.splits.base import Folding, Split, all_rows, at_random
from foldwise.data.splits.by_column import ByTime


class PerUser(Split):
    test_size: Share | Count = 0.2
    """The share of each user's ratings to test on, or their number. One is kept for training."""

    def _users(self, data: Cleaned) -> Integers:
        if data.dataset.user is None:
            raise InputError(
                f"split={self.name} is for ratings: set dataset.user and dataset.item."
            )
        return np.asarray(pd.factorize(data.frame[data.dataset.user])[0])

    def _last(self, users: Integers, order: Integers, rows: Rows, count: int = 1) -> list[Fold]:
        """Hold out each user's last rows by `order`. This makes one fold, and ignores `count`."""
        ranked = rows[np.lexsort((order[rows], users[rows]))]
        owner = users[ranked]
        totals = np.bincount(owner)
        wanted = np.round(totals * self.test_size) if self.test_size < 1 else self.test_size
        first_held = np.cumsum(totals) - np.minimum(np.maximum(wanted, 1), totals - 1)
        test = np.sort(ranked[np.arange(len(ranked)) >= first_held[owner]])
        if not test.size:
            fix = Fix.setting("split", "kfold")
            raise InputError(f"split={self.name} needs users with more ratings. Use {fix}.", fix)
        return [Fold(test, rows)]


class UserShare(PerUser):
    """Test on a random share of each user's ratings."""

    name = "user_share"

    def folds_of(self, data: Cleaned, seed: int) -> Folding:
        rows = all_rows(data)
        order = np.random.RandomState(seed).permutation(rows)
        return at_random(self._last(self._users(data), order, rows), seed)


class UserLatest(ByTime, PerUser):
    """Test on each user's latest ratings."""

    name = "user_latest"
    column: str | None = None
    """The time of each rating. By default, `dataset.time`, or else the column `timestamp`. Equal
    times keep their file order."""

    def folds_of(self, data: Cleaned, seed: int) -> Folding:
        users = self._users(data)
        divide = partial(self._last, users, self.times(data)[0])
        return Folding(divide(all_rows(data)), divide)
