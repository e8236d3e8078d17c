"""A design's terms with mean 0 and variance 1, as penalised and gradient models see them."""

from __future__ import annotations

from dataclasses import dataclass

from runner.core.arrays import Floats
from runner.core.lazy import np
from runner.tabular.design import Design
from runner.tabular.linear.moments import Moments
from runner.tabular.matrices import dense, row_blocks


@dataclass(frozen=True)
class StandardisedMoments:
    """For standardised slopes `b`, the mean squared error is `variance - 2·c·b + bᵀCb`."""

    moments: Moments
    scales: Floats
    """Each term's standard deviation, or 1 for a constant term."""
    C: Floats
    """The correlations of the terms. A constant term has zeros."""
    c: Floats
    """The covariance of each standardised term with the target."""
    variance: float

    def coefficients(self, b: Floats) -> Floats:
        """The intercept and the slopes in the original units. `b` may have a row per fit."""
        slopes, means = b / self.scales, self.moments.means
        return np.concatenate([(means[-1] - slopes @ means[:-1])[..., None], slopes], axis=-1)


def standardised(design: Design) -> StandardisedMoments:
    """The design's standardised moments, which are kept with it."""

    def make() -> StandardisedMoments:
        moments = design.moments
        gram, total = moments.gram, moments.total
        scales = np.sqrt(gram.diagonal()[:-1] / total)
        scales[scales == 0] = 1
        C = gram[:-1, :-1] / np.outer(scales * total, scales)
        return StandardisedMoments(
            moments, scales, C, gram[-1, :-1] / (scales * total), gram[-1, -1] / total
        )

    return design.cached("standardised", make)


def longest_row(design: Design) -> float:
    """The largest squared length of a standardised row, times its weight over the mean weight."""
    scaled = standardised(design)
    means, inverse = scaled.moments.means[:-1], scaled.scales**-2.0
    lengths = np.empty(len(design.y))
    for rows, block in row_blocks(design.X):
        lengths[rows] = (dense(block) - means) ** 2 @ inverse
    return float(design.weighted(lengths).max()) * len(lengths) / scaled.moments.total
