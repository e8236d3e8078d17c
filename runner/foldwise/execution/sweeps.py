"""Running a sweep: each job in a numbered folder, and then their leaderboard."""

from __future__ import annotations

import json
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.own_code import OwnCodeError
from foldwise.core.parallel import single_threaded_blas
from foldwise.core.results import State
from foldwise.execution.code.loading import code_record
from foldwise.execution.code.snapshot import code_in_use
from foldwise.execution.comparison.leaderboard import Contender, leaderboard
from foldwise.execution.experiment import Experiment
from foldwise.execution.launchers.base import WorkerDiedError, Workers
from foldwise.execution.progress import SweepProgress
from foldwise.execution.reuse import EarlierJobs, made_reusable, reuse_key
from foldwise.execution.runs import RunResult, begin_run, compute, end_run
from foldwise.execution.study import Job
from foldwise.execution.study_data import StudyData
from foldwise.execution.workspace import Workspace
from foldwise.store.checkpoint import STORAGE_ERRORS, Checkpoint, discard_checkpoint
from foldwise.store.files import write_file
from foldwise.store.folder import Contents, Folder, write_manifest


@dataclass(frozen=True)
class _Assignment:
    """One job, as a worker gets it."""

    experiment: Experiment
    context: Context
    folder: Path | None
    """The folder for its checkpoints, or None on a cluster, whose workers may lack this disk."""


