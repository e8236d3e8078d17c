"""An experiment file and the options of its groups, composed into one document by Hydra.

An experiment file may say less than a Hydra config has to, so it is completed first. A group that
it leaves out gets its default. `model: ridge` outside `defaults` is a choice too. Choosing a group
a second time needs no `override`.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import OmegaConfBaseException

from runner.config import hydra_api
from runner.config.documents import Document, as_list, merged, read_document
from runner.config.hydra_api import ConfigFile
from runner.config.hydra_keys import HYDRA_SECTION, refuse_hydra_group
from runner.config.interpolation import masked
from runner.config.limits import Limits
from runner.config.overrides import take_choices
from runner.config.paths import anchored
from runner.config.search_path import CONF, find_experiment, group_options, search_path
from runner.core.decoding import decoded
from runner.core.errors import InputError
from runner.core.wording import suggestion

Choices = Mapping[str, str | None]
"""The option that is chosen in each group. None puts a group back to its default."""

EXPERIMENT = "experiment"
"""The group whose options are experiment files, as in `+experiment=NAME`."""
UNCHOSEN = "_unchosen_"
"""The key under which a composed document lists the groups that were left at their default."""
_ROOT = "_root_"


class Composition:
    """Composes one experiment under any choice of options, reading each file once."""

    def __init__(self, path: Path | None, config_dir: Path | None, limits: Limits) -> None:
        self.path, self.folders = path, search_path(path, config_dir)
        self.has_stored_file = False
        self.read_folders: dict[Path, None] = {}
        """The folders of the files that have been read, in that order."""
        self.notes: dict[str, None] = {}
        self._config_dir, self._limits = config_dir, limits
        self.read, self.options = cache(self._read), cache(self._options)
        self._root = dict(self.read(CONF / "config.yaml").document)
        self.defaults: Choices = merged(*self._root.pop("defaults"))
        """The built-in groups, each with the option that it starts with."""
        self._groups_interact = False
        self._sections: dict[object, Document] = {}

    def is_group(self, key: str) -> bool:
        """Whether `key=NAME` chooses a file. Any folder of YAML files is a group."""
        return (
            key in self.defaults or key == EXPERIMENT or bool(self.options(key.partition("@")[0]))
        )

    def compose(self, choices: Choices, defaults: Choices) -> Document:
        """The settings under these choices. `defaults` holds the options of unchosen groups.

        Hydra takes as long as a small job. So unless a file lets one group reach into another, a
        sweep puts together the sections that it has seen, and asks Hydra only about a new option.
        """
        others = tuple(item for item in choices.items() if item[0] not in self.defaults)
        keys = {g: (others, g, choices.get(g, ""), default) for g, default in defaults.items()}
        whole = (*choices.items(), *defaults.items())
        if not self._groups_interact and all(key in self._sections for key in keys.values()):
            return merged(self._sections[others], *(self._sections[key] for key in keys.values()))
        if whole not in self._sections:
            self._sections[whole] = document = self._composed(choices, defaults)
            self._sections[others] = {k: v for k, v in document.items() if k not in defaults}
            self._sections[others][UNCHOSEN] = {}
            for group, key in keys.items():
                unchosen = {group: None} if group in document[UNCHOSEN] else {}
                self._sections[key] = {group: document.get(group), UNCHOSEN: unchosen}
        return self._sections[whole]

    def _composed(self, choices: Choices, defaults: Choices) -> Document:
        tree = _ExperimentTree(self, choices, defaults)
        entries: list[object] = [{g: defaults[g]} for g in defaults if g not in tree.declared]
        entries += ["_self_", *tree.roots]
        added = {g: choices[g] for g in choices if g not in defaults and g != EXPERIMENT}
        known = {*defaults, *(self._by_hydra(tree, entries)[1] if added else ())}
        entries += [{group: option} for group, option in added.items() if group not in known]
        for group in filter(known.__contains__, choices):
            entries.append({f"override {group}": choices[group] or defaults.get(group)})
        document, chosen = self._by_hydra(tree, entries)
        # An option's file need not repeat the `name` that is its stem.
        names = {group: {"name": chosen[group]} for group in defaults if group != "dataset"}
        named = tree.chosen | dict(choices)
        unchosen = {g: None for g in defaults if not named.get(g) and chosen[g] == defaults[g]}
        return merged(names, document, {UNCHOSEN: unchosen})

    def _by_hydra(self, tree: _ExperimentTree, entries: list[object]) -> tuple[Document, Choices]:
        files = {_ROOT: ConfigFile(self._root | {"defaults": entries}), **tree.files}
        self._groups_interact |= any("${" in repr(f.document["defaults"]) for f in files.values())
        try:
            return hydra_api.compose(_ROOT, lambda name: files.get(name) or self._option(name))
        except MissingConfigException as error:
            raise self._not_found(str(error.missing_cfg_file)) from None
        except (HydraException, OmegaConfBaseException, ValueError, RecursionError) as error:
            reason = " ".join(str(error.__cause__ or error).splitlines()[:2])
            for alias, path in tree.paths.items():
                reason = reason.replace(alias, path.name)
            raise InputError(f"Cannot compose {self.path or 'the config'}: {reason}") from None

    def _option(self, name: str) -> ConfigFile | None:
        group, _, option = name.removesuffix(".yaml").rpartition("/")
        if (path := self.options(group).get(option)) is None:
            return None
        document, header = self.read(path)
        self._groups_interact |= "defaults" in document or "@package" in header
        entries = as_list(document.get("defaults"))
        return ConfigFile(document | {"defaults": _with_overrides(entries, self.defaults)}, header)

    def _not_found(self, name: str) -> InputError:
        group, _, option = name.rpartition("/")
        if not (known := self.options(group)):
            advice = suggestion(group, self.defaults)
            return InputError(f"{self.path}: '{group}' in defaults is not a group. {advice}")
        advice = "To sweep, add -m." if "," in option else suggestion(option, known)
        return InputError(f"{group}={option} is not an option. {advice}")

    def _options(self, group: str) -> dict[str, Path]:
        return group_options(group, self.folders)

    def _read(self, path: Path) -> ConfigFile:
        # A file inside a folder of configs may also name a path from that folder, or from above it.
        above = path.parents if path.parent == self._config_dir else path.parents[1:]
        tops = [folder for folder in self.folders if folder in above]
        stored = next(filter(_is_run_folder, [path.parent, *tops]), None)
        if stored and not path.resolve().is_relative_to(stored.resolve()):
            raise InputError(f"{path} is a link that leads out of a stored run, so it is not read.")
        document = read_document(path, self._limits)
        self.read_folders[path.parent] = None
        if "hydra" in document:
            document[HYDRA_SECTION] = document.pop("hydra")
        if stored:
            # It may come from someone else, so it must not read the environment.
            self.has_stored_file, document = True, masked(document)
        folders = [path.parent, *(folder for top in tops for folder in (top, top.parent))]
        for section in "", f"{path.parent.name}.":
            document = anchored(document, folders, section)
        return ConfigFile(document, decoded(path.read_bytes()))


class _ExperimentTree:
    """An experiment and those that it builds on, each under an alias at the top of Hydra's tree."""

    def __init__(self, composition: Composition, choices: Choices, defaults: Choices) -> None:
        self._composition, self._choices, self._defaults = composition, choices, defaults
        self.files: dict[str, ConfigFile] = {}
        self.paths: dict[str, Path] = {}
        self.declared: set[str] = set()
        """The groups that have their place in one of these files' defaults lists."""
        self.chosen: dict[str, object] = {}
        self.roots = [self._add(composition.path)] if composition.path else []
        if EXPERIMENT not in self.chosen:
            self.roots += self._experiment(None)
        for group in composition.defaults.keys() & choices.keys():
            self._set_aside(group, choices[group])

    def _add(self, path: Path, *children: Path) -> str:
        if path in children:
            raise InputError(f"{path} includes itself through 'defaults'. Remove that entry.")
        groups = self._defaults
        document, header = self._composition.read(path)
        named, document = take_choices(document, groups)
        entries: list[object] = []
        for entry in _completed(as_list(document.get("defaults")), named):
            entries += self._included(entry, path, *children)
        own = {_group_of(entry): entry for entry in entries if isinstance(entry, dict)}
        repeated = self.chosen.keys() & groups.keys()
        for group in own.keys() & groups.keys():
            [(key, self.chosen[group])] = own[group].items()
            if not isinstance(self.chosen[group], str | None):
                raise InputError(
                    f"{path}: defaults takes one option per group. List several under sweep."
                )
            own[group][key] = self.chosen[group] or groups[group]
            if group not in repeated and not key.startswith("override "):
                self.declared.add(group)
        alias = f"_file{len(self.files)}_"
        self.paths[alias] = path
        entries = _with_overrides(entries, repeated)
        self.files[alias] = ConfigFile(document | {"defaults": entries}, header)
        return alias

    def _included(self, entry: object, *files: Path) -> list[object]:
        """An entry of a defaults list, with any experiment that it names replaced by its alias."""
        if isinstance(entry, dict):
            refuse_hydra_group(group := _group_of(entry))
            return [*self._experiment(*entry.values(), *files)] if group == EXPERIMENT else [entry]
        name = str(entry)
        is_file = name.lower().endswith((".yaml", ".yml"))
        if name == "_self_" or "@" in name or "${" in name or ("/" in name[1:] and not is_file):
            return [entry]
        folders = [files[0].parent, *self._composition.folders]
        alias = self._add(find_experiment(name if is_file else name.lstrip("/"), folders), *files)
        self.files[alias].document.pop("sweep", None)
        return [alias]

    def _experiment(self, default: object, *children: Path) -> list[str]:
        self.chosen[EXPERIMENT] = name = self._choices.get(EXPERIMENT, default)
        if name is None:
            return []
        folders = [folder / EXPERIMENT for folder in self._composition.folders]
        found = self._composition.options(EXPERIMENT).get(Path(str(name)).stem)
        return [self._add(found or find_experiment(str(name), [Path(), *folders]), *children)]

    def _set_aside(self, group: str, option: str | None) -> None:
        """Drop the files' settings of a group that is removed, or of a dataset that is swapped."""
        is_swapped = group == "dataset" and option != self.chosen.get(group)
        for file in self.files.values() if is_swapped or option is None else ():
            if file.document.pop(group, None) and option:
                self._composition.notes[
                    f"The file's dataset is set aside for dataset={option}."
                ] = None


