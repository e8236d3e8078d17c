"""The global mean with an offset for each user and item, on which the other models build."""

from __future__ import annotations

from typing import ClassVar

from foldwise.config.settings import Count, NonNegative
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.results import State
from foldwise.ratings.inputs.matrix import RatingMatrix
from foldwise.ratings.inputs.training import TrainingRatings
from foldwise.ratings.models.base import (
    Offsets,
    RatingsModel,
)


class WithOffsets(RatingsModel):
    """The settings of the bias model, which every built-in ratings model shares."""

    user_penalty: NonNegative = 15
    """Shrinks a user's offset as if they had this many more ratings with no error."""
    item_penalty: NonNegative = 4
    """The same for an item's offset."""
    offset_sweeps: Count = 10
    """How many times the item offsets and then the user offsets are refitted."""

    def offsets(self, training: TrainingRatings) -> Offsets:
        """Fit the bias model, or reuse the fit of another model with the same settings."""
        key = self.user_penalty, self.item_penalty, self.offset_sweeps
        return training.shared(key, lambda: self.fit_offsets(training.matrix))

    def fit_offsets(self, matrix: RatingMatrix) -> Offsets:
        """Minimise Σ (r - mean - b_user - b_item)² + Σ penalty · b², one side at a time."""
        indicator, mean = matrix.indicator(), matrix.mean
        user_sums = matrix.by_user.sums() - mean * matrix.user_counts
        item_sums = matrix.by_item.sums() - mean * matrix.item_counts
        users, transposed = np.zeros_like(user_sums), indicator.T
        user_sizes = np.maximum(matrix.user_counts + self.user_penalty, 1)
        item_sizes = np.maximum(matrix.item_counts + self.item_penalty, 1)
        for _ in range(self.offset_sweeps):
            items = (item_sums - transposed @ users) / item_sizes
            users = (user_sums - indicator @ items) / user_sizes
        return Offsets(matrix, mean, users, items)


class Bias(WithOffsets):
    """The global mean, plus how far the user and the item usually lie from it."""

    name = "bias"
    meaning = "the average rating, moved up or down for each user and item"
    is_baseline = True
    default_space: ClassVar[dict[str, object]] = {
        "user_penalty": "tag(log, interval(0.1, 100.0))",
        "item_penalty": "tag(log, interval(0.1, 100.0))",
    }

    def fit(self, training: TrainingRatings, context: Context) -> Offsets:
        return self.offsets(training)

    def restore(self, matrix: RatingMatrix, state: State) -> Offsets:
        return Offsets.restore(matrix, state)
