"""What one source of settings says: an experiment file, or the command line."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner.config.documents import Document, merged, nested, read_document
from runner.config.inline import unpacked
from runner.config.library import find_experiment
from runner.config.limits import Limits
from runner.config.paths import anchored
from runner.core.errors import InputError
from runner.core.wording import suggestion


@dataclass(frozen=True)
class Layer:
    choices: dict[str, str | None] = field(default_factory=dict)
    """The option that it picks in each group."""
    settings: Document = field(default_factory=dict)
    sweep: tuple[str, ...] = ()


def file_layer(path: Path, groups: Collection[str], limits: Limits, *children: Path) -> Layer:
    """An experiment file, over any experiments that its `defaults` name."""
    if path in children:
        raise InputError(f"{path} includes itself through 'defaults'. Remove that entry.")
    document = anchored(read_document(path, limits), [path.parent])
    choices: dict[str, str | None] = {}
    inherited: Document = {}
    for entry in _listed(document.pop("defaults", None)):
        if isinstance(entry, dict):
            choices |= {_group(key, groups, path): _option(v, path) for key, v in entry.items()}
        elif entry != "_self_":
            parent_path = find_experiment(str(entry), path.parent)
            parent = file_layer(parent_path, groups, limits, path, *children)
            choices, inherited = parent.choices | choices, merged(inherited, parent.settings)
    sweep = tuple(_sweep_entries(document.pop("sweep", None)))
    own = _layer(document, groups)
    return Layer(choices | own.choices, merged(inherited, own.settings), sweep)


def override_layer(values: Iterable[tuple[str, Any]], groups: Collection[str]) -> Layer:
    choices: dict[str, str | None] = {}
    settings: Document = {}
    for key, value in values:
        one = _layer(nested(key, value), groups)
        choices, settings = choices | one.choices, merged(settings, one.settings)
    return Layer(choices, settings)


def _layer(document: Document, groups: Collection[str]) -> Layer:
    """Take `model: ridge` and `model: {name: ridge}` as choices too."""
    choices, settings = {}, {}
    for key, value in document.items():
        value = unpacked(value) if key in groups else value
        if key in groups and isinstance(value, str):
            choices[key] = value
        elif key in groups and isinstance(value, dict) and "name" in value:
            settings[key] = dict(value)
            choices[key] = str(settings[key].pop("name"))
        elif value is not None or key not in groups:
            settings[key] = value
    return Layer(dict(choices), settings)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _group(key: str, groups: Collection[str], path: Path) -> str:
    group = key.removeprefix("override ").strip().lstrip("/")
    if group not in groups:
        raise InputError(f"{path}: '{key}' in defaults is not a group. {suggestion(group, groups)}")
    return group


def _option(value: Any, path: Path) -> str | None:
    if not isinstance(value, str | None):
        raise InputError(f"{path}: defaults takes one option per group. List several under sweep.")
    return value


def _sweep_entries(value: Any) -> Iterable[str]:
    """`key=a,b` lines, or `key: [a, b]` for the same."""
    for entry in _listed(value):
        if not isinstance(entry, dict):
            yield str(entry)
            continue
        for key, values in entry.items():
            texts = [str(one) for one in values] if isinstance(values, list) else [str(values)]
            yield f"{key}={','.join(texts)}"
