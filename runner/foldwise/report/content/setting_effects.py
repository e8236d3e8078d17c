"""Which settings of a search made a difference to its trials' scores."""

from __future__ import annotations

import math

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric
from foldwise.report.view import Record, pluck

_FEWEST_TRIALS, _TRIALS_PER_SETTING = 10, 5
_GROUPS = 4
_SHUFFLES = 400


def setting_verdicts(
    trials: list[Record], keys: list[str], metric: Metric, std_error: float | None, is_grid: bool
) -> dict[str, str]:
    """For each setting, in a few words, whether it mattered. A pruned trial counts as the worst."""
    trials = list({tuple(trial[key] for key in keys): trial for trial in trials}.values())
    scores = pluck(trials, metric.name)
    losses = np.array([math.inf if score is None else metric.loss(score) for score in scores])
    # In a full grid every value meets the same other settings, so chance plays no part.
    is_grid &= math.prod(len(set(pluck(trials, key))) for key in keys) == len(trials)
    if not is_grid and len(trials) < max(_FEWEST_TRIALS, _TRIALS_PER_SETTING * len(keys)):
        return dict.fromkeys(keys, "too few trials to say")

    def verdict(key: str) -> str:
        groups = _groups(pluck(trials, key))
        medians = [np.median(losses[groups == group]) for group in range(groups.max() + 1)]
        if len(medians) == 1:
            return "one value tried"
        if max(medians) <= min(medians) + (std_error or 0):
            return "hardly"
        return "yes" if is_grid or _is_beyond_chance(groups, losses) else "not clearly"

    return {key: verdict(key) for key in keys}


def _groups(values: list[float | str]) -> Integers:
    """Each trial's group: its value, or for many numbers its quarter of them."""
    distinct, at = np.unique(values, return_inverse=True)
    is_many = len(distinct) > _GROUPS and not isinstance(values[0], str)
    return at * _GROUPS // len(distinct) if is_many else at


def _is_beyond_chance(groups: Integers, losses: Floats) -> bool:
    """The Kruskal-Wallis test at 5%, by shuffling."""
    ordered, sizes = np.sort(losses), np.bincount(groups)
    ranks = (np.searchsorted(ordered, losses) + np.searchsorted(ordered, losses, "right")) / 2

    def statistic(values: Floats) -> float:
        return float((np.bincount(groups, values) ** 2 / sizes).sum())

    random, seen = np.random.RandomState(0), statistic(ranks)
    as_large = sum(statistic(random.permutation(ranks)) >= seen for _ in range(_SHUFFLES))
    return as_large < 0.05 * _SHUFFLES