def _is_run_folder(folder: Path) -> bool:
    """Whether foldwise wrote this folder. Any one of these names is common elsewhere."""
    return sum((folder / name).exists() for name in ("config.yaml", "manifest.json", "run.log")) > 1


def _group_of(entry: Mapping[str, object]) -> str:
    """`model`, from an entry such as `{"override /model": "ridge"}`."""
    return "".join(entry).rpartition(" ")[2].lstrip("/")


def _completed(entries: list[object], named: Choices) -> list[object]:
    """A defaults list with `_self_`, one group per entry, and the choices made outside the list."""
    result: list[object] = []
    for entry in entries if "_self_" in entries else [*entries, "_self_"]:
        if isinstance(entry, dict):
            result += [{key: entry[key]} for key in entry if _group_of({key: None}) not in named]
        else:
            result += [{g: option} for g, option in named.items()] if entry == "_self_" else []
            result.append(entry)
    return result


def _with_overrides(entries: list[object], repeated: Collection[str]) -> list[object]:
    """Make each choice in the `repeated` groups an override. Hydra wants all overrides last."""
    kept, overrides = [], []
    for entry in entries:
        if isinstance(entry, dict) and (group := _group_of(entry)) in repeated:
            overrides += [{f"override /{group}": option} for option in entry.values()]
        elif isinstance(entry, dict) and "".join(entry).startswith("override "):
            overrides.append(entry)
        else:
            kept.append(entry)
    return [*kept, *overrides]
