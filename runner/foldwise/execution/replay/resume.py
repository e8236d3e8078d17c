"""Finishing a run or sweep that was interrupted."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

from foldwise.config.building import build
from foldwise.config.documents import Document, read_document
from foldwise.config.limits import Limits
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.own_code import trusting
from foldwise.core.results import State
from foldwise.execution.code.snapshot import OwnCode
from foldwise.execution.code.stored import changed_code
from foldwise.execution.experiment import Experiment
from foldwise.execution.launch import finish_run, working_on
from foldwise.execution.replay.stored import CHANGEABLE, allowed_changes, changed_data, stored_study
from foldwise.execution.study import Study
from foldwise.execution.study_data import StudyData
from foldwise.execution.sweeps import Sweep
from foldwise.store.folder import Folder
from foldwise.version import __version__

log = logging.getLogger(__name__)


def resume(
    path: str | Path,
    arguments: Sequence[str],
    trust: bool,
    frame: pd.DataFrame | None = None,
    accept_changes: bool = False,
) -> Path:
    """Do the unfinished work of a run or sweep, and return its folder."""
    folder = Folder(path)
    allowed_changes(arguments)
    if _is_finished(folder):
        log.warning("%s is finished, so nothing was left to do.", path)
        return folder.path
    if (began := folder.manifest["versions"].get("foldwise")) != __version__:
        raise InputError(
            f"foldwise {began} began {path}, and this is {__version__}, whose results may differ. "
            f"Finish it with {began}, or start a new run."
        )
    study = stored_study(folder, arguments, trust)
    with trusting(trust), study.code.imported():
        return _finish(folder, study, frame, accept_changes)


def _finish(folder: Folder, study: Study, frame: pd.DataFrame | None, accept_changes: bool) -> Path:
    path, jobs = folder.path, study.jobs
    data = StudyData(jobs, frame)
    if folder.kind == "run":
        _check_unedited(folder)
    else:
        _check_jobs_unedited(folder, len(jobs))
    with working_on(folder.path) as checkpoint:
        # Another process may have finished it between the first look and the lock.
        if _is_finished(folder := Folder(path)):
            return folder.path
        manifest = {key: value for key, value in folder.manifest.items() if key != "error"}
        manifest["status"] = "running"
        manifest |= _code_changes(manifest, study.code, accept_changes)
        if changes := changed_data(manifest["data"], data.files()):
            raise InputError(
                f"The data has changed since {path} was started: {changes[0]}. Restore it, point "
                "dataset.path at the original, or start a new run."
            )
        if folder.kind == "sweep":
            Sweep(data).finish(folder.path, manifest)
        else:
            context = Context(checkpoints=checkpoint)
            finish_run(folder.path, manifest, data.workspace(0), jobs[0].experiment, context)
    return folder.path


def _code_changes(manifest: State, code: OwnCode, accept_changes: bool) -> State:
    """What the manifest must say if own code has changed. Refuses unless the user accepts that."""
    then = manifest.get("code", code.record())
    if not (changed := [*code.changes_since(then), *code.other_versions(then)]):
        return {}
    if not accept_changes:
        raise InputError(
            f"{changed_code(changed)} since this run started. To keep the finished work and do "
            "the rest with the new code, add --accept-changes (accept_changes=True in Python). If "
            "the change would alter the finished results, start a new run."
        )
    note = f"{changed_code(changed)}. Any work finished before that used the earlier code."
    log.warning(note)
    return {
        "code": code.record(),
        "earlier_code": [*manifest.get("earlier_code", ()), then],
        "notes": [*manifest.get("notes", ()), note],
    }


def _check_unedited(run: Folder) -> None:
    """Refuse an edited config.yaml, which would mix the results of different settings."""
    written = read_document(run.path / "config.yaml", Limits())
    if build(Experiment, written) != build(Experiment, run.config):
        raise InputError(
            f"{run.path / 'config.yaml'} has been edited since the run started. Undo that, or run "
            "it as a new experiment. For data that has moved, give dataset.path=."
        )


def _check_jobs_unedited(sweep: Folder, count: int) -> None:
    """Refuse edits to the shared settings or a job's config. `jobs.json` has its own checksum."""
    started = (n for n in range(count) if (sweep.path / str(n) / "manifest.json").exists())
    for run in map(sweep.run, started):
        _check_unedited(run)
        if key := next(
            (k for k in _unchangeable(sweep.config) if sweep.config[k] != run.config[k]), None
        ):
            raise InputError(
                f"'{key}' in {sweep.path / 'manifest.json'} has been edited since the sweep "
                "started. Undo that, or start a new sweep."
            )


def _unchangeable(config: Document) -> set[str]:
    """The sections that `resume` accepts no override for."""
    return config.keys() - {key.partition(".")[0] for key in CHANGEABLE}


def _is_finished(folder: Folder) -> bool:
    return folder.status == "complete" and not folder.manifest.get("failed_jobs")
