"""The config sections of a ratings task."""

from __future__ import annotations

from runner.data.dataset import Dataset
from runner.ratings.models.base import RatingsModel
from runner.ratings.ranking import Ranking, TopN
from runner.task import Recipe, Task


class RatingsRecipe(Recipe):
    """Predict ratings, and rank items for each user."""

    task = "ratings"
    default_model = "item_knn"

    model: RatingsModel
    ranking: Ranking = TopN()

    @classmethod
    def suits(cls, dataset: Dataset) -> bool:
        return dataset.user is not None

    @classmethod
    def task_type(cls) -> type[Task[RatingsRecipe]]:
        from runner.ratings.task import RatingsTask

        return RatingsTask
