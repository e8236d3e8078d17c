"""The loss of a target that has no likelihood family, through which boosting can fit it."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.registry import EXTENSIONS, Storable


class Readout(Storable):
    """Converts a score for each row to the target's estimates. It is stored as its fields."""

    packages = EXTENSIONS

    @property
    def scale(self) -> str:
        """What a score is called in a sentence."""
        return "score"

    def for_target(self, target: object) -> Readout:
        """A copy that gives the estimates of `target`, whose `prediction_keys` were set anew."""
        return self

    def estimates(self, scores: Floats) -> Floats:
        raise NotImplementedError

    def scores(self, estimates: Floats) -> Floats:
        """The inverse of `estimates`."""
        raise NotImplementedError


class Objective:
    """A loss of one score per row, for some rows with their weights. Zeros mean no information."""

    def loss(self, scores: Floats) -> float:
        """The total loss, on the scale of minus a log-likelihood."""
        raise NotImplementedError

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """The gradient of `loss`, and its curvature in each score or a bound above that."""
        raise NotImplementedError

    def readout(self, scores: Floats) -> Readout:
        """Learn how to convert any scores to estimates, given the fitted `scores` of these rows."""
        raise NotImplementedError
