"""Maximising the partial likelihood of a design by Newton's method."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.parts import (
    Design,
    Flags,
    Floats,
    Integers,
    dense,
    group_codes,
    np,
    with_reference,
    without_groups,
)
from foldwise.survival.likelihood import PartialLikelihood, RiskSets

_MOST_STEPS, _MOST_HALVINGS = 50, 30
_TOLERANCE = 1e-10
"""The search stops once a step would add less than this to twice the log-likelihood."""
_STILL_MOVING = 0.01
"""A standardised slope whose last step is longer than this is on its way to infinity."""
_COLLINEAR = 1e-10
"""A term is aliased if earlier ones leave less than this share of its variance in the risk sets."""


def strata_of(design: Design) -> tuple[Integers, Integers] | None:
    """The distinct rows of the design's group numbers, and which of them each row has."""
    if not (codes := list(group_codes(design).values())):
        return None
    keys = np.ravel_multi_index(codes, [own.max() + 1 for own in codes])
    _, firsts, strata = np.unique(keys, return_index=True, return_inverse=True)
    return np.column_stack(codes)[firsts], strata


@dataclass(frozen=True)
class StandardTerms:
    """The terms that the table of coefficients lists, with a mean of 0 and a variance of 1."""

    listed: Design
    X: Floats
    centres: Floats
    spreads: Floats
    sets: RiskSets

    @classmethod
    def of(cls, design: Design) -> StandardTerms:
        listed, weights, strata = (
            with_reference(without_groups(design)),
            design.row_weights,
            strata_of(design),
        )
        X, shares = np.array(dense(listed.X), float, order="C"), weights / weights.sum()
        first = X[0].copy()
        X -= first  # A constant term is then exactly 0.
        X -= (shift := shares @ X)
        spreads = np.sqrt(shares @ X**2)
        X /= np.where(spreads > 0, spreads, 1)
        sets = RiskSets(design.y, weights, strata and strata[1])
        return cls(listed, X, first + shift, spreads, sets)

    def in_own_units(self, slopes: Floats) -> Floats:
        """Convert standardised `slopes` to those of the terms as they were given."""
        return slopes / np.where(self.spreads > 0, self.spreads, 1)


@dataclass(frozen=True)
class Solution:
    slopes: Floats
    """A standardised slope for each term, which is 0 unless it `is_free`."""
    is_free: Flags
    is_infinite: Flags
    """Whether the likelihood rises without end in a slope, as for a level that has no event."""
    log_likelihood: float
    null_log_likelihood: float


def maximise(X: Floats, sets: RiskSets, alpha: float = 0) -> tuple[Solution, PartialLikelihood]:
    """Maximise the log-likelihood of the standardised terms `X`, less `alpha / 2 * |slopes|²`."""
    slopes, step = np.zeros((2, X.shape[1]))
    null = likelihood = PartialLikelihood(sets, np.zeros(len(X)))
    is_free, value = np.zeros(len(slopes), bool), null.value
    for number in range(_MOST_STEPS if len(slopes) and sets.count else 0):
        information = likelihood.information(X, likelihood.means(X)) + alpha * np.eye(len(slopes))
        if not number:
            is_free = independent(information, _COLLINEAR * sets.mean_weights.sum())
        gradient = likelihood.gradient @ X - alpha * slopes
        free = np.ix_(is_free, is_free)
        step[is_free] = np.linalg.lstsq(information[free], gradient[is_free], 1e-15)[0]
        is_last = step @ gradient < _TOLERANCE
        for halvings in range(_MOST_HALVINGS):
            tried = slopes + step / 2**halvings
            moved = PartialLikelihood(sets, X @ tried)
            # Near the maximum the gain is below the rounding of the sum, so a slight loss passes.
            if (gained := moved.value - alpha / 2 * tried @ tried) > value - 1e-12 * abs(value):
                slopes, likelihood, value = tried, moved, gained
                break
        else:
            break
        if is_last:
            break
    is_infinite = np.abs(step) > _STILL_MOVING
    return Solution(slopes, is_free, is_infinite, likelihood.value, null.value), likelihood


def independent(gram: Floats, least: float) -> Flags:
    """Flag each term that keeps a variance above `least` beside the flagged ones before it."""
    factor, is_kept = np.zeros(gram.shape), np.zeros(len(gram), bool)
    for term in range(len(gram)):
        column = gram[term:, term] - factor[term:, :term] @ factor[term, :term]
        if column[0] > least:
            factor[term:, term], is_kept[term] = column / np.sqrt(column[0]), True
    return is_kept
