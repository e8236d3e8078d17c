"""`compare`: a leaderboard of finished runs from any folders."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from foldwise.config.documents import flattened
from foldwise.core.errors import InputError
from foldwise.execution.code.snapshot import OwnCode
from foldwise.execution.code.stored import require_target
from foldwise.execution.comparison.datasets import DataUsed, dataset_names
from foldwise.execution.comparison.leaderboard import Contender, leaderboard
from foldwise.execution.comparison.run_list import stored_folders
from foldwise.execution.provenance import provenance
from foldwise.execution.runs import RunResult, end_run
from foldwise.metrics.base import metric_named
from foldwise.metrics.stored import stored_metrics
from foldwise.store.files import claim_folder
from foldwise.store.folder import Contents, Folder

log = logging.getLogger(__name__)

_NOT_SETTINGS = (
    "question",
    "tags",
    "note",
    "jobs",
    "fail_fast",
    "data_dir",
    "module_dirs",
    "launcher",
    "output",
    "limits",
)


def compare(
    paths: Sequence[str | Path],
    output: Path | None,
    metric: str | None,
    command: str,
    trust: bool = False,
) -> Path:
    """Rank runs in a new folder, which is laid out like a sweep and has copies of their tables."""
    origins = {
        run.path.resolve(): (run, origin)
        for path in paths
        for held in _folders(Path(path))
        for run, origin in _runs(held)
    }
    finished = [(run, origin) for run, origin in origins.values() if run.status == "complete"]
    # Across data sets, a sweep's failed jobs count against their setups.
    kept = origins.values() if _spans_datasets([run for run, _ in finished]) else finished
    runs, folders = [run for run, _ in kept], [origin for _, origin in kept]
    if len(finished) < 2:
        raise InputError("A comparison needs two or more finished runs. Name another folder.")
    configs = [{key: run.config.get(key) for key in ("plugins", "module_dirs")} for run in runs]
    with OwnCode.of(configs if trust else []).imported():
        return _rank(runs, folders, output, metric, command)


def _rank(
    runs: list[Folder], folders: list[str], output: Path | None, metric: str | None, command: str
) -> Path:
    for run in runs:
        run.verify()
        if run.status == "complete":
            require_target(run)
    if metric is not None:
        own = stored_metrics(*(run.manifest for run in runs))
        metric_named(metric, "--rank-by", also=own.values())
    folder = claim_folder(output, Path("outputs") / "compare", "-o")
    entries, is_across = [], _spans_datasets(runs)
    for number, (run, settings) in enumerate(zip(runs, _differences(runs), strict=True)):
        copy = folder / str(number)
        run.copy_without_model(copy)
        own_metric = run.config["output"].get("rank_by") if is_across else None
        entries.append(Contender(copy, settings, metric or own_metric))
    ranked, facts = leaderboard(entries, with_fits=True)
    facts["failed_jobs"] = 0  # Any jobs that failed were a sweep's, and the comparison succeeded.
    board = dict(ranked.tables["leaderboard"])
    board["folder"] = [folders[number] for number in board["run"]]
    contents = Contents.of_tables({**ranked.tables, "leaderboard": board})
    contents |= Contents.of_messages(ranked)
    rows = all(run.config["output"]["report_rows"] for run in runs)
    question = f"How do these {len(runs):,} runs compare?"
    config = {"question": question, "output": {"rank_by": metric, "report_rows": rows}}
    manifest = {"kind": "comparison", **provenance("comparison", command), "config": config}
    end_run(folder, manifest, RunResult(contents, facts), report=True)
    return folder


def _spans_datasets(runs: list[Folder]) -> bool:
    return len(set(dataset_names([DataUsed.of(run) for run in runs]))) > 1


def _folders(path: Path) -> Iterator[Folder]:
    """The folder itself if foldwise wrote it, or else the finished runs and sweeps under it."""
    if (path.expanduser() / "manifest.json").exists():
        yield Folder(path)
        return
    for folder in stored_folders(path.expanduser()):
        if folder.kind in ("run", "sweep") and folder.status == "complete":
            yield folder
        elif folder.kind in ("run", "sweep"):
            log.warning("%s is left out, since its status is '%s'.", folder.path, folder.status)


def _runs(folder: Folder) -> Iterator[tuple[Folder, str]]:
    """Yield each run that finished or failed, with the path of the folder that holds its model."""
    folder.require("run", "sweep", "comparison")
    if folder.kind == "run":
        yield folder, str(folder.path)
        return
    for row in sorted(folder.arrow("leaderboard").to_pylist(), key=lambda row: row["run"]):
        if row["status"] in ("complete", "failed"):
            run = folder.run(row["run"])
            yield run, row["folder"] if folder.kind == "comparison" else str(run.path)


def _differences(runs: list[Folder]) -> list[dict[str, str | None]]:
    """For each run, its values of the settings on which the runs differ."""
    names = dataset_names([DataUsed.of(run) for run in runs])
    configs = [
        {
            key.removesuffix(".name"): _as_text(value)
            for key, value in flattened(run.config).items()
            if key.partition(".")[0] not in _NOT_SETTINGS and key != "dataset.id"
        }
        | {"model": run.manifest["model_name"], "data": str(name)}
        | _code_hash(run)
        for run, name in zip(runs, names, strict=True)
    ]
    keys = dict.fromkeys(key for config in configs for key in config)
    differing = [key for key in keys if len({c[key] for c in configs if key in c}) > 1]
    return [{key: config.get(key) for key in differing} for config in configs]


def _code_hash(run: Folder) -> dict[str, str]:
    """A short hash of any own code in a run, so that two versions of it are told apart."""
    code = run.manifest.get("code", {})
    hashes = [file["sha256"] for file in code.get("files", {}).values()]
    hashes += code.get("definitions", {}).values()
    return {"code": sha256("".join(hashes).encode()).hexdigest()[:8]} if hashes else {}


def _as_text(value: object) -> str:
    """Format a setting as it would be typed, leaving out its null entries."""
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{k}: {_as_text(v)}" for k, v in value.items() if v is not None) + "}"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_as_text, value))}]"
    return "null" if value is None else str(value).lower() if type(value) is bool else str(value)
