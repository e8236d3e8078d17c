"""A sweep's or comparison's leaderboard, and the runs behind its rows."""

from __future__ import annotations

from pathlib import PurePath
from typing import Any

from runner.core.wording import shown
from runner.report.source import Record, Source
from runner.report.wording import METRIC_NAMES, shortened

_MOST_KEYS = 4


class Board:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.rows = source.records("leaderboard")
        self.metric: str = source.setting("output.rank_by") or "rmse"
        self.metric_name = METRIC_NAMES[self.metric]
        names = list(self.rows[0])
        keys = names[names.index("status") + 1 : names.index("rmse")]
        self.keys = [key for key in keys if len({row[key] for row in self.rows}) > 1]
        """The settings that differ."""
        self.complete = [row for row in self.rows if row["status"] == "complete"]
        self.comparable = [r for r in self.rows if r["rank"] is not None and r.get("group", 1) == 1]
        """The runs that were tested on the same rows as the best, best first."""
        self.ranked = list({row["rank"]: row for row in reversed(self.comparable)}.values())[::-1]
        """The same, with only the first of the runs that differ in their seed alone."""

    @property
    def main_columns(self) -> list[str]:
        """Compared runs may differ in dozens of settings, which would hide the scores."""
        names = list(self.rows[0])
        status = ["status"] * (len(self.complete) < len(self.rows))
        is_crowded = "folder" in names and len(self.keys) > _MOST_KEYS
        keys = [key for key in self.keys if not (is_crowded and "." in key)]
        minor = {"mse", "explained_variance", "mape", "mpe", "folder"} - {self.metric}
        scores = [name for name in names[names.index("rmse") :] if name not in minor]
        return ["rank", "run", *["folder"] * ("folder" in names), *status, *keys, *scores]

    def run(self, row: Record) -> Source:
        return self._source.run(row["run"])

    def score(self, row: Record) -> float:
        """What the run was ranked by: with several seeds, their mean."""
        return row[f"mean_{self.metric}" if "seeds" in row else self.metric]

    def description(self, row: Record) -> str:
        keys = [key for key in self._own_keys(row) if key in self.main_columns]
        settings = ", ".join(f"{key}={_value(row[key])}" for key in keys)
        if row.get("seeds", 1) > 1:
            settings = f"{settings}, averaged over {row['seeds']} seeds".removeprefix(", ")
        return (_folder(row) or f"run {row['run']}") + f" ({settings})" * bool(settings)

    def label(self, row: Record) -> str:
        """Short enough for a legend, and unique."""
        keys = self._own_keys(row)
        if name := _folder(row):  # Among any runs there may be dozens of differences.
            return shortened(f"#{row['run']} {name} {brief(row, keys[:1])}", 42)
        return shortened(f"#{row['run']} {brief(row, keys)}", 42)

    def _own_keys(self, row: Record) -> list[str]:
        """The groups first, since `ridge` says more than any of its settings."""
        keys = [key for key in self.keys if row[key] is not None and key != "seed"]
        return sorted(keys, key=lambda key: (key != "model", "." in key))


def brief(row: Record, keys: list[str]) -> str:
    """`ridge, alpha=0.1`."""
    return ", ".join(
        _value(row[key]) if key == "model" else f"{key.rpartition('.')[2]}={_value(row[key])}"
        for key in keys
        if row[key] is not None
    )


def _folder(row: Record) -> str:
    """The end of the path that a compared run came from."""
    return shortened("/".join(PurePath(row.get("folder") or "").parts[-2:]), 30)


def _value(value: Any) -> str:
    return shortened(shown(value), 40)
