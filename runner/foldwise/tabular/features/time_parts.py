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


def date_part(dates: pd.Series, part: str) -> pd.Series:
    """One of the `features.date_parts` of `dates`."""
    if part == "elapsed":
        return (dates - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return dates.dt.day_of_week + 1 if part == "weekday" else getattr(dates.dt, part)


def time_parts(dates: pd.Series) -> list[str]:
    """The trend, and each season that `dates` are both long enough and frequent enough to show."""
    distinct = dates.drop_duplicates()
    steps = np.diff(np.sort(date_part(distinct, "elapsed")))
    return ["elapsed"] + [
        season
        for season, cycle in CYCLE_DAYS.items()
        if covers_cycle(steps.sum(), season)
        and np.median(steps) < 0.6 * cycle
        and date_part(distinct, season).nunique() > 1
    ]
