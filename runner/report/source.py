"""A stored folder as a report reads it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from runner.core.lazy import pa
from runner.store.folder import Folder

Record: TypeAlias = dict[str, Any]

SMALLEST_GROUP = 5
"""The fewest rows that anything may describe when individual rows are withheld."""


class Source:
    """Reads each table once, and knows whether individual rows may be shown."""

    def __init__(self, folder: Folder, rows: bool = True) -> None:
        self.folder, self.manifest, self.config = folder, folder.manifest, folder.config
        # A sweep stores `output` only if all its jobs agree on it.
        self.shows_rows = rows and bool(self.setting("output.report_rows"))
        self._tables: dict[str, pa.Table] = {}
        self._runs: dict[int, Source] = {}

    def setting(self, key: str) -> Any:
        section, _, name = key.partition(".")
        return self.config.get(section, {}).get(name)

    @property
    def target(self) -> str:
        return self.setting("dataset.target") or "the target"

    @property
    def smallest_group(self) -> int:
        return 1 if self.shows_rows else SMALLEST_GROUP

    def has(self, *names: str) -> bool:
        return all(name in self.folder.table_names and len(self.table(name)) for name in names)

    def table(self, name: str) -> pa.Table:
        if name not in self._tables:
            self._tables[name] = self.folder.arrow(name)
        return self._tables[name]

    def records(self, name: str, **equal: Any) -> list[Record]:
        """A small table's rows, or those that have the given values. Empty if it is not stored."""
        rows = self.table(name).to_pylist() if self.has(name) else []
        return [row for row in rows if all(row[key] == value for key, value in equal.items())]

    def arrays(self, name: str, *columns: str) -> list[Any]:
        """Columns of a table that may be long."""
        return [self.table(name)[column].to_numpy() for column in columns]

    def common(self, name: str) -> list[Record]:
        """The rows of a table of groups whose `count` is large enough to show."""
        return [row for row in self.records(name) if row["count"] >= self.smallest_group]

    def cleaned_columns(self) -> dict[str, Record]:
        """The facts on each column after cleaning, by name."""
        return {c["column"]: c for c in self.records("columns") if c["stage"] != "before"}

    def scores(self, predictor: str = "model", part: str = "test") -> dict[str, Record]:
        """The defined lines of metrics.csv, by metric."""
        lines = self.records("metrics", predictor=predictor, part=part)
        return {line["metric"]: line for line in lines if line["value"] is not None}

    def run(self, number: int) -> Source:
        if number not in self._runs:
            self._runs[number] = Source(self.folder.run(number), self.shows_rows)
        return self._runs[number]


def pluck(records: Iterable[Record], name: str) -> list[Any]:
    return [record[name] for record in records]


def fields(records: Sequence[Record], **names: str) -> dict[str, list[Any]]:
    """Columns for a chart: `x="alpha"` puts the records' alphas in the field x."""
    return {field: pluck(records, name) for field, name in names.items()}


def grouped(records: Iterable[Record], name: str) -> dict[Any, list[Record]]:
    groups: dict[Any, list[Record]] = {}
    for record in records:
        groups.setdefault(record[name], []).append(record)
    return groups
