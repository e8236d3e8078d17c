"""Deciding which century a two-digit year belongs to."""

from __future__ import annotations

import re

from foldwise.core.arrays import Flags
from foldwise.core.lazy import np

USUAL_LAST_YEAR = 2068
"""The parsers read two digits as a year from 1969 to 2068, as POSIX does."""
CENTURY_QUESTION = (
    "has two-digit years that may be in this century or in the last",
    "Set dataset.last_year to the latest year that they can stand for.",
)
"""The problem and the fix to report when the century is ambiguous."""
_BIRTH = re.compile(r"birth|born|geb(urt|oren)|naiss|nacim|(?<![a-z])dob(?![a-z])", re.IGNORECASE)
_YEARS_AHEAD = 15
"""How far past the present a column of due dates may reach before it counts as ambiguous. A
judgement; no tuning is recorded."""


def last_year_of(name: str, dates: np.ndarray, present: int) -> int | None:
    """Infer the latest year that a column's two-digit years can mean, or None if it is ambiguous.

    `dates` are the values as parsed with the POSIX rule. `name` is the column's name: if it
    suggests dates of birth, none of them is after the year `present`.
    """
    years = np.unique(_years(dates[~np.isnat(dates)]))
    if not (years > present).any():
        return USUAL_LAST_YEAR
    if _BIRTH.search(name):
        return present
    # Assume that the years are contiguous, so the widest gap marks the end of their range.
    gaps = np.diff(years, append=years[0] + 100)
    latest = int(years[gaps == gaps.max()].max())
    if latest <= present or gaps.max() == 1:
        return present
    is_due = latest == years[-1] and latest <= present + _YEARS_AHEAD and years[0] <= present + 1
    return USUAL_LAST_YEAR if is_due else None


def in_century(dates: np.ndarray, is_short: Flags, last_year: int) -> np.ndarray:
    """Move each date that `is_short` marks into the hundred years that end with `last_year`."""
    centuries = np.where(is_short & ~np.isnat(dates), (last_year - _years(dates)) // 100, 0)
    months = dates.astype("datetime64[M]")
    return np.asarray(months + 1200 * centuries + (dates - months))


def _years(dates: np.ndarray) -> np.ndarray:
    return np.asarray(dates.astype("datetime64[Y]").astype(np.int64) + 1970)
