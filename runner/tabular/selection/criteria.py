"""What a subset is judged by. Inside a search, lower is always better."""

from __future__ import annotations

from typing import Literal, NamedTuple

from runner.core.arrays import Floats, Integers
from runner.core.errors import InputError
from runner.core.lazy import np
from runner.tabular.design import Design
from runner.tabular.selection.grams import Grams

InSample = Literal["bic", "aic", "cp", "adj_r2"]
Criterion = Literal["cv", InSample]

LABELS = {"cv": "CV MSE", "bic": "BIC", "aic": "AIC", "cp": "Cp", "adj_r2": "adjusted R²"}

_PERFECT = 1e-12
"""The share of the target's sum of squares below which a Gram matrix sees only rounding."""
_TIED = 1e-10


class Formula(NamedTuple):
    """`offsets[rank] + slopes[rank] * loss`, where the loss is the RSS or its logarithm.

    For cross-validation the arrays are empty, and the error is the score.
    """

    offsets: Floats
    slopes: Floats
    logarithmic: bool
    floor: float
    resolution: float

    def scores(self, errors: Floats, ranks: Integers) -> Floats:
        if not len(self.offsets):
            return errors
        errors = np.maximum(errors, self.floor)
        loss = np.log(errors) if self.logarithmic else errors
        return self.offsets[ranks] + self.slopes[ranks] * loss

    def margin(self, score: float) -> float:
        """How near another score must be to tie with this one."""
        return self.resolution + _TIED * abs(score)


def formula_of(criterion: Criterion, design: Design, whole: Grams, intercept: bool) -> Formula:
    """`whole` holds the design's own rows. AIC and BIC have the constants of the OLS fit's."""
    n, total = len(design.y), max(float(whole.train[0, -1, -1]), 1e-200)
    floor = _PERFECT * total
    if criterion == "cv":
        return Formula(np.empty(0), np.empty(0), False, 0.0, floor / design.moments.total)
    k = np.arange(len(design.terms) + 2.0) + intercept
    if criterion == "adj_r2":
        slopes = (n - intercept) / total / np.maximum(n - k, 0.5)
        return Formula(np.full(len(k), -1.0), slopes, False, floor, _PERFECT)
    if criterion == "cp":
        [rss], [rank] = whole.errors([tuple(range(len(design.features)))])
        if rank + intercept >= n:
            raise InputError(
                f"selection.criterion=cp needs the error variance of the full model, but its "
                f"{len(design.terms):,} terms fit the {n:,} rows exactly. Use bic or aic."
            )
        slopes = np.full(len(k), (n - rank - intercept) / max(rss, floor))
        return Formula(2 * k - n, slopes, False, floor, _TIED * n)
    constant = n * (np.log(2 * np.pi / n) + 1)
    if design.weights is not None:
        constant -= np.log(design.weights).sum()
    penalty = np.log(n) if criterion == "bic" else 2
    return Formula(constant + penalty * k, np.full(len(k), float(n)), True, floor, _TIED * n)


def shown(criterion: Criterion, scores: Floats) -> Floats:
    """The criterion's own values."""
    if criterion == "cv":
        return np.maximum(scores, 0)
    return -scores if criterion == "adj_r2" else scores
