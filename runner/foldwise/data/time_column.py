"""Detecting whether a table is sorted by time."""

from __future__ import annotations

import re

from foldwise.core.lazy import pd

_TIME_WORDS = "date|datetime|time|timestamp|period|step|year|yr|quarter|month|week|day|hour"
_TIME_NAME = re.compile(rf"^(?i:ts?)$|(?<![A-Za-z])(?i:{_TIME_WORDS})s?(?![a-z])")


def find_time_column(frame: pd.DataFrame, target: str | None) -> str | None:
    """Return a date column, or else a numeric one named like a time, that the rows are sorted by.

    Dates may restart now and then, as they do where one shop's rows follow another's.
    """
    kinds = {str(name): dtype.kind for name, dtype in frame.dtypes.items()}
    dates = [name for name, kind in kinds.items() if kind == "M"]
    numbers = [name for name, kind in kinds.items() if kind == "f" and _TIME_NAME.search(name)]
    for name in (*dates, *numbers):
        if name != target:
            times = frame[name].dropna().array
            rises, falls = (times[1:] > times[:-1]).sum(), (times[1:] < times[:-1]).sum()
            onward, back = max(rises, falls), min(rises, falls)
            if onward >= 5 and back <= (onward / 4 if name in dates else 0):
                return name
    return None
