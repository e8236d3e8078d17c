"""The YAML files that one study can reach, each read once."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from foldwise.config.documents import Document, config_text, read_document
from foldwise.config.hydra_keys import HYDRA_SECTION
from foldwise.config.interpolation import masked
from foldwise.config.limits import Limits
from foldwise.config.paths import anchored
from foldwise.config.search_path import group_options, search_path
from foldwise.core.errors import InputError

_PACKAGE = re.compile(r"\s*#\s*@package\s+(\S+)")


class ConfigFile(NamedTuple):
    document: Document
    package: str | None = None
    """Where a first line of `# @package NAME` puts the settings."""


class ConfigFiles:
    """Reads experiments and options, and makes the paths in them absolute."""

    def __init__(self, experiment: Path | None, config_dir: Path | None, limits: Limits) -> None:
        self.folders = search_path(experiment, config_dir)
        self.paths_read: list[Path] = []
        self.has_stored_file = False
        """Whether any file read is in a run's folder, and so may be untrusted."""
        self._config_dir, self._limits = config_dir, limits
        self.read, self.options = cache(self._read), cache(self._options)

    def find(self, name: str) -> Path | None:
        """Return the file for a name such as `model/ridge`, if there is one."""
        group, _, option = name.removesuffix(".yaml").rpartition("/")
        return self.options(group).get(option)

    def _options(self, group: str) -> dict[str, Path]:
        return group_options(group, self.folders)

    def _read(self, path: Path) -> ConfigFile:
        above = path.parents if path.parent == self._config_dir else path.parents[1:]
        tops = [folder for folder in self.folders if folder in above]
        stored = next(filter(_is_run_folder, [path.parent, *tops]), None)
        if stored and not path.resolve().is_relative_to(stored.resolve()):
            raise InputError(f"{path} is a link that leads out of a stored run, so it is not read.")
        document = read_document(path, self._limits)
        self.paths_read.append(path)
        if "hydra" in document:
            document[HYDRA_SECTION] = document.pop("hydra")
        if stored:
            # A stored config must not read environment variables through an interpolation.
            self.has_stored_file, document = True, masked(document)
        header = _PACKAGE.match(config_text(path))
        package = header[1] if header else None
        # A path may be relative to the file, to its config folder, or to that folder's parent.
        folders = [path.parent, *(folder for top in tops for folder in (top, top.parent))]
        for section in "", f"{package or path.parent.name}.":
            document = anchored(document, folders, section)
        return ConfigFile(document, package)


def _is_run_folder(folder: Path) -> bool:
    """Whether foldwise wrote this folder. Each name is common, so two must be there."""
    return sum((folder / name).exists() for name in ("config.yaml", "manifest.json", "run.log")) > 1
