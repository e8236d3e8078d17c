"""The options of the `ranking` group."""

from runner.config.settings import Count, Option


class Ranking(Option):
    """Whether a ratings model's lists of recommendations are scored too."""


class NoRanking(Ranking):
    """Score the predicted ratings only."""

    name = "none"


class TopN(Ranking):
    """Precision, recall, NDCG and coverage of each user's top items."""

    name = "top_n"
    n: Count = 10
    """The length of each user's list."""
    threshold: float | None = None
    """The lowest test rating that counts as a hit. By default, the mean training rating."""
    min_ratings: Count | None = None
    """The training ratings that an item needs to be listed: 20, or fewer in small data."""
    users: Count = 1000
    """The most users to make lists for in a fold. If there are more, they are drawn at random."""
