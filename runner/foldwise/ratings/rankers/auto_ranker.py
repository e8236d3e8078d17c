"""Choosing a ranker by the shape of the data."""

from foldwise.ratings.inputs.matrix import RatingCounts
from foldwise.ratings.rankers.base import Ranker
from foldwise.ratings.rankers.ease import Ease, whole_system
from foldwise.ratings.rankers.implicit_als import ImplicitAls

_ALWAYS_QUICK, _LARGEST = 1000, 5000
_WORK_PER_RATING = 100_000


class AutoRanker(Ranker):
    """`ease` where its linear system is small for the amount of data, and else `implicit_als`."""

    name = "auto_ranker"
    meaning = "the items that go with what the user chose"

    def for_shape(self, counts: RatingCounts) -> Ranker:
        size = whole_system(counts).size
        is_quick = size <= _ALWAYS_QUICK or size**3 <= _WORK_PER_RATING * counts.size
        return (Ease if is_quick and size <= _LARGEST else ImplicitAls)(popularity=self.popularity)
