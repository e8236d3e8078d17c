"""Rules that drop rows for their gaps, or for repeating another."""

from __future__ import annotations

from typing import Literal

from foldwise.config.settings import Columns
from foldwise.core.lazy import np, pd
from foldwise.core.results import State
from foldwise.data.cleaning.base import Rule, RuleContext, RuleEffect
from foldwise.data.sql.table import SqlTable


class DropMissing(Rule):
    """Drop the rows that have a gap."""

    name = "drop_missing"
    shorthand = "columns"
    columns: Columns = ()
    """Where to look. By default, in every column."""

    def apply(self, frame: pd.DataFrame, context: RuleContext) -> RuleEffect:
        names = context.find(self.columns, frame) if self.columns else frame.columns
        has_gap = np.zeros(len(frame), bool)
        for name in names:
            has_gap |= frame[name].array.isna()
        return RuleEffect(keep=~has_gap)

    def to_sql(self, table: SqlTable, learnt: State) -> None:
        """Every new row is predicted."""


class DropDuplicates(Rule):
    """Of rows that are the same, keep one."""

    name = "drop_duplicates"
    shorthand = "columns"
    columns: Columns = ()
    """What must be the same. By default, every column."""
    keep: Literal["first", "last"] = "first"
    """Which of them stays."""

    def apply(self, frame: pd.DataFrame, context: RuleContext) -> RuleEffect:
        typed = context.learn("columns", lambda: list(self.columns or frame.columns))
        names = context.find(typed, frame)
        if len(names) < len(typed):
            return RuleEffect()
        return RuleEffect(keep=~frame.duplicated(list(names), keep=self.keep).to_numpy())

    def to_sql(self, table: SqlTable, learnt: State) -> None:
        """Every new row is predicted."""
