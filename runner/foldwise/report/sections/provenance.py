"""Where the results came from, and how to get them again."""

from __future__ import annotations

from contextlib import suppress

from foldwise.report.blocks import Blocks, Code, DataTable, Section
from foldwise.report.content.leaderboard import Leaderboard, best_run
from foldwise.report.view import FolderView

section = Section("Provenance", 100)


@section.aggregate()
def command(view: FolderView) -> Blocks:
    caption = "The command that made this folder."
    if view.folder.kind in ("run", "sweep"):
        caption += " To run it again and check every number, give the folder to: foldwise reproduce"
    yield Code("Command", caption, view.manifest["command"])


@section.aggregate()
def files(view: FolderView) -> Blocks:
    runs = [view]
    if view.folder.kind == "comparison":
        runs = [view.run(row["run"]) for row in Leaderboard(view).complete]
    found = {file["sha256"]: file for run in runs for file in run.manifest["data"]}
    records = [
        {key: file.get(key) for key in ("path", "rows", "sha256")} for file in found.values()
    ]
    yield DataTable("Data files", "A file with the same SHA-256 holds the same data.", records)


@section.aggregate()
def software(view: FolderView) -> Blocks:
    versions = ", ".join(f"{name} {number}" for name, number in view.manifest["versions"].items())
    commit = view.manifest["git_commit"]
    on_commit = f", on git commit {commit}" if commit else ""
    yield Code("Software", f"Started at {view.manifest['started']}{on_commit}.", versions)


@section.aggregate()
def config(view: FolderView) -> Blocks:
    caption = "With every default filled in."
    if best := best_run(view):
        view = best
        caption = f"Of run {best.folder.path.name}. The leaderboard shows how others differ."
    with suppress(FileNotFoundError):
        text = (view.folder.path / "config.yaml").read_text(encoding="utf-8", errors="replace")
        yield Code("Config", caption, text)
