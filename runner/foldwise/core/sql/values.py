"""SQL expressions that are built with Python's operators."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from foldwise.core.sql.dialects import Dialect

Kind: TypeAlias = Literal["number", "text", "date", "condition"]
"""A date is held as seconds since 1970. A condition that is NULL counts as false."""
Operand: TypeAlias = "Sql | float | str | None"
"""A Python `int` becomes an integer, which suits codes. All other numbers are doubles."""

_OR, _AND, _TEST, _SUM, _PRODUCT, _ATOM = range(6)
_DEEPEST = 8
"""A deeper operand gets a column of its own, since SQLite's parser holds only 100 open tokens."""


@dataclass(eq=False)
class Step:
    """A stage of the query. It takes a CTE for each layer of columns that depend on one another."""

    name: str
    join: Sql | None = None
    """A JOIN clause for the rows that enter it."""
    is_grouped: bool = False
    """Whether its columns are aggregates, over the rows that agree in all other columns."""


@dataclass(frozen=True, eq=False)
class Column:
    """A value that is computed once, in a CTE, and then read by its name."""

    name: str
    value: Sql
    step: Step
    layer: int


class Query:
    """What the expressions of one query share."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.steps = [Step("raw")]
        self.columns: dict[str, Column] = {}
        self.tables: dict[str, str] = {}
        """CTEs of constants, by their name and column list."""
        self.requirements: list[Sql] = []
        """A row gets no prediction unless all these conditions hold."""
        self.order: Sql | None = None
        self.examples: defaultdict[tuple[str, Kind], dict[float | str, None]] = defaultdict(dict)
        """For each input and kind, values that reach the query's branches."""
        self.usual: defaultdict[tuple[str, Kind], dict[float | str, None]] = defaultdict(dict)
        """Those of them that most rows have, such as the known levels."""
        self.accepted: dict[str, Callable[[str], object]] = {}
        self._by_text: dict[str, Column] = {}

    def begin(self, name: str, join: Sql | None = None, is_grouped: bool = False) -> None:
        """Put the columns that are named from now on in a new step."""
        self.steps.append(Step(name, join, is_grouped))

    def input(self, name: str, kind: Kind) -> Sql:
        # SQLite would take a bare quoted name for text, if the table had no such column.
        text = f"input.{self.dialect.identifier(name)}"
        return Sql(self, text, kind, inputs=frozenset([name]))

    def value(self, value: Operand, is_typed: bool = True) -> Sql:
        """`value` as SQL. Unless `is_typed`, a number takes its type from the operand beside it."""
        if isinstance(value, Sql):
            return value
        if isinstance(value, str):
            return Sql(self, self.dialect.string(value), "text")
        if value is None or value != value:
            return Sql(self, "NULL")
        if isinstance(value, int):
            return Sql(self, str(value), precedence=_SUM if value < 0 else _ATOM)
        text = self.dialect.number(value, self.dialect.double if is_typed else "")
        return Sql(self, text, precedence=_SUM if text.startswith("-") else _ATOM)

    def of(
        self, text: str, parts: Iterable[Sql], kind: Kind = "number", precedence: int = _ATOM
    ) -> Sql:
        """The expression `text`, into which `parts` have been written."""
        parts = list(parts)
        reads = frozenset[Column]().union(*(part.reads for part in parts))
        inputs = frozenset[str]().union(*(part.inputs for part in parts))
        depth = 1 + max((part.depth for part in parts), default=0)
        return Sql(self, text, kind, precedence, depth, reads, inputs)

    def case(
        self,
        branches: Iterable[tuple[Operand, Operand]],
        otherwise: Operand = None,
        subject: Sql | None = None,
        labels: Sequence[str] = (),
    ) -> Sql:
        """The result of the first branch whose test holds, or equals `subject` if there is one.

        `labels` are comments, one for each branch.
        """
        pairs = [
            (self.value(test, False).shallow(), self.value(result).shallow())
            for test, result in branches
        ]
        last = self.value(otherwise).shallow()
        if not pairs:
            return last
        notes = [f" /* {plain(label)} */" for label in labels] or [""] * len(pairs)
        lines = [f"WHEN {a.text}{n} THEN {b.text}" for (a, b), n in zip(pairs, notes, strict=True)]
        lines += [] if last.text == "NULL" else [f"ELSE {last.text}"]
        subjects = [] if subject is None else [subject.named()]
        head = " ".join(["CASE", *(own.text for own in subjects)])
        text = f"{head} {' '.join(lines)} END"
        if "\n" in text or (len(pairs) > 1 and len(text) > 80):
            text = head + indented("".join(f"\n{line}" for line in lines)) + "\nEND"
        results = [result for _, result in pairs]
        kind = next((own for own in (*results, last) if own.text != "NULL"), last).kind
        return self.of(text, [*subjects, *(test for test, _ in pairs), *results, last], kind)

    def usable(self) -> Sql:
        """Whether a row meets all the requirements so far, of which there must be some."""
        return all_of(self, list({own.text: own for own in self.requirements}.values())).named(
            "is usable"
        )

    def column(self, label: str, value: Sql) -> Column:
        """The column that holds `value`. A new one is named after `label`."""
        if value.text not in self._by_text:
            stem = re.sub(r"[^a-z0-9]+", "_", label.lower()).strip("_")[:40] or "value"
            name, number = stem, 1
            while name in self.columns:
                name = f"{stem}_{(number := number + 1)}"
            step = self.steps[-1]
            layer = 1 + max((own.layer for own in value.reads if own.step is step), default=0)
            self.columns[name] = self._by_text[value.text] = Column(name, value, step, layer)
        return self._by_text[value.text]


