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
