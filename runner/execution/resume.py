"""Finishing a run or sweep that was interrupted."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from runner.context import Context
from runner.errors import InputError
from runner.execution.launch import finish_run, working_on
from runner.execution.stored import changed_data, stored_jobs
from runner.execution.sweeps import Sweep
from runner.lazy import pd
from runner.store.folder import Folder


def resume(
    path: str | Path, arguments: Sequence[str], trust: bool, frame: pd.DataFrame | None = None
) -> Path:
    folder = Folder(path)
    if _is_finished(folder):
        return folder.path
    sweep = Sweep(jobs := stored_jobs(folder, arguments, trust), frame)
    with working_on(folder.path) as checkpoint:
        # Another process may have finished it between the first look and the lock.
        if _is_finished(folder := Folder(path)):
            return folder.path
        manifest = {key: value for key, value in folder.manifest.items() if key != "error"}
        manifest["status"] = "running"
        if changes := changed_data(manifest["data"], sweep.files()):
            raise InputError(
                f"The data has changed since {path} was started: {changes[0]}. Restore it, point "
                "dataset.path at the original, or start a new run."
            )
        if folder.kind == "sweep":
            sweep.run(folder.path, manifest)
        else:
            context = Context(journal=checkpoint)
            finish_run(folder.path, manifest, sweep.workspace(0), jobs[0].experiment, context)
    return folder.path


def _is_finished(folder: Folder) -> bool:
    return folder.status == "complete" and not folder.manifest.get("failed_jobs")
