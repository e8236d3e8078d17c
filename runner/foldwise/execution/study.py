"""Composing and checking the config of every job from the user's file and overrides."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from foldwise.config.building import build, key_types
from foldwise.config.documents import Document
from foldwise.config.experiment_tree import Choices
from foldwise.config.files import ConfigFiles
from foldwise.config.interpolation import unmasked
from foldwise.config.job_configs import JobConfig, JobConfigs
from foldwise.config.overrides import parse_override
from foldwise.config.paths import anchored
from foldwise.config.search_path import CONF, find_config, find_experiment
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.own_code import trusting
from foldwise.core.wording import counted, listed
from foldwise.data.dataset import Dataset, OutcomeKey
from foldwise.data.sources.urls import HIDDEN, redacted, without_credentials
from foldwise.execution.code.installed import load_installed_plugins
from foldwise.execution.code.loading import loaded, sections_of, with_plugins_in_use
from foldwise.execution.code.references import refuse_untrusted
from foldwise.execution.code.snapshot import OwnCode
from foldwise.execution.experiment import DataConfig, DataSections, Experiment, recipe_type

_DEFAULT_EXPERIMENT = "diabetes"


@dataclass(frozen=True)
class Job:
    """One experiment of a study."""

    experiment: Experiment
    swept: dict[str, str | None] = field(default_factory=dict)
    """The value of each swept key that applies to this job, as it was typed."""
    config: JobConfig | None = field(default=None, compare=False, repr=False)
    """What the experiment was built from, until the data has settled its defaults."""


@dataclass(frozen=True)
class Study:
    """All the jobs that one command runs."""

    name: str
    jobs: list[Job]
    is_sweep: bool = False
    notes: tuple[str, ...] = ()
    """Messages about settings that were ignored and jobs that were left out."""
    globbed: frozenset[str] = frozenset()
    """The groups that are swept with `glob`, whose options may not all suit the data."""
    code: OwnCode = field(default_factory=OwnCode)
    """The user's own code. The jobs must be run inside its `imported` block."""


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
    configs = _job_configs(experiment, arguments, trust, sweep, has_data, config_dir)
    jobs, notes, code = _jobs_and_code(configs, trust)
    for job in jobs:
        for key in job.swept.keys() & job.experiment.search.keys(job.experiment):
            fix = Fix.setting("search", "none")
            raise InputError(
                f"{key} is swept, but search={job.experiment.search.name} tunes it too. Put its "
                f"values in search.space.{key}, or set {fix}.",
                fix,
            )
    name = _name(configs, jobs[0].experiment)
    notes = [*dict.fromkeys(configs.notes), *notes]
    return Study(name, jobs, configs.is_sweep, tuple(notes), configs.globbed, code)


def suited_to_data(study: Study, plan: Callable[[int], object]) -> Study:
    """Drop the options of a `glob` that cannot run. `plan(n)` raises InputError if job n cannot."""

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


def compose_data(
    experiment: str | None, arguments: Sequence[str], trust: bool = False
) -> tuple[str, DataConfig]:
    """Compose only the data sections (of a sweep's first job). Returns a name, and the config."""
    configs = _job_configs(experiment, arguments, trust)
    document = next(iter(configs)).document
    unused = key_types(Experiment).keys() - key_types(DataConfig).keys()
    document = {key: value for key, value in document.items() if key not in unused}
    trust = trust or not configs.files.has_stored_file
    with loaded([document], _folders(configs.files), trust) as code:
        config = replace(build(DataConfig, document), module_dirs=code.folders)
    return _name(configs, config), config


def _job_configs(
    name: str | None,
    arguments: Sequence[str],
    trust: bool,
    sweep: bool = False,
    has_data: bool = False,
    config_dir: Path | None = None,
) -> JobConfigs:
    keys = {parse_override(argument).key for argument in arguments}
    path = find_config(name, config_dir)
    if not (path or has_data or keys & {"dataset", "dataset.path", "dataset.query", "experiment"}):
        path = find_experiment(_DEFAULT_EXPERIMENT)
    load_plugins = partial(_load_plugins, trust)
    return JobConfigs(
        Experiment, _default_options, path, arguments, sweep, config_dir, load_plugins
    )


