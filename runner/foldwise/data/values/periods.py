"""Months and quarters as dates: `01.2019`, `2020.12`, `01/2019`, `Jan-19`, `Q1 2019`."""

from __future__ import annotations

import re

from foldwise.core.lazy import np, pa
from foldwise.data.values.dates import MONTHS
from foldwise.data.values.numbers import is_number
from foldwise.data.values.text import TextColumn

_YEAR, _MONTH = r"(?P<year>(?:1[89]|2[01])\d\d)", r"(?P<month>0?[1-9]|1[0-2])"
_NAME, _QUARTER = f"(?P<name>{'|'.join(MONTHS)})", r"(?P<quarter>[1-4])"
# A spreadsheet that took 01.2020 for a number has saved it as 1.202.
_MONTH_DOT_YEAR = rf"{_MONTH}\.(?P<cut_year>19\d\d?|2(?:0\d\d?)?)"
_YEAR_DOT_MONTH = rf"{_YEAR}\.{_MONTH}"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        _MONTH_DOT_YEAR,
        _YEAR_DOT_MONTH,
        rf"{_MONTH}[-/]{_YEAR}",
        rf"{_YEAR}(?:/| ?m){_MONTH}",
        rf"{_YEAR}[- ]{_NAME}",
        rf"{_NAME}\.?(?:[- /]| ?')(?P<short_year>\d\d)",
        rf"q{_QUARTER}[-/ ]?{_YEAR}",
        rf"{_QUARTER}q[-/ ]?{_YEAR}",
        rf"{_YEAR}[-/ ]?q{_QUARTER}",
    )
]
_ANY_FORM = re.compile(re.sub(r"\?P<\w+>", "?:", "|".join(form.pattern for form in _FORMS)), re.I)
DOTTED = re.compile(re.sub(r"\?P<\w+>", "?:", f"{_MONTH_DOT_YEAR}|{_YEAR_DOT_MONTH}"))
"""A month such as `01.2019` or `2020.12`, which could be mistaken for a number."""

PERIOD_NOTATIONS = frozenset(["periods", "year.mm", "merged months"])
"""Under `year.mm` months have two digits, so 2020.1 is October without its trailing zero."""
MERGED_MONTHS = (
    "holds years and months such as 2020.1, where January and October look the same",
    "Write the months with two digits, or list the column in dataset.text.",
)
"""The problem and the fix to report when January and October cannot be told apart."""


def period_notation(cells: TextColumn) -> str | None:
    """Infer how a column of months or quarters is written. Return None for any other column."""
    if not cells.mostly(_ANY_FORM, whole=True):
        return None
    texts = [text or "" for text in cells.filled.to_pylist()]
    found = [_match(text) for text in texts]
    periods = [period for period in found if period]
    others = (text for text, period in zip(texts, found, strict=True) if not period)
    if not cells.nearly_all(np.array([bool(period) for period in found])) or any(
        map(is_number, others)
    ):
        return None
    parts = [period.groupdict() for period in periods]
    months = {part.get("month") or "" for part in parts}
    padded = any(month.startswith("0") for month in months)
    if "cut_year" in parts[0]:
        whole_years = any(len(part.get("cut_year", "")) == 4 for part in parts)
        return "periods" if padded or (whole_years and len(months) > 2) else None
    if periods[0].re.pattern == _YEAR_DOT_MONTH:
        if len(months) < 3 or not (padded or months & {"10", "11", "12"}):
            return None
        written = set(texts)
        merged = any(
            text.endswith(".1") and text + "1" in written and text + "0" not in written
            for text in written
        )
        return "year.mm" if padded else "merged months" if merged else "periods"
    # Jan-19 may mean 19 January, if the numbers span the days of a month.
    numbers = {int(part["short_year"]) for part in parts if "short_year" in part}
    return (
        None
        if numbers and min(numbers) > 0 and 27 < max(numbers) <= 31 and min(numbers) < 10
        else "periods"
    )


def as_first_days(cells: TextColumn, notation: str) -> pa.Array:
    """Rewrite each distinct period as the date of its first day."""
    return pa.array(
        [text and _first_day(text, notation) for text in cells.filled.to_pylist()], "large_string"
    )


def _match(text: str) -> re.Match[str] | None:
    return next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)


def _first_day(text: str, notation: str) -> str:
    if not (period := _match(text)):
        return text
    part = period.groupdict()
    if "short_year" in part:
        return f"1 {part['name']} {part['short_year']}"
    if "quarter" in part:
        month = 3 * int(part["quarter"]) - 2
    elif notation == "year.mm" and text.endswith(".1"):
        month = 10
    else:
        month = MONTHS[part["name"].lower()] if "name" in part else int(part["month"])
    return f"{part.get('year') or part['cut_year'].ljust(4, '0')}-{month:02}-01"
