"""Make each job's config from an experiment file and its overrides."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, partial, reduce
from itertools import product
from pathlib import Path
from typing import NamedTuple, cast

from foldwise.config.building import (
    build,
    find_call,
    find_option,
    is_section,
    key_defaults,
    key_types,
    option_groups,
)
from foldwise.config.calls import TARGET, Call
from foldwise.config.composition import Composed, Composition, unknown_option
from foldwise.config.documents import Document, as_list, flattened, merged, without
from foldwise.config.experiment_tree import EXPERIMENT, Choices
from foldwise.config.files import ConfigFiles
from foldwise.config.hydra_keys import refuse_hydra_group, translated
from foldwise.config.interpolation import Interpolator, unmasked
from foldwise.config.limits import Limits
from foldwise.config.overrides import (
    Override,
    as_document,
    parse_override,
    take_choices,
    with_additions_joined,
)
from foldwise.config.paths import anchored
from foldwise.config.settings import Option, Settings
from foldwise.config.sweep_grammar import parse_sweep
from foldwise.core.errors import InputError

_SPACE = "search.space."
_NOT_TEXT = re.compile("[\ud800-\udfff]")

Values = Mapping[str, str | None]
"""One value for each of some dotted keys."""


class JobConfig(NamedTuple):
    document: Document
    """Composed and interpolated, but not yet checked."""
    overrides: Values
    """The overrides that apply to this job's options."""
    swept: Values
    """The overrides whose values differ among the jobs."""
    unchosen: frozenset[str]
    """The built-in groups that were left at their default."""
    with_values: Callable[[Values], Document]
    """Gives the document with further overrides, for defaults that only the data can settle."""


