"""A sweep's or comparison's leaderboard, and the runs behind its rows."""

from __future__ import annotations

from typing import Any

from runner.report.source import Record, Source
from runner.report.wording import METRIC_NAMES, shortened, shown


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

    def run(self, row: Record) -> Source:
        return self._source.run(row["run"])

    def score(self, row: Record) -> float:
        """What the run was ranked by: with several seeds, their mean."""
        return row[f"mean_{self.metric}" if "seeds" in row else self.metric]

    def description(self, row: Record) -> str:
        settings = [f"{key}={_value(row[key])}" for key in self._own_keys(row)]
        seeds = f", averaged over {row['seeds']} seeds" if row.get("seeds", 1) > 1 else ""
        return f"run {row['run']}" + f" ({shortened(', '.join(settings), 140)}{seeds})" * bool(
            settings
        )

    def label(self, row: Record) -> str:
        """Short enough for a legend, and unique."""
        return shortened(f"#{row['run']} {brief(row, self._own_keys(row))}", 42)

    def _own_keys(self, row: Record) -> list[str]:
        """The groups first, since `ridge` says more than any of its settings."""
        keys = [key for key in self.keys if row[key] is not None and key != "seed"]
        return sorted(keys, key=lambda key: "." in key)


def brief(row: Record, keys: list[str]) -> str:
    """`ridge, alpha=0.1`."""
    return ", ".join(
        _value(row[key]) if key == "model" else f"{key.rpartition('.')[2]}={_value(row[key])}"
        for key in keys
        if row[key] is not None
    )


def _value(value: Any) -> str:
    return shortened(shown(value), 40)
