"""Reading durations and times of day as numbers: `2:50:13`, `9:30 PM`, `12h 54m`."""

from __future__ import annotations

import re

from foldwise.core.lazy import np
from foldwise.data.values.conventions import CandidateParses
from foldwise.data.values.text import TextColumn

_AMOUNT = r"\d+(?:\.\d+)?"
_WORDS = {
    "d(?:ays?)?": 86_400,
    "h(?:ours?|rs?)?": 3600,
    "m(?:in(?:ute)?s?)?": 60,
    "s(?:ec(?:ond)?s?)?": 1,
}
_DURATION = re.compile(
    r"(?=.*\d)(?P<minus>-)?p?"
    + "".join(
        rf"(?:t?(?P<in_{seconds}>{_AMOUNT}) ?{word}\.?,? ?)?" for word, seconds in _WORDS.items()
    )
    + r"(?:\+?(?P<first>\d{1,4}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?"
    r"(?P<fraction>[.,]\d+)? ?(?:(?P<half>[ap])\.?m\.?)?)?",
    re.IGNORECASE | re.ASCII,
)
_WHOLE_HOUR = re.compile(r"^(\d\d?)(?= ?[ap]\.?m\.?$)", re.IGNORECASE)
_COMPOUND = re.compile(r".*\d(?::| ?[a-z][ a-z.,+]*)\d", re.IGNORECASE)
"""A duration of at least two parts. Values such as `90 min` are read as numbers with a unit."""

_TWO_PART_NOTATIONS = {"h:mm": 3600, "m:ss": 60, "h:mm or m:ss": 3600, "mixed clock": 60}
"""For each notation, the number of seconds in one unit of the first part of `2:50`."""
DURATION_NOTATIONS = frozenset(_TWO_PART_NOTATIONS)
_QUESTION = (
    "has times of two parts beside times of three, so 2:50 may be hours or minutes",
    'Add a parse_number rule for it with `clock: "h:mm"` or `clock: "m:ss"`.',
)


def _match(text: str | None) -> re.Match[str] | None:
    return _DURATION.fullmatch(_WHOLE_HOUR.sub(r"\1:00", text or ""))


def duration_notation(cells: TextColumn) -> str | None:
    """Infer what `2:50` means in a column of durations. Return None for any other column."""
    if not (cells.mostly(_DURATION, whole=True) or cells.mostly(_WHOLE_HOUR)):
        return None
    texts = cells.filled.to_pylist()
    found = [_match(text) for text in texts]
    times = [time for time in found if time]
    readable = np.array(
        [bool(time) or text == "0" for time, text in zip(found, texts, strict=True)]
    )
    if not (cells.nearly_all(readable) and any(_COMPOUND.match(time[0]) for time in times)):
        return None
    short = [time for time in times if time["first"] and not time["third"]]
    hours = [int(time["first"]) for time in times if time["third"]]
    if not short or any(time["half"] or time["in_86400"] for time in short):
        return "h:mm"
    if any(time["fraction"] or (hours and int(time["first"]) > 24) for time in short):
        return "m:ss"
    if len(short) == len(times):
        return "h:mm or m:ss"
    return "h:mm" if 0 in hours else "mixed clock"


def duration_parses(cells: TextColumn, notation: str) -> CandidateParses:
    """Parse a column as durations in seconds.

    Under the notation `h:mm or m:ss` the unit is that of the second part, minutes or seconds, so
    the values are in proportion whichever was meant.
    """
    values = np.array(
        [_parse_duration(text or "", notation) for text in cells.filled.to_pylist()], float
    )
    question = _QUESTION if notation == "mixed clock" else None
    return CandidateParses(
        {notation: values}, cells.is_filled & np.isnan(values), question=question
    )


def _parse_duration(text: str, notation: str) -> float:
    if not (time := _match(text)):
        return 0 if text == "0" else np.nan
    seconds = 0.0
    if time["first"]:
        first, second = int(time["first"]), int(time["second"])
        fraction = float((time["fraction"] or "0").replace(",", "."))
        if time["half"]:
            first = first % 12 + 12 * (time["half"] in "pP")
        if time["third"]:
            seconds = 3600 * first + 60 * second + int(time["third"]) + fraction
        else:
            seconds = (60 * first + second + fraction) * (_TWO_PART_NOTATIONS[notation] // 60)
    days = 86_400 * float(time["in_86400"] or 0)
    seconds += sum(worth * float(time[f"in_{worth}"] or 0) for worth in (3600, 60, 1))
    if time["minus"]:
        # Python and pandas write minus one hour as "-1 days +23:00:00".
        days, seconds = -days, seconds if days and time["first"] else -seconds
    if notation != "h:mm or m:ss":
        return days + seconds
    # A spreadsheet saves 2:50 as 02:50:00. Any other form would need the unit, which is unknown.
    return seconds / 60 if time["first"] and not days and time["third"] in (None, "00") else np.nan
