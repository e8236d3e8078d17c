"""Testing users' lists on held-out rows."""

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
    """What makes lists: a `FittedRanker` or a `RatingOrder`."""

    @property
    def usual_min_ratings(self) -> int:
        """The ratings that an item needs to be listed, unless the user says otherwise."""

    def lists(
        self, users: Integers, seen: sparse.csr_array, n: int, min_ratings: int, jobs: int
    ) -> Integers:
        """Each user's `n` best items that their row of `seen` lacks, padded with -1."""

    def summands(self, user: int, item: int) -> list[Summand]:
        """What the item's score for this user is the sum of."""


@dataclass(frozen=True)
class ListTest:
    """The users who get a list, and the held-out rows that would be hits in it."""

    target: Lists
    users: Integers
    seen: sparse.csr_array
    """What each of `users` has in training, which their list leaves out."""
    is_relevant: Flags
    """Per held-out row."""
    owners: Integers
    """Per relevant row, its user's position in `users`."""
    items: Integers
    """Per relevant row."""
    catalogue_size: int

    @classmethod
    def of(cls, target: Lists, training: TrainingRatings, rows: Rows, seed: int = 0) -> ListTest:
        """A row is relevant if it is a click or a liking, of a pair that is not known already."""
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
        """The prediction of each held-out row, from the lists that `order` makes."""
        least = min_ratings or order.usual_min_ratings
        return self.columns(order.lists(self.users, self.seen, self.target.n, least, jobs))

    def columns(self, lists: Integers) -> Arrays:
        """The prediction of each held-out row, given the list of each of `users`."""
        owners, places = np.nonzero(lists >= 0)
        listed = lists[owners, places]
        ranks = sparse.csr_array((places + 1, (owners, listed)), self.seen.shape)
        rank, relevant = np.zeros((2, len(self.is_relevant)), np.int32)
        rank[self.is_relevant] = values_at(ranks, self.owners, self.items)
        relevant[self.is_relevant] = np.bincount(self.owners)[self.owners]
        coverage = np.count_nonzero(np.bincount(listed)) / max(self.catalogue_size, 1)
        return {"rank": rank, "relevant": relevant, "coverage": np.where(relevant, coverage, 0)}

    def predictions(self, lists: Integers) -> Predictions:
        """The same for the relevant rows alone, ready for a metric."""
        return Predictions(np.ones(len(self.items)), taken(self.columns(lists), self.is_relevant))
