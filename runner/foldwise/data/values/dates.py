"""Dates as people write them: `2020-04-03`, `03/04/2020 2:30 PM`, `3 Apr 2020`, `April 3, 2020`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, pa, pc, pd
from foldwise.data.values.conventions import CandidateParses
from foldwise.data.values.text import TextColumn, Texts, to_flags

DATETIME = "datetime64[us]"

_NAMES = "january february march april may june july august september october november december"
MONTHS = {"sept": 9} | {
    spelling: number
    for number, name in enumerate(_NAMES.split(), 1)
    for spelling in (name, name[:3])
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY, _NAME, _YEAR = (
    r"(?P<day>\d\d?)(?:st|nd|rd|th)?",
    r"(?P<month>[a-z]{3,9})\.?",
    r"(?:\d\d){1,2}",
)
_TIME = (
    r"(?:(?:,? |t)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?"
    r"(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<east>[+-]\d\d):?(?P<east_minutes>\d\d)?)?)?"
)
_FORMS = [
    re.compile(_WEEKDAY + form + _TIME, re.ASCII)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        # With points a short year needs padded parts, or version 1.2.10 would be a date.
        r"(?!\d\.\d+\.\d\d\b|\d+\.\d\.\d\d\b)"
        rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<next>\d\d?)(?P=mark)(?P<year>{_YEAR})",
        rf"{_DAY}\.?[- /]?{_NAME},?[- /]?(?P<year>{_YEAR})",
        rf"{_NAME}[- ]{_DAY}(?:, ?|[- ])(?P<year>{_YEAR})",
        rf"{_NAME}[- ](?P<year>\d{{4}})",
        r"(?P<year>\d{4})-(?P<month>\d\d)",
    )
]
_OFFSET = (
    r"(?P<end>:\d\d(?:\.\d+)?(?: ?[APap][Mm])?) ?"
    r"(?P<zone>Z|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?|UTC|GMT)\s*$"
)
_SHORT = re.compile(r"\d\d([-/])\d\d\1\d\d")
_NUMBERED = r"\d[-/.]\d+[-/.]\d"
DATE_START = re.compile(
    rf"{_WEEKDAY}(?:\d*{_NUMBERED}|\d{{4}}-\d|\S* ?(?:{'|'.join(MONTHS)}).*\d\d)", re.IGNORECASE
)


def parse_date(text: str, order: str, utc: bool = False) -> datetime | None:
    """Parse one date or time, or return None if the text is neither.

    `order` is `day` or `month`, whichever comes first in 03/04/2020. A time with an offset keeps
    its local clock time, unless `utc` asks for it to be converted.
    """
    text = " ".join(text.lower().split())
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        return None
    part = {name: value for name, value in match.groupdict().items() if value}
    if "first" in part:
        pair = part["first"], part["next"]
        part["day"], part["month"] = pair if order == "day" else pair[::-1]
    year, hour = int(part["year"]), int(part.get("hour", 0))
    if len(part["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    if "half" in part:
        if hour > 12:
            return None
        hour = hour % 12 + 12 * (part["half"] == "pm")
    east = part.get("east", "+0")
    offset = timedelta(hours=int(east), minutes=int(east[0] + part.get("east_minutes", "0")))
    try:
        month = MONTHS.get(part["month"]) or int(part["month"])
        moment = datetime(year, month, int(part.get("day", 1)), hour, int(part.get("minute", 0)))
        return (
            moment
            + timedelta(seconds=float(part.get("second", 0)))
            - (offset if utc else timedelta())
        )
    except (ValueError, OverflowError):
        return None


def date_parses(texts: pa.Array, orders: Sequence[str], utc: bool = False) -> CandidateParses:
    """Parse a column's distinct `texts` as dates, once for each of the day and month `orders`."""
    filled = to_flags(texts.is_valid())
    with suppress(pa.ArrowInvalid):
        iso = (
            (texts if utc else without_offsets(texts))
            .cast(pa.timestamp("us"))
            .to_numpy(zero_copy_only=False)
        )
        return CandidateParses.best(dict.fromkeys(orders, iso), filled, None)
    # Many timestamps share few distinct days and times of day, so parse those separately.
    parts = pc.extract_regex(texts, r"(?s)^(?P<day>.*?)(?P<time>(?:,?\s+|[Tt])\d\d?:\d\d.*)?$")
    days, times = (pc.dictionary_encode(part.fill_null("")) for part in parts.flatten())

    def parsed(part: pa.DictionaryArray, order: str, start: str = "") -> np.ndarray:
        moments = [parse_date(start + text, order, utc) for text in part.dictionary.to_pylist()]
        return np.array(moments, DATETIME).take(np.asarray(part.indices))

    clock = parsed(times, "day", "1970-01-01") - np.datetime64(0, "us")
    written = days.dictionary.to_pylist()
    dotted = all(re.match(r"\d+\.|$", text) for text in written)
    if re.search(_NUMBERED, " ".join(written)):
        options = {order: parsed(days, order) + clock for order in orders}
    else:  # A month that has a name is the same in either order.
        options = dict.fromkeys(orders, parsed(days, "day") + clock)
    best = CandidateParses.best(options, filled, "day" if dotted else None)
    if len(orders) > 1 and (short := _SHORT.fullmatch(max(written, key=len))):
        rival, (order, usual) = parsed(days, "day", "20") + clock, next(iter(best.options.items()))
        known = filled & ~best.unread
        if known.any() and _year_may_lead(usual[known], rival[known]):
            form = short[1].join(("%y", "%m", "%d"))
            return CandidateParses({order: usual, form: rival}, best.unread)
    return best


