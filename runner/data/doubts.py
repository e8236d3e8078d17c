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
from runner.data.cells import Cells, flags, shown
from runner.data.columns import folded
from runner.data.conversion import SETTLE
from runner.data.dates import DATE_START, date_readings, parse_date
from runner.data.kinds import Kind, kind_of, readings_as, recognise
from runner.data.numerals import NUMBER_START, PLAIN, Numerals, matches, standard
from runner.data.readings import MARKS, ORDERS, Habits, Readings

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
class Doubt:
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
        fix = self.setting or f"Add the cleaning rule `- {flow(self.rule)[1:-1]}`."
        return f"Column '{self.column}' {self.problem}. {fix}"


def flow(value: Any) -> str:
    """A value as YAML on one line, in quotes only where YAML could take it for something else."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[^\W\d](?:[\w ./-]*\w)?", value):
        return value
    return json.dumps(value.replace("${", "\\${"), ensure_ascii=not value.isprintable())


def find_doubt(column: pd.Series, habits: Habits, place: Callable[[int], str]) -> Doubt | None:
    if kind_of(column) != "text":
        return _coded_dates(column)
    cells = Cells.of(column)
    return _values_as_text(column, cells, habits, place) or _spellings(str(column.name), cells)


def _coded_dates(column: pd.Series) -> Doubt | None:
    name = str(column.name)
    if kind_of(column) != "number" or not _DATE_NAME.search(name):
        return None
    low, high = column.min(), column.max()
    for form, (least, most, what) in _DATE_CODES.items():
        if least <= low and high <= most and (form == "excel" or _are_calendar_days(column)):
            rule = _rule("date", {"columns": [name], "format": form})
            problem = f"is read as numbers, but they look like {what}"
            return Doubt(name, problem, rule, harmless=True, kind="dates_as_numbers")
    return None


def _are_calendar_days(column: pd.Series) -> bool:
    days = Cells.of(column).values.drop_null().to_pylist()
    return all(parse_date(f"{day[:4]}-{day[4:6]}-{day[6:]}", "day") for day in days)


def _spellings(name: str, cells: Cells) -> Doubt | None:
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
            problem = f"has both {shown(usual)} and {shown(others[0])}, which count as two levels"
            rule = {"replace": {"columns": [name], "old": others, "new": usual}}
            guess = "this takes them to be the same"
            return Doubt(name, problem, rule, guess, harmless=True, kind="similar_levels")
    return None


def _values_as_text(
    column: pd.Series, cells: Cells, habits: Habits, place: Callable[[int], str]
) -> Doubt | None:
    name = str(column.name)

    def example(values: Flags) -> str:
        row = values[cells.codes].argmax()
        return f"{shown(column.iloc[row])} on {place(column.index[row])}"

    if readings := recognise(cells, habits):
        kind = kind_of(next(iter(readings.options.values())))
        settings: dict[str, Any] = {"columns": [name]}
        if habits.settle(readings) is not None:
            return Doubt(name, f"still holds its {kind}s as text", _rule(kind, settings))
        guess = _guess(kind, settings, habits, readings)
        problem = f"can be read in two ways: see {example(readings.differ)}"
        return Doubt(name, problem, _rule(kind, settings), guess, SETTLE[kind])
    if cells.mostly(NUMBER_START):
        numerals = Numerals(cells.filled)
        if not numerals.needs_rule:
            unread = {mark: numerals.readings([mark], {}).unread for mark in MARKS}
            if doubt := _conflict("number", name, unread, habits.marks(), example):
                return doubt
        scaled = len(numerals.units) > 1 or numerals.bare or numerals.units == {"%"}
        units = {unit: _SCALES.get(unit, 1) if scaled else 1 for unit in sorted(numerals.units)}
        if len(numerals.currencies) > 1:
            units |= dict.fromkeys(sorted(numerals.currencies), 1)
        readings = numerals.readings(habits.marks(), units)
        if len(units) <= _MOST_UNITS and (
            doubt := _nearly("number", name, cells, readings, units, habits, example)
        ):
            return doubt
    if cells.mostly(DATE_START):
        unread = {order: date_readings(cells.filled, [order]).unread for order in ORDERS}
        return _conflict("date", name, unread, habits.orders(), example) or _nearly(
            "date", name, cells, readings_as("date", cells, habits), {}, habits, example
        )
    return None


def _conflict(
    kind: Kind,
    name: str,
    unread: dict[str, Flags],
    allowed: tuple[str, ...],
    example: Callable[[Flags], str],
) -> Doubt | None:
    """A doubt, if each value can be read by some convention but no allowed one reads them all."""
    first, second = unread.values()
    if (first & second).any() or not all(unread[convention].any() for convention in allowed):
        return None
    key = "dataset.decimal" if kind == "number" else "dataset.day_first"
    rule = _rule(kind, {"columns": [name], "unreadable": "gap"})
    guess = f"{kind}s in the other style become gaps"
    if len(allowed) == 1:
        problem = f"has {example(unread[allowed[0]])}, which does not fit {key}"
        return Doubt(name, problem, rule, guess, f"Change or remove {key}.")
    problem = f"mixes two styles of {kind}: {example(first)} and {example(second)}"
    return Doubt(name, problem, rule, guess, "Write them all in one style.")


def _nearly(
    kind: Kind,
    name: str,
    cells: Cells,
    readings: Readings,
    units: dict[str, float],
    habits: Habits,
    example: Callable[[Flags], str],
) -> Doubt | None:
    """A doubt, if all but a few of the distinct values can be read."""
    filled = flags(cells.filled.is_valid())
    strays = cells.filled.filter(readings.unread).to_pylist()
    readable = int(filled.sum()) - len(strays)
    few = max(len(strays), 1) < readable and len(strays) <= max(3, readable // 4)
    if not few or (len(units) > 1 and readable < 3 * len(units)):
        return None
    settings: dict[str, Any] = {"columns": [name]} | ({"units": units} if units else {})
    guesses = []
    if len(units) > 1 or set(units.values()) - {1}:
        guesses.append("the units are a guess")
    if habits.settle(readings) is None:
        guesses.append(_guess(kind, settings, habits, readings))
    if strays:
        settings |= {"missing": strays} if len(strays) <= _MOST_LISTED else {"unreadable": "gap"}
        problem = f"holds {kind}s, but also {example(readings.unread)}"
    else:
        odd = filled & ~flags(matches(cells.filled, PLAIN))
        if not odd.any():
            return None
        problem = f"holds numbers written as text, such as {example(odd)}"
    levels = int(filled.sum())
    harmless = levels <= _FEW_LEVELS and len(cells.codes) >= 5 * levels
    return Doubt(name, problem, _rule(kind, settings), "; ".join(guesses), harmless=harmless)


def _guess(kind: Kind, settings: dict[str, Any], habits: Habits, readings: Readings) -> str:
    """Add the likelier convention to a rule's settings, and say that it is a guess."""
    key, value = ("day_first", True) if kind == "date" else ("decimal", ".,"[habits.semicolons])
    if forms := [name for name in readings.options if "%" in name]:
        key, value = "format", forms[0]
    settings[key] = value
    return f"{key} is a guess, since the file can be read either way"


def _rule(kind: Kind, settings: dict[str, Any]) -> dict[str, Any]:
    return {f"parse_{kind}": settings}
