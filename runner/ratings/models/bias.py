"""The global mean with an offset for each user and item, on which the other models build."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from runner.config.settings import Count, NonNegative
from runner.core.arrays import Floats, Integers
from runner.core.context import Context
from runner.core.lazy import np
from runner.core.results import State
from runner.ratings.matrix import Matrix
from runner.ratings.models.base import BIAS, MEAN, Estimates, Part, RatingsModel, Scorer
from runner.ratings.training import Training


class WithOffsets(RatingsModel):
    user_penalty: NonNegative = 15
    """Shrinks a user's offset as if they had so many more ratings, all as expected."""
    item_penalty: NonNegative = 4
    """The same for an item's offset."""
    offset_sweeps: Count = 10
    """How many times the item offsets and then the user offsets are refitted."""

    @property
    def offset_settings(self) -> tuple[float, float, int]:
        return self.user_penalty, self.item_penalty, self.offset_sweeps

    def offsets(self, training: Training) -> Offsets:
        settings = self.offset_settings
        return training.shared(settings, lambda: fit_offsets(training.matrix, *settings))


class Bias(WithOffsets):
    """The global mean, plus how far the user and the item usually lie from it."""

    name = "bias"
    default_space: ClassVar[dict[str, Any]] = {
        "user_penalty": "tag(log, interval(0.1, 100.0))",
        "item_penalty": "tag(log, interval(0.1, 100.0))",
    }

    def fit(self, training: Training, context: Context) -> Offsets:
        return self.offsets(training)

    def restore(self, matrix: Matrix, state: State) -> Offsets:
        return Offsets.restore(matrix, state)


@dataclass(frozen=True)
class Offsets(Scorer):
    matrix: Matrix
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

    def parts(self, user: int, item: int) -> list[Part]:
        offsets = Part("user offset", self.users[user]), Part("item offset", self.items[item])
        return [Part("global mean", self.mean), *(part for part in offsets if part.contribution)]

    def state(self) -> State:
        return {"mean": self.mean, "users": self.users, "items": self.items}

    @classmethod
    def restore(cls, matrix: Matrix, state: State) -> Offsets:
        return cls(matrix, state["mean"], state["users"], state["items"])


def fit_offsets(matrix: Matrix, user_penalty: float, item_penalty: float, sweeps: int) -> Offsets:
    """Minimise Σ (r - mean - b_user - b_item)² + Σ penalty · b², one side at a time."""
    pattern, mean = matrix.pattern(), matrix.mean
    user_sums = matrix.by_user.sums() - mean * matrix.user_counts
    item_sums = matrix.by_item.sums() - mean * matrix.item_counts
    users, items, transposed = np.zeros_like(user_sums), np.zeros_like(item_sums), pattern.T
    for _ in range(sweeps):
        items = (item_sums - transposed @ users) / np.maximum(matrix.item_counts + item_penalty, 1)
        users = (user_sums - pattern @ items) / np.maximum(matrix.user_counts + user_penalty, 1)
    return Offsets(matrix, mean, users, items)
