"""Printing the summary of a finished folder."""

from __future__ import annotations

import shlex
import textwrap

from foldwise.cli import console
from foldwise.report.output import digest
from foldwise.report.view import FolderView
from foldwise.store.folder import Folder


def print_folder(folder: Folder) -> int:
    """Print the results. Returns the exit status, which is 1 if any job failed."""
    if question := folder.config.get("question"):
        console.heading(question)
        print()
    view = FolderView(folder)
    if view.has("cleaning"):
        _ledger(folder)
    if results := digest.results(view):
        console.heading(results.title)
        console.table(results.header, results.rows)
        for remark in results.remarks:
            console.paragraph(remark)
        print()
    if findings := digest.finding_lines(view):
        console.heading("Findings")
        for message in findings:
            console.paragraph(message, "  - ")
        print()
    if (folder.path / "report.html").exists():
        print(console.printable(f"Report: {folder.path / 'report.html'}"))
    print(console.printable(f"Folder: {folder.path}"))
    print()
    console.heading("Next")
    for purpose, command in _next_steps(view).items():
        print(console.printable(f"  {purpose + ':':21} foldwise {shlex.join(command)}"))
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


def _next_steps(view: FolderView) -> dict[str, list[str]]:
    """The commands to suggest next, by their purpose."""
    path = str(view.folder.path)
    steps = {"Open the report": ["report", path, "--open"]}
    if view.folder.kind == "exploration":
        if data := view.setting("dataset.path"):
            target = view.setting("dataset.target") or "COLUMN"
            steps["Write an experiment"] = ["init", data, "--target", target]
        return steps
    if view.has("leaderboard"):
        best = view.records("leaderboard")[0]
        if best["rank"] is None:
            return steps
        view = view.run(best["run"])
        # A comparison holds copies of the tables, but not of the models.
        path = best.get("folder") or str(view.folder.path)
        steps["Open the best run"] = ["report", path, "--open"]
    if view.setting("dataset.user"):
        return steps | {"Recommend items": ["recommend", path, "--user", "ID"]}
    return steps | {"Predict new rows": ["predict", path, "NEW.csv", "-o", "predicted.csv"]}
