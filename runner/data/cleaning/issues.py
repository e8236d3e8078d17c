"""Columns that were probably meant otherwise than they read, and the rule that each needs."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from runner.core.arrays import Flags
from runner.core.lazy import np, pd
from runner.core.messages import Finding
from runner.data.cleaning.base import RuleContext
from runner.data.cleaning.conversion import AMBIGUITY_FIX
from runner.data.columns import folded
from runner.data.values.conventions import MARKS, ORDERS, CandidateParses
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
    """A column that was probably meant otherwise than it reads."""

    column: str
    problem: str
    """A template for what is wrong, as it follows the column's name."""
    fields: Mapping[str, object]
    """The fields of that template."""
    rule: Mapping[str, object]
    """A rule that reads the column, as a config holds it."""
    guess: str = ""
    """What that rule assumes, if it may be wrong."""
    setting: str = ""
    """Advice, if a setting of `dataset` is enough."""
    harmless: bool = False
    """Whether a model can also make fair use of the column as it is."""
    kind: str = "numbers_as_text"
    """The kind of finding that it makes."""

    def finding(self, ending: str = "", **fields: object) -> Finding:
        """The problem and its fix, followed by the template `ending`."""
        fix = self.setting or f"Add the cleaning rule `- {inline_yaml(self.rule)[1:-1]}`."
        template = "Column '{column}' " + self.problem + ". {fix}" + ending
        return Finding(self.kind, template, column=self.column, fix=fix, **self.fields, **fields)


def inline_yaml(value: object) -> str:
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


def find_issue(column: pd.Series, context: RuleContext) -> ColumnIssue | None:
    """The first thing that seems wrong with how a column was read."""
    if column_kind(column) != "text":
        return _coded_dates(column)
    text = _TextCheck(column, context)
    return text.unread_values() or _spellings(text.name, text.cells)


def _coded_dates(column: pd.Series) -> ColumnIssue | None:
    name = str(column.name)
    if column_kind(column) != "number" or not _DATE_NAME.search(name):
        return None
    low, high = column.min(), column.max()
    for form, (least, most, what) in _DATE_CODES.items():
        if least <= low and high <= most and (form == "excel" or _are_calendar_days(column)):
            rule = {"parse_date": {"columns": [name], "format": form}}
            problem = f"is read as numbers, but they look like {what}"
            return ColumnIssue(name, problem, {}, rule, harmless=True, kind="dates_as_numbers")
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
            problem = "has both {usual} and {other}, which count as two levels"
            fields = {"usual": quoted(usual), "other": quoted(others[0])}
            rule = {"replace": {"columns": [name], "old": others, "new": usual}}
            guess = "this takes them to be the same"
            return ColumnIssue(
                name, problem, fields, rule, guess, harmless=True, kind="similar_levels"
            )
    return None