def _default_options(document: Document) -> Choices:
    """The model and the split that suit the dataset of a config, which is not yet checked."""
    dataset = document["dataset"] if isinstance(document.get("dataset"), dict) else {}
    target, user, item = map(dataset.get, ("target", "user", "item"))
    recipe = recipe_type(
        Dataset(target=target, user=user, item=item),
        lambda key: isinstance(section := document.get(key), dict) and any(section.values()),
    )
    split = (
        recipe.time_split if dataset.get("time") else "group" if dataset.get("group") else "kfold"
    )
    keys = Dataset.for_keys([key for key in dataset if dataset[key] is not None]).outcome_keys
    models = (OutcomeKey.named(key).default_model for key in keys)
    return {"model": next(filter(None, models), recipe.default_model), "split": split}


def _checked_jobs(configs: list[JobConfig], globbed: frozenset[str]) -> tuple[list[Job], list[str]]:
    """Check each job. Drop the options of a `glob` that do not suit the config, with a note."""
    jobs, used = [], set[tuple[str, str | None]]()
    refused: list[tuple[JobConfig, InputError]] = []
    for config in configs:
        swept = {key: value and without_credentials(value) for key, value in config.swept.items()}
        try:
            jobs.append(Job(build(Experiment, config.document), swept, config))
            used |= config.overrides.items()
        except InputError as error:
            if not globbed:
                raise
            refused.append((config, error))
    left_out: dict[str, None] = {}
    for config, reason in refused:
        unused = [pair for pair in config.overrides.items() if pair not in used]
        # A value that the user typed, and that no job accepts, is an error.
        if not jobs or any(key not in globbed for key, _ in unused):
            raise reason
        left_out |= {f"{key}={value}": None for key, value in unused}
    note = f"Left out {counted(len(refused), 'job')} whose options do not suit this experiment"
    return jobs, [f"{note}: {listed(left_out, 20) or 'some combinations'}."] if refused else []


def _load_plugins(trust: bool, document: Document, files: ConfigFiles) -> None:
    """Import a config's plugins, so that the options which they define can be chosen."""
    load_installed_plugins()
    if files.has_stored_file and not trust and document.get("plugins"):
        refuse_untrusted([unmasked(document)])
    keys = {key: document.get(key) for key in ("plugins", "module_dirs")}
    with loaded([anchored(keys, [Path.cwd()])], _folders(files), trust=True):
        pass


def _folders(files: ConfigFiles) -> list[str]:
    """The folders of the user's own config files, beside which their modules may lie."""
    own = (path for path in files.paths_read if not path.is_relative_to(CONF))
    return list(dict.fromkeys(str(path.parent) for path in own))


def _jobs_and_code(configs: JobConfigs, trust: bool) -> tuple[list[Job], list[str], OwnCode]:
    """The checked jobs, each saying where its code is; any notes on them; and that code."""
    composed, folders = list(configs), _folders(configs.files)
    trust = trust or not configs.files.has_stored_file
    with loaded([config.document for config in composed], folders, trust) as named:
        jobs, notes = _checked_jobs(composed, configs.globbed)
        documents = sections_of([with_plugins_in_use(job.experiment, named) for job in jobs])
        if not trust:
            refuse_untrusted([composed[0].document, *sections_of([j.experiment for j in jobs])])
            # What is left are parts that this process has loaded. A stored config must not
            # supply other files under their names.
            documents, folders = [section for section in documents if "plugins" in section], []
        with trusting(True):
            code = OwnCode.of(documents, folders, named.modules)
    with code.imported():
        if code.modules != named.modules:  # Such a part may just have been imported afresh.
            jobs, notes = _checked_jobs(composed, configs.globbed)
        for number, job in enumerate(jobs if code else ()):
            added = with_plugins_in_use(job.experiment, named)
            jobs[number] = replace(job, experiment=replace(added, module_dirs=code.folders))
    return jobs, notes, code


def _name(configs: JobConfigs, first: DataSections) -> str:
    """What the output folder is named after: the experiment, the dataset or the data file."""
    if name := configs.first_choices.get("experiment") or configs.path:
        return Path(name).stem
    data_file = Path(redacted(first.dataset.path or "").partition("?")[0].replace(f"{HIDDEN}@", ""))
    return configs.first_choices.get("dataset") or data_file.name.partition(".")[0] or "data"
