"""Searching many subgroups for one whose errors are clearly larger than those of the other rows."""

from __future__ import annotations

from collections.abc import Mapping
from statistics import NormalDist
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.metrics.sampling import Sampling

_LEAST_UNITS = 30
"""The fewest independent rows or groups, in a subgroup and in the rest, for a normal test.
Unequal weights count as fewer, by Kish's effective sample size."""
LEAST_RATIO = 1.5
"""How many times the rest's mean loss a subgroup's must be. On a long table, far smaller
differences are significant. It is a judgement of what matters, and is not tuned."""
_FALSE_ALARMS = 0.05
"""The greatest chance of naming any subgroup when all are served equally well."""


class Scan(NamedTuple):
    looks: int
    """How many subgroups were large enough to compare."""
    worse: list[tuple[str, int]]
    """The column and level code of each subgroup with clearly larger losses, the clearest first."""


def scan(losses: Floats, sampling: Sampling, columns: Mapping[str, Integers]) -> Scan:
    """Test each subgroup's mean loss against the rest's, one-sided, with Bonferroni's rule.

    The difference is tested, and not the ratio, so that one wild row cannot make a subgroup stand
    out: it raises the standard error as much as the mean.

    Args:
        losses: The loss of each test row, on a scale where ratios of means make sense.
        sampling: The weights of the rows, and which of them belong together.
        columns: For each column, the level code of each test row.
    """
    weights, units = sampling.weights, sampling.units
    weighted, looks, statistics = weights * losses, 0, {}
    # Each unit's total weight and loss.
    whole = np.array([v if units is None else np.bincount(units, v) for v in (weights, weighted)])
    for name, codes in columns.items():
        size, own, of_unit = int(codes.max()) + 1, whole, whole
        if units is not None:  # A unit may have rows in several subgroups.
            cells, cell = np.unique(units * size + codes, return_inverse=True)
            own = np.array([np.bincount(cell, weights), np.bincount(cell, weighted)])
            codes, of_unit = cells % size, whole[:, cells // size]
        share, loss, squares = (np.bincount(codes, values) for values in (*own, own[0] ** 2))
        # What is left of a unit's weight counts among the rest.
        rest = whole[0] @ whole[0] - np.bincount(codes, own[0] * (2 * of_unit[0] - own[0]))
        least = _LEAST_UNITS - 1e-6  # Rounding must not exclude exactly that many equal units.
        is_compared = (share**2 > least * squares) & ((1 - share) ** 2 > least * rest)
        is_compared &= share < 1 - 1e-9
        looks += int(is_compared.sum())
        # Cross-multiplied, since a subgroup that is not compared may be empty.
        is_large = loss * (1 - share) > LEAST_RATIO * (loss.sum() - loss) * share
        for code in np.flatnonzero(is_compared & is_large).tolist():
            statistics[name, code] = _statistic(losses, sampling, columns[name] == code)
    limit = NormalDist().inv_cdf(1 - _FALSE_ALARMS / max(looks, 1))
    clear = (key for key, statistic in statistics.items() if statistic > limit)
    return Scan(looks, sorted(clear, key=lambda key: -statistics[key]))


def _statistic(losses: Floats, sampling: Sampling, is_inside: np.ndarray) -> float:
    """The subgroup's mean loss less the rest's, over the cluster-robust standard error of that."""
    difference, influence = 0.0, np.zeros(len(losses))
    for sign, rows in (1, is_inside), (-1, ~is_inside):
        share = sampling.weights @ rows
        mean = (sampling.weights * rows) @ losses / share
        difference += sign * mean
        influence += sign * rows * (losses - mean) / share
    totals = sampling.totals(influence)
    with np.errstate(all="ignore"):
        return float(difference / np.sqrt(totals @ totals))
