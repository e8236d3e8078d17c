"""Choosing a ranker by the shape of the data."""

from foldwise.ratings.inputs.matrix import RatingCounts
from foldwise.ratings.rankers.base import Ranker
from foldwise.ratings.rankers.ease import Ease, whole_system
from foldwise.ratings.rankers.implicit_als import ImplicitAls

_SMALL_MATRIX, _MAX_MATRIX = 1000, 5000
"""`ease` is always chosen up to the first size of matrix, and never above the second."""
_WORK_PER_RATING = 100_000
"""Between those sizes, `ease` is chosen if size³ is at most this many times the ratings."""


class AutoRanker(Ranker):
    """`ease` where its linear system is small for the amount of data, and else `implicit_als`."""

    name = "auto_ranker"
    meaning = "the items that go with what the user chose"

    def for_shape(self, counts: RatingCounts) -> Ranker:
        size = whole_system(counts).size
        is_quick = size <= _SMALL_MATRIX or size**3 <= _WORK_PER_RATING * counts.size
        return (Ease if is_quick and size <= _MAX_MATRIX else ImplicitAls)(
            popularity=self.popularity
        )
