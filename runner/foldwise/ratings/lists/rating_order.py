"""Lists in order of the predicted rating: `ranking.by=rating`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, sparse
from foldwise.ratings.inputs.matrix import RatingMatrix
from foldwise.ratings.models.base import RatingPredictor, Summand

MIN_RATINGS_TO_LIST = 20
"""The default minimum of ratings for an item to be listed. With fewer, a high prediction is mostly
chance."""
_PAIRS_AT_ONCE = 2_000_000
"""How many user-item pairs are scored in one block, which bounds the memory."""
_SAME_FOR_EVERY_ITEM = ("global mean", "user mean", "user offset")


@dataclass(frozen=True)
class RatingOrder:
    """Orders items by predicted rating. An unknown user gets them in order of popularity."""

    predictor: RatingPredictor
    matrix: RatingMatrix

    @property
    def default_min_ratings(self) -> int:
        return self.matrix.default_min_ratings(MIN_RATINGS_TO_LIST)

    def lists(
        self, users: Integers, seen: sparse.csr_array, n: int, min_ratings: int, jobs: int
    ) -> Integers:
        def score(users: Integers, items: Integers) -> Floats:
            known = self.matrix.user_counts[users] > 0
            return np.where(known, self.predictor.estimate(users, items, jobs).values, 0)

        return top_items(score, users, seen, self.matrix.candidates(min_ratings), n)

    def summands(self, user: int, item: int) -> list[Summand]:
        """The parts of the predicted rating that differ from one item to another."""
        mean = self.matrix.mean
        return [
            part._replace(amount=part.amount - mean) if part.name == "item mean" else part
            for part in self.predictor.summands(user, item)
            if part.name not in _SAME_FOR_EVERY_ITEM
        ]


def top_items(
    score: Callable[[Integers, Integers], Floats],
    users: Integers,
    seen: sparse.csr_array,
    candidates: Integers,
    n: int,
) -> Integers:
    """Each user's `n` best unseen candidates. Equal scores keep the order of `candidates`."""
    best, items = np.empty((len(users), 0)), np.empty((len(users), 0), np.intp)
    # In blocks of items, since the work on an item's neighbours is shared by all the users.
    width = max(1, _PAIRS_AT_ONCE // max(len(users), 1))
    for start in range(0, len(candidates) if len(users) else 0, width):
        block = candidates[start : start + width]
        columns, rows = np.nonzero(seen[:, block].toarray().T == 0)
        scores = np.full((len(users), len(block)), -np.inf)
        scores[rows, columns] = score(users[rows], block[columns])
        best = np.hstack([best, scores])
        items = np.hstack([items, np.broadcast_to(block, scores.shape)])
        order = np.argsort(-best, axis=1, kind="stable")[:, :n]
        best, items = np.take_along_axis(best, order, 1), np.take_along_axis(items, order, 1)
    return np.where(best > -np.inf, items, -1)
