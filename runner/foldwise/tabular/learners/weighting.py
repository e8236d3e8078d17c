"""Choose how the members of `model=auto` are averaged, from their out-of-fold estimates."""

from __future__ import annotations

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.metrics.base import Predictions
from foldwise.tabular.design.base import Design
from foldwise.tabular.estimators.ensemble import sharpened, within_band

_PICKS = 20
"""The rounds of greedy selection on each resample."""
_RESAMPLES, _RESAMPLED_ROWS = (2, 20), 60_000
"""The range of the number of resamples, and how many rows they hold together. Weights chosen on
many rows are stable as they are."""
_LEAST_WEIGHT = 0.025
"""A member with less weight is left out, which keeps the model small and quick."""
_BAND_TAILS = 0.002
"""The share of a member's held-out estimates that its band cuts off at each end."""
_BAND_COST = 0.01
"""The share that a band may add to a member's loss."""
_POWERS = (1, 0.9, 0.95, 1.05, 1.1, 1.15, 1.2, 1.3)
"""The powers tried for calibrating class probabilities. 1 comes first, so that it wins ties."""


class Weighting:
    """Judges estimates of `rows`, the test rows of the inner folds, by the target's main metric."""

    def __init__(self, design: Design, rows: Integers) -> None:
        self._target, self.metric = design.target, design.target.metrics[0]
        self._actual, self._weights = design.y[rows], design.row_weights[rows]
        self._exposure = 1 if design.exposure is None else design.exposure[rows]

    def score(self, estimates: Floats, counts: Floats | float = 1) -> float:
        """Score `estimates`, with each row counted `counts` times."""
        prediction = self._target.prediction(estimates * self._exposure)
        weights = self._weights * counts
        return self.metric.score(Predictions(self._actual, prediction, weights=weights))

    def band(self, estimates: Floats, first: Floats) -> list[float] | None:
        """How far a member may stray from the `first`, which is made of trees and so is bounded.

        A smooth member can be good on every held-out row and far off on one unusual new row.
        Probabilities need no band, since averaging them already bounds the loss.
        """
        if estimates.ndim > 1:
            return None
        gaps = np.append(estimates - first, 0)
        band = np.quantile(gaps, [_BAND_TAILS, 1 - _BAND_TAILS]).tolist()
        free, clipped = self._loss(estimates), self._loss(within_band(estimates, first, band))
        # If the clipping costs much, the large gaps are the trees' errors and not the member's.
        is_cheap = clipped <= free + _BAND_COST * abs(free)
        return band if is_cheap else [3 * float(gaps.min()), 3 * float(gaps.max())]

    def shares(self, members: list[Floats], seed: int) -> Floats:
        """Weight the members by greedy selection with replacement, under a Bayesian bootstrap."""
        size, picks = len(self._actual), np.zeros(len(members))
        random = np.random.RandomState(seed)
        for _ in range(np.clip(_RESAMPLED_ROWS // size, *_RESAMPLES)):
            counts, total = random.exponential(size=size), np.zeros_like(members[0])
            for number in range(1, _PICKS + 1):
                best = np.nanargmin([self._loss((total + own) / number, counts) for own in members])
                picks[best] += 1
                total += members[best]
        picks[picks < _LEAST_WEIGHT * picks.sum()] = 0
        return np.asarray(picks / picks.sum())

    def power(self, blend: Floats) -> float:
        """The power that calibrates the probabilities `blend` best. For a number, it is 1."""
        powers = _POWERS if blend.ndim == 2 else _POWERS[:1]
        return min(powers, key=lambda power: self._loss(sharpened(blend, power)))

    def _loss(self, estimates: Floats, counts: Floats | float = 1) -> float:
        return self.metric.loss(self.score(estimates, counts))
