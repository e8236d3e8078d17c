"""The columns of new rows as SQL, from the table `input` to the end of the cleaning."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from foldwise.core.columns import matching
from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.core.results import State
from foldwise.core.sql.dialects import no_sql
from foldwise.core.sql.values import Query, Sql
from foldwise.data.sql.values import as_date, as_number, as_text, parsed_number, without_codes
from foldwise.data.values.conventions import MARKS, ORDERS
from foldwise.data.values.missing_codes import find_missing_codes

_USUAL_CODES = [sign * (10.0**digits - 1) for digits in range(3, 7) for sign in (-1, 1)]
"""The codes for a gap that `predict` spots even in a single row: 999, -999, 9999 and so on."""


@dataclass
class SqlTable:
    """The columns as the rules so far have left them. It has only those that the model needs."""

    query: Query
    state: State
    """What was recorded of the training file."""
    columns: dict[str, Sql | InputError] = field(default_factory=dict)
    """A column that SQL cannot compute holds the error to raise if anything reads it."""

    @classmethod
    def read(cls, query: Query, state: State, names: Iterable[str]) -> SqlTable:
        """Read the columns `names` of `input` as the kinds that they had in training."""
        table = cls(query, state)
        for name in names:
            cell = query.input(name, state["kinds"][name])
            may_be_number = cell.kind == "number" or name in state["parsed"]
            mark = (may_be_number and table.convention(name, MARKS)) or "."
            if cell.kind == "text":
                table[name] = as_text(cell, state["missing"], mark)
                continue
            if cell.kind == "date":
                value = table.date(name, cell)
            elif name in state["currencies"] or mark == ",":
                value = table.number(name, as_text(cell, mark=mark))
            else:
                value = as_number(cell)
            table[name] = without_codes(value, state["missing"])
        return table

    def __getitem__(self, name: str) -> Sql:
        if isinstance(column := self.columns[name], InputError):
            raise column
        return column

    def __setitem__(self, name: str, value: Sql) -> None:
        self.columns[name] = value.named(name)

    def find(self, names: Iterable[str]) -> list[str]:
        """Match `names` to the columns. Those that the model does not need are skipped."""
        return [found[0] for found in matching(names, self.columns).values() if found]

    def update(self, names: Iterable[str], change: Callable[[str, Sql], Sql]) -> None:
        """Replace each of the columns `names` by a function of its name and its value."""
        for name in self.find(names):
            if isinstance(column := self.columns[name], Sql):
                self[name] = change(name, column)

    def convention(self, name: str, choices: Collection[str]) -> str | None:
        """Which of the decimal marks, or orders of day and month, a column had in training."""
        own = {self.state["styles"].get(name, {}).get("convention")} & set(choices)
        found = own or set(self.state["conventions"]) & set(choices)
        return str(found.pop()) if len(found) == 1 else None

    def date(self, name: str, cell: Sql, day_first: bool | None = None) -> Sql:
        """Read `cell`, the column `name`, as dates. Text may be in its trained order."""
        order = self.convention(name, ORDERS) if day_first is None else ORDERS[not day_first]
        fields = ("%d", "%m", "%Y") if order == "day" else ("%m", "%d", "%Y")
        return as_date(cell, [sign.join(fields) for sign in "/.-" if order])

    def number(
        self,
        name: str,
        text: Sql,
        mark: str | None = None,
        units: Mapping[str, float] | None = None,
    ) -> Sql:
        """Read `text`, the column `name`, as numbers in the style that it had in training."""
        style = self.state["styles"].get(name, {})
        if notation := style.get("notation") or (not units and style.get("units") and "units"):
            raise no_sql(
                f"The notation of the numbers in '{name}' ({notation})",
                "Train on a table that holds them as plain numbers.",
            )
        currencies = [sign for raw in text.inputs for sign in self.state["currencies"].get(raw, ())]
        mark = mark or self.convention(name, MARKS) or "."
        number = parsed_number(text, mark, units or {}, currencies)
        return without_codes(number, self.state["missing"])

    def finished(self, names: Sequence[str]) -> dict[str, Sql]:
        """The columns `names` after the steps that follow the rules."""
        for name in names:
            if name in self.state["ticks"]:
                self[name] = self[name].filled(0.0)
            ends, column = (self.state["ranges"] or {}).get(name), self[name]
            if ends and column.kind == "number" and (codes := self._outlying_codes(ends)):
                is_code = (column.call("ABS(_0)") >= min(map(abs, codes))) & column.is_in(codes)
                self[name] = is_code.where(None, column).named(f"{name} checked")
        return {name: self[name] for name in names}

    def _outlying_codes(self, ends: list[float]) -> list[float]:
        outside = (code for code in _USUAL_CODES if not ends[0] <= code <= ends[1])
        real = self.state["not_missing"]
        return [
            code
            for code in outside
            if f"{code:.0f}" in find_missing_codes(np.array([code, *ends]), real)
        ]
