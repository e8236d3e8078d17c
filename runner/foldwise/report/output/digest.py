"""The headline results and findings, for the console and for notebooks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from foldwise.core.wording import listed
from foldwise.report.content.leaderboard import Leaderboard, best_run
from foldwise.report.view import FolderView, Record
from foldwise.report.wording import shortened

_LEADERS = 20
"""How many rows of a leaderboard are printed."""
_ERRORS = 5
"""How many failed runs have their error printed."""


class Results(NamedTuple):
    """A small table, with remarks to print under it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    remarks: Sequence[str] = ()


def results(view: FolderView) -> Results | None:
    """A run's headline scores, or the top of a leaderboard. None if the folder has neither."""
    if view.has("leaderboard"):
        return _leaders(Leaderboard(view))
    return _scores(view) if view.has("metrics") else None


def findings(view: FolderView) -> list[Record]:
    """The findings of a folder and its best run. Leaks come first, as they affect every score."""
    found = [one | {"run": None} for one in view.records("findings")]
    if best := best_run(view):
        found += [one | {"run": best.folder.path.name} for one in best.records("findings")]
    return sorted(found, key=lambda finding: finding["kind"] != "leak")


def finding_lines(view: FolderView) -> list[str]:
    """The message of each finding, prefixed with the run's number if it is the best run's."""
    return [
        one["message"] if one["run"] is None else f"Run {one['run']}: {one['message']}"
        for one in findings(view)
    ]


def _scores(view: FolderView) -> Results:
    sources = {
        "model test": (view.scores("model", "test"), "value"),
        "std error": (view.scores("model", "test"), "std_error"),
        "baseline test": (view.scores("baseline", "test"), "value"),
        "model train": (view.scores("model", "train"), "value"),
        "baseline train": (view.scores("baseline", "train"), "value"),
    }
    columns = {label: source for label, source in sources.items() if source[0]}
    rows = [
        [metric.name, *(lines.get(metric.name, {}).get(key) for lines, key in columns.values())]
        for metric in view.headline_metrics
    ]
    tested = (
        "test file" if view.setting("dataset.test_path") else f"split={view.setting('split.name')}"
    )
    return Results(
        f"Scores (model={view.setting('model.name')}, {tested})", ["metric", *columns], rows
    )


def _leaders(board: Leaderboard) -> Results:
    names = [name for name in board.main_columns if name not in ("p_value", "error")]
    rows = [[_shortened_cell(name, row[name]) for name in names] for row in board.rows[:_LEADERS]]
    remarks = []
    if len(board.rows) > _LEADERS:
        remarks.append(f"... and {len(board.rows) - _LEADERS:,} more in leaderboard.csv")
    if hidden := [key for key in board.keys if key not in names]:
        remarks.append(f"They also differ in {listed(hidden)}; see leaderboard.csv.")
    remarks += [f"run {row['run']}: {row['error']}" for row in board.rows if row["error"]][:_ERRORS]
    title = f"Leaderboard by test {board.metric.name}" if board.ranked else "Untested runs"
    return Results(title, names, rows, remarks)


def _shortened_cell(column: str, value: object) -> object:
    """Shorten a long setting, but not a path, which the reader may want to copy."""
    is_path = column == "folder" or column.endswith(("path", "dir"))
    return shortened(value, 30) if isinstance(value, str) and not is_path else value
