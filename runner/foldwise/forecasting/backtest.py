"""The rolling-origin backtest: the folds of `split=time` in a forecast task."""

from __future__ import annotations

from foldwise.core.arrays import Integers, Rows
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.folds import Fold
from foldwise.core.lazy import np
from foldwise.core.wording import counted
from foldwise.forecasting.observations import Observations

_FEWEST_PERIODS = 3
"""The shortest history that a forecast may be tested from."""
_MANY_SERIES = 10
"""From this many series on, each is one independent unit in the standard error of a score."""


def rolling_origins(periods: Integers, horizon: int, most: int, keeps_half: bool) -> list[int]:
    """Up to `most` origins, a horizon apart, in order. The last is a horizon before the end.

    Args:
        periods: The periods that have rows, ascending. An origin is always one of them.
        horizon: How many periods follow each origin.
        most: The most origins.
        keeps_half: Whether to stop at half of the history, once there is one origin.
    """
    origins: list[int] = []
    end = periods[-1]
    while len(origins) < most:
        count = int(np.searchsorted(periods, end - horizon, "right"))
        if count < _FEWEST_PERIODS or (keeps_half and origins and 2 * count < len(periods)):
            break
        end = int(periods[count - 1])
        if periods[count] <= end + horizon:
            origins.insert(0, end)
    return origins


def backtest_folds(
    seen: Observations, horizon: int, rows: Rows, count: int, is_exact: bool = False
) -> list[Fold]:
    """A fold for each of `count` origins among `rows`, or for as many as suit unless `is_exact`.

    A fold tests only the series that had begun by its origin.
    """
    series, periods = seen.series[rows], seen.periods[rows]
    present = np.flatnonzero(np.bincount(periods))
    starts = np.full(series.max() + 1, periods.max())
    np.minimum.at(starts, series, periods)
    folds = []
    for origin in rolling_origins(present, horizon, count, keeps_half=not is_exact):
        is_test = (periods > origin) & (periods <= origin + horizon) & (starts[series] <= origin)
        if is_test.any():
            folds.append(Fold(rows[is_test], rows[is_test | (periods <= origin)]))
    have = counted(len(present), "period")
    if not folds:
        fix = Fix.setting("split", "none") + Fix.setting("search", "none")
        whose = "The series have" if len(rows) == len(seen.periods) else "A training set has"
        raise InputError(
            f"{whose} {have}, too few to test a forecast of {horizon:,}. Lower "
            f"forecast.horizon, or set {fix} to forecast without a backtest.",
            fix,
        )
    if is_exact and len(folds) < count:
        fix = Fix.setting("split.folds", len(folds))
        raise InputError(
            f"split.folds={count} needs that many horizons of {horizon:,} after some history, but "
            f"there are only {have}. Set {fix} or fewer.",
            fix,
        )
    return folds


def error_clusters(seen: Observations, folds: list[Fold]) -> Integers | None:
    """The unit within which each row's error is correlated: its series, or one forecast of it."""
    if len(seen.keys) >= _MANY_SERIES:
        return seen.series
    clusters = np.zeros(len(seen.series), int)
    for number, fold in enumerate(folds):
        clusters[fold.test] = seen.series[fold.test] * len(folds) + number
    return clusters if len(seen.keys) * len(folds) > 1 else None
