"""The view of a folder that a report gets when individual rows are withheld.

Everything is withheld unless it has been declared safe: a table by a section (`Section.allow`), a
finding by being an `AggregateFinding`, a summary line by `aggregate_line`, and a term's name by
the transform that made it.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property

from foldwise.core.columns import is_named_like_id
from foldwise.core.lazy import np, pa
from foldwise.report.blocks import TableRule, all_sections
from foldwise.report.view import SMALLEST_GROUP, FolderView, Record, grouped, pluck
from foldwise.store.folder import Folder

WITHHELD = "Withheld, since it may quote individual rows."

_GROUP_SETTINGS = (
    "dataset.id", "dataset.user", "dataset.item", "model.cluster", "model.absorb", "model.group",
)  # fmt: skip
"""The settings that name a column whose values identify people or groups."""


def report_view(folder: Folder, rows: bool) -> FolderView:
    """The view to draw a report from. It shows rows only if `rows` and the config allow it."""
    view = FolderView(folder)
    # A sweep stores `output` only if all its jobs agree on it.
    return view if rows and view.setting("output.report_rows") else AggregateView(folder)


class AggregateView(FolderView):
    """A folder whose tables hold only what is allowed. Any other table is empty."""

    shows_rows, smallest_group = False, SMALLEST_GROUP

    def read(self, name: str) -> pa.Table:
        rules = self._rules.get(name, [])
        if not rules or (any(rule.names_classes for rule in rules) and self._has_rare_class()):
            return pa.table({})
        table = self.unfiltered.table(name)
        if allowed := [rule.columns for rule in rules if rule.columns is not None]:
            table = self._countable(table, sum(allowed, ()))
        for rule in rules:
            if rule.keep is not None:
                table = pa.Table.from_pylist(rule.keep(self, table.to_pylist()), table.schema)
        return table

    def records(self, name: str, **equal: object) -> list[Record]:
        holds_rows = any(rule.columns is not None for rule in self._rules.get(name, ()))
        return [] if holds_rows else super().records(name, **equal)

    @cached_property
    def unfiltered(self) -> FolderView:
        """The same folder with nothing withheld, for deciding what may be shown."""
        return FolderView(self.folder)

    @cached_property
    def identifying_columns(self) -> set[str]:
        """The columns whose values may identify people. By default, any text column may."""
        columns, named = self.unfiltered.cleaned_columns(), self.unfiltered.listed_columns
        coded = named("features.categorical") | set(filter(is_named_like_id, columns))
        levelled = {
            name
            for name, facts in columns.items()
            # The two levels of a yes or no name nobody.
            if facts["distinct"] > 2 and (facts["kind"] == "text" or name in coded)
        }
        split = {name for name in named("split.column") if columns[name]["kind"] != "date"}
        harmless = named("output.report_levels", "dataset.target")
        return named(*_GROUP_SETTINGS) | split | (levelled - harmless)

    @cached_property
    def common_levels(self) -> dict[str, set[str | None]]:
        """For each column, the levels that may be named. A bin of numbers counts as None."""
        bins = grouped(self.records("distributions"), "column")
        return {name: set(pluck(own, "level")) for name, own in bins.items()}

    def withheld_terms(self, terms: Iterable[str]) -> set[str]:
        """Those terms that quote the data, or stand for a level or flag that may be rare."""
        columns = self.cleaned_columns()
        bins = grouped(self.unfiltered.records("distributions"), "column")
        rare_flags = {
            name
            for name, facts in columns.items()
            if facts["distinct"] == 2
            and min(pluck(bins.get(name, ()), "count"), default=0) < SMALLEST_GROUP
        }

        def is_shown(term: str) -> bool:
            if term in columns:
                return term not in rare_flags
            if not (sources := self.terms.get(term)):
                return term == "intercept"
            column, level = sources[0]["column"], sources[0]["level"]
            is_one_level = len(sources) == 1 and level is not None
            if is_one_level and level in self.common_levels.get(column, ()):
                return True
            return all(s["column"] in columns and not s["quotes_data"] for s in sources)

        return {term for term in terms if not is_shown(term)}

    @cached_property
    def _rules(self) -> dict[str, list[TableRule]]:
        rules = {rule.table: [rule] for rule in _MESSAGE_RULES}
        for section in all_sections():
            for rule in section.table_rules:
                rules.setdefault(rule.table, []).append(rule)
        return rules

    def _countable(self, table: pa.Table, patterns: tuple[str, ...]) -> pa.Table:
        """The allowed columns of a table of rows, with each row of the data once."""
        if {"row", "fold"} <= set(patterns):
            # Five repeats of one row must not count as a group of five.
            table = table.take(np.unique(table["row"], return_index=True)[1])
        return table.select([
            name
            for name in table.column_names
            if any(fnmatchcase(name, pattern) for pattern in patterns)
            # A wildcard never reaches a column of identifiers.
            and (name in patterns or name not in self.identifying_columns)
        ])  # fmt: skip

    def _has_rare_class(self) -> bool:
        return len(self.records("distributions", column=self.target)) < len(self.classes)


def large_groups(view: AggregateView, records: list[Record]) -> list[Record]:
    """Keep the records whose `count`, and `items` if they have it, make a large enough group."""
    return [r for r in records if min(r["count"], r.get("items", math.inf)) >= view.smallest_group]


def without_errors(view: AggregateView, records: list[Record]) -> list[Record]:
    """Withhold the reason why a job or a trial failed, since it may quote a cell."""
    return [record | {"error": record["error"] and WITHHELD} for record in records]


def rounded(value: float | None, column: Record) -> float | None:
    """Round a figure on a column's scale to the second digit of the column's spread."""
    if not value:
        return value
    if column["median"] is None:  # Of classes, a mean is a share.
        return round(value, 2)
    spread = abs(value) if column["scale"] == "log" else column["q95"] - column["q05"]
    if not spread:  # All but a few rows are alike, so any other figure describes those few.
        return value if value == column["median"] else None
    return round(value, 1 - math.floor(math.log10(spread)))


def _findings(view: AggregateView, records: list[Record]) -> list[Record]:
    kinds = view.manifest["messages"]["aggregate_findings"]

    def is_shown(finding: Record) -> bool:
        terms = json.loads(finding["fields"]).get("terms")
        names_withheld = isinstance(terms, list) and view.withheld_terms(terms)
        return finding["kind"] in kinds and not names_withheld

    return [r if is_shown(r) else {"kind": r["kind"], "message": WITHHELD} for r in records]


def _summary(view: AggregateView, records: list[Record]) -> list[Record]:
    labels = view.manifest["messages"]["aggregate_lines"]
    return [line for line in records if line["label"] in labels]


_MESSAGE_RULES = (
    TableRule("findings", _findings),
    TableRule("summary", _summary, names_classes=True),
)
"""The rules for the two tables that every folder has, which belong to no section."""
