"""Diagnosing why a column of numbers or dates was read as text, and suggesting a rule."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from foldwise.core.arrays import Flags
from foldwise.core.lazy import np, pd
from foldwise.core.wording import listed
from foldwise.data.cleaning.base import RuleContext
from foldwise.data.cleaning.conversion import AMBIGUITY_FIX
from foldwise.data.cleaning.issues import ColumnIssue, inline_yaml
from foldwise.data.values.centuries import CENTURY_QUESTION
from foldwise.data.values.conventions import MARKS, ORDERS, CandidateParses
from foldwise.data.values.dates import date_parses
from foldwise.data.values.kinds import ColumnKind, column_kind
from foldwise.data.values.numbers import PLAIN, NumberTexts, matches
from foldwise.data.values.parsing import (
    MOST_UNITS,
    likely_kinds,
    notation_of,
    number_parses,
    parses_as,
    recognise,
)
from foldwise.data.values.text import TextColumn, quoted, to_flags
from foldwise.data.values.units import multipliers, scale_of

_FEW_LEVELS = 12
"""A text column with at most this many values is usable as a category, so its issue is no error."""
_MOST_LISTED = 8
"""With more unreadable values than this, the suggested rule sets `unreadable: gap` instead."""
_CHOICES_FIX = (
    "If those are lists of choices, list it in dataset.text. If they are decimals, set "
    'dataset.decimal to a comma, or give it a parse_number rule with `decimal: ","`.'
)
_CHOICE_LIST = re.compile(r"\d\d?(, ?\d\d?){2,}")


class UnreadValues:
    """Looks for numbers or dates in a column that was read as text."""

    def __init__(self, column: pd.Series, cells: TextColumn, context: RuleContext) -> None:
        self._column, self._cells, self._place = column, cells, context.place
        # Work on a copy, so that trial parses do not change what is known of the file.
        known = context.conventions
        self._conventions = replace(known, proven=set(known.proven), assumed=set(), styles={})

    def issue(self) -> ColumnIssue | None:
        """The column's issue, or None if it really is text."""
        cells, conventions = self._cells, self._conventions
        if parses := recognise(cells, conventions):
            return self._all_readable(column_kind(parses.first), parses)
        for kind in likely_kinds(cells, conventions):
            if notation_of(cells, conventions):
                return self._mostly_readable(kind, parses_as(kind, cells, conventions))
            if issue := self._numbers() if kind == "number" else self._dates():
                return issue
        return None

    def _dates(self) -> ColumnIssue | None:
        parses = parses_as("date", self._cells, self._conventions)
        unread = {order: date_parses(self._cells.filled, [order]).unread for order in ORDERS}
        issue = self._two_styles("date", parses, unread)
        return issue or self._mostly_readable("date", parses)

    def _numbers(self) -> ColumnIssue | None:
        cells, numbers = self._cells, NumberTexts(self._cells.filled)
        if any(
            _CHOICE_LIST.fullmatch(text) for text in cells.filled[:1000].drop_null().to_pylist()
        ):
            return None
        letters = (unit for unit in numbers.units if len(unit) == 1 and unit.isalpha())
        if any(cells.values.index(letter).as_py() >= 0 for letter in letters):
            return None  # A letter that also stands alone is a code, as in gates B and 12B.
        units = self._units(numbers)
        if units is None or not numbers.one_currency:
            return self._unknown_units(numbers, units)
        unread = {mark: numbers.parses([mark], units).unread for mark in MARKS}
        parses = number_parses(cells, self._conventions, units=units)
        return self._two_styles("number", parses, unread) or self._mostly_readable(
            "number", parses, units
        )

    def _units(self, numbers: NumberTexts) -> dict[str, float] | None:
        """The multiplier of each unit suffix in the column, or None if some are unknown."""
        units, bare = numbers.units, self._cells.share_of_rows(numbers.is_bare)
        scales = {unit: scale for unit in sorted(units) if (scale := scale_of(unit))}
        if bare >= 0.8 or not units:
            return scales
        if len(units) == 1 and not (scales and (bare or "%" in scales)):
            return {units[0]: 1}
        if len(units) > MOST_UNITS or not (worths := multipliers(units)):
            return None
        # Beside both grams and kilograms, a number with no unit could be either.
        return (
            None
            if bare and not scales and len(set(worths.values())) > 1
            else dict(sorted(worths.items()))
        )

    def _unknown_units(
        self, numbers: NumberTexts, known: dict[str, float] | None
    ) -> ColumnIssue | None:
        names = numbers.units if known is None else []
        names = names if numbers.one_currency else [*names, *sorted(numbers.currencies)]
        readable = ~numbers.parses(MARKS, dict.fromkeys([*numbers.units, *names], 1)).unread
        # With few values to a suffix they are more likely codes, such as 1st, 2nd and 3rd.
        enough = (readable & self._cells.is_filled).sum() >= 3 * len(names)
        # So are letters, as in 41-C, unless one of them is a usual sign for thousands or millions.
        are_letters = all(len(name) == 1 and name.isalpha() and name not in "kKM" for name in names)
        if (
            len(names) > MOST_UNITS
            or are_letters
            or not enough
            or not self._cells.nearly_all(readable)
        ):
            return None
        worths = ", ".join(
            [
                *(f"{inline_yaml(name)}: ?" for name in names),
                *(f"{inline_yaml(name)}: {worth}" for name, worth in (known or {}).items()),
            ]
        )
        advice = (
            f"Add the cleaning rule `- parse_number: {{columns: {inline_yaml([self._cells.name])}, "
            f"units: {{{worths}}}}}`, with each ? replaced by what that unit multiplies by."
        )
        problem = "holds numbers in units whose worth is not known: {example}"
        return self._issue("number", problem, {"example": listed(names)}, advice=advice)

    def _all_readable(self, kind: ColumnKind, parses: CandidateParses) -> ColumnIssue:
        if self._conventions.settle_all(self._cells, parses) is None:
            return self._ambiguity(kind, parses)
        problem = f"still holds its {kind}s as text"
        return ColumnIssue(self._cells.name, problem, {}, [self._rule(kind)], holds=kind)

    def _ambiguity(self, kind: ColumnKind, parses: CandidateParses) -> ColumnIssue:
        problem, advice = parses.question or (
            "can be read in two ways: see {example}",
            AMBIGUITY_FIX[kind],
        )
        fields = {} if parses.question else self._example(parses.differ)
        needs_key = parses.question == CENTURY_QUESTION or (
            not parses.question and set(parses.options) <= {*MARKS, *ORDERS}
        )
        if "." in parses.options and np.isnan(parses.options["."][parses.differ]).all():
            advice, needs_key = _CHOICES_FIX, False
        return ColumnIssue(
            self._cells.name, problem, fields, advice=advice, holds=kind, needs_key=needs_key
        )

    def _two_styles(
        self, kind: ColumnKind, parses: CandidateParses, unread: dict[str, Flags]
    ) -> ColumnIssue | None:
        """Detect a mix of decimal marks or date orders, or values that contradict the config."""
        allowed = self._conventions.marks() if kind == "number" else self._conventions.orders()
        if len(parses.options) < len(allowed):
            return None  # One style is far ahead, so values in the other are mere strays.
        first, second = unread.values()
        junk = first & second
        misfits = {convention: unread[convention] & ~junk for convention in allowed}
        if not all(map(np.any, misfits.values())) or not self._cells.nearly_all(~junk):
            return None
        name = self._cells.name
        if len(allowed) == 1:
            key = "dataset.decimal" if kind == "number" else "dataset.day_first"
            problem, advice = "has {example}, which does not fit " + key, f"Change or remove {key}."
            return ColumnIssue(
                name, problem, self._example(misfits[allowed[0]]), advice=advice, holds=kind
            )
        problem = f"mixes two styles of {kind}: {{example}} and {{other}}"
        fields = self._example(first & ~junk) | self._example(second & ~junk, "other")
        return ColumnIssue(name, problem, fields, advice="Write them all in one style.", holds=kind)

    def _mostly_readable(
        self, kind: ColumnKind, parses: CandidateParses, units: Mapping[str, float] = {}
    ) -> ColumnIssue | None:
        """Detect a column in which all but a few values are numbers or dates."""
        cells = self._cells
        strays = cells.filled.filter(parses.unread).to_pylist()
        readable = int(cells.is_filled.sum()) - len(strays)
        if readable < (3 * len(units) if len(units) > 1 else 2) or not cells.nearly_all(
            ~parses.unread
        ):
            return None
        if self._conventions.settle(parses) is None:
            return self._ambiguity(kind, parses)
        settings: dict[str, object] = {"units": units} if units else {}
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
        issue = self._issue(kind, problem, self._example(odd), [self._rule(kind, **settings)])
        return replace(issue, caveat="this takes such values as gaps") if strays else issue

    def _issue(
        self,
        kind: ColumnKind,
        problem: str,
        fields: Mapping[str, object],
        rules: Sequence[Mapping[str, object]] = (),
        advice: str = "",
    ) -> ColumnIssue:
        """Make an issue, marked harmless if the column has few enough values to be a category."""
        levels = int(self._cells.is_filled.sum())
        harmless = levels <= _FEW_LEVELS and len(self._column) >= 5 * levels
        return ColumnIssue(
            self._cells.name, problem, fields, rules, advice=advice, harmless=harmless, holds=kind
        )

    def _example(self, among: Flags, field: str = "example") -> dict[str, str]:
        row = among[self._cells.codes].argmax()
        return {
            field: f"{quoted(self._column.iloc[row])} on {self._place(self._column.index[row])}"
        }

    def _rule(self, kind: ColumnKind, **settings: object) -> dict[str, object]:
        return {f"parse_{kind}": {"columns": [self._cells.name], **settings}}
