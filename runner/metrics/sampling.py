"""Standard errors from the influence of each row, allowing for rows that depend on others."""

from __future__ import annotations

from typing import NamedTuple

from runner.core.arrays import Floats, Integers
from runner.core.lazy import np


class Sampling(NamedTuple):
    """How a set of test predictions depend on one another."""

    units: Integers
    """Per prediction, its independent unit, numbered from 0: its row, group or run of times."""
    sizes: Integers
    """How many predictions each unit has."""
    overlap: float
    """Distinct test rows over the rows of one training set."""
    weights: Floats | None
    """Per prediction, with a mean of 1."""

    @classmethod
    def of(
        cls,
        rows: Integers,
        clusters: Integers | None,
        train_size: float,
        weights: Floats | None = None,
    ) -> Sampling:
        labels = rows if clusters is None else clusters
        sizes = np.bincount(labels)
        units = (np.cumsum(sizes > 0) - 1)[labels]
        overlap = np.count_nonzero(np.bincount(rows)) / train_size
        return cls(
            units, sizes[sizes > 0], overlap, None if weights is None else weights / weights.mean()
        )

    def totals(self, influence: Floats) -> Floats:
        """How far each unit moves the weighted mean of `influence`. They add up to 0."""
        centred = influence - np.average(influence, weights=self.weights)
        if self.weights is not None:
            centred *= self.weights
        return np.bincount(self.units, centred) / len(influence)

    def std_error(self, influence: Floats) -> float:
        """The cluster-robust standard error of a mean, widened for the training sets.

        Nadeau and Bengio (2003) multiply the variance of one fold's score by 1/K + n_test/n_train.
        With that variance taken from the rows, s²/n_test, this is s²(1/n_tested + 1/n_train), which
        a holdout has too. Repeats fall in their row's unit, so they add no false certainty.
        """
        count = len(self.sizes)
        if count < 2:
            return np.nan
        with np.errstate(all="ignore"):
            totals = self.totals(influence)
            variance = totals @ totals * count / (count - 1)
        return float(np.sqrt(variance * (1 + self.overlap)))
