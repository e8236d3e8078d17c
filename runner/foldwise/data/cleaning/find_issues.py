"""Finding the columns that were probably misread."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from foldwise.core.columns import normalise_name
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.wording import listed
from foldwise.data.cleaning.base import RuleContext
from foldwise.data.cleaning.issues import ColumnIssue, rule_line
from foldwise.data.cleaning.unread_values import UnreadValues
from foldwise.data.values.dates import parse_date
from foldwise.data.values.kinds import column_kind
from foldwise.data.values.missing_codes import could_be_code, find_missing_codes, holds_one_of
from foldwise.data.values.numbers import normalise_characters
from foldwise.data.values.text import UNCALCULATED, TextColumn, quoted

_MOST_LEVELS = 200
"""A column with more levels than this is not checked for variant spellings."""
_DATE_NAME = re.compile(
    r"(?i:(?<![a-z])(day|dob|dt|ts|born|created|updated|modified)(?![a-z])|[ _](at|on)$"
    r"|(?<!candi)(?<!man)date(?!s)|datum|fecha|birthday|timestamp)|[a-z]At$"
)
_DATE_OR_TIME_NAME = re.compile(f"{_DATE_NAME.pattern}|(?i:time$)")


class _DateNumbers(NamedTuple):
    """A way of writing dates as numbers."""

    description: str
    column_name: re.Pattern[str]
    lowest: float
    """The number of a date in about 1900."""
    latest: tuple[float, float]
    """The range in which a column's highest number must lie."""


_DATE_NUMBERS = {
    "excel": _DateNumbers(
        "a spreadsheet's serial numbers for dates", _DATE_NAME, 1_828, (25_569, 54_789)
    ),
    "%Y%m%d": _DateNumbers(
        "dates written as year, month and day", _DATE_NAME, 19_000_101, (19_000_101, 21_000_101)
    ),
    "unix": _DateNumbers("seconds since 1970", _DATE_OR_TIME_NAME, -2.1e9, (3.2e8, 2.6e9)),
    "unix_ms": _DateNumbers(
        "milliseconds since 1970", _DATE_OR_TIME_NAME, -2.1e12, (3.2e11, 2.6e12)
    ),
}
"""By `parse_date` format. The latest serial date must be from 1970 to 2050, and the latest count
since 1970 from 1980 to 2052."""


def find_issue(column: pd.Series, context: RuleContext) -> ColumnIssue | None:
    """The first thing that seems wrong with how a column was read."""
    if column_kind(column) != "text":
        return missing_code_issue(column, context) or _coded_dates(column)
    cells = TextColumn.of(column)
    return (
        _uncalculated(column, cells, context)
        or UnreadValues(column, cells, context).issue()
        or _spellings(cells)
    )


def is_suspect(name: str, ends: list[float]) -> bool:
    """A quick screen: whether a numeric column with this name and range could have any issue."""
    return any(map(could_be_code, ends)) or _DATE_OR_TIME_NAME.search(name) is not None


def missing_code_issue(column: pd.Series, context: RuleContext) -> ColumnIssue | None:
    """Detect a code for missing values, such as -999, among numbers or dates."""
    name, values = str(column.name), column.to_numpy()
    if not (codes := find_missing_codes(values, context.conventions.dataset.not_missing)):
        return None
    rows = column.index[holds_one_of(values, codes)]
    problem = "has {example} in {count:row}, first on {place}, which looks like a code for a gap"
    fields = {"example": listed(codes), "count": len(rows), "place": context.place(rows[0])}
    rule = {"replace": {"columns": [name], "old": codes}}
    gap, real = Fix.adding("dataset.missing", codes), Fix.adding("dataset.not_missing", codes)
    # Another column may have a real 99 or -1, but hardly a real -999.
    everywhere = column_kind(column) == "date" or max(map(float, codes)) <= -999
    here = "" if everywhere else f", or for this column alone add the rule `{rule_line(rule)}`"
    return ColumnIssue(
        name,
        problem,
        fields,
        [] if everywhere else [rule],
        "this takes it as a gap",
        f"Set {gap}{here}. If it is real, set {real}.",
        settings=(gap, real),
        kind="missing_code",
        missing=codes if everywhere else (),
    )


def _uncalculated(column: pd.Series, cells: TextColumn, context: RuleContext) -> ColumnIssue | None:
    if (code := cells.values.index(UNCALCULATED).as_py()) < 0:
        return None
    rows = column.index[cells.codes == code]
    problem = "has {count:formula} with no stored value, first on {place}"
    fields = {"count": len(rows), "place": context.place(rows[0])}
    advice = "Open the workbook in a spreadsheet program and save it, which stores their values."
    return ColumnIssue(
        cells.name, problem, fields, advice=advice, kind="uncalculated_formulas", holds="number"
    )


def _coded_dates(column: pd.Series) -> ColumnIssue | None:
    name = str(column.name)
    if column_kind(column) != "number" or not _DATE_OR_TIME_NAME.search(name):
        return None
    low, high = column.min(), column.max()
    for form, (what, column_name, lowest, (least, most)) in _DATE_NUMBERS.items():
        if not (column_name.search(name) and lowest <= low and least <= high <= most):
            continue
        # Durations, unlike dates, are mostly close to zero.
        is_far_from_zero = column.abs().median() > least / 4
        if is_far_from_zero and (form != "%Y%m%d" or _are_calendar_days(column)):
            rule = {"parse_date": {"columns": [name], "format": form}}
            problem = f"is read as numbers, but they look like {what}"
            return ColumnIssue(
                name, problem, {}, [rule], harmless=True, holds="date", kind="dates_as_numbers"
            )
    return None


def _are_calendar_days(column: pd.Series) -> bool:
    days = TextColumn.of(column).values.drop_null().to_pylist()
    return all(parse_date(f"{day[:4]}-{day[4:6]}-{day[6:]}", "day") for day in days)


def _spellings(cells: TextColumn) -> ColumnIssue | None:
    """Detect levels that differ only in letter case, spacing or a final full stop."""
    if len(cells.values) > _MOST_LEVELS:
        return None
    alike: dict[str, Counter[str]] = defaultdict(Counter)
    for level, count in zip(cells.values.to_pylist(), np.bincount(cells.codes), strict=False):
        if level and len(level) > 1:
            alike[normalise_name(normalise_characters(level)).rstrip(".")][level] += count
    groups = [[level for level, _ in one.most_common()] for one in alike.values() if len(one) > 1]
    if not groups:
        return None
    problem = "has both {usual} and {other}, which count as two levels"
    fields = {"usual": quoted(groups[0][0]), "other": quoted(groups[0][1])}
    rules = [
        {"replace": {"columns": [cells.name], "old": others, "new": usual}}
        for usual, *others in groups
    ]
    caveat = "this takes such spellings to be the same"
    return ColumnIssue(
        cells.name, problem, fields, rules, caveat, harmless=True, kind="similar_levels"
    )
