"""Parsing `key=value` overrides, and turning them into a config document."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from foldwise.config.calls import TARGET
from foldwise.config.documents import ADDED, Document, merged, nested, without
from foldwise.config.inline import scalar, unpacked
from foldwise.core.errors import InputError

_ARGUMENT = re.compile(
    r"(?P<sign>~|\+{0,2})(?P<key>[\w-][\w/@-]*(?:\.[\w-]+){0,15})"
    r"(?:(?P<adds>\+?)=(?P<text>.*))?",
    re.S,
)


@dataclass(frozen=True)
class Override:
    key: str
    values: tuple[str | None, ...]
    """One value, or several to sweep over, or none to put the key back to its default."""
    is_glob: bool = False


def is_override(argument: str) -> bool:
    match = _ARGUMENT.fullmatch(argument)
    return match is not None and (match["text"] is not None or match["sign"] == "~")


def parse_override(argument: str) -> Override:
    """Parse an override as a single value. Commas do not start a sweep here."""
    key, text = key_and_text(argument)
    return Override(key, () if text is None else (scalar(text),))


def parse_pairs(arguments: Iterable[str]) -> list[tuple[str, str | None]]:
    """Parse overrides into pairs of key and value. The value is None for `~key`."""
    return [(o.key, next(iter(o.values), None)) for o in map(parse_override, arguments)]


def as_document(pairs: Iterable[tuple[str, object]], groups: Collection[str] = ()) -> Document:
    """Merge pairs of dotted key and value into one nested document."""
    return merged(*(with_option_names(nested(key, value), groups) for key, value in pairs))


def with_option_names(document: Document, groups: Collection[str]) -> Document:
    """Expand `model: ridge` to `model: {name: ridge}`, and drop any group that has no value."""
    result = {}
    for key, value in document.items():
        if key not in groups:
            result[key] = value
        elif (value := unpacked(value)) is not None:
            result[key] = {"name": value} if isinstance(value, str) else value
    return result


def take_choices(document: Document, groups: Collection[str]) -> tuple[Document, Document]:
    """Split a document into the option that it names in each group, and its other settings.

    A section with `_target_` chooses the option of that name, which has no file and no defaults.
    """
    choices, rest = {}, with_option_names(document, groups)
    for group, section in list(rest.items()):
        if group not in groups or not isinstance(section, dict):
            continue
        if TARGET in section and group != "dataset":
            choices[group], rest[group] = TARGET, without(section, "name")
        elif "name" in section:
            choices[group], rest[group] = section["name"], without(section, "name")
            if not rest[group]:
                del rest[group]
    return choices, rest


def key_and_text(argument: str) -> tuple[str, str | None]:
    """Split `key=text` at its `=`. The text is None for `~key`.

    `key+=text` adds to a list, so its key is that of the list's added items.
    """
    match = _ARGUMENT.fullmatch(argument)
    if match is None or not is_override(argument):
        raise InputError(
            f"'{argument}' is not a setting. Write key=value with no space around '=', and put a "
            "value that holds spaces in quotes."
        )
    key = f"{match['key']}.{ADDED}" if match["adds"] else match["key"]
    return key, None if match["sign"] == "~" else match["text"]


def with_additions_joined(arguments: Iterable[str]) -> list[str]:
    """Make each `key+=items` hold the items of the earlier ones, since only a key's last counts."""
    result: list[str] = []
    added: dict[str, str] = {}
    for argument in arguments:
        key, text = key_and_text(argument)
        if text and key.endswith(f".{ADDED}"):
            items = text[1:-1] if text[0] + text[-1] == "[]" else text
            if key in added:
                items = f"{added[key]},{items}"
                argument = f"{key.removesuffix(f'.{ADDED}')}+=[{items}]"
            added[key] = items
        result.append(argument)
    return result
