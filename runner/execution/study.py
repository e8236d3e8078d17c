"""From what the user typed to the checked config of every job."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from runner.config.building import build, find_option, key_types
from runner.config.documents import Document, flattened, merged, nested, without
from runner.config.groups import Groups, interpolated
from runner.config.layers import Layer, file_layer, override_layer
from runner.config.library import find_experiment, search_path
from runner.config.limits import Limits
from runner.config.overrides import Override, parse_override, parse_sweep
from runner.config.paths import PATH_KEYS, anchored
from runner.config.settings import Option
from runner.core.errors import InputError
from runner.data.dataset import Dataset
from runner.data.sources.urls import without_credentials
from runner.execution.experiment import Experiment, recipe_type

_DEFAULT_EXPERIMENT = "diabetes"
_SPACE = "search.space."
_NOT_TEXT = re.compile("[\ud800-\udfff]")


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
    plain = [parse_override(argument) for argument in arguments]
    has_data = has_data or any(o.key in ("dataset", "dataset.path") for o in plain)
    path = (
        find_experiment(experiment or _DEFAULT_EXPERIMENT) if experiment or not has_data else None
    )
    composer = _Composer(path, _reading_limits(plain))
    most = composer.sweep_limit(plain)
    typed = [parse_sweep(a, composer.groups.options, most) for a in arguments] if sweep else plain
    filed = [parse_sweep(entry, composer.groups.options, most) for entry in composer.file.sweep]
    overrides = list({override.key: override for override in [*filed, *typed]}.values())
    if math.prod(len(override.values) or 1 for override in overrides) > most:
        raise InputError(
            f"This sweep has more than {most:,} jobs. Sweep over fewer values, use search=tpe, or "
            "raise limits.sweep_jobs."
        )
    is_sweep = sweep or any(o in filed and len(o.values) > 1 for o in overrides)
    jobs = composer.jobs(overrides, {o.key for o in typed})
    for job in jobs:
        for key in job.swept.keys() & job.experiment.search.keys(job.experiment):
            raise InputError(
                f"{key} is swept, but search={job.experiment.search.name} tunes it too. Put its "
                f"values in search.space.{key}, or set search=none."
            )
    dataset = jobs[0].experiment.dataset
    chosen = (value for o in typed if o.key == "dataset" for value in o.values)
    name = path.stem if path else next(chosen, None)
    name = name or Path((dataset.path or "data").partition("?")[0]).name.partition(".")[0]
    return Study(name or "data", jobs, is_sweep, tuple(composer.notes))


def _reading_limits(overrides: list[Override]) -> Limits:
    """The limits on YAML have to be known before any file is read."""
    given = [
        (o.key, o.values[0]) for o in overrides if o.key.startswith("limits.yaml") and o.values
    ]
    return build(Limits, override_layer(given, ()).settings.get("limits"), "limits")


class _Composer:
    """Lays the groups, then the experiment file, then the overrides over one another."""

    def __init__(self, path: Path | None, limits: Limits) -> None:
        self.groups = Groups(search_path(path), limits)
        self.file = file_layer(path, self.groups.defaults, limits) if path else Layer()
        self.folder = path.parent if path else Path.cwd()
        # A run folder may come from someone else, so its config must not read the environment.
        self.is_stored = bool(path and path.stem == "config" and (self.folder / "run.log").exists())
        self.notes: dict[str, None] = {}
        self._own = self._choices(Layer())
        self._known_options: dict[tuple[str | None, ...], dict[str, type[Option]]] = {}

    def sweep_limit(self, overrides: list[Override]) -> int:
        key = "limits.sweep_jobs"
        values = flattened(self.file.settings) | {o.key: v for o in overrides for v in o.values}
        return build(
            Limits, {"sweep_jobs": values.get(key, Limits.sweep_jobs)}, "limits"
        ).sweep_jobs

    def jobs(self, overrides: list[Override], typed: set[str]) -> list[Job]:
        """One job per combination. A key applies to the options that have it."""
        removed = [override.key for override in overrides if not override.values]
        axes = {override.key: override.values for override in overrides if override.values}
        combinations: dict[tuple[tuple[str, str | None], ...], None] = {}
        for values in product(*axes.values()):
            pairs = list(zip(axes, values, strict=True))
            options = self._options(self._choices(override_layer(pairs, self.groups.defaults)))
            combinations[tuple(pair for pair in pairs if not _lacking(options, pair[0]))] = None
        used = {key for pairs in combinations for key, _ in pairs}
        own = self._options(self._own) if axes.keys() - used else {}
        strays = []
        for key in axes.keys() - used:
            if key in typed or typed.isdisjoint(self.groups.defaults) or _lacking(own, key):
                strays.append((key, axes[key][0]))  # Kept, so that it is refused by name.
            else:
                self.notes[f"The file's sweep over {key} is set aside: no option here has it."] = (
                    None
                )
        return [
            Job(
                self._experiment([*pairs, *strays], removed, typed),
                {k: v and without_credentials(v) for k, v in pairs if len(axes[k]) > 1},
            )
            for pairs in combinations
        ]

    def _experiment(
        self, pairs: list[tuple[str, str | None]], removed: list[str], typed: set[str]
    ) -> Experiment:
        def placed(key: str, value: Any) -> Any:
            folder = Path.cwd() if key in typed else self.folder
            return flattened(anchored(nested(key, value), [folder]))[key]

        values = [(key, placed(key, v) if key in PATH_KEYS else v) for key, v in pairs]
        layer = override_layer(values, self.groups.defaults)
        choices = self._choices(layer)
        document = merged(self._composed(choices), self._file_settings(choices))
        for key in removed:
            document = without(document, key)
        document = merged(document, layer.settings)
        document = document if self.is_stored else interpolated(document)
        document = anchored(document, [self.folder])
        for key, value in flattened(document).items():
            if _NOT_TEXT.search(str(value)):
                raise InputError(
                    f"{key}={value!a} holds bytes that are not UTF-8, so it cannot be stored. "
                    "Retype it, or rename the file or folder."
                )
        return build(Experiment, document)

    def _choices(self, layer: Layer) -> dict[str, str | None]:
        choices = self.file.choices | layer.choices
        if "model" not in choices:
            sources = (self.groups.compose(choices), self.file.settings, layer.settings)
            if any(flattened(source).get("dataset.user") for source in sources):
                choices["model"] = recipe_type(Dataset(user="", item="")).default_model
        return self.groups.defaults | choices

    def _composed(self, choices: dict[str, str | None]) -> Document:
        """An option's file need not repeat the `name` that is its stem."""
        names = {group: {"name": choices[group]} for group in _option_groups()}
        return merged(names, self.groups.compose(choices))

    def _options(self, choices: dict[str, str | None]) -> dict[str, type[Option]]:
        if (key := tuple(choices.values())) not in self._known_options:
            document = self._composed(choices)
            self._known_options[key] = {
                group: find_option(kind, document[group]["name"], group)
                for group, kind in _option_groups().items()
            }
        return self._known_options[key]

    def _file_settings(self, choices: dict[str, str | None]) -> Document:
        """The file's settings, less those that belong to an option that was swapped out."""
        settings, own = self.file.settings, self._own
        if choices == own:
            return settings
        before, after = self._options(own), self._options(choices)
        for key in flattened(settings):
            lacking = "" if _lacking(before, key) else _lacking(after, key)
            if key.startswith("dataset.") and choices["dataset"] != own["dataset"]:
                lacking = "dataset"
            if lacking:
                settings = without(settings, lacking)
                group = lacking.removeprefix(_SPACE).partition(".")[0]
                self.notes[f"The file's {lacking} is set aside for {group}={choices[group]}."] = (
                    None
                )
        return settings


@cache
def _option_groups() -> dict[str, type[Option]]:
    kinds = key_types(Experiment).items()
    return {key: kind for key, kind in kinds if isinstance(kind, type) and issubclass(kind, Option)}


def _lacking(options: dict[str, type[Option]], key: str) -> str:
    """The part of `key` that names a setting which the chosen option lacks, if there is one."""
    group, name, *_ = [*key.split("."), "name"]
    if group in options and name != "name" and name not in key_types(options[group]):
        return f"{group}.{name}"
    if key.startswith(_SPACE) and (inner := _lacking(options, key.removeprefix(_SPACE))):
        return _SPACE + inner
    return ""
