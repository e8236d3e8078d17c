"""Running a study in a new folder, with its lock and checkpoints."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from foldwise.core.context import Context
from foldwise.core.errors import FoldwiseError
from foldwise.core.lazy import pd
from foldwise.core.own_code import OwnCodeError
from foldwise.core.parallel import single_threaded_blas
from foldwise.core.results import State
from foldwise.core.shell import shell_command
from foldwise.execution.experiment import Experiment
from foldwise.execution.provenance import provenance
from foldwise.execution.reuse import EarlierJobs, made_reusable, reuse_key
from foldwise.execution.runs import begin_run, compute, end_run
from foldwise.execution.study import Study, suited_to_data
from foldwise.execution.study_data import StudyData
from foldwise.execution.sweeps import Sweep
from foldwise.execution.workspace import Workspace
from foldwise.store.checkpoint import STORAGE_ERRORS, Checkpoint, discard_checkpoint
from foldwise.store.files import claim_folder
from foldwise.store.folder import Folder, write_manifest

log = logging.getLogger(__name__)


@single_threaded_blas()
def launch(study: Study, command: str, frame: pd.DataFrame | None = None) -> Path:
    """Run a study in a new folder. Bad input is refused before the folder is made."""
    with study.code.imported():
        return _launch(study, command, frame)


def _launch(study: Study, command: str, frame: pd.DataFrame | None) -> Path:
    if study.globbed:
        every = StudyData(study.jobs, frame)
        jobs = every.choose_defaults()
        study = suited_to_data(study, lambda n: every.workspace(n).plan(jobs[n].experiment))
    for note in study.notes:
        log.warning(note)
    manifest = provenance(study.name, command) | {"notes": list(study.notes)}
    manifest["code"] = study.code.record()
    data = StudyData(study.jobs, frame)
    first = data.choose_defaults()[0].experiment
    plan = data.first_plan()
    if first.recipe.prints_plan and not study.is_sweep:
        log.warning("; ".join(f"{label}: {text}" for label, text in plan.items()))
    wanted = Path(first.output.dir) if first.output.dir else None
    folder = claim_folder(wanted, Path("outputs") / study.name)
    with working_on(folder) as checkpoint:
        if study.is_sweep:
            Sweep(data).start(folder, manifest)
        else:
            workspace = data.workspace(0)
            manifest = begin_run(folder, first, manifest | {"data": workspace.data.files})
            finish_run(folder, manifest, workspace, first, Context(checkpoints=checkpoint))
    return folder


def finish_run(
    folder: Path,
    manifest: State,
    workspace: Workspace,
    experiment: Experiment,
    context: Context,
) -> None:
    """Do the remaining work of one run, write its results, and raise its error if it failed."""
    write_manifest(folder, manifest)
    key = reuse_key(workspace, experiment)
    if not (finished := EarlierJobs(folder).result(key, experiment)):
        with experiment.launcher.start(experiment.cores) as workers:
            context = replace(context, jobs=experiment.cores, cluster=workers.cluster)
            finished = made_reusable(compute(workspace, experiment, context), key)
    end_run(folder, manifest, finished, experiment.output.report)
    if finished.error:
        raise finished.error


@contextmanager
def working_on(folder: Path) -> Iterator[Checkpoint]:
    """Lock a folder and open its checkpoints, which are deleted if the work succeeds."""

    def next_step() -> str:
        if not (folder / "manifest.json").exists():
            return "No work was done, so start the run again."
        return f"To finish the work, run: foldwise resume {shell_command(folder)}"

    try:
        with closing(Checkpoint(folder)) as checkpoint:
            yield checkpoint
        discard_checkpoint(folder)
    except STORAGE_ERRORS as error:
        cause = getattr(error, "strerror", None) or error
        raise FoldwiseError(f"Cannot write to {folder}: {cause}. {next_step()}") from None
    except OwnCodeError as error:
        if (folder / "manifest.json").exists() and Folder(folder).status != "complete":
            place = shell_command(folder)
            advice = f"Once it is fixed, run: foldwise resume {place} --trust --accept-changes"
            error.args = (f"{error}\nThe finished work is kept. {advice}",)
        raise
    except KeyboardInterrupt:
        log.warning("Stopped. %s", next_step())
        raise
