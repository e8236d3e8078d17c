"""The base classes of ratings models, and the fitted bias model that they all fall back to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.results import Output, State
from foldwise.ratings.inputs.matrix import RatingCounts, RatingMatrix
from foldwise.ratings.inputs.training import TrainingRatings
from foldwise.task import Model

OWN, BIAS, MEAN = range(3)
"""The codes for where an estimate came from: the model itself, or one of the two fallbacks."""
FALLBACKS = ("bias", "mean")
"""The names of `BIAS` and `MEAN` in a table."""
NEIGHBOUR = "neighbour"
"""The `Summand.name` of one neighbour's contribution."""


class Estimates(NamedTuple):
    values: Floats
    """The predicted ratings, before they are clipped to the rating scale."""
    sources: Integers
    """For each pair, `OWN`, `BIAS` or `MEAN`."""


class Summand(NamedTuple):
    """One additive part of an estimate. The fields after `amount` describe a neighbour."""

    name: str
    amount: float
    user_index: int | None = None
    item_index: int | None = None
    similarity: float | None = None
    co_raters: int | None = None
    rating: float | None = None


class RatingPredictor:
    """A model fitted to one training set. A pair's estimate does not depend on the other pairs."""

    source: ClassVar[str] = "model"
    """What the `source` column of predictions.csv calls the model's own estimates."""
    offsets: Offsets
    """The fallback for a pair that the model cannot estimate."""

    def own_estimates(self, users: Integers, items: Integers, jobs: int) -> Floats:
        """The model's estimate for each pair, or NaN where it has none.

        Args:
            users: The user index of each pair.
            items: The item index of each pair.
            jobs: How many threads it may use.
        """
        raise NotImplementedError

    def estimate(self, users: Integers, items: Integers, jobs: int = 1) -> Estimates:
        """The model's estimate for each pair, falling back to the bias model where it has none."""
        own, fallback = self.own_estimates(users, items, jobs), self.offsets.estimate(users, items)
        found = ~np.isnan(own) & self.offsets.matrix.knows(users, items)
        sources = np.where(found, np.int8(OWN), fallback.sources)
        return Estimates(np.where(found, own, fallback.values), sources)

    def summands(self, user: int, item: int) -> list[Summand]:
        """Decompose the estimate for one pair into parts that add up to it.

        Args:
            user: The user's index.
            item: The item's index.
        """
        raise NotImplementedError

    def describe(self) -> Output:
        """The model's own tables and summary lines."""
        return Output()

    def state(self) -> State:
        """The learnt values to store. The rating matrix is stored separately."""
        raise NotImplementedError


@dataclass(frozen=True)
class Offsets(RatingPredictor):
    """The fitted bias model: the global mean, plus an offset per user and per item."""

    matrix: RatingMatrix
    mean: float
    users: Floats
    items: Floats

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes + self.users.nbytes + self.items.nbytes

    def estimate(self, users: Integers, items: Integers, jobs: int = 1) -> Estimates:
        known = (self.matrix.user_counts[users] > 0) | (self.matrix.item_counts[items] > 0)
        sources = np.where(known, np.int8(BIAS), np.int8(MEAN))
        return Estimates(self.mean + self.users[users] + self.items[items], sources)

    def summands(self, user: int, item: int) -> list[Summand]:
        offsets = {"user offset": self.users[user], "item offset": self.items[item]}
        parts = [Summand(name, amount) for name, amount in offsets.items() if amount]
        return [Summand("global mean", self.mean), *parts]

    def state(self) -> State:
        return {"mean": self.mean, "users": self.users, "items": self.items}

    @classmethod
    def restore(cls, matrix: RatingMatrix, state: State) -> Offsets:
        return cls(matrix, state["mean"], state["users"], state["items"])


class RatingsModel(Model):
    """The settings of a model that predicts ratings."""

    task = "ratings"

    def fit(self, training: TrainingRatings, context: Context) -> RatingPredictor:
        """Fit the model to one training set.

        Args:
            training: The ratings, with a cache for work that other fits can share.
            context: The seed, the number of threads and the inner folds.
        """
        raise NotImplementedError

    def memory(self, counts: RatingCounts) -> float:
        """Estimate the peak bytes of one fit. The default allows for two sparse copies."""
        return 45 * counts.size

    def restore(self, matrix: RatingMatrix, state: State) -> RatingPredictor:
        """Rebuild a fitted model.

        Args:
            matrix: The training ratings.
            state: What `RatingPredictor.state` returned.
        """
        raise NotImplementedError
