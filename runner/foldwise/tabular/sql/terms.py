"""Levels and terms in SQL, and their weighted sums."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, pd
from foldwise.core.sql.values import Operand, Query, Sql, total
from foldwise.data.sql.values import finite_numbers, seconds
from foldwise.tabular.design.encoded import UNSEEN
from foldwise.tabular.features.columns import GAP_LEVEL


@dataclass(frozen=True)
class SqlLevels:
    """A text column as each row's position in `levels`, or `UNSEEN`."""

    codes: Sql
    levels: Sequence[str]

    @classmethod
    def of(cls, column: Sql, levels: Sequence[str], name: str) -> SqlLevels:
        """Match `column` to `levels`, ignoring letter case where that leaves only one."""
        known = {level: code for code, level in enumerate(levels) if level != GAP_LEVEL}
        gap = levels.index(GAP_LEVEL) if GAP_LEVEL in levels else UNSEEN
        column = column.named(name)
        if column.kind == "text":
            codes = _text_codes(column.filled(GAP_LEVEL), known | {GAP_LEVEL: gap}, name)
            numbers = finite_numbers(known)
            unseen = f"{max(numbers) + 1:.0f}" if numbers else "never seen"
            column.suggest([*(level.upper() for level in list(known)[:1]), unseen])
            column.suggest(known, are_usual=True)
        else:
            by_value = {_value(level, column.kind): code for level, code in known.items()}
            column.suggest([max(by_value, default=0) + 1])
            column.suggest(by_value, are_usual=True)
            found = column.query.case(by_value.items(), UNSEEN, column)
            codes = found if gap == UNSEEN else column.is_gap().where(gap, found)
        return cls(codes.named(f"{name} level"), levels)

    def lookup(self, values: Mapping[int, Operand], otherwise: Operand) -> Sql:
        """The entry of `values` for each row's code."""
        labels = [self.levels[code] if code >= 0 else "unseen" for code in values]
        return self.codes.query.case(values.items(), otherwise, self.codes, labels)

    def indicator(self, code: int, unseen: float = 0) -> Indicator:
        """1 for the level `code`, `unseen` for a level that training lacked, and otherwise 0."""
        value = self.lookup({code: 1.0} | ({UNSEEN: unseen} if unseen else {}), 0.0)
        return Indicator(**vars(value), column=self, code=code, unseen=unseen)


def _value(level: str, kind: str) -> float:
    return seconds(pd.Timestamp(level).to_datetime64()) if kind == "date" else float(level)


def _text_codes(text: Sql, codes: Mapping[str, int], name: str) -> Sql:
    query, spellings = text.query, Counter(level.casefold() for level in codes)
    exact: dict[str, int] = {}
    lowered: dict[str, int] = {}
    for level, code in codes.items():
        if spellings[level.casefold()] > 1 or not level.isascii():
            exact[level] = code
        if spellings[level.casefold()] == 1 and code != UNSEEN:
            # Some engines change the case of the letters A to Z only.
            forms = (form.encode().lower().decode() for form in (level, level.upper()))
            lowered |= dict.fromkeys([level.lower(), *forms], code)
    # A database may hold codes as doubles, and SQLite holds true and false as 1 and 0.
    others = {f"{level}.0": code for level, code in codes.items() if level.lstrip("-").isdigit()}
    if query.dialect.name == "sqlite" and spellings.keys() <= {"true", "false", GAP_LEVEL}:
        others = {str(int(own == "true")): c for own, c in lowered.items() if own != GAP_LEVEL}
    lowered |= {form: code for form, code in others.items() if form not in lowered}
    found = query.case(lowered.items(), UNSEEN, text.call("LOWER(_0)").named(f"{name} lower"))
    return query.case(exact.items(), found, text) if exact else found


@dataclass(frozen=True, eq=False, kw_only=True)
class Indicator(Sql):
    """A one-hot term. Sums and trees read its column's codes instead, which is far shorter."""

    column: SqlLevels
    code: int
    unseen: float


SqlColumn: TypeAlias = "Sql | list[Sql]"
"""A column between two transforms: a number or text for each row, or the terms of one feature."""


def as_terms(column: SqlColumn) -> list[Sql]:
    return column if isinstance(column, list) else [column]


@dataclass(frozen=True)
class SqlRows:
    """The rows that a model predicts, as SQL."""

    query: Query
    terms: list[Sql]
    """In the order of the design that was fitted."""
    levels: Mapping[int, SqlLevels] = field(default_factory=dict)
    """The text columns that have a term for every level, by the position of the first."""

    def with_terms(self, changed: Mapping[int, Sql]) -> SqlRows:
        return replace(self, terms=[changed.get(at, term) for at, term in enumerate(self.terms)])

    def linear(self, coefficients: Floats, more: Sequence[Sql] = ()) -> Sql:
        """The intercept, which is first in `coefficients`, plus the weighted terms and `more`."""
        intercept, *slopes = np.asarray(coefficients, float).tolist()
        parts: list[Operand] = [intercept] if intercept else []
        effects: dict[str, tuple[SqlLevels, dict[int, float]]] = {}
        for term, slope in zip(self.terms, slopes, strict=True):
            if slope and isinstance(term, Indicator):
                _, own = effects.setdefault(term.column.codes.text, (term.column, {}))
                own[term.code] = slope
                own[UNSEEN] = own.pop(UNSEEN, 0.0) + slope * term.unseen
            elif slope:
                parts.append(slope * term)
        for column, own in effects.values():
            parts.append(column.lookup({code: value for code, value in own.items() if value}, 0.0))
        return total(self.query, [*parts, *more], "score").named("score")
