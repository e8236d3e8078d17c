"""An experiment file as one document, in which `model: {name: ridge}` marks a chosen option."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from pathlib import Path

from runner.config.documents import Document, merged, read_document
from runner.config.limits import Limits
from runner.config.overrides import with_option_names
from runner.config.paths import anchored
from runner.config.search_path import find_experiment
from runner.core.errors import InputError
from runner.core.wording import suggestion


def read_experiment(
    path: Path, groups: Collection[str], limits: Limits, *children: Path
) -> tuple[Document, list[str]]:
    """A file's settings, laid over those of the experiments in its `defaults`, and its sweep."""
    if path in children:
        raise InputError(f"{path} includes itself through 'defaults'. Remove that entry.")
    document = anchored(read_document(path, limits), [path.parent])
    inherited: Document = {}
    chosen: Document = {}
    for entry in _as_list(document.pop("defaults", None)):
        if isinstance(entry, dict):
            chosen |= dict(_choice(key, option, groups, path) for key, option in entry.items())
        elif entry != "_self_":
            parent = find_experiment(str(entry), path.parent)
            inherited = merged(
                inherited, read_experiment(parent, groups, limits, path, *children)[0]
            )
    sweep = list(_sweep_entries(document.pop("sweep", None)))
    return merged(inherited, chosen, with_option_names(document, groups)), sweep


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _choice(key: str, option: object, groups: Collection[str], path: Path) -> tuple[str, Document]:
    group = key.removeprefix("override ").strip().lstrip("/")
    if group not in groups:
        raise InputError(f"{path}: '{key}' in defaults is not a group. {suggestion(group, groups)}")
    if not isinstance(option, str | None):
        raise InputError(f"{path}: defaults takes one option per group. List several under sweep.")
    return group, {"name": option}


def _sweep_entries(sweep: object) -> Iterable[str]:
    """`key=a,b` lines, or `key: [a, b]` for the same."""
    for entry in _as_list(sweep):
        if isinstance(entry, dict):
            yield from (f"{key}={','.join(map(str, _as_list(v)))}" for key, v in entry.items())
        else:
            yield str(entry)
