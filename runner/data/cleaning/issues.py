"""Columns that were probably meant otherwise than they read, and the rule that each needs."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from runner.core.arrays import Flags
from runner.core.lazy import np, pd
from runner.data.cleaning.conversion import SETTLE
from runner.data.columns import folded
from runner.data.values.conventions import MARKS, ORDERS, CandidateParses, FileConventions
from runner.data.values.dates import DATE_START, date_parses, parse_date
from runner.data.values.kinds import ColumnKind, column_kind, parses_as, recognise
from runner.data.values.numbers import NUMBER_START, PLAIN, NumberTexts, matches, standard
from runner.data.values.text import TextColumn, quoted, to_flags

_FEW_LEVELS = 12
_MOST_LEVELS = 200
_MOST_UNITS = 5
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(date|day|datum|fecha)(?![a-z]))|[a-z]Date")
_DATE_CODES = {
    "excel": (25_569, 54_789, "a spreadsheet's serial numbers for dates"),  # 1970 to 2050
    "%Y%m%d": (19_000_101, 21_000_101, "dates written as year, month and day"),
}
_MOST_LISTED = 8
_SCALES = {
    **dict.fromkeys(["k", "K"], 10**3),
    **dict.fromkeys(["M", "mn", "million"], 10**6),
    **dict.fromkeys(["B", "G", "bn", "billion"], 10**9),
    "%": 0.01,
}


@dataclass(frozen=True)
class ColumnIssue:
    column: str
    problem: str
    rule: dict[str, Any]
    """A rule that reads the column, as a config holds it."""
    guess: str = ""
    """What that rule assumes, if it may be wrong."""
    setting: str = ""
    """Advice, if a setting of `dataset` is enough."""
    harmless: bool = False
    """Whether a model can also make fair use of the column as it is."""
    kind: str = "numbers_as_text"
    """The kind of finding that it makes."""

    def __str__(self) -> str:
        fix = self.setting or f"Add the cleaning rule `- {inline_yaml(self.rule)[1:-1]}`."
        return f"Column '{self.column}' {self.problem}. {fix}"


def inline_yaml(value: Any) -> str:
    """A value as YAML on one line, in quotes only where YAML could take it for something else."""
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{inline_yaml(key)}: {inline_yaml(item)}" for key, item in value.items())
            + "}"
        )
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(inline_yaml, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[^\W\d](?:[\w ./-]*\w)?", value):
        return value
    return json.dumps(value.replace("${", "\\${"), ensure_ascii=not value.isprintable())


def find_issue(
    column: pd.Series, conventions: FileConventions, place: Callable[[int], str]
) -> ColumnIssue | None:
    if column_kind(column) != "text":
        return _coded_dates(column)
    cells = TextColumn.of(column)
    return _values_as_text(column, cells, conventions, place) or _spellings(str(column.name), cells)


def _coded_dates(column: pd.Series) -> ColumnIssue | None:
    name = str(column.name)
    if column_kind(column) != "number" or not _DATE_NAME.search(name):
        return None
    low, high = column.min(), column.max()
    for form, (least, most, what) in _DATE_CODES.items():
        if least <= low and high <= most and (form == "excel" or _are_calendar_days(column)):
            rule = _rule("date", {"columns": [name], "format": form})
            problem = f"is read as numbers, but they look like {what}"
            return ColumnIssue(name, problem, rule, harmless=True, kind="dates_as_numbers")
    return None


def _are_calendar_days(column: pd.Series) -> bool:
    days = TextColumn.of(column).values.drop_null().to_pylist()
    return all(parse_date(f"{day[:4]}-{day[4:6]}-{day[6:]}", "day") for day in days)


def _spellings(name: str, cells: TextColumn) -> ColumnIssue | None:
    """Levels that differ only in letter case, spacing or a final point."""
    if len(cells.values) > _MOST_LEVELS:
        return None
    alike: dict[str, Counter[str]] = defaultdict(Counter)
    for level, count in zip(cells.values.to_pylist(), np.bincount(cells.codes), strict=False):
        if level and len(level) > 1:
            alike[folded(standard(level)).rstrip(".")][level] += count
    for spellings in alike.values():
        if len(spellings) > 1:
            usual, *others = (level for level, _ in spellings.most_common())
            problem = f"has both {quoted(usual)} and {quoted(others[0])}, which count as two levels"
            rule = {"replace": {"columns": [name], "old": others, "new": usual}}
            guess = "this takes them to be the same"
            return ColumnIssue(name, problem, rule, guess, harmless=True, kind="similar_levels")
    return None


def _values_as_text(
    column: pd.Series, cells: TextColumn, conventions: FileConventions, place: Callable[[int], str]
) -> ColumnIssue | None:
    name = str(column.name)

    def example(values: Flags) -> str:
        row = values[cells.codes].argmax()
        return f"{quoted(column.iloc[row])} on {place(column.index[row])}"

    if parses := recognise(cells, conventions):
        kind = column_kind(next(iter(parses.options.values())))
        settings: dict[str, Any] = {"columns": [name]}
        if conventions.settle(parses) is not None:
            return ColumnIssue(name, f"still holds its {kind}s as text", _rule(kind, settings))
        guess = _guess(kind, settings, conventions, parses)
        problem = f"can be read in two ways: see {example(parses.differ)}"
        return ColumnIssue(name, problem, _rule(kind, settings), guess, SETTLE[kind])
    if cells.mostly(NUMBER_START):
        numbers = NumberTexts(cells.filled)
        if not numbers.needs_rule:
            unread = {mark: numbers.parses([mark], {}).unread for mark in MARKS}
            if issue := _conflict("number", name, unread, conventions.marks(), example):
                return issue
        scaled = len(numbers.units) > 1 or numbers.bare or numbers.units == {"%"}
        units = {unit: _SCALES.get(unit, 1) if scaled else 1 for unit in sorted(numbers.units)}
        if len(numbers.currencies) > 1:
            units |= dict.fromkeys(sorted(numbers.currencies), 1)
        parses = numbers.parses(conventions.marks(), units)
        if len(units) <= _MOST_UNITS and (
            issue := _nearly("number", name, cells, parses, units, conventions, example)
        ):
            return issue
    if cells.mostly(DATE_START):
        unread = {order: date_parses(cells.filled, [order]).unread for order in ORDERS}
        return _conflict("date", name, unread, conventions.orders(), example) or _nearly(
            "date", name, cells, parses_as("date", cells, conventions), {}, conventions, example
        )
    return None


def _conflict(
    kind: ColumnKind,
    name: str,
    unread: dict[str, Flags],
    allowed: tuple[str, ...],
    example: Callable[[Flags], str],
) -> ColumnIssue | None:
    """A doubt, if each value can be read by some convention but no allowed one reads them all."""
    first, second = unread.values()
    if (first & second).any() or not all(unread[convention].any() for convention in allowed):
        return None
    key = "dataset.decimal" if kind == "number" else "dataset.day_first"
    rule = _rule(kind, {"columns": [name], "unreadable": "gap"})
    guess = f"{kind}s in the other style become gaps"
    if len(allowed) == 1:
        problem = f"has {example(unread[allowed[0]])}, which does not fit {key}"
        return ColumnIssue(name, problem, rule, guess, f"Change or remove {key}.")
    problem = f"mixes two styles of {kind}: {example(first)} and {example(second)}"
    return ColumnIssue(name, problem, rule, guess, "Write them all in one style.")


def _nearly(
    kind: ColumnKind,
    name: str,
    cells: TextColumn,
    parses: CandidateParses,
    units: dict[str, float],
    conventions: FileConventions,
    example: Callable[[Flags], str],
) -> ColumnIssue | None:
    """A doubt, if all but a few of the distinct values can be read."""
    filled = to_flags(cells.filled.is_valid())
    strays = cells.filled.filter(parses.unread).to_pylist()
    readable = int(filled.sum()) - len(strays)
    few = max(len(strays), 1) < readable and len(strays) <= max(3, readable // 4)
    if not few or (len(units) > 1 and readable < 3 * len(units)):
        return None
    settings: dict[str, Any] = {"columns": [name]} | ({"units": units} if units else {})
    guesses = []
    if len(units) > 1 or set(units.values()) - {1}:
        guesses.append("the units are a guess")
    if conventions.settle(parses) is None:
        guesses.append(_guess(kind, settings, conventions, parses))
    if strays:
        settings |= {"missing": strays} if len(strays) <= _MOST_LISTED else {"unreadable": "gap"}
        problem = f"holds {kind}s, but also {example(parses.unread)}"
    else:
        odd = filled & ~to_flags(matches(cells.filled, PLAIN))
        if not odd.any():
            return None
        problem = f"holds numbers written as text, such as {example(odd)}"
    levels = int(filled.sum())
    harmless = levels <= _FEW_LEVELS and len(cells.codes) >= 5 * levels
    return ColumnIssue(name, problem, _rule(kind, settings), "; ".join(guesses), harmless=harmless)


def _guess(
    kind: ColumnKind,
    settings: dict[str, Any],
    conventions: FileConventions,
    parses: CandidateParses,
) -> str:
    """Add the likelier convention to a rule's settings, and say that it is a guess."""
    key, value = (
        ("day_first", True) if kind == "date" else ("decimal", ".,"[conventions.semicolons])
    )
    if forms := [name for name in parses.options if "%" in name]:
        key, value = "format", forms[0]
    settings[key] = value
    return f"{key} is a guess, since the file can be read either way"


def _rule(kind: ColumnKind, settings: dict[str, Any]) -> dict[str, Any]:
    return {f"parse_{kind}": settings}
