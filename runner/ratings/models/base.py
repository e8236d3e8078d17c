"""What every ratings model provides."""

from __future__ import annotations

from typing import NamedTuple

from runner.core.arrays import Floats, Integers
from runner.core.context import Context
from runner.core.results import Output, State
from runner.ratings.matrix import Matrix
from runner.ratings.training import Training
from runner.task import Model

SOURCES = ("neighbours", "factors", "blend", "bias", "mean")
"""What a prediction can rest on, the fallbacks last."""
NEIGHBOURS, FACTORS, BLEND, BIAS, MEAN = range(len(SOURCES))


class Estimates(NamedTuple):
    values: Floats
    """Not yet clipped."""
    sources: Integers
    """Positions in `SOURCES`."""


class Part(NamedTuple):
    """One summand of an estimate. The fields after `contribution` are for a neighbour."""

    name: str
    contribution: float
    user_index: int | None = None
    item_index: int | None = None
    similarity: float | None = None
    co_raters: int | None = None
    rating: float | None = None


class Scorer:
    """A model fitted to one training set. A pair's estimate does not depend on the other pairs."""

    def estimate(self, users: Integers, items: Integers, jobs: int) -> Estimates:
        raise NotImplementedError

    def parts(self, user: int, item: int) -> list[Part]:
        """What the estimate of one pair is the sum of."""
        raise NotImplementedError

    def describe(self) -> Output:
        return Output()

    def state(self) -> State:
        """What was learnt, beyond the matrix itself."""
        raise NotImplementedError


class RatingsModel(Model):
    task = "ratings"

    def fit(self, training: Training, context: Context) -> Scorer:
        raise NotImplementedError

    def restore(self, matrix: Matrix, state: State) -> Scorer:
        raise NotImplementedError
