"""The rule that bounds numbers by a value or a percentile."""

from __future__ import annotations

from functools import partial
from typing import Annotated, Literal

from foldwise.config.settings import Between, Columns
from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.messages import AggregateFinding
from foldwise.core.results import State
from foldwise.core.sql.values import Sql
from foldwise.data.cleaning.base import Rule, RuleContext, RuleEffect
from foldwise.data.sql.table import SqlTable
from foldwise.data.values.kinds import column_kind

Percentile = Annotated[float, Between(0, 100)]


class Limit(Rule):
    """Drop the rows, or clip the values, that lie outside bounds. A gap is within any bounds."""

    name = "limit"
    shorthand = "columns"
    columns: Columns
    """Columns of numbers."""
    min: float | None = None
    """The least value allowed."""
    max: float | None = None
    """The greatest value allowed."""
    min_percentile: Percentile | None = None
    """The lower bound as a percentile of each column, from 0 to 100."""
    max_percentile: Percentile | None = None
    """The upper bound as a percentile of each column, from 0 to 100."""
    action: Literal["drop", "clip"] = "drop"
    """Whether to drop a row that is out of bounds, or to move its value to the bound."""

    def check(self, key: str) -> None:
        ends = (self.min, self.min_percentile), (self.max, self.max_percentile)
        given = [2 - end.count(None) for end in ends]
        if max(given) != 1:
            raise InputError(
                f"{key} needs `min` or `min_percentile`, `max` or `max_percentile`, or one of each."
            )
        for low, high in zip(*ends, strict=True):
            if low is not None and high is not None and low > high:
                raise InputError(f"{key} has a lower bound of {low:g}, above its upper {high:g}.")

    def apply(self, frame: pd.DataFrame, context: RuleContext) -> RuleEffect:
        names = context.find(self.columns, frame)
        keep, clipped = np.ones(len(frame), bool), {}
        for name in names:
            if column_kind(frame[name]) != "number":
                raise InputError(
                    f"{context.key}: column '{name}' does not hold numbers. Put a parse_number "
                    "rule before this one, or use `keep`."
                )
            values = frame[name].to_numpy()
            low, high = context.learn(name, partial(self._bounds, values))
            clipped[name] = np.clip(values, low, high)
            keep &= (clipped[name] == values) | np.isnan(values)
        if (self.min_percentile, self.max_percentile) != (None, None):
            template = (
                "The rule `{rule}` takes its bounds from all rows, before the split, so test rows "
                "had a say. Give fixed bounds with `min` and `max` to avoid that."
            )
            context.findings.append(AggregateFinding("reads_other_rows", template, rule=str(self)))
        if self.action == "drop":
            return RuleEffect(keep=keep, inputs=names)
        return RuleEffect(clipped, inputs=names)

    def to_sql(self, table: SqlTable, learnt: State) -> None:
        def clipped(name: str, column: Sql) -> Sql:
            low, high = learnt[name]
            branches = [] if low is None else [(column < low, float(low))]
            branches += [] if high is None else [(column > high, float(high))]
            column.suggest(end + step for end, step in ((low, -1), (high, 1)) if end is not None)
            return table.query.case(branches, column)

        if self.action == "clip":
            table.update(self.columns, clipped)

    def _bounds(self, values: Floats) -> list[float | None]:
        finite = values[np.isfinite(values)]
        ends = (self.min, self.min_percentile), (self.max, self.max_percentile)
        return [
            value
            if percentile is None or not len(finite)
            else float(np.percentile(finite, percentile))
            for value, percentile in ends
        ]
