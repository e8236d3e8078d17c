"""Dates and durations in Stata, SPSS and SAS files.

These programs store a time as a plain number, and only the column's display format says what it
counts. Dates become datetimes, and durations and times of day become seconds.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.data.values.dates import DATETIME, since_epoch

_DAY = 86_400
_STATA_AND_SAS_EPOCH, _SPSS_EPOCH = "1960-01-01", "1582-10-14"


def _dates(epoch: str, unit_seconds: float, counts: Floats) -> np.ndarray:
    return since_epoch(epoch, counts * unit_seconds)


def _periods(per_year: int, counts: Floats) -> np.ndarray:
    """The first day of each week, month, quarter or half-year, counted from 1960."""
    years, period = np.divmod(np.where(np.abs(counts) < 8000 * per_year, counts, np.nan), per_year)
    # Stata's year always has 52 weeks: the first starts on 1 January, and the last is longer.
    months, days = (0, 7 * np.floor(period)) if per_year == 52 else (period // 1 * 12 / per_year, 0)
    month = np.datetime64("1960-01") + (12 * years + months).astype("timedelta64[M]")
    return np.asarray(month.astype(DATETIME) + np.asarray(days).astype("timedelta64[D]"))


def _time_of_day(unit_seconds: float, counts: Floats) -> Floats:
    return np.asarray(counts * unit_seconds % _DAY)


_SAS_WIDTH = r"\d*\.?\d*"
_SAS_DATETIMES = (
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)|EURDFDT|NLDATM[A-Z]*"
    r"|(B|E|IS)8601(D[NTXZ]|LX)"
)
_SAS_DATES = (
    r"DATE|DAY|DOWNAME|JULDAY|JULIAN|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON|WEEK(DATE|DATX|DAY|[UVW])"
    r"|WORDDAT[EX]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYQZ|YYWEEK[UVW]|PDJUL[GI]"
    r"|NENGO|MINGUO|HEBDATE|HDATE|(B|E|IS)8601DA|EURDF[A-Z]+|NLDATE[A-Z]*"
)
_CONVERSIONS: dict[str, dict[str, Callable[[Floats], np.ndarray]]] = {
    "Stata": {
        r"%-?t[cC]([HhMmSs.:_ ]|[aA]\.?[mM]\.?)*[Hh]([HhMmSs.:_ ]|[aA]\.?[mM]\.?)*": partial(
            _time_of_day, 1e-3
        ),
        r"%-?t[cC].*": partial(_dates, _STATA_AND_SAS_EPOCH, 1e-3),
        r"%-?t?d.*": partial(_dates, _STATA_AND_SAS_EPOCH, _DAY),
        r"%-?tw.*": partial(_periods, 52),
        r"%-?tm.*": partial(_periods, 12),
        r"%-?tq.*": partial(_periods, 4),
        r"%-?th.*": partial(_periods, 2),
    },
    "SPSS": {
        r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*": partial(_dates, _SPSS_EPOCH, 1),
    },
    "SAS": {
        f"(?i:TOD){_SAS_WIDTH}": partial(_time_of_day, 1),
        f"(?i:{_SAS_DATETIMES}){_SAS_WIDTH}": partial(_dates, _STATA_AND_SAS_EPOCH, 1),
        f"(?i:{_SAS_DATES}){_SAS_WIDTH}": partial(_dates, _STATA_AND_SAS_EPOCH, _DAY),
    },
}
"""For each program, patterns of display formats and their conversions. The first match is used.

Durations, such as SPSS's TIME and DTIME or SAS's TIME and HHMM, are stored in seconds already.
"""


def as_times(program: str, display_format: str, stored: Floats) -> np.ndarray:
    """Convert a column as its display format says. Any other format leaves it unchanged."""
    for pattern, convert in _CONVERSIONS[program].items():
        if re.fullmatch(pattern, display_format):
            return convert(stored)
    return stored
