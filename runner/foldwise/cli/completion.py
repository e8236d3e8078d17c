"""Shell completion for the arguments of `foldwise run`."""

from __future__ import annotations

from collections.abc import Iterator
from glob import escape
from pathlib import Path

from foldwise.config.building import TypeHint, is_section, key_types, literals, members
from foldwise.config.paths import PATH_KEYS
from foldwise.config.search_path import EXPERIMENTS, group_options, search_path, yaml_files
from foldwise.config.settings import Option, Settings
from foldwise.execution.experiment import Experiment


def completions(prefix: str, has_experiment: bool) -> list[str]:
    """Experiments and keys, or after `key=` that key's values."""
    key, equals, typed = prefix.partition("=")
    keys = dict(dotted_keys(Experiment))
    if not equals:
        files = [path for path in _paths(prefix) if path.endswith((".yaml", ".yml", "/"))]
        experiments = [*yaml_files(EXPERIMENTS), *files]
        return [*([] if has_experiment else experiments), *(f"{name}=" for name in keys)]
    if key in PATH_KEYS:
        return [f"{key}={path}" for path in _paths(typed)]
    flags = ["true", "false"] if bool in members(keys.get(key)) else []
    values = [*group_options(key, search_path(None)), *literals(keys.get(key)), *flags]
    swept = "".join(typed.rpartition(",")[:2])
    return [f"{key}={swept}{value}" for value in values]


def _paths(typed: str) -> list[str]:
    """The files and folders that begin with `typed`. argcomplete's own list of them needs bash."""
    folder, slash, start = typed.rpartition("/")
    found = Path(folder + slash).expanduser().glob(f"{escape(start)}*")
    return sorted(f"{folder}{slash}{path.name}{'/' * path.is_dir()}" for path in found)


def dotted_keys(
    section: type[Settings], prefix: str = "", *outer: type[Settings]
) -> Iterator[tuple[str, TypeHint]]:
    """Every key with its type. A group is not entered again from inside one of its options."""
    for name, hint in key_types(section).items():
        is_group = is_section(hint) and issubclass(hint, Option)
        if is_group or not is_section(hint) or name == "dataset":
            yield prefix + name, hint
        if is_section(hint) and not issubclass(hint, outer):
            for inner in hint.options().values() if issubclass(hint, Option) else [hint]:
                yield from dotted_keys(inner, f"{prefix}{name}.", hint, *outer)