class _TextCheck:
    """Looks for numbers or dates in a column that was read as text."""

    def __init__(self, column: pd.Series, context: RuleContext) -> None:
        self.name, self.cells = str(column.name), TextColumn.of(column)
        self._column, self._place, self._conventions = column, context.place, context.conventions

    def unread_values(self) -> ColumnIssue | None:
        cells, conventions = self.cells, self._conventions
        if parses := recognise(cells, conventions):
            return self._all_readable(column_kind(parses.first), parses)
        issue = self._numbers() if cells.mostly(NUMBER_START) else None
        if issue is None and cells.mostly(DATE_START):
            unread = {order: date_parses(cells.filled, [order]).unread for order in ORDERS}
            issue = self._two_styles("date", unread, conventions.orders())
            return issue or self._mostly_readable("date", parses_as("date", cells, conventions), {})
        return issue

    def _numbers(self) -> ColumnIssue | None:
        numbers, marks = NumberTexts(self.cells.filled), self._conventions.marks()
        if not numbers.needs_rule:
            unread = {mark: numbers.parses([mark], {}).unread for mark in MARKS}
            if issue := self._two_styles("number", unread, marks):
                return issue
        scaled = len(numbers.units) > 1 or numbers.bare or numbers.units == {"%"}
        units = {unit: _SCALES.get(unit, 1) if scaled else 1 for unit in sorted(numbers.units)}
        if len(numbers.currencies) > 1:
            units |= dict.fromkeys(sorted(numbers.currencies), 1)
        if len(units) > _MOST_UNITS:
            return None
        return self._mostly_readable("number", numbers.parses(marks, units), units)

    def _all_readable(self, kind: ColumnKind, parses: CandidateParses) -> ColumnIssue:
        if self._conventions.settle(parses) is not None:
            return ColumnIssue(self.name, f"still holds its {kind}s as text", {}, self._rule(kind))
        style, guess = self._likelier_style(kind, parses)
        problem, fields = "can be read in two ways: see {example}", self._example(parses.differ)
        rule = self._rule(kind, **style)
        return ColumnIssue(self.name, problem, fields, rule, guess, AMBIGUITY_FIX[kind])

    def _two_styles(
        self, kind: ColumnKind, unread: dict[str, Flags], allowed: tuple[str, ...]
    ) -> ColumnIssue | None:
        """An issue if some convention reads each value, but no allowed one reads them all."""
        first, second = unread.values()
        if (first & second).any() or not all(unread[convention].any() for convention in allowed):
            return None
        if len(allowed) == 1:
            key = "dataset.decimal" if kind == "number" else "dataset.day_first"
            problem, fix = "has {example}, which does not fit " + key, f"Change or remove {key}."
            fields = self._example(unread[allowed[0]])
        else:
            problem = f"mixes two styles of {kind}: {{example}} and {{other}}"
            fix = "Write them all in one style."
            fields = self._example(first) | self._example(second, "other")
        rule, guess = self._rule(kind, unreadable="gap"), f"{kind}s in the other style become gaps"
        return ColumnIssue(self.name, problem, fields, rule, guess, fix)

    def _mostly_readable(
        self, kind: ColumnKind, parses: CandidateParses, units: dict[str, float]
    ) -> ColumnIssue | None:
        """An issue if all but a few of the distinct values can be read."""
        cells = self.cells
        strays, levels = cells.filled.filter(parses.unread).to_pylist(), int(cells.is_filled.sum())
        readable = levels - len(strays)
        few = max(len(strays), 1) < readable and len(strays) <= max(3, readable // 4)
        if not few or (len(units) > 1 and readable < 3 * len(units)):
            return None
        settings: dict[str, object] = {"units": units} if units else {}
        guesses = ["the units are a guess"] if len(units) > 1 or set(units.values()) - {1} else []
        if self._conventions.settle(parses) is None:
            style, guess = self._likelier_style(kind, parses)
            settings, guesses = settings | style, [*guesses, guess]
        if strays:
            settings |= (
                {"missing": strays} if len(strays) <= _MOST_LISTED else {"unreadable": "gap"}
            )
            problem, odd = f"holds {kind}s, but also {{example}}", parses.unread
        else:
            problem = "holds numbers written as text, such as {example}"
            odd = cells.is_filled & ~to_flags(matches(cells.filled, PLAIN))
        if not odd.any():
            return None
        harmless = levels <= _FEW_LEVELS and len(cells.codes) >= 5 * levels
        rule, guess = self._rule(kind, **settings), "; ".join(guesses)
        return ColumnIssue(self.name, problem, self._example(odd), rule, guess, harmless=harmless)

    def _likelier_style(
        self, kind: ColumnKind, parses: CandidateParses
    ) -> tuple[dict[str, object], str]:
        """The setting of a parse rule that picks the likelier convention, and a warning of it."""
        mark = "," if self._conventions.semicolons else "."
        key, value = ("day_first", True) if kind == "date" else ("decimal", mark)
        if forms := [name for name in parses.options if "%" in name]:
            key, value = "format", forms[0]
        return {key: value}, f"{key} is a guess, since the file can be read either way"

    def _example(self, among: Flags, field: str = "example") -> dict[str, str]:
        row = among[self.cells.codes].argmax()
        return {
            field: f"{quoted(self._column.iloc[row])} on {self._place(self._column.index[row])}"
        }

    def _rule(self, kind: ColumnKind, **settings: object) -> dict[str, object]:
        return {f"parse_{kind}": {"columns": [self.name], **settings}}
