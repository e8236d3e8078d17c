"""Rules that overwrite cells: `replace` and `fill`."""

from __future__ import annotations

from typing import Literal, cast

from foldwise.config.settings import Columns
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pa, pc, pd
from foldwise.core.messages import AggregateFinding
from foldwise.core.results import State
from foldwise.core.sql.dialects import no_sql
from foldwise.core.sql.values import Sql
from foldwise.data.cleaning.base import ColumnValues, Rule, RuleContext, RuleEffect
from foldwise.data.cleaning.conversion import convert
from foldwise.data.dataset import Dataset
from foldwise.data.sql.expressions import constant
from foldwise.data.sql.table import SqlTable
from foldwise.data.values.conventions import FileConventions
from foldwise.data.values.kinds import ColumnKind, column_kind
from foldwise.data.values.missing_codes import holds_one_of
from foldwise.data.values.numbers import FLOAT
from foldwise.data.values.parsing import parses_as, recognise
from foldwise.data.values.text import GAPS, TextColumn, quoted, trimmed, with_gaps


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
        numeric = all(map(FLOAT.fullmatch, self.old))
        return text_after if numeric else text_after | set(self.columns)

    def apply(self, frame: pd.DataFrame, context: RuleContext) -> RuleEffect:
        names = context.find(self.columns, frame)
        return RuleEffect({name: self._replaced(frame[name], context) for name in names})

    def to_sql(self, table: SqlTable, learnt: State) -> None:
        def replaced(name: str, column: Sql) -> Sql:
            becomes = learnt.get(name, column.kind)
            if column.kind not in ("text", becomes):
                raise no_sql(
                    f"The rule `{self}`, which turns {column.kind}s into {becomes},",
                    f"List '{name}' in dataset.text, or use `derive` with where().",
                )
            kind = cast(ColumnKind, column.kind)
            old = [value for text in self.old if (value := constant(text, kind)) is not None]
            column.suggest(old)
            is_found = column.is_in(old)
            if kind == "text" and len(old) < len(self.old):
                is_found |= column.is_gap()
            new = is_found.where(constant(self.new or "", kind), column)
            if becomes == kind:
                return new
            return table.number(name, new) if becomes == "number" else table.date(name, new)

        table.update(self.columns, replaced)

    def _replaced(self, column: pd.Series, context: RuleContext) -> ColumnValues:
        name, conventions = str(column.name), context.conventions
        numeric = column_kind(column) == "number" and context.learnt.get(name, "number") == "number"
        if numeric and FLOAT.fullmatch(self.new or "0"):
            values = column.to_numpy()
            return np.where(holds_one_of(values, self.old), float(self.new or "nan"), values)
        cells = TextColumn.of(column)
        found = pc.is_in(cells.values, TextColumn.of(pa.array(self.old, pa.large_string())).values)
        new = pa.scalar(self.new, pa.large_string())
        cells = TextColumn(
            with_gaps(trimmed(pc.if_else(found, new, cells.values)), GAPS), cells.codes, name
        )

        def kind() -> ColumnKind:
            declared = present([name], [*conventions.dataset.text, *conventions.dataset.labels])
            parses = None if declared else recognise(cells, conventions)
            return column_kind(parses.first) if parses else "text"

        if (becomes := context.learn(name, kind)) == "text":
            return cells.text()
        parses = parses_as(becomes, cells, conventions)
        return convert(
            pd.Series(cells.text(), column.index, name=name), cells, parses, context, "Correct it."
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
        if (not self.value) == (self.method == "constant"):
            raise InputError(f"{key} needs either a `value` or `method: above`, and not both.")

    def apply(self, frame: pd.DataFrame, context: RuleContext) -> RuleEffect:
        names = context.find(self.columns, frame)
        if self.method == "constant":
            return RuleEffect(
                {name: self._constant(frame[name], context) for name in names}, inputs=names
            )
        filled = {name: frame[name].ffill() for name in names}
        if copied := sum(filled[name].count() - frame[name].count() for name in names):
            template = (
                "The rule `{rule}` copied {count:value} from other rows, before the split. Unless "
                "neighbouring rows belong together, remove it: features.impute fills gaps inside "
                "each fold."
            )
            context.findings.append(
                AggregateFinding("reads_other_rows", template, rule=str(self), count=copied)
            )
        return RuleEffect(filled, inputs=names)

    def reads_other_rows(self, learnt: State) -> bool:
        return self.method == "above"

    def to_sql(self, table: SqlTable, learnt: State) -> None:
        for name in table.find(self.columns):
            if self.value is None:
                raise no_sql(
                    f"The rule `{self}`",
                    "A table's rows have no order. Fill with a `value`, or leave the gaps.",
                )
            column = table[name]
            table[name] = column.filled(constant(self.value, cast(ColumnKind, column.kind)))

    def __str__(self) -> str:
        return f"fill: {', '.join(self.columns)} with {self.value or 'the value above'}"

    def _constant(self, column: pd.Series, context: RuleContext) -> pd.Series:
        kind, text = column_kind(column), str(self.value)
        if kind == "text" or not (column.count() or FLOAT.fullmatch(text) or kind == "date"):
            return pd.Series(TextColumn.of(column).text(), column.index).fillna(text)
        cells = TextColumn.of(pa.array([text], pa.large_string()))
        parses = parses_as(kind, cells, FileConventions(Dataset(decimal=".")))
        value = parses.first[0]
        if np.isnan(value) or parses.differ.any():
            raise InputError(
                f"{context.key}: column '{column.name}' holds {kind}s, and {quoted(text)} is not "
                f"plainly one. Use a value such as {'0' if kind == 'number' else '2020-01-31'}."
            )
        return column.fillna(value)
