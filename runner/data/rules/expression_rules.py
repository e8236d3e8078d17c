"""Rules that work out an expression: `keep`, `drop` and `derive`."""

from __future__ import annotations

from runner.config.limits import Limits
from runner.core.lazy import pd
from runner.data.cleaning import Effect, Rule, Scope
from runner.data.columns import present, tidy
from runner.data.expressions import parse
from runner.data.formulas import Formula


class ExpressionRule(Rule):
    shorthand = "expression"
    expression: str
    """Columns, literals, arithmetic, comparisons, `and`, `or`, `not` and the named functions."""

    def check(self, key: str) -> None:
        parse(self.expression, key)

    def admit(self, limits: Limits, key: str) -> None:
        parse(self.expression, key).admit(limits, key)

    def apply(self, frame: pd.DataFrame, scope: Scope) -> Effect:
        formula = Formula(parse(self.expression, scope.key), frame, scope)
        if not formula.complete:
            return Effect()
        return self.effect(formula, frame)._replace(inputs=formula.columns)

    def effect(self, formula: Formula, frame: pd.DataFrame) -> Effect:
        raise NotImplementedError


class Keep(ExpressionRule):
    """Keep the rows where a condition is true."""

    name = "keep"

    def effect(self, formula: Formula, frame: pd.DataFrame) -> Effect:
        return Effect(keep=formula.condition())


class Drop(ExpressionRule):
    """Drop the rows where a condition is true."""

    name = "drop"

    def effect(self, formula: Formula, frame: pd.DataFrame) -> Effect:
        return Effect(keep=~formula.condition())


class Derive(ExpressionRule):
    """Compute a column from others in the same row."""

    name = "derive"
    computes = True
    column: str
    """The column to add, or to overwrite."""

    def effect(self, formula: Formula, frame: pd.DataFrame) -> Effect:
        name = min(present([self.column], frame.columns), default=tidy(self.column))
        return Effect({name: formula.column()})

    def __str__(self) -> str:
        return f"derive: {self.column} = {tidy(self.expression)}"
