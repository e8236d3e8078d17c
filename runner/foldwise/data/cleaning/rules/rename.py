"""The rule that renames columns."""

from __future__ import annotations

from collections import Counter

from foldwise.config.settings import Columns
from foldwise.core.columns import present, tidy
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.results import State
from foldwise.data.cleaning.base import Rule, RuleContext, RuleEffect
from foldwise.data.sql.table import SqlTable


class Rename(Rule):
    """Give columns other names. Later rules, `dataset.target` and `features` use the new ones."""

    name = "rename"
    columns: Columns
    """The names as they are."""
    to: Columns
    """The new names, in the same order."""

    def check(self, key: str) -> None:
        if len(self.columns) != len(self.to) or not all(map(tidy, self.to)):
            raise InputError(f"{key} needs one name in `to` for each of its `columns`.")

    def text_before(self, text_after: set[str]) -> set[str]:
        pairs = zip(self.columns, self.to, strict=True)
        earlier = {old for old, new in pairs if present([new], text_after)}
        return (text_after - present(self.to, text_after)) | earlier

    def apply(self, frame: pd.DataFrame, context: RuleContext) -> RuleEffect:
        pairs = zip(self.columns, self.to, strict=True)
        renamed = {name: tidy(new) for old, new in pairs for name in context.find([old], frame)}
        for name, count in Counter(renamed.get(name, name) for name in frame.columns).items():
            if count > 1:
                raise InputError(
                    f"{context.key} leaves two columns named '{name}'. Choose another."
                )
        return RuleEffect(renamed=renamed)

    def to_sql(self, table: SqlTable, learnt: State) -> None:
        pairs = zip(self.columns, self.to, strict=True)
        renamed = {name: tidy(new) for old, new in pairs for name in table.find([old])}
        table.columns = {renamed.get(name, name): own for name, own in table.columns.items()}
