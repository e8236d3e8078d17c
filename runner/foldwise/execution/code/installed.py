"""Installed packages: the plugins that they register, and their versions."""

import logging
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata

from foldwise.core.errors import FoldwiseError
from foldwise.core.own_code import calling

log = logging.getLogger(__name__)

_ENTRY_POINT_GROUP = "foldwise.plugins"
_distributions = cache(metadata.packages_distributions)


@cache
def load_installed_plugins() -> list[metadata.EntryPoint]:
    """Import the installed plugins, and return those that loaded. A broken one gets a warning."""
    loaded = []
    for plugin in sorted(metadata.entry_points(group=_ENTRY_POINT_GROUP), key=lambda p: p.value):
        package = plugin.dist.name if plugin.dist else plugin.module
        try:
            with calling(f"The installed plugin '{plugin.name}'"):
                plugin.load()
            loaded.append(plugin)
        except FoldwiseError as error:
            log.warning(
                "%s. It is skipped; repair or uninstall %s.", str(error).rstrip("."), package
            )
    return loaded


def package_versions(modules: Iterable[str]) -> dict[str, str]:
    """The version of each installed plugin, and of each package that provides these modules."""
    names = {name for module in modules for name in _distributions().get(module, ())}
    plugins = {p.dist.name: p.dist.version for p in load_installed_plugins() if p.dist}
    return dict(sorted(({name: metadata.version(name) for name in names} | plugins).items()))


def missing_packages(versions: Mapping[str, str]) -> list[str]:
    """Those of a run's packages that are not installed here, each with the version that it used."""
    installed = {package.name for package in metadata.distributions()}
    return [f"{name}=={version}" for name, version in versions.items() if name not in installed]