def since_epoch(epoch: str, seconds: Floats) -> np.ndarray:
    """Convert seconds since the date `epoch` to datetimes, to the nearest millisecond."""
    # Past some thousands of years a count is no date in this unit.
    milliseconds = np.round(np.where(np.abs(seconds) > 3e11, np.nan, seconds) * 1e3)
    return np.asarray(np.datetime64(epoch, "us") + milliseconds.astype("timedelta64[ms]"))


def without_offsets(texts: pa.Array) -> pa.Array:
    """Strip any UTC offset or zone from the end of each text."""
    return pc.replace_substring_regex(texts, _OFFSET, r"\1") if has_offsets(texts) else texts


def has_offsets(texts: Texts) -> bool:
    """Whether any of the first 1,000 texts is a time with a UTC offset or zone."""
    first = texts[:1000]
    # Look for a colon first, so that most columns never compile the regular expression.
    return bool(
        pc.any(pc.match_substring(first, ":")).as_py()
        and pc.any(pc.match_substring_regex(first, _OFFSET)).as_py()
    )


def utc_offsets(texts: Texts) -> np.ndarray:
    """Return each time's offset from UTC, which is zero if it states none."""
    zones = TextColumn.of(pc.struct_field(pc.extract_regex(texts, _OFFSET), "zone"))
    noons = (f"2000-01-01 12:00{zone or ''}" for zone in zones.values.to_pylist())
    in_utc = np.array([parse_date(noon, "day", utc=True) for noon in noons], DATETIME)
    return np.asarray((np.datetime64("2000-01-01T12") - in_utc)[zones.codes])


def _year_may_lead(usual: np.ndarray, rival: np.ndarray) -> bool:
    """Whether dates such as 21-03-04 may have the year first.

    That is plausible if the `usual` reading leaves them unsorted, and the year-first `rival`
    reading puts them in less than half the time span.
    """
    steps = np.diff(pd.unique(usual.astype("datetime64[D]"))).astype(np.int64)
    is_ordered = (steps > 0).all() or (steps < 0).all()
    # The first of each month would all fall in 2001.
    are_firsts = (rival.astype("datetime64[Y]") == np.datetime64("2001")).all()
    return not (is_ordered or are_firsts) and 2 * np.ptp(rival) < np.ptp(usual)
