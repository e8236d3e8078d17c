"""`hydra.compose` over documents that foldwise has read.

Hydra's own reader would turn a column named `010` into a number, so the documents reach it through
a config source of ours, with every scalar as text.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar, cast

import hydra
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.version import VersionBase
from omegaconf import OmegaConf, StringNode

from foldwise.config.documents import Document
from foldwise.config.files import ConfigFile
from foldwise.config.interpolation import hydra_resolvers
from foldwise.config.search_path import CONF

Finder = Callable[[str], ConfigFile | None]
"""Gives the config of a name such as `model/ridge`, if there is one."""

# Hydra's settings for logging, launching and help take longer to compose than all of ours, and
# are never used. This stands in for them, with only the keys that `compose` fills in.
_HYDRA_CONFIG = {
    "overrides": {"task": []},
    "runtime": {
        "choices": {},
        "version": "",
        "version_base": StringNode(""),
        "cwd": "",
        "config_sources": [],
    },
    "job": {
        "name": "foldwise",
        "env_copy": [],
        "config_name": "",
        "override_dirname": "",
        "config": {"override_dirname": {"kv_sep": "=", "item_sep": ",", "exclude_keys": []}},
    },
}


def compose(name: str, find: Finder) -> tuple[Document, dict[str, str | None]]:
    """Merge a config with its defaults list. Returns it, and the option taken from each group.

    Args:
        name: The config to compose.
        find: Looks up that config, and those that its defaults list names.
    """
    with _hydra_reading(find):
        config = hydra.compose(name, return_hydra_config=True)
    document = cast(Document, OmegaConf.to_container(config))
    return document, document.pop("hydra")["runtime"]["choices"]


@contextmanager
def _hydra_reading(find: Finder) -> Iterator[None]:
    """Point Hydra at `find`, and restore the calling program's global Hydra state afterwards."""
    with hydra_resolvers():
        Plugins.instance().register(_DocumentSource)
        Plugins.instance().register(_DocumentsFirst)
        state, store, version = (
            GlobalHydra.instance(),
            ConfigStore.instance(),
            VersionBase.instance(),
        )
        job = JobRuntime()
        saved = state.hydra, store.repo, version.version_base, job.conf
        try:
            job.conf = OmegaConf.create()
            state.hydra, store.repo, _DocumentSource.find = None, {}, find
            hydra.initialize_config_dir(str(CONF), "foldwise", version_base="1.3")
            yield
        finally:
            state.hydra, store.repo, version.version_base, job.conf = saved
            _DocumentSource.find = None


class _DocumentSource(ConfigSource):
    find: ClassVar[Finder | None] = None
    """Set during a composition. Hydra makes the instances itself, from a path alone."""

    @staticmethod
    def scheme() -> str:
        return "foldwise"

    def load_config(self, config_path: str) -> ConfigResult:
        document, package = cast(ConfigFile, self._file(config_path))
        config = OmegaConf.create(document)
        return ConfigResult(self.provider, config_path, config, {"package": package})

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path) is not None

    def available(self) -> bool:
        return True

    # Hydra asks about groups only for overrides and listings, and it is given neither.
    def is_group(self, config_path: str) -> bool:
        return False

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return []

    @classmethod
    def _file(cls, name: str) -> ConfigFile | None:
        return ConfigFile(_HYDRA_CONFIG) if name == "hydra/config" else cls.find and cls.find(name)


class _DocumentsFirst(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if _DocumentSource.find:
            search_path.prepend("foldwise", "foldwise://")
