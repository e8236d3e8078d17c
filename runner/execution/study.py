"""From what the user typed to the checked config of every job."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path

from runner.config.building import build, find_option, key_types, option_groups
from runner.config.documents import Document, flattened, merged, without
from runner.config.experiment_files import read_experiment
from runner.config.groups import ConfigGroups, interpolated
from runner.config.limits import Limits
from runner.config.overrides import Override, as_document, parse_override, parse_sweep
from runner.config.paths import anchored
from runner.config.search_path import find_experiment, search_path
from runner.config.settings import Option
from runner.core.errors import InputError
from runner.data.dataset import Dataset
from runner.data.sources.urls import without_credentials
from runner.execution.experiment import DataConfig, DataSections, Experiment, recipe_type

_DEFAULT_EXPERIMENT = "diabetes"
_SPACE = "search.space."
_NOT_TEXT = re.compile("[\ud800-\udfff]")

_Choices = dict[str, str | None]
"""The option that is chosen in each group."""
_Pairs = Sequence[tuple[str, str | None]]


@dataclass(frozen=True)
class Job:
    experiment: Experiment
    swept: dict[str, str | None] = field(default_factory=dict)
    """The value of each swept key that applies to this job, as it was typed."""


@dataclass(frozen=True)
class Study:
    name: str
    jobs: list[Job]
    is_sweep: bool = False
    notes: tuple[str, ...] = ()
    """Settings of the file that were set aside."""


def compose_study(
    experiment: str | None, arguments: Sequence[str], sweep: bool = False, has_data: bool = False
) -> Study:
    """Compose and check every job. `has_data` says that a DataFrame stands in for the file."""
    composer = _Composer(experiment, arguments, sweep, has_data)
    jobs = [Job(build(Experiment, document), swept) for document, swept in composer.documents()]
    for job in jobs:
        for key in job.swept.keys() & job.experiment.search.keys(job.experiment):
            raise InputError(
                f"{key} is swept, but search={job.experiment.search.name} tunes it too. Put its "
                f"values in search.space.{key}, or set search=none."
            )
    return Study(composer.name(jobs[0].experiment), jobs, composer.is_sweep, tuple(composer.notes))


def compose_data(experiment: str | None, arguments: Sequence[str]) -> tuple[str, DataConfig]:
    """The study's name and its data sections alone. In a sweep, they are the first job's."""
    composer = _Composer(experiment, arguments)
    document, _ = next(composer.documents())
    unused = key_types(Experiment).keys() - key_types(DataConfig).keys()
    config = build(DataConfig, {key: document[key] for key in document if key not in unused})
    return composer.name(config), config


class _Composer:
    """Lays the groups, then the experiment file, then the overrides over one another."""

    def __init__(
        self,
        name: str | None,
        arguments: Sequence[str],
        sweep: bool = False,
        has_data: bool = False,
    ) -> None:
        plain = [parse_override(argument) for argument in arguments]
        has_data = has_data or any(o.key in ("dataset", "dataset.path") for o in plain)
        path = find_experiment(name or _DEFAULT_EXPERIMENT) if name or not has_data else None
        given = {override.key: value for override in plain for value in override.values}
        limits = _limits(given, "limits.yaml")
        self.path, self.folder = path, path.parent if path else Path.cwd()
        self.groups = ConfigGroups(search_path(path), limits)
        self.file, entries = (
            read_experiment(path, self.groups.defaults, limits) if path else ({}, [])
        )
        self.notes: dict[str, None] = {}
        self._file_choices = self._choices({})
        self._options = cache(self._option_classes)

        most = _limits(flattened(self.file) | given, "limits.sweep_jobs").sweep_jobs
        typed = [parse_sweep(a, self.groups.options, most) for a in arguments] if sweep else plain
        self.typed = {override.key: override for override in typed}
        filed = [parse_sweep(entry, self.groups.options, most) for entry in entries]
        self.overrides: dict[str, Override] = {o.key: o for o in filed} | self.typed
        n_jobs = math.prod(len(override.values) or 1 for override in self.overrides.values())
        self.is_sweep = sweep or n_jobs > 1
        if n_jobs > most:
            raise InputError(
                f"This sweep has more than {most:,} jobs. Sweep over fewer values, use search=tpe, "
                "or raise limits.sweep_jobs."
            )

    def name(self, first: DataSections) -> str:
        """What the output folder is named after: the file, the named dataset or the data file."""
        if self.path:
            return self.path.stem
        chosen = self.typed["dataset"].values if "dataset" in self.typed else ()
        data_file = Path((first.dataset.path or "").partition("?")[0])
        return next(iter(chosen), None) or data_file.name.partition(".")[0] or "data"

    def documents(self) -> Iterator[tuple[Document, dict[str, str | None]]]:
        """Each job's config with its swept values. A key applies to the options that have it."""
        axes = {key: override.values for key, override in self.overrides.items() if override.values}
        combinations: dict[_Pairs, None] = {}
        for values in product(*axes.values()):
            pairs: _Pairs = list(zip(axes, values, strict=True))
            choices = self._choices(as_document(pairs, self.groups.defaults))
            combinations[tuple(pair for pair in pairs if not self._lacking(choices, pair[0]))] = (
                None
            )
        swapped = not self.typed.keys().isdisjoint(self.groups.defaults)
        strays = []
        for key in axes.keys() - {key for pairs in combinations for key, _ in pairs}:
            if key in self.typed or not swapped or self._lacking(self._file_choices, key):
                strays.append((key, axes[key][0]))  # Kept, so that it is refused by name.
            else:
                self._note(f"The file's sweep over {key} is set aside: no option here has it.")
        for pairs in combinations:
            swept = {k: v and without_credentials(v) for k, v in pairs if len(axes[k]) > 1}
            yield self._document([*pairs, *strays]), swept

    def _document(self, pairs: _Pairs) -> Document:
        groups = self.groups.defaults
        typed = as_document([pair for pair in pairs if pair[0] in self.typed], groups)
        filed = as_document([pair for pair in pairs if pair[0] not in self.typed], groups)
        changes = merged(filed, anchored(typed, [Path.cwd()]))
        choices = self._choices(changes)
        document = merged(self._composed(choices), self._file_settings(choices))
        for override in self.overrides.values():
            document = document if override.values else without(document, override.key)
        document = merged(document, self._settings(changes))
        # A run folder may come from someone else, so its config must not read the environment.
        if not (self.path and self.path.stem == "config" and (self.folder / "run.log").exists()):
            document = interpolated(document)
        document = anchored(document, [self.folder])
        for key, value in flattened(document).items():
            if isinstance(value, str) and _NOT_TEXT.search(value):
                raise InputError(
                    f"{key}={value!a} holds bytes that are not UTF-8, so it cannot be stored. "
                    "Retype it, or rename the file or folder."
                )
        return document

    def _choices(self, changes: Document) -> _Choices:
        given = flattened(merged(self.file, changes))
        choices = {g: given.get(f"{g}.name", option) for g, option in self.groups.defaults.items()}
        values = flattened(self.groups.compose({"dataset": choices["dataset"]})) | given
        target, user, item = (values.get(f"dataset.{key}") for key in ("target", "user", "item"))
        roles = Dataset(target=target, user=user, item=item)
        return choices | {"model": choices["model"] or recipe_type(roles).default_model}

    def _settings(self, document: Document) -> Document:
        """A document less its choices of option."""
        for group in self.groups.defaults.keys() & document.keys():
            document = without(document, f"{group}.name")
        return document

    def _composed(self, choices: _Choices) -> Document:
        """An option's file need not repeat the `name` that is its stem."""
        names = {group: {"name": choices[group]} for group in option_groups(Experiment)}
        return merged(names, self.groups.compose(choices))

    def _option_classes(self, *choices: tuple[str, str | None]) -> dict[str, type[Option]]:
        document = self._composed(dict(choices))
        groups = option_groups(Experiment).items()
        return {key: find_option(base, str(document[key]["name"]), key) for key, base in groups}

    def _file_settings(self, choices: _Choices) -> Document:
        """The file's settings, less those that belong to an option that was swapped out."""
        settings, own = self._settings(self.file), self._file_choices
        for key in flattened(settings) if choices != own else ():
            lacking = "" if self._lacking(own, key) else self._lacking(choices, key)
            if key.startswith("dataset.") and choices["dataset"] != own["dataset"]:
                lacking = "dataset"
            if lacking:
                settings = without(settings, lacking)
                group = lacking.removeprefix(_SPACE).partition(".")[0]
                self._note(f"The file's {lacking} is set aside for {group}={choices[group]}.")
        return settings

    def _note(self, text: str) -> None:
        self.notes[text] = None

    def _lacking(self, choices: _Choices, key: str) -> str:
        """The part of `key` that names a setting which the chosen option lacks, if there is one."""
        options = self._options(*choices.items())
        group, name, *_ = [*key.split("."), "name"]
        if group in options and name != "name" and name not in key_types(options[group]):
            return f"{group}.{name}"
        if key.startswith(_SPACE) and (inner := self._lacking(choices, key.removeprefix(_SPACE))):
            return _SPACE + inner
        return ""


def _limits(values: Document, prefix: str) -> Limits:
    """The limits that are needed before the whole config can be checked."""
    given = as_document(pair for pair in values.items() if pair[0].startswith(prefix))
    return build(Limits, given.get("limits"), "limits")
