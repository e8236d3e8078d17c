"""YAML files, read with every scalar left as the text that was typed."""

from __future__ import annotations

from itertools import count
from pathlib import Path
from typing import Any, TypeGuard, cast

import yaml

from foldwise.config.inline import unpacked
from foldwise.config.limits import Limits
from foldwise.config.search_path import CONF, EXPERIMENTS
from foldwise.core.decoding import decoded
from foldwise.core.errors import InputError
from foldwise.core.wording import counted

Document = dict[str, Any]
ADDED = "+"
"""The key under which a document holds the items that it adds to the end of a list."""

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class _RefusedError(yaml.MarkedYAMLError):
    """YAML that is valid but not accepted. The message includes the fix."""

    def __init__(self, place: yaml.Node | yaml.Event, message: str) -> None:
        super().__init__(problem=message, problem_mark=cast(yaml.Mark, place.start_mark))


def config_text(path: Path) -> str:
    """Read a YAML file's text. Bundled files are UTF-8, and a user's encoding is detected."""
    is_bundled = path.is_relative_to(CONF) or path.is_relative_to(EXPERIMENTS)
    return path.read_text(encoding="utf-8") if is_bundled else decoded(path.read_bytes())


def read_document(path: Path, limits: Limits) -> Document:
    """Read a YAML file's settings. Each scalar stays text, or is None if empty or `null`."""
    try:
        text = config_text(path)
        _check_depth(text, limits)
        node = yaml.compose(text, _Loader)
        document = {} if node is None else _plain(node, 0, count(1), limits)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}, {_explained(error, text)}") from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not a YAML text file.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold settings as 'key: value' lines.")
    return document


def to_yaml(document: Document) -> str:
    return yaml.dump(
        document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=False
    )


def merged(*documents: Document) -> Document:
    """Merge documents recursively into a new one. Later documents take precedence."""
    result: Document = {}
    for document in documents:
        for key, value in document.items():
            result[key] = _merged_value(result.get(key), value, key)
    return result


def is_indexed(value: object) -> TypeGuard[Document]:
    """Whether it is a mapping of changes to a list: its keys are all indices or `ADDED`."""
    keys = value if isinstance(value, dict) else ()
    return bool(keys) and all(key == ADDED or str(key).isdecimal() for key in keys)


def with_items(items: list[object], changes: Document, key: str) -> list[object]:
    """A copy of the list `key` with `changes` merged in by index. The next free index appends."""
    items = list(items)
    for index in sorted(changes.keys() - {ADDED}, key=int):
        if (at := int(index)) > len(items):
            raise InputError(
                f"There is no {key}.{index}, since the list has {counted(len(items), 'item')}. "
                "They are numbered from 0."
            )
        old = unpacked(items[at]) if at < len(items) else None
        items[at : at + 1] = [_merged_value(old, changes[index], f"{key}.{index}")]
    return items + as_list(unpacked(changes.get(ADDED)))


def _merged_value(old: object, new: object, key: str) -> object:
    if is_indexed(new) and isinstance(items := unpacked(old), list):
        return with_items(items, new, key)
    if is_indexed(new) and ADDED in new and isinstance(old, str):
        return with_items([old], new, key)  # A list of one item may be written as that item.
    if isinstance(new, dict) and isinstance(section := unpacked(old), dict):
        return merged(section, new)
    return new


def nested(key: str, value: object) -> Document:
    """Expand a dotted key into a document: `a.b` and 1 give {"a": {"b": 1}}."""
    first, _, rest = key.partition(".")
    return {first: nested(rest, value) if rest else value}


def as_list(value: object) -> list[object]:
    """Wrap a single value in a list. A list is returned as it is, and None as an empty list."""
    return value if isinstance(value, list) else [] if value is None else [value]


def flattened(document: Document, prefix: str = "") -> Document:
    """Flatten a document to dotted keys: {"a": {"b": 1}} gives {"a.b": 1}."""
    flat: Document = {}
    for key, value in document.items():
        is_section = isinstance(value, dict)
        flat |= flattened(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return flat


def without(document: Document, key: str) -> Document:
    """Return a copy of the document without the dotted `key`."""
    first, _, rest = key.partition(".")
    if not rest:
        return {name: value for name, value in document.items() if name != first}
    section = document.get(first)
    if isinstance(section, list):
        items = without({str(at): item for at, item in enumerate(section)}, rest)
        return {**document, first: list(items.values())}
    return {**document, first: without(section, rest)} if isinstance(section, dict) else document


def _check_depth(text: str, limits: Limits) -> None:
    """Check the nesting on the parser's events, before `yaml.compose` recurses into it."""
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.yaml_depth:
            raise _too_deep(event, limits)


def _plain(node: yaml.Node, depth: int, seen: count[int], limits: Limits) -> object:
    if depth > limits.yaml_depth:
        raise _too_deep(node, limits)
    if next(seen) > limits.yaml_values:
        raise _RefusedError(
            node,
            f"the file expands to over {limits.yaml_values:,} values. Use fewer aliases, or raise "
            "limits.yaml_values on the command line",
        )
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, depth + 1, seen, limits) for item in node.value]
    inherited: Document = {}
    own: Document = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _RefusedError(key, "a key must be plain text. Put it in quotes")
        if key.value in own:
            raise _RefusedError(key, f"'{key.value}' is given twice. Keep one")
        item = None if value.tag.endswith(":null") else _plain(value, depth + 1, seen, limits)
        if key.tag.endswith(":merge") and isinstance(item, dict):
            inherited |= item
        else:
            own[key.value] = item
    return inherited | own


def _too_deep(place: yaml.Node | yaml.Event, limits: Limits) -> _RefusedError:
    return _RefusedError(
        place,
        f"the nesting is deeper than {limits.yaml_depth}. Flatten it, or raise limits.yaml_depth "
        "on the command line",
    )


def _explained(error: yaml.MarkedYAMLError, text: str) -> str:
    number = error.problem_mark.line if error.problem_mark else 0
    line = "".join(text.splitlines()[number : number + 1])
    if isinstance(error, _RefusedError):
        fix = ""
    elif "\t" in line:
        fix = " Indent with spaces, not tabs."
    elif "\\" in line and '"' in line:
        fix = " Put a Windows path in single quotes, or in none."
    else:
        fix = " Check the indentation and brackets, and quote text that holds ': ' or a backtick."
    return f"line {number + 1}: {error.problem}.{fix}"
