"""What every ratings model provides."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.results import Output, State
from foldwise.ratings.inputs.matrix import RatingCounts, RatingMatrix
from foldwise.ratings.inputs.training import TrainingRatings
from foldwise.task import Model

if TYPE_CHECKING:
    from foldwise.ratings.models.bias import Offsets

SOURCES = ("neighbours", "factors", "blend", "bias", "mean")
"""What a prediction can rest on, the fallbacks last."""
NEIGHBOURS, FACTORS, BLEND, BIAS, MEAN = range(len(SOURCES))
NEIGHBOUR = "neighbour"
"""The name of a neighbour's summand."""


class Estimates(NamedTuple):
    values: Floats
    """Not yet clipped."""
    sources: Integers
    """Positions in `SOURCES`."""


class Summand(NamedTuple):
    """One summand of an estimate. The fields after `amount` are for a neighbour."""

    name: str
    amount: float
    user_index: int | None = None
    item_index: int | None = None
    similarity: float | None = None
    co_raters: int | None = None
    rating: float | None = None


class RatingPredictor:
    """A model fitted to one training set. A pair's estimate does not depend on the other pairs."""

    source: ClassVar[int]
    """Its position in `SOURCES`."""
    offsets: Offsets
    """The fallback for a pair that the model cannot estimate."""

    def own_estimates(self, users: Integers, items: Integers, jobs: int) -> Floats:
        """The model's estimate of each pair, or NaN where it has none."""
        raise NotImplementedError

    def estimate(self, users: Integers, items: Integers, jobs: int = 1) -> Estimates:
        """The model's estimate of each pair, or else the fallback's."""
        own, fallback = self.own_estimates(users, items, jobs), self.offsets.estimate(users, items)
        found = ~np.isnan(own) & self.offsets.matrix.knows(users, items)
        sources = np.where(found, np.int8(self.source), fallback.sources)
        return Estimates(np.where(found, own, fallback.values), sources)

    def summands(self, user: int, item: int) -> list[Summand]:
        """What the estimate of one pair is the sum of."""
        raise NotImplementedError

    def describe(self) -> Output:
        """The model's own tables and summary lines."""
        return Output()

    def state(self) -> State:
        """What was learnt, beyond the matrix itself."""
        raise NotImplementedError


class RatingsModel(Model):
    """The settings of a model that predicts ratings."""

    task = "ratings"

    def fit(self, training: TrainingRatings, context: Context) -> RatingPredictor:
        """Learn from one training set."""
        raise NotImplementedError

    def memory(self, counts: RatingCounts) -> float:
        """Estimate the peak bytes of one fit. The default allows for two sparse copies."""
        return 45 * counts.size

    def restore(self, matrix: RatingMatrix, state: State) -> RatingPredictor:
        """The inverse of `RatingPredictor.state`."""
        raise NotImplementedError
