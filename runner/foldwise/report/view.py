"""Read-only access to a stored folder's tables, config and manifest, for drawing its report."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

from foldwise.core.arrays import Floats
from foldwise.core.columns import present
from foldwise.core.lazy import pa
from foldwise.metrics.base import Metric, all_metrics
from foldwise.metrics.stored import stored_metrics
from foldwise.store.folder import Folder

Record: TypeAlias = dict[str, Any]
"""A row of a stored table, as Arrow gives it."""

SMALLEST_GROUP = 5
"""The fewest rows that a figure may describe when individual rows are withheld. Five is the usual
minimum cell count in statistical disclosure control."""


class UnknownMetric(Metric):
    """A placeholder for a stored metric that is not installed, so its direction is unknown."""

    meaning, target_kinds = "", ()

    def __init__(self, name: str) -> None:
        vars(self).update(name=name, label=name)


class FolderView:
    """What a section is given to draw from. It caches each table that it reads.

    When individual rows are withheld, a section gets the subclass `privacy.AggregateView`.
    """

    shows_rows, smallest_group = True, 1

    def __init__(self, folder: Folder) -> None:
        self.folder, self.manifest, self.config = folder, folder.manifest, folder.config
        self._tables: dict[str, pa.Table] = {}
        self._records: dict[str, list[Record]] = {}
        self._runs: dict[int, FolderView] = {}

    def setting(self, key: str) -> Any:
        """The value of a config key such as `model.name`, or None."""
        section, _, name = key.partition(".")
        return self.config.get(section, {}).get(name)

    def listed_columns(self, *keys: str) -> set[str]:
        """The columns that these settings name, spelt as they are in the data."""
        values = filter(None, map(self.setting, keys))
        names = [n for value in values for n in ([value] if isinstance(value, str) else value)]
        return present(names, self.cleaned_columns())

    @cached_property
    def target(self) -> str:
        """The name of the target column, for titles and sentences."""
        typed: str = self.setting("dataset.target") or "the target"
        return min(self.listed_columns("dataset.target"), default=typed)

    @property
    def target_kind(self) -> str | None:
        kind: str | None = self.manifest.get("target", {}).get("kind")
        return kind

    @property
    def words(self) -> dict[str, str]:
        """A run's phrases for its `model` and its `baseline`, and its target's usual `link`."""
        return dict(self.manifest["words"])

    @property
    def has_clicks(self) -> bool:
        """Whether the rows are users' choices of items, with no rating."""
        return bool(self.setting("dataset.user") and not self.setting("dataset.target"))

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """The folder's metrics by name, the main one first."""
        known = {metric.name: metric for metric in (*all_metrics(), *all_metrics(self.target_kind))}
        known |= stored_metrics(self.manifest)
        return {name: known.get(name) or UnknownMetric(name) for name in self.folder.metric_names}

    @property
    def metric(self) -> Metric:
        """The main metric, by which a run is judged and a leaderboard is ranked."""
        return next(iter(self.metrics.values()))

    @property
    def headline_metrics(self) -> list[Metric]:
        """The few metrics that the first screen and the console show."""
        names = {name for name, metric in self.metrics.items() if metric.is_headline}
        if any(self.setting(f"decision.{key}") for key in ("costs", "metric", "threshold")):
            # A threshold trades one kind of mistake for the other, which accuracy would hide.
            names = names - {"accuracy"} | {"precision", "recall", self.setting("decision.metric")}
        return [m for m in self.metrics.values() if m.name in names or m is self.metric]

    def metric_of(self, table: str) -> Metric:
        """The metric whose name is the score column of a table such as trials.csv."""
        return next(m for name, m in self.metrics.items() if name in self.table(table).column_names)

    @property
    def classes(self) -> list[str]:
        """The class labels, or none for other targets. Of two, the second is the positive class."""
        return list(map(str, self.manifest.get("target", {}).get("values", ())))

    @property
    def weights(self) -> Floats | None:
        """The weight of each row of predictions.csv, scaled to a mean of 1. None if unweighted."""
        if not self.setting("dataset.weight"):
            return None
        weights: Floats = self.arrays("predictions", "weight")[0]
        return weights / float(weights.mean())

    def predicts_numbers(self) -> bool:
        """Whether predictions.csv has an actual and a predicted number for each row."""
        return bool(self.manifest.get("predicts_numbers"))

    def has_deviance(self) -> bool:
        """Whether the target has a variance power, which gives each row a deviance residual."""
        return "power" in self.manifest.get("target", {})

    def has(self, *names: str) -> bool:
        """Whether each of these tables is stored and has rows."""
        return all(name in self.folder.table_names and len(self.table(name)) for name in names)

    def table(self, name: str) -> pa.Table:
        """The table `<name>.csv`, as Arrow."""
        if name not in self._tables:
            self._tables[name] = self.read(name)
        return self._tables[name]

    def read(self, name: str) -> pa.Table:
        """Read a table, bypassing the cache. A subclass overrides this to filter it."""
        return self.folder.arrow(name)

    def records(self, name: str, **equal: object) -> list[Record]:
        """The rows of a small table, as dicts. Empty if the table is not stored.

        Args:
            name: The table's file name, without `.csv`.
            equal: Keep only the rows that have these values, such as `part="test"`.
        """
        if name not in self._records:
            self._records[name] = self.table(name).to_pylist() if self.has(name) else []
        return [dict(row) for row in self._records[name] if equal.items() <= row.items()]

    def arrays(self, name: str, *columns: str) -> list[Any]:
        """Columns of a table as NumPy arrays, which suits long tables.

        Args:
            name: The table's file name, without `.csv`.
            columns: The columns to return, in order.
        """
        return [self.table(name)[column].to_numpy() for column in columns]

    def cleaned_columns(self) -> dict[str, Record]:
        """The line of columns.csv for each column after cleaning, by name."""
        return {c["column"]: c for c in self.records("columns") if c["stage"] != "before"}

    @cached_property
    def terms(self) -> dict[str, list[Record]]:
        """For each term, a line of terms.csv per input that it was made from.

        This is complete even when rows are withheld. Use it to look up terms that are shown.
        """
        return grouped(self.folder.terms, "term")

    def scores(self, predictor: str = "model", part: str = "test") -> dict[str, Record]:
        """The lines of metrics.csv that have a value, by metric.

        Args:
            predictor: `model` or `baseline`.
            part: `test` or `train`.
        """
        lines = self.records("metrics", predictor=predictor, part=part)
        return {line["metric"]: line for line in lines if line["value"] is not None}

    def has_finding(self, kind: str) -> bool:
        return bool(self.records("findings", kind=kind))

    def run(self, number: int) -> FolderView:
        """The view of one run of a sweep or comparison, by its number in the leaderboard."""
        if number not in self._runs:
            self._runs[number] = type(self)(self.folder.run(number))
        return self._runs[number]


def pluck(records: Iterable[Record], name: str) -> list[Any]:
    """The value of the column `name` in each record."""
    return [record[name] for record in records]


def chart_columns(records: Sequence[Record], *same: str, **renamed: str) -> dict[str, list[Any]]:
    """Turn records into the columns of a chart.

    Args:
        records: The rows.
        same: Columns that keep their names.
        renamed: Columns under a field's name. `x="alpha"` puts the alphas in the field `x`.
    """
    return {field: pluck(records, renamed.get(field, field)) for field in (*same, *renamed)}


def grouped(records: Iterable[Record], name: str) -> dict[Any, list[Record]]:
    """Group records by their value in the column `name`, in order of first appearance."""
    groups: dict[Any, list[Record]] = {}
    for record in records:
        groups.setdefault(record[name], []).append(record)
    return groups