class JobConfigs:
    """Iterates over one config per combination of the swept values.

    Hydra composes the files, and overrides of single keys are applied here afterwards. That is
    because Hydra's grammar rejects many column names, and composing takes as long as a small job.
    """

    def __init__(
        self,
        root: type[Settings],
        default_options: Callable[[Document], Choices],
        path: Path | None,
        arguments: Sequence[str],
        sweep: bool,
        config_dir: Path | None,
        load_plugins: Callable[[Document, ConfigFiles], None],
    ) -> None:
        """`load_plugins` gets the config, still unchecked, before any option is looked up."""
        self.path, self._root, self._default_options = path, root, default_options
        self._folder = path.parent if path else Path.cwd()
        arguments = with_additions_joined(_without_undone(arguments))
        plain = [parse_override(argument) for argument in arguments]
        given = {override.key: value for override in plain for value in override.values}
        self.files = ConfigFiles(path, config_dir, _limits(given, "limits.yaml"))
        self._composition = Composition(path, self.files)
        self.notes = self._composition.notes
        """Notes on settings that were ignored, repeated for each job that they concern."""
        self._interpolator = Interpolator()
        self._removed: set[str] = set()
        self._option = cache(self._option_class)
        self._groups = {*self._composition.defaults, EXPERIMENT, *self._own_groups(plain)}

        def typed(most: int, keys: Collection[str]) -> dict[str, Override]:
            pairs = [pair for pair in zip(plain, arguments, strict=True) if pair[0].key in keys]
            return {o.key: self._swept(a, most, Path()) if sweep else o for o, a in pairs}

        # The file may raise the limit on jobs, so it is composed before any range is unrolled.
        chosen = typed(
            Limits.sweep_jobs,
            self._groups | {"dataset.user", "dataset.group", "dataset.time", "forecast.horizon"},
        )
        self.first_choices, changes = self._split({k: _first(o) for k, o in chosen.items()})
        file = self._composed(self.first_choices, changes).document
        settings = {o.key: _first(o) for o in plain if o.key not in self._groups}
        load_plugins(merged(file, as_document(settings.items())), self.files)
        most = _limits(flattened(file) | given, "limits.sweep_jobs").sweep_jobs
        self._typed = typed(most, [override.key for override in plain])
        self._outdated = _before_a_swap([override.key for override in plain])
        self._file_sweep = file.get("sweep")
        filed = [self._swept(entry, most, self._folder) for entry in _entries(self._file_sweep)]
        self._groups |= self._own_groups(filed)
        overrides = {override.key: override for override in filed} | self._typed
        self._removed = {key for key in overrides if not overrides[key].values} - self._groups
        self._axes = {
            k: o.values or (None,) for k, o in overrides.items() if k not in self._removed
        }
        self.globbed = frozenset(key for key in overrides if overrides[key].is_glob)
        n_jobs = math.prod(map(len, self._axes.values()))
        self.is_sweep = sweep or n_jobs > 1
        if n_jobs > most:
            raise InputError(
                f"This sweep has more than {most:,} jobs. Sweep over fewer values, tune them with "
                "a search such as tpe, or raise limits.sweep_jobs."
            )

    def __iter__(self) -> Iterator[JobConfig]:
        """Yield the jobs. Combinations that differ only in keys their options lack are one job."""
        axes = self._axes
        jobs: dict[object, Values] = {}
        for combination in product(*axes.values()):
            values: Values = dict(zip(axes, combination, strict=True))
            options = self._options(self._composed(*self._split(values)).document)
            applying = {key: value for key, value in values.items() if not _lacking(options, key)}
            jobs[tuple(applying.items())] = applying
        strays = {}
        for key in sorted(axes.keys() - {key for values in jobs.values() for key in values}):
            if key in self._outdated:
                self.notes.append(f"{key} is set aside, since a later override swaps its option.")
            elif key not in self._typed and self._suits_the_file(self.first_choices, key):
                self.notes.append(f"The file's sweep over {key} is set aside: no option has it.")
            else:
                strays[key] = axes[key][0]  # Kept, so that it is refused by name.
        for values in jobs.values():
            document, unchosen = self._job({**values, **strays})
            swept = {key: value for key, value in values.items() if len(axes[key]) > 1}
            yield JobConfig(document, values, swept, unchosen, partial(self._with_values, values))

    def _with_values(self, values: Values, further: Values) -> Document:
        return self._job({**values, **further}).document

    def _own_groups(self, overrides: Sequence[Override]) -> set[str]:
        """Find the keys that name a user's folder of options. Plain settings take precedence."""
        values = {key for key, hint in key_types(self._root).items() if not is_section(hint)}
        keys = {override.key for override in overrides} - values
        return {key for key in keys if self.files.options(key.partition("@")[0])}

    def _swept(self, argument: str, most: int, folder: Path) -> Override:
        return parse_sweep(argument, self._option_names, most, folder)

    def _option_names(self, group: str) -> list[str]:
        """A group's options: those with a file, and those that plugins define."""
        base = option_groups(self._root).get(group)
        return sorted({*self.files.options(group), *(base.outside_options() if base else ())})

    def _option_class(self, group: str, name: str) -> type[Option]:
        base = option_groups(self._root)[group]
        if name == TARGET:
            return cast(type[Option], find_call(base, group))
        if name not in base.options(name) and name not in self.files.options(group):
            raise unknown_option(group, name, self._option_names(group))
        return find_option(base, name, group)

    def _split(self, values: Values) -> tuple[Choices, Document]:
        """Separate the values into choices of options and changes to settings."""
        for key in values:
            refuse_hydra_group(key)
        removed = {key: None for key in values if key in self._groups and values[key] is None}
        choices, changes = take_choices(as_document(values.items(), self._groups), self._groups)
        return removed | choices, changes

    def _composed(self, choices: Choices, changes: Document) -> Composed:
        """Compose with the model and split that suit the dataset, which takes a first pass."""

        def with_default_for(document: Document) -> Composed:
            defaults = dict(self._composition.defaults)
            defaults |= {
                g: o for g, o in self._default_options(document).items() if not defaults[g]
            }
            return self._composition.compose(choices, defaults)

        guess = with_default_for(changes)
        if not guess.unchosen & {"model", "split"}:
            return guess
        return with_default_for(merged(reduce(without, self._removed, guess.document), changes))

    def _job(self, values: Values) -> Composed:
        choices, changes = self._split(values)
        document, unchosen = self._composed(choices, changes)
        document = translated(self._set_aside(document, choices), self.is_sweep)
        if document.pop("sweep", None) != self._file_sweep:
            self.notes.append("Of several experiments, only the first one's own sweep applies.")
        document = reduce(without, self._removed, document)
        _, typed = self._split({key: values[key] for key in values if key in self._typed})
        changes = merged(changes, anchored(typed, [Path.cwd()]))
        return Composed(
            self._resolved(merged(document, translated(changes, self.is_sweep))), unchosen
        )

    def _resolved(self, document: Document) -> Document:
        """Resolve a document's interpolations, and make its paths absolute."""
        document = self._interpolator.resolve(document, partial(self._defaults, document))
        document = unmasked(document) if self.files.has_stored_file else document
        document = anchored(document, [self._folder])
        for key, value in flattened(document).items():
            if isinstance(value, str) and _NOT_TEXT.search(value):
                raise InputError(
                    f"{key}={value!a} holds bytes that are not UTF-8, so it cannot be stored. "
                    "Retype it, or rename the file or folder."
                )
        return document

    def _set_aside(self, document: Document, choices: Choices) -> Document:
        """Drop the file's settings that belong to an option which an override replaced."""
        options = self._options(document)
        for key in flattened(document) if choices else ():
            if (lacking := _lacking(options, key)) and self._suits_the_file(choices, key):
                document = without(document, lacking)
                group = lacking.removeprefix(_SPACE).partition(".")[0]
                name = options[group].name
                self.notes.append(f"The file's {lacking} is set aside for {group}={name}.")
        return document

    def _suits_the_file(self, choices: Choices, key: str) -> bool:
        """Whether `key` belongs to an option that the file chose and an override replaced."""
        own = {g: option for g, option in choices.items() if g not in self._composition.defaults}
        return own != choices and not _lacking(self._options(self._composed(own, {}).document), key)

    def _options(self, document: Document) -> dict[str, type[Option]]:
        return {
            group: self._option(group, TARGET if TARGET in section else str(section["name"]))
            for group in option_groups(self._root)
            for section in [document[group]]
        }

    def _defaults(self, document: Document) -> Document:
        options = self._options(document).items()
        return key_defaults(self._root) | {key: key_defaults(option) for key, option in options}


