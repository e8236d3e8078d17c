"""Reading the data of a study's jobs, and making the choices that depend on that data."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress

from foldwise.config.building import build
from foldwise.core.errors import FoldwiseError, InputError
from foldwise.core.lazy import pd
from foldwise.core.own_code import blaming_own_code
from foldwise.core.results import State
from foldwise.core.wording import listed
from foldwise.data.dataset import Dataset
from foldwise.execution.experiment import Experiment
from foldwise.execution.study import Job
from foldwise.execution.workspace import Workspace, data_key


class DataChangedError(FoldwiseError):
    """A data file changed during a sweep. Unlike bad input to one job, this stops the sweep."""

    exit_status = InputError.exit_status


class StudyData:
    """Reads each job's data when it is needed. A lone run is a study of one job."""

    def __init__(self, jobs: list[Job], frame: pd.DataFrame | None = None) -> None:
        self.jobs, self._frame = jobs, frame
        self._loaded: dict[Hashable, Workspace | InputError] = {}
        self._checksums: dict[Dataset, list[str]] = {}
        self.by_data: dict[Hashable, list[int]] = {}
        """The numbers of the jobs that can share each workspace."""
        for number, job in enumerate(jobs):
            self.by_data.setdefault(data_key(job.experiment), []).append(number)

    def choose_default_models(self) -> list[Job]:
        """Give each job that names no model the default for its data, and return the jobs."""
        self.jobs = list(self.jobs)
        for number in (number for numbers in self.by_data.values() for number in numbers):
            job = self.jobs[number]
            if job.config and "model" in job.config.unchosen:
                name = default = job.experiment.model.name
                with suppress(InputError):  # The job's plan will report it.
                    name = job.experiment.recipe.default_model_for(self.workspace(number).data).name
                if name != default:
                    # Composed again, since its file in conf/ may have been edited.
                    code = {key: getattr(job.experiment, key) for key in ("plugins", "module_dirs")}
                    experiment = build(Experiment, job.config.with_values({"model": name}) | code)
                    self.jobs[number] = Job(experiment, job.swept)
        return self.jobs

    def first_plan(self, with_time: bool = False) -> dict[str, str]:
        """Return the plan of the first job that can start, or else raise the first job's error."""
        errors = []
        for numbers in self.by_data.values():
            for number in numbers:
                try:
                    with blaming_own_code():
                        return self.workspace(number).plan(self.jobs[number].experiment, with_time)
                except InputError as error:
                    errors.append(error)
        raise errors[0]

    def workspace(self, number: int) -> Workspace:
        """A job's data. Only the latest is held, so that memory does not grow with the sweep."""
        experiment = self.jobs[number].experiment
        if (key := data_key(experiment)) not in self._loaded:
            self._loaded.clear()
            try:
                with blaming_own_code():
                    self._loaded[key] = self._read(experiment)
            except InputError as error:
                self._loaded[key] = error
        if isinstance(loaded := self._loaded[key], InputError):
            raise loaded
        return loaded

    def _read(self, experiment: Experiment) -> Workspace:
        """Read a job's data, and check that its files are as they were for earlier jobs."""
        workspace = Workspace(experiment, self._frame)
        now = {file["sha256"]: file["path"] for file in workspace.data.files}
        before = self._checksums.setdefault(experiment.dataset, list(now))
        if changed := [path for checksum, path in now.items() if checksum not in before]:
            raise DataChangedError(
                f"{listed(changed)} changed during the sweep, so its jobs cannot be compared. "
                "Restore the data and use `foldwise resume`, or start the sweep again."
            )
        return workspace

    def files(self) -> list[State]:
        """The data files of the jobs, as they are now. Refuses a sweep that can read none."""
        files: list[State] = []
        errors, done = [], set()
        for first, *_ in self.by_data.values():
            if (dataset := self.jobs[first].experiment.dataset) not in done:
                try:
                    files += [f for f in self.workspace(first).data.files if f not in files]
                    done.add(dataset)
                except InputError as error:
                    errors.append(error)
        if not files:
            raise errors[0]
        return files
