"""The config sections of the two tasks on users and items."""

from __future__ import annotations

from typing import TYPE_CHECKING

from foldwise.core.arrays import Integers
from foldwise.core.errors import InputError, needless
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.data.dataset import Dataset
from foldwise.ratings.lists.ranking import Ranking, TopN
from foldwise.ratings.models.base import RatingsModel
from foldwise.ratings.rankers.auto_ranker import AutoRanker
from foldwise.ratings.rankers.base import Ranker
from foldwise.targets.base import Target
from foldwise.targets.lists import Lists
from foldwise.task import Recipe

if TYPE_CHECKING:
    from foldwise.data.cleaned import Cleaned


class RatingsRecipe(Recipe):
    """Predict ratings, and rank items for each user."""

    task = "ratings"
    default_model = "blend"

    model: RatingsModel
    ranking: Ranking = TopN()

    @classmethod
    def suits(cls, dataset: Dataset) -> bool:
        return dataset.user is not None and dataset.target is not None

    def baseline_description(self, target: Target, is_forecast: bool = False) -> str:
        return "guessing from each user's and item's average"

    @property
    def lists(self) -> Lists | None:
        """The top-n lists to score, or None with `ranking=none`."""
        top = self.ranking
        return Lists(top.n, top.threshold, top.users or 1000) if isinstance(top, TopN) else None

    @property
    def ranker(self) -> Ranker | None:
        """The ranker that orders the lists, or None if there are none or the rating orders them."""
        return self.ranking.ranker if isinstance(self.ranking, TopN) else None

    @property
    def min_ratings(self) -> int | None:
        return self.ranking.min_ratings if isinstance(self.ranking, TopN) else None


class ClicksRecipe(Recipe):
    """Rank items for each user. Any ratings only say which items a user liked."""

    task = "clicks"
    default_model = AutoRanker.name
    time_split = "cutoff"

    model: Ranker
    ranking: Ranking = TopN()

    @classmethod
    def suits(cls, dataset: Dataset) -> bool:
        return dataset.user is not None

    @property
    def top(self) -> TopN:
        """The `ranking` section. Raises InputError unless it is a `top_n` that suits this model."""
        if not isinstance(self.ranking, TopN):
            fix = Fix.removing("ranking")
            raise InputError(
                f"ranking=none leaves model={self.model.name} nothing to score. Remove it with "
                f"{fix}.",
                fix,
            )
        if self.ranking.by not in ("auto", self.model.name):
            raise needless(
                f"ranking.by={self.ranking.by}",
                f"does not apply, since model={self.model.name} orders the lists itself",
            )
        return self.ranking

    def clusters_of(self, data: Cleaned) -> Integers:
        return np.asarray(data.frame[data.dataset.user].array.codes)

    def target_of(self, data: Cleaned) -> Lists:
        return Lists(self.top.n, self.top.threshold, self.top.users or 20_000)
