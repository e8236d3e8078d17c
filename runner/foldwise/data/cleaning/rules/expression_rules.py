"""Rules that evaluate an expression: `keep`, `drop` and `derive`."""

from __future__ import annotations

from foldwise.config.limits import Limits
from foldwise.core.columns import present, tidy
from foldwise.core.lazy import pd
from foldwise.core.results import State
from foldwise.data.cleaning.base import Rule, RuleContext, RuleEffect
from foldwise.data.expressions.evaluation import BoundExpression
from foldwise.data.expressions.syntax import parse
from foldwise.data.sql.expressions import SqlExpression
from foldwise.data.sql.table import SqlTable


class ExpressionRule(Rule):
    shorthand = "expression"
    expression: str
    """Columns, literals, arithmetic, comparisons, `and`, `or`, `not` and the named functions."""

    def check(self, key: str) -> None:
        parse(self.expression, key)

    def admit(self, limits: Limits, key: str) -> None:
        parse(self.expression, key).admit(limits, key)

    def apply(self, frame: pd.DataFrame, context: RuleContext) -> RuleEffect:
        bound = BoundExpression(parse(self.expression, context.key), frame, context)
        if not bound.complete:
            return RuleEffect()
        return self.effect(bound, frame)._replace(inputs=bound.columns)

    def effect(self, bound: BoundExpression, frame: pd.DataFrame) -> RuleEffect:
        """What the rule does with the expression's value."""
        raise NotImplementedError


class Keep(ExpressionRule):
    """Keep the rows where a condition is true."""

    name = "keep"

    def effect(self, bound: BoundExpression, frame: pd.DataFrame) -> RuleEffect:
        return RuleEffect(keep=bound.condition())

    def to_sql(self, table: SqlTable, learnt: State) -> None:
        """Every new row is predicted."""


class Drop(ExpressionRule):
    """Drop the rows where a condition is true."""

    name = "drop"

    def effect(self, bound: BoundExpression, frame: pd.DataFrame) -> RuleEffect:
        return RuleEffect(keep=~bound.condition())

    def to_sql(self, table: SqlTable, learnt: State) -> None:
        """Every new row is predicted."""


class Derive(ExpressionRule):
    """Compute a column from others in the same row."""

    name = "derive"
    computes = True
    column: str
    """The column to add, or to overwrite."""

    def effect(self, bound: BoundExpression, frame: pd.DataFrame) -> RuleEffect:
        name = min(present([self.column], frame.columns), default=tidy(self.column))
        return RuleEffect({name: bound.column()})

    def to_sql(self, table: SqlTable, learnt: State) -> None:
        expression = parse(self.expression, "derive")
        if len(found := table.find(expression.columns.values())) == len(expression.columns):
            columns = {
                key: table[name] for key, name in zip(expression.columns, found, strict=True)
            }
            name = min(table.find([self.column]), default=tidy(self.column))
            table[name] = SqlExpression(expression, columns, table.query).column()

    def __str__(self) -> str:
        return f"derive: {self.column} = {tidy(self.expression)}"
