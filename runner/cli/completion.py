"""What the shell offers after `foldwise run`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from argcomplete.completers import FilesCompleter

from runner.config.building import key_types, members
from runner.config.library import EXPERIMENTS, group_options, search_path, yaml_files
from runner.config.paths import PATH_KEYS
from runner.config.settings import Option, Settings
from runner.execution.experiment import Experiment


def completions(prefix: str, has_experiment: bool) -> list[str]:
    """Experiments and keys, or after `key=` that key's values."""
    key, equals, typed = prefix.partition("=")
    keys = dict(_keys(Experiment, ""))
    if not equals:
        experiments = (
            []
            if has_experiment
            else [*yaml_files(EXPERIMENTS), *FilesCompleter(("yaml", "yml"))(prefix)]
        )
        return [*experiments, *(f"{name}=" for name in keys)]
    if key in PATH_KEYS:
        return [f"{key}={path}" for path in FilesCompleter()(typed)]
    values = list(group_options(key, search_path(None)))
    for kind in members(keys.get(key)):
        values += (
            ["true", "false"]
            if kind is bool
            else get_args(kind)
            if get_origin(kind) is Literal
            else []
        )
    swept = "".join(typed.rpartition(",")[:2])
    return [f"{key}={swept}{value}" for value in values]


def _keys(section: type[Settings], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, kind in key_types(section).items():
        is_section = isinstance(kind, type) and issubclass(kind, Settings)
        is_group = is_section and issubclass(kind, Option)
        if is_group or not is_section or name == "dataset":
            yield prefix + name, kind
        for inner in kind.options().values() if is_group else [kind] if is_section else []:
            yield from _keys(inner, f"{prefix}{name}.")
