"""What the console says about a finished folder."""

from __future__ import annotations

import textwrap

from runner.cli import console
from runner.core.wording import listed
from runner.report.leaderboard import Leaderboard
from runner.report.view import FolderView
from runner.report.wording import shortened
from runner.store.folder import Folder

_LEADERS = 20


def print_folder(folder: Folder) -> int:
    """Print the results, and give the exit status that they call for."""
    if question := folder.config.get("question"):
        console.heading(question)
        print()
    if folder.kind == "run":
        _ledger(folder)
        _scores(folder)
    elif folder.kind == "exploration":
        _ledger(folder)
    else:
        _leaderboard(folder)
    if findings := folder.arrow("findings")["message"].to_pylist():
        console.heading("Findings")
        for message in findings:
            console.paragraph(message, "  - ")
        print()
    if (folder.path / "report.html").exists():
        print(console.printable(f"Report: {folder.path / 'report.html'}"))
    print(console.printable(f"Folder: {folder.path}"))
    return 1 if folder.manifest.get("failed_jobs") else 0


def _ledger(folder: Folder) -> None:
    console.heading("Data")
    console.table(
        ["step", "rows", "dropped", "cells changed"],
        (
            [
                textwrap.shorten(step["rule"], 64, placeholder=" ..."),
                step["rows_after"],
                (step["rows_before"] - step["rows_after"]) or None,
                step["cells_changed"] or None,
            ]
            for step in folder.arrow("cleaning").to_pylist()
        ),
    )
    print()
    console.facts({row["label"]: row["text"] for row in folder.arrow("summary").to_pylist()})
    print()


def _scores(folder: Folder) -> None:
    columns: dict[str, dict[str, float | None]] = {}
    for row in folder.arrow("metrics").to_pylist():
        label = f"{row['predictor']} {row['part']}"
        columns.setdefault(label, {})[row["metric"]] = row["value"]
        if label == "model test":
            columns.setdefault("std error", {})[row["metric"]] = row["std_error"]
    if not columns:
        return
    order = ("model test", "std error", "baseline test", "model train", "baseline train")
    labels = [label for label in order if label in columns]
    config = folder.config
    tested = "test file" if config["dataset"]["test_path"] else f"split={config['split']['name']}"
    console.heading(f"Scores (model={config['model']['name']}, {tested})")
    rows = ([name, *(columns[label][name] for label in labels)] for name in columns[labels[0]])
    console.table(["metric", *labels], rows)
    print()


def _leaderboard(folder: Folder) -> None:
    board = Leaderboard(FolderView(folder))
    rows, names = board.rows, [n for n in board.main_columns if n not in ("p_value", "error")]
    console.heading(f"Leaderboard by test {board.metric.name}")
    cells = ([row[name] for name in names] for row in rows[:_LEADERS])
    console.table(names, ([shortened(v, 30) if type(v) is str else v for v in r] for r in cells))
    if len(rows) > _LEADERS:
        console.paragraph(f"... and {len(rows) - _LEADERS:,} more in leaderboard.csv")
    if hidden := [key for key in board.keys if key not in names]:
        console.paragraph(f"They also differ in {listed(hidden)}; see leaderboard.csv.")
    for row in [row for row in rows if row["error"]][:5]:
        console.paragraph(row["error"], f"  run {row['run']}: ")
    print()