@dataclass(frozen=True, eq=False)
class Sql:
    """One value for each row, as SQL. Arithmetic, comparisons, `&`, `|` and `~` give more SQL."""

    query: Query = field(repr=False)
    text: str
    kind: Kind = "number"
    precedence: int = _ATOM
    depth: int = 0
    reads: frozenset[Column] = field(default=frozenset(), repr=False)
    """The columns that `text` names."""
    inputs: frozenset[str] = frozenset()
    """The columns of `input` that it is computed from."""

    __array_ufunc__ = None  # A NumPy scalar on the left then defers to the operators here.

    def named(self, label: str = "") -> Sql:
        """The same value in a column, so that using it twice does not compute it twice."""
        if not self.depth and (self.reads or not self.inputs):
            return self
        stem = f"{min(self.inputs)} part" if len(self.inputs) == 1 else "part"
        column = self.query.column(label or stem, self)
        text, reads = f'"{column.name}"', frozenset([column])
        return Sql(self.query, text, self.kind, reads=reads, inputs=self.inputs)

    def shallow(self) -> Sql:
        return self.named() if self.depth > _DEEPEST else self

    def as_kind(self, kind: Kind) -> Sql:
        return replace(self, kind=kind)

    def call(self, function: str, *others: Operand, kind: Kind | None = None) -> Sql:
        """Call `function`, as `Dialect.template` takes it, on this value and `others`."""
        template = self.query.dialect.template(function)
        parts = [self.query.value(own, False).shallow() for own in (self, *others)]
        for at, part in enumerate(parts):
            if part.depth and template.count(f"{{{at}}}") > 1:
                parts[at] = part.named()
        text = template.format(*(part.text for part in parts))
        return self.query.of(text, parts, kind or self.kind)

    def suggest(self, examples: Iterable[float | str], are_usual: bool = False) -> None:
        """Ask that the export's check try these values in the inputs that this is computed from."""
        tried = dict.fromkeys(examples)
        for name in self.inputs:
            self.query.examples[name, self.kind] |= tried
            self.query.usual[name, self.kind] |= tried if are_usual else {}

    def accepts(self, test: Callable[[str], object]) -> None:
        """Keep text that fails `test` out of the export's check, since `predict` refuses it."""
        self.query.accepted |= dict.fromkeys(self.inputs, test)

    def required(self) -> None:
        """Give no prediction for a row in which this condition does not hold."""
        self.query.requirements.append(self)

    def where(self, then: Operand, otherwise: Operand = None) -> Sql:
        """`then` where this condition holds, and elsewhere `otherwise`."""
        return self.query.case([(self, then)], otherwise)

    def filled(self, value: Operand) -> Sql:
        return self.call("COALESCE(_0, _1)", value)

    def is_gap(self) -> Sql:
        return self._operator("IS", None, _TEST, "condition")

    def is_known(self) -> Sql:
        return self._operator("IS NOT", None, _TEST, "condition")

    def equals(self, other: Operand) -> Sql:
        return self._operator("=", other, _TEST, "condition")

    def like(self, pattern: str) -> Sql:
        return self._operator("LIKE", pattern, _TEST, "condition")

    def is_in(self, values: Iterable[float | str]) -> Sql:
        items = [self.query.value(value, False).text for value in values]
        own = self.named()
        return self.query.of(
            self.query.dialect.membership(own.text, items), [own], "condition", _TEST
        )

    def without(self, values: Sequence[float | str]) -> Sql:
        """The value, with a gap in place of each of `values`."""
        own = self.named() if values and self.depth else self
        return own.is_in(values).where(None, own) if values else self

    def joined(self, other: Operand) -> Sql:
        return self._operator("||", other, _PRODUCT, "text")

    def bracketed(self, precedence: int = _ATOM) -> str:
        """The text, in brackets if an operator of `precedence` would otherwise split it."""
        return self.text if self.precedence >= precedence else f"({self.text})"

    def _operator(self, sign: str, other: Operand, precedence: int, kind: Kind = "number") -> Sql:
        left, right = self.shallow(), self.query.value(other, False).shallow()
        # Comparisons do not chain, and the rest group from the left.
        first = left.bracketed(precedence + (precedence == _TEST))
        text = f"{first} {sign} {right.bracketed(precedence + 1)}"
        return self.query.of(text, [left, right], kind, precedence)

    def __add__(self, other: Operand) -> Sql:
        if isinstance(other, int | float) and other <= 0:
            return self - abs(other)
        return self._operator("+", other, _SUM)

    def __sub__(self, other: Operand) -> Sql:
        if isinstance(other, int | float) and other <= 0:
            return self + abs(other) if other else self
        return self._operator("-", other, _SUM)

    def __mul__(self, other: Operand) -> Sql:
        return self if other == 1 else self._operator("*", other, _PRODUCT)

    def __truediv__(self, other: Operand) -> Sql:
        # SQLite and PostgreSQL would round the quotient of two integers.
        divisor = float(other) if isinstance(other, int) else other
        return self if other == 1 else self._operator("/", divisor, _PRODUCT)

    def __radd__(self, other: float) -> Sql:
        return self.query.value(other, False) + self if other else self

    def __rsub__(self, other: float) -> Sql:
        return self.query.value(other, False) - self

    def __rmul__(self, other: float) -> Sql:
        if other == 1:
            return self
        return replace(self.query.value(other, False), precedence=_ATOM) * self

    def __rtruediv__(self, other: float) -> Sql:
        return self.query.value(float(other), False) / self

    def __neg__(self) -> Sql:
        own = self.shallow()
        return self.query.of(f"-{own.bracketed()}", [own], precedence=_SUM)

    def __lt__(self, other: Operand) -> Sql:
        return self._operator("<", other, _TEST, "condition")

    def __le__(self, other: Operand) -> Sql:
        return self._operator("<=", other, _TEST, "condition")

    def __gt__(self, other: Operand) -> Sql:
        return self._operator(">", other, _TEST, "condition")

    def __ge__(self, other: Operand) -> Sql:
        return self._operator(">=", other, _TEST, "condition")

    def __and__(self, other: Sql) -> Sql:
        return self._operator("AND", other, _AND, "condition")

    def __or__(self, other: Sql) -> Sql:
        return self._operator("OR", other, _OR, "condition")

    def __invert__(self) -> Sql:
        return self._operator("IS NOT", Sql(self.query, "TRUE"), _TEST, "condition")


