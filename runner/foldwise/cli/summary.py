"""Printing the summary of a finished folder."""

from __future__ import annotations

import textwrap

from foldwise.cli import console
from foldwise.core.shell import shell_command
from foldwise.core.wording import counted, listed, source_name
from foldwise.report.content.leaderboard import best_run, compares_estimates
from foldwise.report.content.overview import first_screen
from foldwise.report.output import digest
from foldwise.report.view import FolderView
from foldwise.store.folder import Folder

_LEADERS, _FINDINGS = 5, 4
"""How many runs of a leaderboard, and how many findings, are printed without `--verbose`."""
_STEPS = 3
"""How many cleaning steps the line on the data names: those that dropped the most rows."""


def print_folder(folder: Folder, verbose: bool = False) -> int:
    """Print the results. Returns the exit status, which is 1 if any job failed.

    Args:
        folder: A finished run, sweep, comparison or exploration.
        verbose: Also print the cleaning steps, the summary lines, the table of scores and the
            minor findings.
    """
    if question := folder.config.get("question"):
        console.heading(question)
        print()
    view = FolderView(folder)
    _answers(view)
    if verbose and view.has("cleaning"):
        _ledger(folder)
    if verbose or view.has("leaderboard"):
        _results(digest.results(view) if verbose else digest.results(view, _LEADERS))
    _findings(view, verbose)
    if source := folder.manifest.get("reused_from"):
        print(console.printable(f"Reused: {source}, which had the same settings, data and code"))
    if (folder.path / "report.html").exists():
        print(console.printable(f"Report: {folder.path / 'report.html'}"))
    print(console.printable(f"Folder: {folder.path}"))
    print()
    console.heading("Next")
    for purpose, command in _next_steps(view).items():
        print(console.printable(f"  {purpose + ':':21} {shell_command('foldwise', *command)}"))
    return 1 if folder.manifest.get("failed_jobs") else 0


def _answers(view: FolderView) -> None:
    """Print a line on the data, and then the answers of the report's first screen."""
    answers, run = first_screen(view).answers, best_run(view) or view
    width = max(len(topic) for topic in ["Data", *(answer.topic for answer in answers)])
    if run.has("cleaning"):
        console.paragraph(_data_line(run), f"{'Data':{width}}  ")
    for answer in answers:
        console.paragraph(answer.text, f"{console.printable(answer.topic):{width}}  ")
        for item in answer.items:
            console.paragraph(item, f"{'':{width}}  - ")
    print()


def _data_line(run: FolderView) -> str:
    """Say how many rows were used, from which file, and which steps dropped the others."""
    steps, files = run.records("cleaning"), run.manifest.get("data")
    used, read = steps[-1]["rows_after"], steps[0]["rows_after"]
    source = f" from {source_name(files[0]['path'])}" if files else ""
    counts = [(step["rows_before"] - step["rows_after"], step["rule"]) for step in steps]
    counts = sorted((pair for pair in counts if pair[0] > 0), key=lambda pair: -pair[0])
    drops = [f"{rows:,} for “{textwrap.shorten(rule, 40)}”" for rows, rule in counts[:_STEPS]]
    if rest := counts[_STEPS:]:
        drops.append(f"and {sum(rows for rows, _ in rest):,} in {counted(len(rest), 'other step')}")
    dropped = f" Of the {read:,} that were read, cleaning dropped {listed(drops)}."
    return f"{counted(used, 'row')}{source}.{dropped if drops else ''}"


def _results(results: digest.Results | None) -> None:
    if results:
        console.heading(results.title)
        console.table(results.header, results.rows)
        for remark in results.remarks:
            console.paragraph(remark)
        print()


def _findings(view: FolderView, shows_all: bool) -> None:
    if not (findings := digest.findings(view)):
        return
    major = [finding for finding in findings if not finding["is_minor"]]
    printed = findings if shows_all else major[:_FINDINGS]
    console.heading("Findings")
    for finding in printed:
        console.paragraph(digest.finding_line(finding), "  - ")
    if rest := findings[len(printed) :]:
        count = counted(len(rest), "further finding" if major[_FINDINGS:] else "minor finding")
        kinds = listed(dict.fromkeys(finding["kind"].replace("_", " ") for finding in rest))
        console.paragraph(f"{count} ({kinds}): see the report, or add --verbose.", "  - ")
    print()


def _ledger(folder: Folder) -> None:
    console.heading("Details")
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
    if view.folder.kind == "monitoring":
        return steps
    if view.folder.kind == "exploration":
        if view.has("characteristics") and view.setting("output.report_rows"):
            only = "--only", "characteristics"
            steps["Export Table 1"] = ["report", path, "--tables", "markdown", *only]
        if data := view.setting("dataset.path"):
            target = view.setting("dataset.target") or "COLUMN"
            steps["Write an experiment"] = ["init", data, "--target", target]
        return steps
    if compares_estimates(view):
        only = "--only", "specifications"
        return steps | {"Export the table": ["report", path, "--tables", "markdown", *only]}
    if view.has("leaderboard"):
        best = view.records("leaderboard")[0]
        if best["rank"] is None or view.has("ranks"):
            return steps
        view = view.run(best["run"])
        # A comparison holds copies of the tables, but not of the models.
        path = best.get("folder") or str(view.folder.path)
        steps["Open the best run"] = ["report", path, "--open"]
    if view.setting("dataset.user"):
        return steps | {"Recommend items": ["recommend", path, "--user", "ID"]}
    if view.setting("forecast.horizon"):
        future = ["FUTURE.csv"] if view.setting("forecast.known") else []
        return steps | {"Write the forecast": ["forecast", path, *future, "-o", "forecast.csv"]}
    return steps | {"Predict new rows": ["predict", path, "NEW.csv", "-o", "predicted.csv"]}
