"""Testing whether setups differ in their ranks over several data sets.

These are Friedman's test and Nemenyi's pairwise test, as Demšar (2006), Journal of Machine
Learning Research 7, recommends for comparing models over data sets.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import count

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np

ALPHA = 0.05


@dataclass(frozen=True)
class RankTests:
    """The tests of k setups on n data sets."""

    statistic: float
    """Friedman's chi-squared, corrected for ties."""
    p_value: float
    pair_p_values: Floats
    """Nemenyi's p-value for each pair of setups, k by k. It allows for the number of pairs."""
    critical_difference: float
    """The least difference of two mean ranks that Nemenyi's test finds significant."""
    datasets_needed: int
    """The fewest data sets on which any difference could be significant."""
    differ: np.ndarray
    """Which pairs can be told apart, k by k. None can unless Friedman's test is significant."""


def rank_tests(ranks: Floats) -> RankTests:
    """Test ranks with a row per data set and a column per setup. Ties have their mean rank."""
    from scipy.stats import chi2, studentized_range

    datasets, setups = ranks.shape
    means, centre = ranks.mean(axis=0), (setups + 1) / 2
    spread = float(np.sum((ranks - centre) ** 2))
    between = datasets**2 * float(np.sum((means - centre) ** 2))
    statistic = (setups - 1) * between / spread if spread else 0.0
    p_value = float(chi2.sf(statistic, setups - 1))

    def scale(rows: int) -> float:
        """What turns a studentised range into a difference of mean ranks."""
        return math.sqrt(setups * (setups + 1) / (12 * rows))

    # Each distinct difference is evaluated once, since the distribution is a numerical integral.
    gaps, places = np.unique(np.abs(means[:, None] - means), return_inverse=True)
    pairs = studentized_range.sf(gaps / scale(datasets), setups, np.inf)[places]
    critical = float(studentized_range.isf(ALPHA, setups, np.inf))
    # Both tests are approximate. On very few data sets even complete agreement is likely by chance.
    needed = next(
        rows
        for rows in count(2)
        if critical * scale(rows) < setups - 1
        and (rows - 1) * math.lgamma(setups + 1) > -math.log(ALPHA)
    )
    differ = (pairs < ALPHA) & (p_value < ALPHA and datasets >= needed)
    return RankTests(statistic, p_value, pairs, critical * scale(datasets), needed, differ)
