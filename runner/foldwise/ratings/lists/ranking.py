"""The options of the `ranking` group."""

from typing import Literal

from foldwise.config.settings import Count, Option


class Ranking(Option):
    """How each user's list of recommendations is made and scored."""


class NoRanking(Ranking):
    """Score the predicted ratings only."""

    name = "none"


class TopN(Ranking):
    """nDCG, precision, recall and coverage of each user's top items."""

    name = "top_n"
    by: Literal["auto", "rating", "ease", "implicit_als"] = "auto"
    """What orders a ratings run's lists: a ranker, which `auto` chooses by the data's shape, or the
    predicted rating."""
    n: Count = 10
    """The length of each user's list."""
    threshold: float | None = None
    """The lowest rating that counts as liking an item. By default, the mean training rating."""
    min_ratings: Count | None = None
    """The training ratings that an item needs to be listed: 1, or in order of rating 20."""
    users: Count | None = None
    """The most users to make lists for in a fold, drawn at random: 1,000 beside a rating model, and
    20,000 where the model is a ranker."""
