"""Reading the data of a study's jobs, and making the choices that depend on that data."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace

from foldwise.config.building import build
from foldwise.config.settings import Columns
from foldwise.core.errors import FoldwiseError, InputError
from foldwise.core.estimates import out_of_memory
from foldwise.core.lazy import pd
from foldwise.core.own_code import blaming_own_code
from foldwise.core.results import State
from foldwise.core.wording import listed
from foldwise.data.dataset import Dataset
from foldwise.data.splits.base import Split
from foldwise.execution.default_split import suited_split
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
        self.by_data = self._by_data()
        """The numbers of the jobs that can share each workspace."""

    def _by_data(self) -> dict[Hashable, list[int]]:
        numbers: dict[Hashable, list[int]] = {}
        for number, job in enumerate(self.jobs):
            numbers.setdefault(data_key(job.experiment), []).append(number)
        return numbers

    def choose_defaults(self) -> list[Job]:
        """The jobs, each with the model and the split that suit its data, if it names none."""
        self.jobs = list(self.jobs)
        # The jobs of a sweep must get the same folds, whatever their features and models.
        levels = tuple(
            {name for job in self.jobs for name in job.experiment.recipe.column_use.codes}
        )
        for numbers in self.by_data.values():
            splits: dict[Split, Split] = {}
            for number in numbers:
                with suppress(InputError):  # The job's plan will report it.
                    self.jobs[number] = self._with_defaults(number, levels, splits)
        self.by_data = self._by_data()
        return self.jobs

    def _with_defaults(self, number: int, levels: Columns, splits: dict[Split, Split]) -> Job:
        """`splits` remembers what replaces each default split on this job's data."""
        job = self.jobs[number]
        experiment, config = job.experiment, job.config
        if config is None or not config.unchosen & {"model", "split"}:
            return job
        data = self.workspace(number).data
        if "model" in config.unchosen:
            name = experiment.recipe.default_model_for(data).name
            if name != experiment.model.name:
                # Composed again, since its file in conf/ may have been edited.
                code = {key: getattr(experiment, key) for key in ("plugins", "module_dirs")}
                experiment = build(Experiment, config.with_values({"model": name}) | code)
        if "split" in config.unchosen:
            if (split := experiment.split) not in splits:
                splits[split] = suited_split(split, data, levels)
            experiment = (
                experiment if splits[split] == split else replace(experiment, split=splits[split])
            )
        return Job(experiment, job.swept)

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
            except MemoryError:
                self._loaded[key] = out_of_memory()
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
