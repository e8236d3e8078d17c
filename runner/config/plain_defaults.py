"""Defaults lists that only choose options, composed without Hydra.

Importing Hydra and composing with it takes a seventh of a small run, and most experiments need
nothing of it but "take these files in this order". Anything more is left to it, and so is every
mistake. The tests hold the two to the same result.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from runner.config.documents import Document, merged, nested, without
from runner.config.experiment_tree import GroupEntry, defaults_list
from runner.config.files import Finder

_CHOICE = re.compile(r"(override )?/?\w+")
_NAME = re.compile(r"[\w-]+")


class NeedsHydraError(Exception):
    """The files use more than plain choices, or use them wrongly."""


def compose(name: str, find: Finder) -> tuple[Document, dict[str, str | None]]:
    """What `hydra_api.compose` gives. Raises NeedsHydraError unless the files are plain."""
    layers = list(_layers(name, find))
    taken: dict[str, str | None] = {}
    for entry in (layer for layer in layers if isinstance(layer, GroupEntry)):
        if entry.is_override != (entry.group in taken):
            raise NeedsHydraError
        taken[entry.group] = None if entry.option is None else str(entry.option)
    document: Document = {}
    for layer in layers:
        if not isinstance(layer, GroupEntry):
            document = _laid_over(document, layer)
        elif not layer.is_override and (option := taken[layer.group]) is not None:
            document = _laid_over(document, _option(layer.group, option, find))
    return document, taken


def _layers(name: str, find: Finder) -> Iterator[Document | GroupEntry]:
    """The settings and choices of a config and of those that it includes, in order."""
    if not (_NAME.fullmatch(name) and (file := find(name)) and file.package in (None, "_global_")):
        raise NeedsHydraError
    entries = defaults_list(file.document)
    identities = [e if isinstance(e, str) else (e.group, e.is_override) for e in entries]
    if len(set(identities)) < len(entries):
        raise NeedsHydraError
    for entry in entries:
        if entry == "_self_":
            yield without(file.document, "defaults")
        elif isinstance(entry, str):
            yield from _layers(entry, find)
        elif _CHOICE.fullmatch(entry.key) and isinstance(entry.option, str | None):
            yield entry
        else:
            raise NeedsHydraError


def _option(group: str, option: str, find: Finder) -> Document:
    file = find(f"{group}/{option}") if _NAME.fullmatch(option) else None
    if file is None or file.package or "defaults" in file.document:
        raise NeedsHydraError
    return nested(group, file.document)


def _laid_over(below: Document, above: Document) -> Document:
    if "???" in repr(above) or _clash(below, above):
        raise NeedsHydraError
    return merged(below, above)


def _clash(below: object, above: object) -> bool:
    """OmegaConf has its own rules for replacing an interpolation, or a value of another shape."""
    if isinstance(below, dict) and isinstance(above, dict):
        return any(_clash(below.get(key), value) for key, value in above.items())
    return "${" in str(below) or (None not in (below, above) and type(below) is not type(above))
