"""Which candidates cannot be told from the best."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from runner.core.arrays import Floats, Integers
from runner.core.lazy import np, special
from runner.metrics.sampling import Sampling

_LEVEL = 0.05
_DRAWS, _BUCKETS = 4000, 256


class RowScores(NamedTuple):
    """A candidate's test rows, each with its influence on the ranking metric."""

    score: float
    rows: Integers
    influence: Floats
    clusters: Integers | None
    train_rows: float
    test_set: bytes
    """Equal for candidates that were scored on the same rows, target values and weights."""
    weights: Floats | None = None

    @property
    def nbytes(self) -> int:
        return 3 * self.influence.nbytes


def paired_tests(best: RowScores, others: Iterable[RowScores]) -> tuple[list[float], float]:
    """Each other's two-sided p-value against the best, and the least that counts as a tie.

    With many others, one is likely to look different by chance. Bonferroni's bound would overrate
    that where they are alike, as along a path of alphas, so the threshold comes from the largest
    statistic in a Gaussian multiplier bootstrap. Rows are pooled in buckets to bound its cost.
    """
    p_values, largest = [], np.zeros(_DRAWS)
    for other in others:
        clusters = best.clusters if other.clusters is None else other.clusters
        sampling = Sampling.of(
            other.rows, clusters, min(other.train_rows, best.train_rows), best.weights
        )
        gap, differences = abs(other.score - best.score), other.influence - best.influence
        std_error = sampling.std_error(differences)
        # Two routes to one model differ by rounding alone, which no test should count.
        if not gap > 1e-9 * np.abs(best.influence).mean() or np.isnan(std_error):
            p_values.append(1.0)
            continue
        statistic = gap / (std_error or 1e-300)
        p_values.append(float(2 * special.stdtr(len(sampling.sizes) - 1, -statistic)))
        totals = np.bincount(
            np.arange(len(sampling.sizes)) % _BUCKETS, sampling.totals(differences), _BUCKETS
        )
        largest = np.maximum(
            largest, np.abs(_multipliers() @ totals) / (np.linalg.norm(totals) or 1)
        )
    threshold = 2 * special.ndtr(-np.quantile(largest, 1 - _LEVEL))
    return p_values, float(np.clip(threshold, _LEVEL / max(len(p_values), 1), _LEVEL))


@cache
def _multipliers() -> Floats:
    return np.random.RandomState(0).standard_normal((_DRAWS, _BUCKETS))
