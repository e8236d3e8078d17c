"""Estimating each row's influence on a score that is known only as a function of the rows."""

from __future__ import annotations

from collections.abc import Callable

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np

_REPLICATES = 256
"""About how many times the score is evaluated. With more units than that, pooling them adds a
relative error of about 1/sqrt(2 * 256), or 4%, to a standard error."""
_ROW_BUDGET = 4_000_000
"""How many rows all those evaluations should read together. A judgement, not tuned."""
_SMALLEST_DESIGN = 8


def replicated_influence(
    score: Callable[[Integers], float], units: Integers, weights: Floats
) -> Floats:
    """Estimate a value per row that gives the score's standard error, as `Metric.influence` does.

    This is balanced repeated replication. The units are pooled into groups, and half-samples of the
    groups are chosen by the rows of a Hadamard matrix. Its columns are orthogonal, so each group's
    effect can be recovered from the half-samples' scores, exactly so if the score is a mean. Unlike
    the jackknife, it also holds for scores that are not smooth, such as a median.

    On a long table the groups are divided into blocks, and each block is resampled by itself. The
    cost then stays at a few passes over the rows.

    Args:
        score: The score of the rows at some positions, or NaN if it is undefined for them.
        units: A label per row. Rows with one label stay together. The groups depend on the labels
            alone, so the influences of two runs on the same rows can be compared in pairs.
        weights: How much each row counts.
    """
    random = np.random.RandomState(0)
    _, unit_of_row = np.unique(units, return_inverse=True)
    unit_count, shares = int(unit_of_row.max()) + 1, weights / weights.sum()
    size = _REPLICATES
    while size > _SMALLEST_DESIGN and (
        size * len(units) > 2 * _ROW_BUDGET or size > 2 * unit_count
    ):
        size //= 2
    group_count = min(unit_count, _REPLICATES // size * (size - 1))
    place = random.permutation(unit_count)[unit_of_row]
    group = place % group_count
    # Random signs keep every half-sample near one half. The first column, all ones, is not used.
    design = _hadamard(size)[:, 1:] * random.choice([-1, 1], size - 1)
    effects, whole = np.zeros(group_count), score(np.arange(len(units)))
    for first in range(0, group_count, size - 1):
        rows = np.flatnonzero((first <= group) & (group < first + size - 1))
        column, block = group[rows] - first, slice(first, first + size - 1)
        centre = score(rows)
        halves = (rows[signs[column] > 0] for signs in design)
        shifts = [
            shares[half].sum() * (score(half) - centre) if len(half) else 0 for half in halves
        ]
        block_shares = np.bincount(column, shares[rows])
        within = 2 / size * np.nan_to_num(shifts) @ design[:, : len(block_shares)]
        effects[block] = within + block_shares * np.nan_to_num(centre - whole)
    # Each group's effect goes to its first unit, so that the units' sum of squares is the groups'.
    is_first = place < group_count
    first_shares = np.bincount(group, shares * is_first)
    return np.where(is_first, (effects / first_shares)[group], 0.0)


def _hadamard(size: int) -> Integers:
    """Sylvester's matrix of +1 and -1, for a size that is a power of two."""
    return np.ones((1, 1), int) if size == 1 else np.kron([[1, 1], [1, -1]], _hadamard(size // 2))
