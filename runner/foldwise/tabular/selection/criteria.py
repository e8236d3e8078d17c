"""The criteria that compare subsets. Inside a search, a lower score is always better."""

from __future__ import annotations

from typing import Literal, NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np

InSample = Literal["bic", "aic", "cp", "adj_r2"]
Criterion = Literal["cv", InSample]

LABELS = {"bic": "BIC", "aic": "AIC", "cp": "Cp", "adj_r2": "adjusted R²"}

TIED = 1e-10
"""The relative difference below which two scores tie, so that rounding cannot pick a winner."""


class ScoreFormula(NamedTuple):
    """A criterion written as `offsets[rank] + slopes[rank] * loss`.

    The loss is the subset's error (RSS or deviance), or its logarithm if `logarithmic`. The rank
    is its number of independent terms. For cross-validation the arrays are empty, and the score
    is the error itself.
    """

    offsets: Floats
    slopes: Floats
    logarithmic: bool
    floor: float
    """Errors are clipped up to this value, below which they are rounding noise."""
    resolution: float
    """The absolute difference between scores that rounding alone can produce."""

    def scores(self, errors: Floats, ranks: Integers) -> Floats:
        """Compute the criterion from each subset's error and its number of independent terms."""
        if not len(self.offsets):
            return errors
        errors = np.maximum(errors, self.floor)
        loss = np.log(errors) if self.logarithmic else errors
        return self.offsets[ranks] + self.slopes[ranks] * loss

    def margin(self, score: float) -> float:
        """The distance within which another score ties with `score`."""
        return self.resolution + TIED * abs(score)


def criterion_values(criterion: Criterion, scores: Floats) -> Floats:
    """Convert internal scores to the values that are reported, where a higher adjusted R² is
    better."""
    if criterion == "cv":
        return np.maximum(scores, 0)
    return -scores if criterion == "adj_r2" else scores
