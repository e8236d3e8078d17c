"""Rewriting experiment files into configs that Hydra accepts.

Experiment files allow three shortcuts that Hydra does not. A file may include another by its path.
`model: ridge` outside `defaults` also chooses an option. Choosing a group a second time needs no
`override`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from foldwise.config.documents import Document, as_list
from foldwise.config.files import ConfigFile, ConfigFiles
from foldwise.config.hydra_keys import refuse_hydra_group
from foldwise.config.overrides import take_choices
from foldwise.config.search_path import find_experiment
from foldwise.core.errors import InputError

Choices = Mapping[str, str | None]
"""The option that is chosen in each group. None puts a group back to its default."""

EXPERIMENT = "experiment"
"""The group whose options are experiment files, as in `+experiment=NAME`."""


class GroupEntry(NamedTuple):
    """An entry of a defaults list such as `override /model: ridge`."""

    key: str
    option: object

    @property
    def group(self) -> str:
        return self.key.rpartition(" ")[2].lstrip("/")

    @property
    def is_override(self) -> bool:
        return self.key.startswith("override ")

    def as_override(self) -> GroupEntry:
        return GroupEntry(f"override /{self.group}", self.option)


DefaultsList = list[GroupEntry | str]
"""A string entry is the name of a config, or `_self_`."""


def defaults_list(document: Document) -> DefaultsList:
    """A document's `defaults` list, with `_self_` appended if it is not listed."""
    entries: DefaultsList = []
    for entry in as_list(document.get("defaults")):
        entries += map(GroupEntry._make, entry.items()) if isinstance(entry, dict) else [str(entry)]
    return entries if "_self_" in entries else [*entries, "_self_"]


def with_defaults(file: ConfigFile, entries: DefaultsList) -> ConfigFile:
    """A copy of `file` with `entries` as its defaults list. Hydra requires overrides to be last."""
    ordered = sorted(entries, key=lambda entry: not isinstance(entry, str) and entry.is_override)
    written = [entry if isinstance(entry, str) else {entry.key: entry.option} for entry in ordered]
    return file._replace(document=file.document | {"defaults": written})


class ExperimentTree:
    """An experiment file and those that it includes, each under an alias that Hydra can look up."""

    def __init__(
        self, files: ConfigFiles, path: Path | None, choices: Choices, defaults: Choices
    ) -> None:
        """Read an experiment and all that it includes.

        Args:
            files: Finds and reads config files.
            path: The experiment file, if there is one.
            choices: The options that the command line chooses.
            defaults: The default option of each built-in group.
        """
        self._files, self._choices, self._defaults = files, choices, defaults
        self.configs: dict[str, ConfigFile] = {}
        self.paths: dict[str, Path] = {}
        """The file behind each alias."""
        self.chosen: dict[str, object] = {}
        """The option that these files take in each group that they mention."""
        self._written_for: dict[str, dict[str, object]] = {}
        """For each file, the option in each group that its own settings were written for."""
        self.declared: set[str] = set()
        """The groups that appear in the defaults list of one of these files."""
        self.roots = [self._add(path, (), ())] if path else []
        if EXPERIMENT not in self.chosen:
            self.roots += self._experiment(None, ())

    def remove_section(self, group: str) -> bool:
        """Remove a group's section from every file. Returns whether any file had one."""
        removed = [file.document.pop(group, None) for file in self.configs.values()]
        return any(removed)

    def remove_sections_for(self, group: str, is_unwanted: Callable[[object], bool]) -> bool:
        """Drop a group's settings from each file that wrote them for an unwanted option."""
        removed = [
            self.configs[alias].document.pop(group, None)
            for alias, options in self._written_for.items()
            if group in options and is_unwanted(options[group])
        ]
        return any(removed)

    def _add(self, path: Path, including: tuple[Path, ...], held: Collection[str]) -> str:
        """Read a file and return its alias. `held` lists the groups that its includers have
        chosen."""
        if path in including:
            raise InputError(f"{path} includes itself through 'defaults'. Remove that entry.")
        document, package = self._files.read(path)
        named, document = take_choices(document, self._defaults)
        listed = [e for e in defaults_list(document) if isinstance(e, str) or e.group not in named]
        place = listed.index("_self_")
        listed[place:place] = map(GroupEntry._make, named.items())
        entries: DefaultsList = []
        own: set[str] = set()
        for entry in listed:
            if isinstance(entry, str):
                entries.append(self._included(entry, (path, *including), {*held, *own}))
            elif entry.group == EXPERIMENT:
                entries += self._experiment(entry.option, (path, *including))
            elif entry.group not in self._defaults:
                refuse_hydra_group(entry.group)
                entries.append(entry)
            elif entry.is_override or entry.group not in held:
                entries.append(self._choice(entry, path))
                own.add(entry.group)
        alias = f"_file{len(self.configs)}_"
        self.paths[alias] = path
        self._written_for[alias] = self.chosen | {
            entry.group: entry.option for entry in listed if isinstance(entry, GroupEntry)
        }
        self.configs[alias] = with_defaults(ConfigFile(document, package), entries)
        return alias

    def _choice(self, entry: GroupEntry, path: Path) -> GroupEntry:
        """Record a choice. The first for a group is a plain entry, and later ones become
        overrides."""
        if not isinstance(entry.option, str | None):
            raise InputError(
                f"{path}: defaults takes one option per group. List several under sweep."
            )
        is_override = entry.is_override or entry.group in self.chosen
        self.chosen[entry.group] = entry.option
        entry = entry._replace(option=entry.option or self._defaults[entry.group])
        if is_override:
            return entry.as_override()
        self.declared.add(entry.group)
        return entry

    def _included(self, name: str, including: tuple[Path, ...], held: Collection[str]) -> str:
        """Read an included experiment and return its alias. Any other name is left to Hydra."""
        is_file = name.lower().endswith((".yaml", ".yml"))
        if name == "_self_" or "@" in name or "${" in name or ("/" in name[1:] and not is_file):
            return name
        folders = [including[0].parent, *self._files.folders]
        path = find_experiment(name if is_file else name.lstrip("/"), folders)
        alias = self._add(path, including, held)
        self.configs[alias].document.pop("sweep", None)
        return alias

    def _experiment(self, default: object, including: tuple[Path, ...]) -> list[str]:
        """Read the file that the group `experiment` chooses, if any, and return its alias."""
        self.chosen[EXPERIMENT] = name = self._choices.get(EXPERIMENT, default)
        if name is None:
            return []
        folders = [Path(), *(folder / EXPERIMENT for folder in self._files.folders)]
        path = self._files.find(f"{EXPERIMENT}/{name}") or find_experiment(str(name), folders)
        return [self._add(path, including, ())]
