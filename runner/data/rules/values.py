"""Rules that put other values in cells: `replace` and `fill`."""

from __future__ import annotations

import re
from typing import Any, Literal

from runner.config.settings import Columns
from runner.core.errors import InputError
from runner.core.lazy import np, pa, pc, pd
from runner.core.messages import Finding
from runner.core.wording import counted
from runner.data.cells import GAPS, Cells, shown, trimmed, without
from runner.data.cleaning import Effect, Rule, Scope
from runner.data.columns import present
from runner.data.conversion import convert
from runner.data.dataset import Dataset
from runner.data.kinds import kind_of, masked, readings_as, recognise
from runner.data.readings import Habits

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[+-]?inf")


class Replace(Rule):
    """Put one value in the place of others. A column left with only numbers becomes numeric."""

    name = "replace"
    columns: Columns
    """Where to replace."""
    old: tuple[str, ...]
    """Whole values to look for."""
    new: str | None = None
    """What they become. By default, a gap."""

    def text_before(self, text_after: set[str]) -> set[str]:
        # Among numbers, `-` or `NA` would be a gap before this rule could see it.
        numeric = all(map(_NUMBER.fullmatch, self.old))
        return text_after if numeric else text_after | set(self.columns)

    def apply(self, frame: pd.DataFrame, scope: Scope) -> Effect:
        names = scope.find(self.columns, frame)
        return Effect({name: self._replaced(frame[name], scope) for name in names})

    def _replaced(self, column: pd.Series, scope: Scope) -> Any:
        name, habits = str(column.name), scope.habits
        numeric = kind_of(column) == "number" and scope.learnt.get(name, "number") == "number"
        if numeric and _NUMBER.fullmatch(self.new or "0"):
            values = column.to_numpy()
            found = np.isnan(masked(values, self.old)) & ~np.isnan(values)
            return np.where(found, float(self.new or "nan"), values)
        cells = Cells.of(column)
        found = pc.is_in(cells.values, Cells.of(pa.array(self.old, pa.large_string())).values)
        new = pa.scalar(self.new, pa.large_string())
        cells = Cells(without(trimmed(pc.if_else(found, new, cells.values)), GAPS), cells.codes)

        def kind() -> str:
            declared = present([name], [*habits.dataset.text, *habits.dataset.labels])
            readings = None if declared else recognise(cells, habits)
            return kind_of(next(iter(readings.options.values()))) if readings else "text"

        if (becomes := scope.learn(name, kind)) == "text":
            return cells.text()
        readings = readings_as(becomes, cells, habits)  # type: ignore[arg-type]
        return convert(
            pd.Series(cells.text(), column.index, name=name), cells, readings, scope, "Correct it."
        )


class Fill(Rule):
    """Fill gaps with a constant, or with the value in the row above."""

    name = "fill"
    columns: Columns
    """Where to fill."""
    value: str | None = None
    """The constant."""
    method: Literal["constant", "above"] = "constant"
    """`above` copies the nearest value further up the file."""

    def check(self, key: str) -> None:
        if (self.value is None) == (self.method == "constant"):
            raise InputError(f"{key} needs either a `value` or `method: above`, and not both.")

    def apply(self, frame: pd.DataFrame, scope: Scope) -> Effect:
        names = scope.find(self.columns, frame)
        if self.method == "constant":
            return Effect(
                {name: self._constant(frame[name], scope) for name in names}, inputs=names
            )
        filled = {name: frame[name].ffill() for name in names}
        if copied := sum(filled[name].count() - frame[name].count() for name in names):
            message = (
                f"The rule `{self}` copied {counted(int(copied), 'value')} from other rows, before "
                "the split. Unless neighbouring rows belong together, remove it: features.impute "
                "fills gaps inside each fold."
            )
            scope.findings.append(Finding("reads_other_rows", "{text}", text=message))
        return Effect(filled, inputs=names)

    def __str__(self) -> str:
        return f"fill: {', '.join(self.columns)} with {self.value or 'the value above'}"

    def _constant(self, column: pd.Series, scope: Scope) -> pd.Series:
        kind, text = kind_of(column), str(self.value)
        if kind == "text" or not (column.count() or _NUMBER.fullmatch(text) or kind == "date"):
            return pd.Series(Cells.of(column).text(), column.index).fillna(text)
        cells = Cells.of(pa.array([text], pa.large_string()))
        readings = readings_as(kind, cells, Habits(Dataset(decimal=".")))
        value = next(iter(readings.options.values()))[0]
        if np.isnan(value) or readings.differ.any():
            raise InputError(
                f"{scope.key}: column '{column.name}' holds {kind}s, and {shown(text)} is not "
                f"plainly one. Use a value such as {'0' if kind == 'number' else '2020-01-31'}."
            )
        return column.fillna(value)
