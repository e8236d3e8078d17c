"""Hydra's composition of one option from each group."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from hydra._internal.config_repository import CachingConfigRepository, ConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.defaults_list import create_defaults_list
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runner.config.documents import Document, merged, nested, read_document
from runner.config.limits import Limits
from runner.config.paths import anchored
from runner.config.search_path import CONF, group_options, yaml_files
from runner.core.decoding import decoded
from runner.core.errors import InputError
from runner.core.wording import suggestion


class _YamlSource(FileConfigSource):
    """A folder of groups that takes `.yml` files too, and leaves scalars as they were typed."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        super().__init__("foldwise", str(folder))
        self.folder, self.limits = folder, limits

    def _find(self, config_path: str) -> Path | None:
        path = self.folder / config_path.removesuffix(".yaml")
        return yaml_files(path.parent).get(path.name)

    def is_config(self, config_path: str) -> bool:
        return self._find(config_path) is not None

    def load_config(self, config_path: str) -> ConfigResult:
        path = self._find(config_path)
        assert path is not None
        folders = [path.parent, self.folder, self.folder.parent]
        document = anchored(read_document(path, self.limits), folders)
        document = anchored(document, folders, f"{path.parent.name}.")
        if isinstance(defaults := document.get("defaults"), list) and "_self_" not in defaults:
            document["defaults"] = [*defaults, "_self_"]
        header = self._get_header_dict(decoded(path.read_bytes()))
        return ConfigResult(self.provider, str(path), OmegaConf.create(document), header)


class ConfigGroups:
    """The groups on one search path.

    This drives Hydra's defaults list directly. `hydra.compose` would also scan for plug-ins, load
    Hydra's own settings, and claim global state that a calling program may be using.
    """

    def __init__(self, folders: list[Path], limits: Limits) -> None:
        self._folders = folders
        repository = ConfigRepository(ConfigSearchPathImpl())
        repository.sources = [_YamlSource(folder, limits) for folder in folders]
        self._repository = CachingConfigRepository(repository)
        self._option = cache(self._compose_option)
        entries = read_document(CONF / "config.yaml", limits)["defaults"]
        self.defaults: dict[str, str | None] = {k: v for e in entries for k, v in e.items()}

    def options(self, group: str) -> list[str]:
        return list(group_options(group, self._folders))

    def compose(self, choices: Mapping[str, str | None]) -> Document:
        """The settings of the chosen options."""
        return merged(*(self._option(group, option) for group, option in choices.items() if option))

    def _compose_option(self, group: str, option: str) -> Document:
        if option not in (known := self.options(group)):
            hint = "To sweep, add -m." if "," in option else suggestion(option, known)
            raise InputError(f"{group}={option} is not an option. {hint}")
        name = f"{group}/{option}"
        document: Document = {}
        try:
            for entry in create_defaults_list(self._repository, name, [], False, False).defaults:
                loaded: Any = self._repository.load_config(str(entry.config_path))
                settings: Any = OmegaConf.to_container(loaded.config)
                settings = nested(entry.package, settings) if entry.package else settings
                document = merged(document, settings)
        except (HydraException, OmegaConfBaseException, ValueError, RecursionError) as error:
            raise InputError(f"Cannot compose {name}: {str(error).splitlines()[0]}") from None
        return document


def interpolated(document: Document) -> Document:
    """Resolve `${key}` and OmegaConf's other interpolations."""
    if "${" not in repr(document):
        return document
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(document), resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(
            f"Cannot resolve {error.full_key}: {str(error).splitlines()[0]}. "
            "Write \\${ to keep ${ as text."
        ) from None
    return dict(resolved)