def _without_undone(arguments: Sequence[str]) -> list[str]:
    """Leave out each `section.key=value` that a later `~section` undoes."""
    return [
        argument
        for at, argument in enumerate(arguments)
        if f"~{argument.partition('.')[0]}" not in arguments[at + 1 :]
    ]


def _before_a_swap(keys: list[str]) -> set[str]:
    """The keys that were typed between two choices of their group, as when advice is appended."""
    groups = [key.partition(".")[0] for key in keys]
    return {
        key
        for at, (key, group) in enumerate(zip(keys, groups, strict=True))
        if group in keys[:at] and group in keys[at + 1 :]
    }


def _first(override: Override) -> str | None:
    return override.values[0] if override.values else None


def _lacking(options: Mapping[str, type[Option]], key: str) -> str:
    """Return the part of `key` that names a setting the chosen option lacks, or else ""."""
    group, name, *_ = [*key.split("."), "name"]
    has_fixed_keys = group in options and not issubclass(options[group], Call)
    if has_fixed_keys and name != "name" and name not in key_types(options[group]):
        return f"{group}.{name}"
    if key.startswith(_SPACE) and (inner := _lacking(options, key.removeprefix(_SPACE))):
        return _SPACE + inner
    return ""


def _limits(values: Mapping[str, object], prefix: str) -> Limits:
    """The limits that are needed before the whole config can be checked."""
    given = as_document(pair for pair in values.items() if pair[0].startswith(prefix))
    return build(Limits, given.get("limits"), "limits")


def _entries(sweep: object) -> Iterator[str]:
    """A file's `sweep`: `key=a,b` lines, or `key: [a, b]` for the same."""
    for entry in as_list(sweep):
        if isinstance(entry, dict):
            yield from (f"{key}={','.join(map(str, as_list(v)))}" for key, v in entry.items())
        else:
            yield str(entry)
