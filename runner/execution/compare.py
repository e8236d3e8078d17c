"""A leaderboard over any finished runs."""

from __future__ import annotations

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from runner.config.documents import flattened
from runner.errors import InputError
from runner.execution.leaderboard import Entry, leaderboard
from runner.execution.provenance import provenance
from runner.execution.runs import Finished, end
from runner.store.files import claim_folder
from runner.store.folder import Contents, Folder

_NOT_SETTINGS = ("question", "jobs", "fail_fast", "data_dir", "launcher", "output", "limits")


def compare(paths: Sequence[str | Path], output: Path | None, metric: str, command: str) -> Path:
    """The new folder is laid out like a sweep, with copies of the tables, so it stands alone."""
    runs = [run for path in paths for run in _runs(Folder(path))]
    if len(runs) < 2:
        raise InputError("A comparison needs two or more finished runs. Name another folder.")
    folder = claim_folder(output, Path("outputs") / "compare", "-o")
    entries = []
    for number, (run, settings) in enumerate(zip(runs, _differences(runs), strict=True)):
        copy = folder / str(number)
        copy.mkdir()
        for name in "manifest.json", "config.yaml", *(f"{table}.csv" for table in run.table_names):
            shutil.copyfile(run.path / name, copy / name)
        entries.append(Entry(copy, settings))
    ranked, _ = leaderboard(entries, metric, with_fits=True)
    board = dict(ranked.tables["leaderboard"])
    board["folder"] = [str(runs[number].path) for number in board["run"]]
    contents = Contents.of_tables({"leaderboard": board}) | Contents.of_messages(ranked)
    rows = all(run.config["output"]["report_rows"] for run in runs)
    config = {"output": {"rank_by": metric, "report_rows": rows}}
    manifest = {"kind": "comparison", **provenance("comparison", command), "config": config}
    end(folder, manifest, Finished(contents), report=True)
    return folder


def _runs(folder: Folder) -> list[Folder]:
    folder.require("run", "sweep", "comparison")
    if folder.kind == "run":
        return [folder]
    board = folder.table("leaderboard")
    return [folder.run(number) for number in sorted(board["run"][board["status"] == "complete"])]


def _differences(runs: list[Folder]) -> list[dict[str, str | None]]:
    """Per run, its value of each setting that differs among the runs that have it."""
    configs = [
        {
            key.removesuffix(".name"): value if isinstance(value, str) else json.dumps(value)
            for key, value in flattened(run.config).items()
            if key.partition(".")[0] not in _NOT_SETTINGS
        }
        | {"data": " ".join(str(file["sha256"])[:8] for file in run.manifest["data"])}
        for run in runs
    ]
    keys = dict.fromkeys(key for config in configs for key in config)
    differing = [key for key in keys if len({c[key] for c in configs if key in c}) > 1]
    return [{key: config.get(key) for key in differing} for config in configs]
