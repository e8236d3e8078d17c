"""The options of the `ranking` group."""

from foldwise.config.settings import Count, Option
from foldwise.core.errors import InputError
from foldwise.core.wording import suggestion
from foldwise.ratings.rankers.auto_ranker import AutoRanker
from foldwise.ratings.rankers.base import Ranker


class Ranking(Option):
    """How each user's list of recommendations is made and scored."""


class NoRanking(Ranking):
    """Score the predicted ratings only."""

    name = "none"


class TopN(Ranking):
    """nDCG, precision, recall and coverage of each user's top items."""

    name = "top_n"
    by: str = "auto"
    """What orders a ratings run's lists: a ranker such as `ease` or `implicit_als`, `auto` to
    choose one by the data's shape, or `rating` for the predicted rating."""
    n: Count = 10
    """The length of each user's list."""
    threshold: float | None = None
    """The lowest rating that counts as liking an item. By default, the mean training rating."""
    min_ratings: Count | None = None
    """The training ratings that an item needs to be listed: 1, or in order of rating 20."""
    users: Count | None = None
    """The most users to make lists for in a fold, drawn at random: 1,000 beside a rating model, and
    20,000 where the model is a ranker."""

    def check(self, key: str) -> None:
        if self.by not in ("auto", "rating") and self.by not in Ranker.options(self.by):
            choices = ["auto", "rating", *sorted(Ranker.options())]
            raise InputError(f"{key}.by={self.by} is not a ranker. {suggestion(self.by, choices)}")

    @property
    def ranker(self) -> Ranker | None:
        """The ranker that `by` names, or None if the predicted rating orders the lists."""
        if self.by == "rating":
            return None
        return AutoRanker() if self.by == "auto" else Ranker.named(self.by)()
