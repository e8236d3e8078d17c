"""What a subset is judged by. Inside a search, lower is always better."""

from __future__ import annotations

from typing import Literal, NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np

InSample = Literal["bic", "aic", "cp", "adj_r2"]
Criterion = Literal["cv", InSample]

LABELS = {"bic": "BIC", "aic": "AIC", "cp": "Cp", "adj_r2": "adjusted R²"}

TIED = 1e-10
"""Scores that differ by less than this share are equal."""


class ScoreFormula(NamedTuple):
    """`offsets[rank] + slopes[rank] * loss`, where the loss is the RSS or its logarithm.

    For cross-validation the arrays are empty, and the error is the score.
    """

    offsets: Floats
    slopes: Floats
    logarithmic: bool
    floor: float
    """A smaller error is only rounding, and is raised to this."""
    resolution: float
    """A smaller difference between scores is only rounding."""

    def scores(self, errors: Floats, ranks: Integers) -> Floats:
        """The criterion of subsets with these errors and numbers of independent terms."""
        if not len(self.offsets):
            return errors
        errors = np.maximum(errors, self.floor)
        loss = np.log(errors) if self.logarithmic else errors
        return self.offsets[ranks] + self.slopes[ranks] * loss

    def margin(self, score: float) -> float:
        """How near another score must be to tie with this one."""
        return self.resolution + TIED * abs(score)


def criterion_values(criterion: Criterion, scores: Floats) -> Floats:
    """Scores as a reader knows them, where adjusted R² is better when higher."""
    if criterion == "cv":
        return np.maximum(scores, 0)
    return -scores if criterion == "adj_r2" else scores
