"""The headline results and findings, for the console and for notebooks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple

from foldwise.core.messages import Harm
from foldwise.core.wording import listed
from foldwise.report.content.leaderboard import Leaderboard, compares_estimates, featured_runs
from foldwise.report.view import FolderView, Record, grouped, pluck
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


def results(view: FolderView, leaders: int = _LEADERS) -> Results | None:
    """A run's headline scores, or the top of a leaderboard. None if the folder has neither."""
    if view.has("ranks"):
        return _ranks(view, leaders)
    if view.has("leaderboard"):
        return _leaders(Leaderboard(view), leaders)
    return _scores(view) if view.has("metrics") else None


def findings(view: FolderView) -> list[Record]:
    """The findings of a folder and its featured runs, the most harmful first."""
    of_runs = [one for label, run in featured_runs(view).items() for one in _with_harms(run, label)]
    moot = ("unranked", "optimistic_best") if compares_estimates(view) else ()
    found = [one for one in _with_harms(view, None) if one["kind"] not in moot] + [
        alike[0] | {"run": listed(pluck(alike, "run"))}
        for alike in grouped(of_runs, "message").values()
    ]
    return sorted(found, key=lambda finding: list(Harm).index(finding["harm"]))


def finding_line(finding: Record) -> str:
    """The message of a finding, prefixed with the numbers of the runs that it is about."""
    run = "" if finding["run"] is None else f"Run {finding['run']}: "
    return f"{run}{finding['message']}"


def _with_harms(view: FolderView, run: str | None) -> list[Record]:
    harms = chain(view.folder.harms, repeat(Harm.MODERATE))
    return [
        one | {"run": run, "harm": harm, "is_minor": harm is Harm.MINOR}
        for one, harm in zip(view.records("findings"), harms, strict=False)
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


def _leaders(board: Leaderboard, most: int) -> Results:
    names = [name for name in board.main_columns if name not in ("p_value", "error")]
    title = f"Leaderboard by test {board.metric.name}" if board.ranked else "Untested runs"
    lines = board.rows
    if compares_estimates(board.view):
        title, lines = "Specifications", sorted(lines, key=lambda row: row["run"])
        names = [name for name in names if name not in ("rank", "tied_with_best")]
        # Training scores are in the target's units, and would clash with the statistics of the fit.
        names = [name for name in names if not name.startswith("train_")]
    rows = [[_shortened_cell(name, row[name]) for name in names] for row in lines[:most]]
    remarks = []
    if len(board.rows) > most:
        remarks.append(f"... and {len(board.rows) - most:,} more in leaderboard.csv")
    if hidden := [key for key in board.keys if key not in names]:
        remarks.append(f"They also differ in {listed(hidden)}; see leaderboard.csv.")
    return Results(title, names, rows, remarks + _job_remarks(board))


def _ranks(view: FolderView, most: int) -> Results:
    lines = view.records("ranks")
    names = ["setup", "mean_rank", "relative_loss", "tied_with_best"]
    names += ["failed_jobs"] * any(line["failed_jobs"] for line in lines)
    rows = [[line[name] for name in names] for line in lines[:most]]
    remarks = [f"... and {len(lines) - most:,} more in ranks.csv"] * (len(lines) > most)
    return Results("Ranks across data sets", names, rows, remarks + _job_remarks(Leaderboard(view)))


def _job_remarks(board: Leaderboard) -> list[str]:
    """Say how many jobs were reused, and why any failed."""
    remarks = [f"run {row['run']}: {row['error']}" for row in board.rows if row["error"]][:_ERRORS]
    if reused := sum(bool(row.get("reused")) for row in board.rows):
        remarks.append(f"Reused from earlier runs: {reused:,} of {len(board.rows):,} jobs.")
    return remarks


def _shortened_cell(column: str, value: object) -> object:
    """Shorten a long setting, but not a path, which the reader may want to copy."""
    is_path = column == "folder" or column.endswith(("path", "dir"))
    return shortened(value, 30) if isinstance(value, str) and not is_path else value
