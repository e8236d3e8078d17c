"""Where the results came from, and how to get them again."""

from __future__ import annotations

from contextlib import suppress

from runner.report.blocks import Blocks, Code, Facts, Grid, Section
from runner.report.board import Board
from runner.report.source import Source

section = Section("Provenance")


@section.part()
def command(source: Source) -> Blocks:
    reading = "The command that made this folder."
    if source.folder.kind in ("run", "sweep"):
        reading += " To run it again and check every number, give the folder to: foldwise reproduce"
    yield Code("Command", reading, source.manifest["command"])


@section.part()
def files(source: Source) -> Blocks:
    runs = [source]
    if source.folder.kind == "comparison":
        runs = [source.run(row["run"]) for row in Board(source).complete]
    found = {file["sha256"]: file for run in runs for file in run.manifest["data"]}
    records = [
        {key: file.get(key) for key in ("path", "rows", "sha256")} for file in found.values()
    ]
    yield Grid.of("Data files", "A file with the same SHA-256 holds the same data.", records)


@section.part()
def software(source: Source) -> Blocks:
    manifest = source.manifest
    lines = {
        "Started": manifest["started"],
        "Git commit": manifest["git_commit"],
        "Versions": ", ".join(f"{name} {number}" for name, number in manifest["versions"].items()),
    }
    yield Facts("Software", {label: text for label, text in lines.items() if text})


@section.part()
def config(source: Source) -> Blocks:
    reading = "With every default filled in."
    if source.has("leaderboard") and (rows := Board(source).complete):
        source = source.run(rows[0]["run"])
        reading = f"Of run {rows[0]['run']}. The leaderboard shows how the others differ."
    with suppress(FileNotFoundError):
        text = (source.folder.path / "config.yaml").read_text(encoding="utf-8", errors="replace")
        yield Code("Config", reading, text)
