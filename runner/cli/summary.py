"""What the console says about a finished folder."""

from __future__ import annotations

import textwrap

from runner.cli import console
from runner.store.folder import Folder

_LEADERS = 20
_MINOR_COLUMNS = ("mse", "explained_variance", "mape", "mpe", "p_value", "error")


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
        value = row["value"]
        if value and row["metric"] in ("r2", "explained_variance"):
            value = round(value, 10) + 0.0  # The mean explains 0, not -2e-16.
        columns.setdefault(label, {})[row["metric"]] = value
        if label == "model test":
            columns.setdefault("std error", {})[row["metric"]] = row["std_error"]
    if not columns:
        return
    order = ("model test", "std error", "baseline test", "model train", "baseline train")
    labels = [label for label in order if label in columns]
    config = folder.config
    console.heading(f"Scores (model={config['model']['name']}, split={config['split']['name']})")
    rows = ([name, *(columns[label][name] for label in labels)] for name in columns[labels[0]])
    console.table(["metric", *labels], rows)
    print()


def _leaderboard(folder: Folder) -> None:
    board = folder.arrow("leaderboard")
    metric = folder.config.get("output", {}).get("rank_by", "rmse")
    names = [name for name in board.column_names if name == metric or name not in _MINOR_COLUMNS]
    rows = board.to_pylist()
    console.heading(f"Leaderboard by test {metric}")
    console.table(names, ([row[name] for name in names] for row in rows[:_LEADERS]))
    if len(rows) > _LEADERS:
        console.paragraph(f"... and {len(rows) - _LEADERS:,} more in leaderboard.csv")
    for row in [row for row in rows if row["error"]][:5]:
        console.paragraph(row["error"], f"  run {row['run']}: ")
    print()
