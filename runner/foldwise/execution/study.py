"""From what the user typed to the checked config of every job."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from foldwise.config.building import build, dump, key_types
from foldwise.config.documents import Document
from foldwise.config.job_configs import JobConfig, JobConfigs
from foldwise.config.overrides import parse_override
from foldwise.config.search_path import find_config, find_experiment
from foldwise.core.errors import InputError
from foldwise.core.wording import counted, listed
from foldwise.data.dataset import Dataset
from foldwise.data.sources.urls import without_credentials
from foldwise.execution.experiment import DataConfig, DataSections, Experiment, recipe_type
from foldwise.task import Model

_DEFAULT_EXPERIMENT = "diabetes"


@dataclass(frozen=True)
class Job:
    experiment: Experiment
    swept: dict[str, str | None] = field(default_factory=dict)
    """The value of each swept key that applies to this job, as it was typed."""
    with_model: Callable[[str], Document] | None = field(default=None, compare=False, repr=False)
    """If nothing chose the model: the job's config with another in place of the default."""


@dataclass(frozen=True)
class Study:
    name: str
    jobs: list[Job]
    is_sweep: bool = False
    notes: tuple[str, ...] = ()
    """What was set aside or left out."""
    globbed: frozenset[str] = frozenset()
    """The groups that are swept with `glob`, whose options may not all suit the data."""


def compose_study(
    experiment: str | None,
    arguments: Sequence[str],
    sweep: bool = False,
    has_data: bool = False,
    config_dir: Path | None = None,
    trust: bool = False,
) -> Study:
    """Compose and check every job.

    `has_data` says that a DataFrame stands in for the file. With `config_dir`, `experiment` is a
    name in that folder, as Hydra's `--config-name` is. `trust` lets a stored run's config name
    code to import.
    """
    configs = _job_configs(experiment, arguments, sweep, has_data, config_dir)
    jobs, notes = _checked_jobs(configs)
    jobs = [replace(job, experiment=_importable(job.experiment, configs, trust)) for job in jobs]
    for job in jobs:
        for key in job.swept.keys() & job.experiment.search.keys(job.experiment):
            raise InputError(
                f"{key} is swept, but search={job.experiment.search.name} tunes it too. Put its "
                f"values in search.space.{key}, or set search=none."
            )
    name = _name(configs, jobs[0].experiment)
    return Study(
        name, jobs, configs.is_sweep, (*dict.fromkeys(configs.notes), *notes), configs.globbed
    )


def suited_to_data(study: Study, plan: Callable[[int], object]) -> Study:
    """Leave out each option of a `glob` if `plan` refuses all of its jobs, given by number."""

    @cache
    def can_run(number: int) -> bool:
        with suppress(InputError):
            plan(number)
            return True
        return False

    jobs_of: dict[str, list[int]] = {}
    for number, job in enumerate(study.jobs if study.globbed else ()):
        for group in sorted(study.globbed & job.swept.keys()):
            jobs_of.setdefault(f"{group}={job.swept[group]}", []).append(number)
    unsuited = [option for option, numbers in jobs_of.items() if not any(map(can_run, numbers))]
    left_out = {number for option in unsuited for number in jobs_of[option]}
    if not 0 < len(left_out) < len(study.jobs):
        return study
    jobs = [job for number, job in enumerate(study.jobs) if number not in left_out]
    note = f"Left out, since they cannot be run on this data: {listed(unsuited, 20)}."
    return replace(study, jobs=jobs, notes=(*study.notes, note))


def compose_data(experiment: str | None, arguments: Sequence[str]) -> tuple[str, DataConfig]:
    """The study's name and its data sections alone. In a sweep, they are the first job's."""
    configs = _job_configs(experiment, arguments)
    document = next(iter(configs)).document
    unused = key_types(Experiment).keys() - key_types(DataConfig).keys()
    config = build(DataConfig, {key: document[key] for key in document if key not in unused})
    return _name(configs, config), config


def _job_configs(
    name: str | None,
    arguments: Sequence[str],
    sweep: bool = False,
    has_data: bool = False,
    config_dir: Path | None = None,
) -> JobConfigs:
    keys = {parse_override(argument).key for argument in arguments}
    path = find_config(name, config_dir)
    if not (path or has_data or keys & {"dataset", "dataset.path", "experiment"}):
        path = find_experiment(_DEFAULT_EXPERIMENT)
    return JobConfigs(Experiment, _default_model, path, arguments, sweep, config_dir)


def _default_model(document: Document) -> str:
    dataset = document["dataset"] if isinstance(document.get("dataset"), dict) else {}
    target, user, item = map(dataset.get, ("target", "user", "item"))
    return recipe_type(Dataset(target=target, user=user, item=item)).default_model


def _checked_jobs(configs: JobConfigs) -> tuple[list[Job], list[str]]:
    """The jobs, and a note if `glob` brought in options that do not suit the rest of the config."""
    jobs, used = [], set[tuple[str, str | None]]()
    refused: list[tuple[JobConfig, InputError]] = []
    for config in configs:
        swept = {key: value and without_credentials(value) for key, value in config.swept.items()}
        try:
            jobs.append(Job(build(Experiment, config.document), swept, config.with_model))
            used |= config.overrides.items()
        except InputError as error:
            if not configs.globbed:
                raise
            refused.append((config, error))
    left_out: dict[str, None] = {}
    for config, reason in refused:
        unused = [pair for pair in config.overrides.items() if pair not in used]
        # A value that was typed out, and that no option takes, is a mistake.
        if not jobs or any(key not in configs.globbed for key, _ in unused):
            raise reason
        left_out |= {f"{key}={value}": None for key, value in unused}
    note = f"Left out {counted(len(refused), 'job')} whose options do not suit this experiment"
    return jobs, [f"{note}: {listed(left_out, 20) or 'some combinations'}."] if refused else []


def _importable(experiment: Experiment, configs: JobConfigs, trust: bool) -> Experiment:
    """Refuse a stored config's own code unless it is trusted. Find a module beside the files."""
    if not (code := experiment.search.outside_code(experiment)):
        return experiment
    if configs.files.has_stored_file and not trust:
        raise InputError(f"This stored config would import {code}. If you trust it, add --trust.")
    model = dump(experiment.model)
    folders = dict.fromkeys(path.parent for path in configs.files.paths_read)
    for folder in folders if model.get("module_dir", "") is None else ():
        if PathFinder.find_spec(code.partition(".")[0], [str(folder)]):
            return replace(experiment, model=build(Model, model | {"module_dir": str(folder)}))
    return experiment


def _name(configs: JobConfigs, first: DataSections) -> str:
    """What the output folder is named after: the experiment, the dataset or the data file."""
    if name := configs.first_choices.get("experiment") or configs.path:
        return Path(name).stem
    data_file = Path((first.dataset.path or "").partition("?")[0])
    return configs.first_choices.get("dataset") or data_file.name.partition(".")[0] or "data"
