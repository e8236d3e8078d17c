"""The trend and the seasons that the column of `dataset.time` becomes."""

from __future__ import annotations

from foldwise.core.lazy import np, pd

CYCLE_DAYS = {"month": 365.25, "weekday": 7.0, "hour": 1.0}
"""The length of each season's cycle."""
_FEWEST_CYCLES = 1.5
"""Until a good part of a cycle has been seen twice, its season cannot be told from the trend."""


def covers_cycle(days: float, season: str) -> bool:
    """Whether rows that span so many `days` can show a `season` apart from the trend."""
    return days >= _FEWEST_CYCLES * CYCLE_DAYS[season]


def time_parts(dates: pd.Series) -> list[str]:
    """The trend, and each season that `dates` are both long enough and frequent enough to show."""
    distinct = np.unique(dates.to_numpy())
    days = (distinct - distinct[0]) / np.timedelta64(1, "D")
    step = np.median(np.diff(days)) if len(days) > 1 else np.inf
    seasons = (
        s for s, cycle in CYCLE_DAYS.items() if step < 0.6 * cycle and covers_cycle(days[-1], s)
    )
    return [
        "elapsed",
        *(s for s in seasons if getattr(pd.DatetimeIndex(distinct), s).nunique() > 1),
    ]
