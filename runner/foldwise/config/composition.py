"""An experiment file and the options of its groups, composed into one document by Hydra."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import OmegaConfBaseException

from foldwise.config import hydra_api
from foldwise.config.calls import TARGET
from foldwise.config.documents import Document, merged
from foldwise.config.experiment_tree import (
    EXPERIMENT,
    Choices,
    DefaultsList,
    ExperimentTree,
    GroupEntry,
    defaults_list,
    with_defaults,
)
from foldwise.config.files import ConfigFile, ConfigFiles
from foldwise.config.search_path import CONF
from foldwise.core.errors import InputError
from foldwise.core.wording import suggestion

_ROOT = "_root_"


class Composed(NamedTuple):
    document: Document
    unchosen: frozenset[str]
    """The built-in groups that were left at their default."""


class Composition:
    """Composes one experiment under any choice of options."""

    def __init__(self, path: Path | None, files: ConfigFiles) -> None:
        self._path, self._files = path, files
        self._root = files.read(CONF / "config.yaml")
        self.defaults: Choices = merged(*self._root.document["defaults"])
        """The built-in groups, each with the option that it starts with."""
        self.notes: list[str] = []
        self._groups_interact = False
        self._known: dict[object, Composed] = {}

    def compose(self, choices: Choices, defaults: Choices) -> Composed:
        """Compose the config for `choices`, with `defaults` for the groups that they leave out.

        One composition by Hydra takes as long as a small job. So a sweep reuses the sections that
        it has already composed, and calls Hydra only for a new option. That is turned off if a file
        lets one group change another.
        """
        others = tuple(item for item in choices.items() if item[0] not in defaults)
        section_keys = {g: (others, g, choices.get(g, ""), defaults[g]) for g in defaults}
        key = (*choices.items(), *defaults.items())
        if key in self._known:
            return self._known[key]
        if self._groups_interact or not self._known.keys() >= set(section_keys.values()):
            composed = self._composed(choices, defaults)
            self._known |= dict.fromkeys(section_keys.values(), composed)
        else:
            sources = {group: self._known[seen] for group, seen in section_keys.items()}
            sections = {group: source.document.get(group) for group, source in sources.items()}
            unchosen = frozenset(group for group in sources if group in sources[group].unchosen)
            composed = Composed(sources["model"].document | sections, unchosen)
        self._known[key] = composed
        return composed

    def _composed(self, choices: Choices, defaults: Choices) -> Composed:
        tree = ExperimentTree(self._files, self._path, choices, defaults)
        for group in defaults.keys() & choices.keys():
            is_other_data = group == "dataset" and choices[group] != tree.chosen.get(group)
            if choices[group] is None:
                tree.remove_section(group)
            elif is_other_data and tree.remove_section(group):
                self.notes.append(f"The file's dataset is set aside for dataset={choices[group]}.")
        self._drop_other_models_settings(tree, choices.get("model") or tree.chosen.get("model"))
        entries: DefaultsList = [
            GroupEntry(*d) for d in defaults.items() if d[0] not in tree.declared
        ]
        entries += ["_self_", *tree.roots]
        # A group of the user's own is overridden if a file has it, and is added if none has.
        has_own_groups = bool(choices.keys() - {*defaults, EXPERIMENT})
        present = self._by_hydra(tree, entries)[1] if has_own_groups else defaults
        for group in (group for group in choices if group != EXPERIMENT):
            entry = GroupEntry(group, choices[group] or defaults.get(group))
            entries.append(entry.as_override() if group in present else entry)
        document, taken = self._by_hydra(tree, entries)
        # An option's file need not repeat the `name` that is its stem.
        names = {group: {"name": taken[group]} for group in defaults if group != "dataset"}
        named = tree.chosen | dict(choices)
        unchosen = frozenset(g for g in defaults if not named.get(g) and taken[g] == defaults[g])
        return Composed(merged(names, document), unchosen)

    def _drop_other_models_settings(self, tree: ExperimentTree, model: object) -> None:
        """A `_target_` takes any key, so no settings carry over between it and another model."""

        def has_target(option: object) -> bool:
            file = self._files.find(f"model/{option}")
            return option == TARGET or bool(file and TARGET in self._files.read(file).document)

        def is_unwanted(option: object) -> bool:
            return option != model and (has_target(option) or has_target(model))

        if tree.remove_sections_for("model", is_unwanted):
            self.notes.append("The file's settings of its own model are set aside for another.")

    def _by_hydra(self, tree: ExperimentTree, entries: DefaultsList) -> tuple[Document, Choices]:
        configs = {_ROOT: with_defaults(self._root, entries), **tree.configs}
        self._groups_interact |= any("${" in str(c.document["defaults"]) for c in configs.values())
        try:
            return hydra_api.compose(_ROOT, lambda name: configs.get(name) or self._option(name))
        except MissingConfigException as error:
            raise self._not_found(str(error.missing_cfg_file)) from None
        except (HydraException, OmegaConfBaseException, ValueError, RecursionError) as error:
            reason = " ".join(str(error.__cause__ or error).splitlines()[:2])
            for alias, path in tree.paths.items():
                reason = reason.replace(alias, path.name)
            raise InputError(f"Cannot compose {self._path or 'the config'}: {reason}") from None

    def _option(self, name: str) -> ConfigFile | None:
        if (path := self._files.find(name)) is None:
            # A plugin's option is a class with no file. Its name is checked after plugins load.
            group = name.rpartition("/")[0]
            return ConfigFile({}) if group in self.defaults and group != "dataset" else None
        file = self._files.read(path)
        if "defaults" not in file.document:
            self._groups_interact |= file.package is not None
            return file
        self._groups_interact = True
        # The built-in groups are already in the root's defaults list, so these are overrides.
        entries = [
            e.as_override() if isinstance(e, GroupEntry) and e.group in self.defaults else e
            for e in defaults_list(file.document)
        ]
        return with_defaults(file, entries)

    def _not_found(self, name: str) -> InputError:
        group, _, option = name.rpartition("/")
        if not (known := self._files.options(group)):
            advice = suggestion(group, self.defaults)
            return InputError(f"{self._path}: '{group}' in defaults is not a group. {advice}")
        return unknown_option(group, option, known)


def unknown_option(group: str, option: str, known: Collection[str]) -> InputError:
    """The error for a name that is not among a group's `known` options."""
    advice = "To sweep, add -m." if "," in option else suggestion(option, known)
    return InputError(f"{group}={option} is not an option. {advice}")
