"""Which century a two-digit year is in."""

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
_BIRTH = re.compile(r"birth|born|geb(urt|oren)|naiss|nacim|(?<![a-z])dob(?![a-z])", re.IGNORECASE)
_PRESENT = 2027
"""The year of this release. The clock is not asked, so that a run replays exactly in any year."""
_YEARS_AHEAD = 15
"""How far ahead a column of due dates may reach without a question."""


def last_year_of(name: str, dates: np.ndarray) -> int | None:
    """The latest year that a column's two-digit years can mean, or None if that is unclear."""
    years = np.unique(_years(dates[~np.isnat(dates)]))
    if not (years > _PRESENT).any():
        return USUAL_LAST_YEAR
    if _BIRTH.search(name):
        return _PRESENT
    # The years lie together, so the widest gap between them is where one century meets the next.
    gaps = np.diff(years, append=years[0] + 100)
    latest = int(years[gaps == gaps.max()].max())
    if latest <= _PRESENT or gaps.max() == 1:
        return _PRESENT
    is_due = latest == years[-1] and latest <= _PRESENT + _YEARS_AHEAD and years[0] <= _PRESENT + 1
    return USUAL_LAST_YEAR if is_due else None


def in_century(dates: np.ndarray, is_short: Flags, last_year: int) -> np.ndarray:
    """These dates, with those of two-digit years moved into the century up to `last_year`."""
    centuries = np.where(is_short & ~np.isnat(dates), (last_year - _years(dates)) // 100, 0)
    months = dates.astype("datetime64[M]")
    return np.asarray(months + 1200 * centuries + (dates - months))


def _years(dates: np.ndarray) -> np.ndarray:
    return np.asarray(dates.astype("datetime64[Y]").astype(np.int64) + 1970)
