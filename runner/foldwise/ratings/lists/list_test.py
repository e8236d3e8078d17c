"""Evaluating top-n lists against held-out rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from foldwise.core.arrays import Arrays, Flags, Integers, Rows, taken
from foldwise.core.lazy import np, sparse
from foldwise.metrics.base import Predictions
from foldwise.ratings.inputs.matrix import values_at
from foldwise.ratings.inputs.training import TrainingRatings
from foldwise.ratings.models.base import Summand
from foldwise.targets.lists import Lists


class ListOrder(Protocol):
    """Anything that makes top-n lists: a `FittedRanker` or a `RatingOrder`."""

    @property
    def default_min_ratings(self) -> int:
        """The ratings that an item needs to be listed, unless `ranking.min_ratings` is set."""

    def lists(
        self, users: Integers, seen: sparse.csr_array, n: int, min_ratings: int, jobs: int
    ) -> Integers:
        """Each user's `n` best items that are not in their row of `seen`, padded with -1."""

    def summands(self, user: int, item: int) -> list[Summand]:
        """Decompose the item's score for this user into additive parts."""


@dataclass(frozen=True)
class ListTest:
    """The users who get a list, and the held-out rows that would be hits in it."""

    target: Lists
    users: Integers
    seen: sparse.csr_array
    """The items that each of `users` has in training, which are excluded from their list."""
    is_relevant: Flags
    """For each held-out row, whether listing its item would be a hit."""
    owners: Integers
    """For each relevant row, the position of its user in `users`."""
    items: Integers
    """For each relevant row, its item."""
    catalogue_size: int

    @classmethod
    def of(cls, target: Lists, training: TrainingRatings, rows: Rows, seed: int = 0) -> ListTest:
        """Sample the users to test, and find the relevant ones among the held-out `rows`.

        A row is relevant if it is a click or a liked rating, and its pair is not in training.
        """
        (users, items), values = training.ratings.pairs(rows), training.ratings.values[rows]
        matrix, threshold = training.matrix, training.threshold(target.threshold)
        liked = values > 0 if threshold is None else values >= threshold
        listed = np.flatnonzero(np.bincount(users[liked]))
        listed = np.sort(np.random.RandomState(seed).permutation(listed)[: target.users])
        position = np.full(matrix.shape[0], -1)
        position[listed] = np.arange(len(listed))
        seen = matrix.seen_by(listed)
        found = np.flatnonzero(liked & (position[users] >= 0))
        pairs, first = np.unique(position[users[found]] * matrix.shape[1] + items[found], True)
        is_relevant = np.zeros(len(rows), bool)
        is_relevant[found[first]] = values_at(seen, *np.divmod(pairs, matrix.shape[1])) == 0
        owners, size = position[users[is_relevant]], int(np.count_nonzero(matrix.item_counts))
        return cls(target, listed, seen, is_relevant, owners, items[is_relevant], size)

    def run(self, order: ListOrder, min_ratings: int | None = None, jobs: int = 1) -> Arrays:
        """Make the lists with `order`, and return the columns that the list metrics read."""
        least = min_ratings or order.default_min_ratings
        return self.columns(order.lists(self.users, self.seen, self.target.n, least, jobs))

    def columns(self, lists: Integers) -> Arrays:
        """For each held-out row: its item's rank, its user's relevant rows, and the coverage."""
        owners, places = np.nonzero(lists >= 0)
        listed = lists[owners, places]
        ranks = sparse.csr_array((places + 1, (owners, listed)), self.seen.shape)
        rank, relevant = np.zeros((2, len(self.is_relevant)), np.int32)
        rank[self.is_relevant] = values_at(ranks, self.owners, self.items)
        relevant[self.is_relevant] = np.bincount(self.owners)[self.owners]
        coverage = np.count_nonzero(np.bincount(listed)) / max(self.catalogue_size, 1)
        return {"rank": rank, "relevant": relevant, "coverage": np.where(relevant, coverage, 0)}

    def predictions(self, lists: Integers) -> Predictions:
        """The same columns for the relevant rows only, in the form that a metric takes."""
        return Predictions(np.ones(len(self.items)), taken(self.columns(lists), self.is_relevant))
