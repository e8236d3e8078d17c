"""Which settings of a search made a difference to its trials' scores."""

from __future__ import annotations

import math

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric
from foldwise.report.view import FolderView, Record, pluck

_MIN_TRIALS, _TRIALS_PER_SETTING = 10, 5
"""The trials needed, in all and per setting, before a random search gets any verdict."""
_GROUPS = 4
"""A numeric setting with more distinct values than this is split into this many bins."""
_PERMUTATIONS = 400
"""The number of permutations in the test of each setting."""


def tried_value(run: FolderView, trial: Record, key: str) -> object:
    """A trial's value of a setting. An empty cell stands for the model's own, such as `auto`."""
    return run.setting(key) if trial[key] is None else trial[key]


def setting_verdicts(
    trials: list[Record], keys: list[str], metric: Metric, std_error: float | None, is_grid: bool
) -> dict[str, str]:
    """Say briefly whether each setting affected the score. A pruned trial counts as the worst.

    Args:
        trials: The lines of trials.csv.
        keys: The settings that were searched.
        metric: The metric that scored the trials.
        std_error: Differences smaller than this are negligible.
        is_grid: Whether the trials come from a grid search.
    """
    trials = list({tuple(trial[key] for key in keys): trial for trial in trials}.values())
    scores = pluck(trials, metric.name)
    losses = np.array([math.inf if score is None else metric.loss(score) for score in scores])
    # In a full grid every value meets the same other settings, so chance plays no part.
    is_grid &= math.prod(len(set(pluck(trials, key))) for key in keys) == len(trials)
    if not is_grid and len(trials) < max(_MIN_TRIALS, _TRIALS_PER_SETTING * len(keys)):
        return dict.fromkeys(keys, "too few trials to say")

    def verdict(key: str) -> str:
        # A grid repeats each value fairly, so it needs no bins, which could hide one bad value.
        values = pluck(trials, key)
        groups = np.unique(values, return_inverse=True)[1] if is_grid else _groups(values)
        medians = [np.median(losses[groups == group]) for group in range(groups.max() + 1)]
        if len(medians) == 1:
            return "one value tried"
        if max(medians) <= min(medians) + (std_error or 0):
            return "hardly"
        return "yes" if is_grid or _groups_differ(groups, losses) else "not clearly"

    return {key: verdict(key) for key in keys}


def _groups(values: list[float | str]) -> Integers:
    """Number each trial's group: one per value, or one per quartile of the distinct values."""
    distinct, at = np.unique(values, return_inverse=True)
    is_many = len(distinct) > _GROUPS and not isinstance(values[0], str)
    return at * _GROUPS // len(distinct) if is_many else at


def _groups_differ(groups: Integers, losses: Floats) -> bool:
    """Whether the groups' losses differ, by a Kruskal-Wallis permutation test at 5%."""
    ordered, sizes = np.sort(losses), np.bincount(groups)
    ranks = (np.searchsorted(ordered, losses) + np.searchsorted(ordered, losses, "right")) / 2

    def statistic(values: Floats) -> float:
        return float((np.bincount(groups, values) ** 2 / sizes).sum())

    random, seen = np.random.RandomState(0), statistic(ranks)
    as_large = sum(statistic(random.permutation(ranks)) >= seen for _ in range(_PERMUTATIONS))
    return as_large < 0.05 * _PERMUTATIONS