class Sweep:
    """Runs the jobs of a study. `replay` is the stored sweep that is being reproduced, if any."""

    def __init__(self, data: StudyData) -> None:
        self._data, self._jobs = data, data.jobs
        self._settings = data.jobs[0].experiment

    def start(self, folder: Path, manifest: State, replay: Folder | None = None) -> None:
        """Run in a new folder. The manifest has the shared sections, and jobs.json the rest."""
        documents = [job.experiment.document() for job in self._jobs]
        shared = {
            key: section
            for key, section in documents[0].items()
            # Compared by repr, since an estimator may treat 1 and 1.0 differently.
            if len({repr(document.get(key)) for document in documents}) == 1
        }
        jobs = [
            {"swept": job.swept, "config": {k: v for k, v in document.items() if k not in shared}}
            for job, document in zip(self._jobs, documents, strict=True)
        ]
        contents = Contents({"jobs.json": json.dumps(jobs, ensure_ascii=False).encode()})
        write_file(folder / "jobs.json", contents.files["jobs.json"])
        started = {"kind": "sweep", "status": "running", **manifest, "config": shared}
        self.finish(folder, started | contents.manifest | {"data": self._data.files()}, replay)

    def finish(self, folder: Path, manifest: State, replay: Folder | None = None) -> None:
        """Do the jobs that are not done yet, then rank them all."""
        is_edited = "earlier_code" in manifest
        todo = {n for n in range(len(self._jobs)) if not _is_settled(folder / str(n), is_edited)}
        settings = self._settings
        write_manifest(folder, manifest)
        # Loaded once, for the leaderboard and for all the workers that are forked from here.
        import scipy.special  # noqa: F401

        with single_threaded_blas(), settings.launcher.start(settings.cores) as workers:
            is_short = len(self._jobs) <= _FEW_JOBS
            results = self._results(folder, todo, workers, replay, is_short)
            with closing(results), closing(SweepProgress(len(todo))) as progress:
                for number, files, finished in results:
                    self._store(folder / str(number), manifest, files, finished)
                    progress.add(self._jobs[number], finished)
                    if finished.error and settings.fail_fast:
                        break
            entries = [_contender(folder / str(n), job) for n, job in enumerate(self._jobs)]
            output, facts = leaderboard(entries)
            if "ranks" not in output.tables:  # Across data sets, no one run is the winner.
                winner = int(output.tables["leaderboard"]["run"][0])
                self._explain(folder, winner, manifest, workers)
        contents = Contents.of_tables(output.tables) | Contents.of_messages(output)
        end_run(folder, manifest, RunResult(contents, facts), settings.output.report)

    def _store(self, place: Path, manifest: State, files: list[State], finished: RunResult) -> None:
        """Write a job's folder. `manifest` is the sweep's."""
        job = self._jobs[int(place.name)]
        experiment = job.experiment
        place.mkdir(exist_ok=True)
        retry = isinstance(finished.error, WorkerDiedError | OwnCodeError)
        own = {key: manifest[key] for key in _INHERITED if key in manifest}
        own |= {"data": files, "retry": retry, "dataset_option": job.swept.get("dataset")}
        own["code"] = code_record(experiment) if code_in_use() else {}
        end_run(place, begin_run(place, experiment, own), finished)
        if not retry:
            discard_checkpoint(place)

    def _explain(self, folder: Path, winner: int, manifest: State, workers: Workers) -> None:
        """Run the winner again as it would run alone, if a long sweep skipped its explanations."""
        place = folder / str(winner)
        if len(self._jobs) <= _FEW_JOBS or not (place / "manifest.json").exists():
            return
        run, model = Folder(place), self._jobs[winner].experiment.recipe.model
        if run.status != "complete" or model.always_explained or "effects" in run.table_names:
            return
        # Replaying its own work under any time limit gives the scores that were ranked.
        for _, files, finished in self._results(folder, {winner}, workers, Folder(folder), True):
            if not finished.error:
                self._store(place, manifest, files, finished)

    def _results(
        self,
        folder: Path,
        todo: set[int],
        workers: Workers,
        replay: Folder | None,
        explains_all: bool,
    ) -> Generator[tuple[int, list[State], RunResult]]:
        earlier = EarlierJobs(folder)
        for numbers in self._data.by_data.values():
            # Run jobs with the same split and features in a row, so they reuse encoded folds.
            numbers = sorted(todo.intersection(numbers), key=self._sharing_order)
            if not numbers:
                continue
            try:
                workspace = self._data.workspace(numbers[0])
            except InputError as error:
                yield from ((number, [], RunResult(error=error)) for number in numbers)
                continue
            files, keys = workspace.data.files, {}
            for number in numbers:
                experiment = self._jobs[number].experiment
                key = reuse_key(workspace, experiment)
                if found := earlier.result(key, experiment, needs_explanations=explains_all):
                    yield number, files, found
                else:
                    keys[number] = key
            if not (numbers := list(keys)):
                continue
            if not workers.cluster:
                for number in numbers:
                    self._jobs[number].experiment.model.preload()
            threads = 1 if workers.cluster else max(1, self._settings.cores // len(numbers))
            assignments = [
                _Assignment(
                    self._jobs[number].experiment,
                    Context(
                        jobs=threads,
                        replay=stored.get("work", {}),
                        caches_designs=not explains_all,
                        explains_all_models=explains_all or "effects" in stored.get("tables", ()),
                    ),
                    None if workers.cluster else folder / str(number),
                )
                for number in numbers
                for stored in [_replayed_manifest(replay, number)]
            ]
            with closing(workers.run_jobs(_run_job, workspace, assignments)) as results:
                for position, result in results:
                    if isinstance(result, WorkerDiedError):
                        result = RunResult(error=result)
                    elif isinstance(result, Exception):
                        raise result
                    number, job = numbers[position], assignments[position]
                    is_explained = (
                        job.context.explains_all_models or job.experiment.model.always_explained
                    )
                    yield number, files, made_reusable(result, keys[number], is_explained)

    def _sharing_order(self, number: int) -> tuple[int, str, int]:
        experiment = self._jobs[number].experiment
        return experiment.seed, repr(experiment.split) + experiment.recipe.sharing_key, number


_FEW_JOBS = 3
"""A sweep of up to this many jobs, like the one that `init` writes, explains every model. A
longer one explains its winner afterwards."""
_INHERITED = ("name", "command", "started", "git_commit", "versions", "earlier_code")


def _contender(folder: Path, job: Job) -> Contender:
    settings, model = dict(job.swept), job.experiment.model
    if settings.get("model") == model.name:
        settings["model"] = model.title
    return Contender(folder, settings, job.experiment.output.rank_by)


def _run_job(workspace: Workspace, assignment: _Assignment) -> RunResult | Exception:
    experiment, context = assignment.experiment, assignment.context
    # A job with no search and no own code is quick to redo, and checkpoints would slow it.
    is_search = experiment.search.name != "none" or experiment.recipe.needs_checkpoints
    if assignment.folder is None or not (is_search or experiment.module_dirs or experiment.plugins):
        return compute(workspace, experiment, context)
    try:
        assignment.folder.mkdir(exist_ok=True)
        with closing(Checkpoint(assignment.folder)) as checkpoints:
            return compute(workspace, experiment, replace(context, checkpoints=checkpoints))
    except STORAGE_ERRORS as error:
        return error


def _is_settled(folder: Path, is_code_edited: bool) -> bool:
    """Whether a job is complete, or failed in a way that running it again would not change."""
    with suppress(InputError):
        run = Folder(folder)
        may_differ = is_code_edited or run.manifest.get("retry")
        return run.status == "complete" or (run.status == "failed" and not may_differ)
    return False


def _replayed_manifest(sweep: Folder | None, number: int) -> State:
    """A stored job's manifest. Its replay repeats its work under time limits, and explains the
    model if it did."""
    with suppress(InputError):
        return sweep.run(number).manifest if sweep else {}
    return {}
