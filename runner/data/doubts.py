"""Columns of text that were probably meant as numbers or dates, and the rule that each needs."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from runner.arrays import Flags
from runner.data.cells import Cells, flags, shown
from runner.data.conversion import SETTLE
from runner.data.dates import DATE_START
from runner.data.kinds import Kind, kind_of, readings_as, recognise
from runner.data.numerals import NUMBER_START, PLAIN, Numerals, matches
from runner.data.readings import Habits, Readings
from runner.lazy import pd

_FEW_LEVELS = 12
_MOST_UNITS = 5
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
    """Whether the column has so few values that it also works as levels."""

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
        return None
    name, cells = str(column.name), Cells.of(column)

    def example(values: Flags) -> str:
        row = values[cells.codes].argmax()
        return f"{shown(column.iloc[row])} on {place(column.index[row])}"

    if readings := recognise(cells, habits):
        kind = kind_of(next(iter(readings.options.values())))
        settings: dict[str, Any] = {"columns": [name]}
        if habits.settle(readings) is not None:
            return Doubt(name, f"still holds its {kind}s as text", _rule(kind, settings))
        guess = _guess(kind, settings, habits)
        problem = f"can be read in two ways: see {example(readings.differ)}"
        return Doubt(name, problem, _rule(kind, settings), guess, SETTLE[kind])
    if cells.mostly(NUMBER_START):
        numerals = Numerals(cells.filled)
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
        return _nearly("date", name, cells, readings_as("date", cells, habits), {}, habits, example)
    return None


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
        guesses.append(_guess(kind, settings, habits))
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


def _guess(kind: Kind, settings: dict[str, Any], habits: Habits) -> str:
    """Add the likelier convention to a rule's settings, and say that it is a guess."""
    key, value = ("day_first", True) if kind == "date" else ("decimal", ".,"[habits.semicolons])
    settings[key] = value
    return f"{key} is a guess, since the file can be read either way"


def _rule(kind: Kind, settings: dict[str, Any]) -> dict[str, Any]:
    return {f"parse_{kind}": settings}
