"""How far apart two distributions over the same bins are, and whether chance could explain it.

The distance is the largest difference between the two in the share of rows that lie in some set of
bins: any range of them for numbers (Kuiper's statistic), and any set for levels (total variation).
The last bin holds the gaps.
"""

from __future__ import annotations

import math

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np

_DRAWS_AT_ONCE = 500
_EXPECTED_EXCESSES = 10
"""So many permutations are drawn that this many would pass the critical value."""
_MOST_ROWS = 1_000_000


def distance(differences: Floats, is_ordered: bool) -> Floats:
    """The distance, from the `differences` in share, which have the bins on their last axis."""
    if not is_ordered:
        return np.asarray(np.abs(differences).sum(axis=-1) / 2)
    sums = differences[..., :-1].cumsum(axis=-1)
    return np.asarray(np.maximum(sums.max(axis=-1), 0) - np.minimum(sums.min(axis=-1), 0))


def is_beyond_chance(
    first: Floats, second: Floats, sizes: tuple[float, float], is_ordered: bool, alpha: float
) -> bool:
    """A permutation test of the distance between two samples, from their shares and `sizes`.

    It rejects at most a share `alpha` of samples from one distribution, whatever their sizes.
    """
    observed = float(distance(second - first, is_ordered))
    m, n = (int(min(max(size, 1), _MOST_ROWS)) for size in sizes)
    # Serfling's inequality, over every range or set of bins, spares a clear case the permutations.
    sets = len(first) ** 2 if is_ordered else 2 ** len(first)
    exponent = 2 * observed**2 * m * n / (m + n) / (1 + 1 / max(m, n))
    if exponent > math.log(sets / alpha):
        return True
    pooled = np.diff(np.cumsum(first * m + second * n).round(), prepend=0).astype(np.int64)
    random, as_far = np.random.default_rng(0), 0
    rounds = math.ceil(_EXPECTED_EXCESSES / alpha / _DRAWS_AT_ONCE)
    for _ in range(rounds):
        drawn = random.multivariate_hypergeometric(pooled, n, _DRAWS_AT_ONCE)
        distances = distance(drawn / n - (pooled - drawn) / m, is_ordered)
        as_far += int(np.count_nonzero(distances >= observed - 1e-9))
        if 1 + as_far > alpha * (1 + rounds * _DRAWS_AT_ONCE):
            return False
    return True