def total(query: Query, parts: Sequence[Operand], label: str = "sum") -> Sql:
    """The sum of any number of `parts`, one to a line."""
    return _chain(query, "+", _SUM, [query.value(part) for part in parts or [0.0]], label)


def product(query: Query, parts: Sequence[Sql], label: str = "product") -> Sql:
    return _chain(query, "*", _PRODUCT, parts, label)


def all_of(query: Query, conditions: Sequence[Sql], label: str = "all") -> Sql:
    return _chain(query, "AND", _AND, conditions, label)


def _chain(query: Query, sign: str, precedence: int, parts: Sequence[Sql], label: str) -> Sql:
    """Join `parts` by an operator. Long chains are cut up, since engines allow a depth of 1,000."""
    if len(parts) == 1:
        return parts[0]
    if len(parts) > (most := 100):
        runs = (parts[start : start + most] for start in range(0, len(parts), most))
        subtotals = [_chain(query, sign, precedence, run, label).named(label) for run in runs]
        return _chain(query, sign, precedence, subtotals, label)
    text = f"\n{sign} ".join(part.bracketed(precedence) for part in parts)
    return query.of(text, parts, parts[0].kind, precedence)


def indented(text: str) -> str:
    """Indent all lines but the first. No literal or input's name holds a line break."""
    return text.replace("\n", "\n  ")


def plain(text: str) -> str:
    """`text` with only such characters as can stand in any comment."""
    return re.sub(r"[^\w .,=()<>+-]", "?", text)
