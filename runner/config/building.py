"""Between plain documents and typed settings."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING, fields
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

from runner.config.inline import unpacked
from runner.config.settings import Option, Settings, Step
from runner.core.errors import InputError
from runner.core.wording import listed, suggestion

S = TypeVar("S", bound=Settings)
G = TypeVar("G", bound=Option)

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOUNS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


class FrozenMap(Mapping[str, Any]):
    """A mapping that can be part of a cache key."""

    def __init__(self, items: Mapping[str, Any]) -> None:
        self._items = dict(items)

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        return hash(frozenset(self._items.items()))

    def __repr__(self) -> str:
        return repr(self._items)


class _MismatchError(Exception):
    """A value is not of one type. Another member of its union may still take it."""


def _key_types(section: type[Settings]) -> dict[str, Any]:
    hints = get_type_hints(section, include_extras=True)
    return {field.name: hints[field.name] for field in fields(section)}


key_types: Callable[[Any], dict[str, Any]] = cache(_key_types)


def members(kind: Any) -> tuple[Any, ...]:
    """The alternatives of a union, or the one type."""
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


def find_option(group: type[G], name: Any, key: str) -> type[G]:
    options = group.options(str(name))
    if str(name) not in options:
        raise InputError(f"{key} has no option '{name}'. {suggestion(str(name), options)}")
    return options[str(name)]


def build(kind: type[S], value: Any, key: str = "") -> S:
    """Check `value` against a type, and give it as that type. `key` is its place in the config."""
    if value is None and NoneType in members(kind):
        return cast(S, None)
    for member in members(kind):
        with suppress(_MismatchError):
            return _converted(member, value, key)
    wanted = " or ".join(described(member) for member in members(kind) if member is not NoneType)
    if value is None:
        wanted = "a column's name" if key.endswith(".column") else wanted
        raise InputError(f"{key} needs a value: {wanted}.")
    hint = ""
    if isinstance(value, str):
        words = [word for m in members(kind) if get_origin(m) is Literal for word in get_args(m)]
        if "," in value or value.startswith("range("):
            hint = " To sweep over several values, add -m. A decimal takes a point."
        elif (near := suggestion(value, map(str, words))).startswith("Did"):
            hint = f" {near}"
    raise InputError(f"{key}={str(value)[:80]} is not valid: it must be {wanted}.{hint}")


def dump(value: Any) -> Any:
    """Settings as the plain document that `build` turns back into them."""
    if isinstance(value, Settings):
        settings = {name: dump(getattr(value, name)) for name in key_types(type(value))}
        if isinstance(value, Step):
            short = list(settings) == [value.shorthand]
            return {value.name: settings[str(value.shorthand)] if short else settings}
        return {"name": value.name, **settings} if isinstance(value, Option) else settings
    if isinstance(value, Mapping):
        return {key: dump(item) for key, item in value.items()}
    return [dump(item) for item in value] if isinstance(value, tuple) else value


def described(kind: Any) -> str:
    """A type in words."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return f"{described(arguments[0])} that is {arguments[1]}"
    if origin is Literal:
        return " or ".join(str(word) for word in arguments)
    if origin is tuple:
        return "a list"
    return _NOUNS.get(kind, "a mapping of 'key: value' settings")


def _converted(kind: Any, value: Any, key: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return _guessed(value)
    if origin is Annotated:
        number = _converted(arguments[0], value, key)
        return _if(arguments[1].holds(number), number)
    if origin is Literal:
        words = {str(word).casefold(): word for word in arguments}
        text = str(value).casefold()
        return _if(text in words, words.get(text))
    if kind is NoneType:
        return _if(str(value).casefold() == "none", None)
    if kind in _NOUNS:
        return _scalar(kind, _if(isinstance(value, str | int | float), value))
    value = unpacked(value)
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [] if value is None else [value]
        return tuple(build(arguments[0], item, f"{key}[{i}]") for i, item in enumerate(items))
    if origin is Mapping:
        entries = _if(isinstance(value, Mapping | None), value or {}).items()
        return FrozenMap({k: build(arguments[1], item, f"{key}.{k}") for k, item in entries})
    if issubclass(kind, Step):
        return _step(kind, value, key)
    settings = dict(_if(isinstance(value, Mapping | None), value or {}))
    if issubclass(kind, Option):
        kind = find_option(kind, settings.pop("name", None), key)
    return _section(kind, settings, key)


def _if(holds: bool, value: Any) -> Any:
    if not holds:
        raise _MismatchError
    return value


def _scalar(kind: type, value: str | float) -> Any:
    text = str(value)
    if kind is str:
        return text
    if kind is bool:
        return _if(text.casefold() in _FLAGS, _FLAGS.get(text.casefold()))
    try:
        number = float(text)
    except ValueError:
        raise _MismatchError from None
    _if(math.isfinite(number) and (kind is float or number.is_integer()), None)
    return int(text) if kind is int and text.isdecimal() else kind(number)


def _guessed(value: Any) -> Any:
    """An untyped value as YAML would read it."""
    value = unpacked(value)
    if isinstance(value, Mapping):
        return FrozenMap({key: _guessed(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return tuple(_guessed(item) for item in value)
    if not isinstance(value, str):
        return value
    for read in (int, float):
        with suppress(ValueError):
            return read(value)
    return {"true": True, "false": False, "null": None}.get(value.casefold(), value)


def _step(group: type[Step], value: Any, key: str) -> Step:
    if isinstance(value, str):
        value = {value: None}
    if not isinstance(value, Mapping) or len(value) != 1:
        raise InputError(
            f"{key} must be one name with its settings, as in '- name: {{setting: value}}'. "
            "Start each on a line with '- ', and indent its settings below the name."
        )
    [(name, settings)] = value.items()
    kind = find_option(group, name, key)
    if not isinstance(unpacked(settings), Mapping | None):
        if kind.shorthand is None:
            raise InputError(f"{key}.{name} takes these settings: {', '.join(key_types(kind))}.")
        settings = {kind.shorthand: settings}
    return _section(kind, unpacked(settings) or {}, f"{key}.{name}")


def _section(kind: type[S], settings: Mapping[str, Any], key: str) -> S:
    types, prefix = key_types(kind), f"{key}." if key else ""
    for name in settings:
        if name not in types:
            is_group = issubclass(kind, Option) and not issubclass(kind, Step)
            owner = f" for {key}={getattr(kind, 'name', '')}" if is_group else ""
            nearest = _elsewhere(kind, name, prefix) or suggestion(str(name), types, prefix)
            raise InputError(f"Unknown key '{prefix}{name}'{owner}. {nearest}")
    required = [f.name for f in fields(kind) if f.default is MISSING is f.default_factory]
    given = dict.fromkeys(required) | dict(settings)
    values = {name: build(types[name], item, prefix + name) for name, item in given.items()}
    section = kind(**values)
    section.check(key)
    return section


def _elsewhere(kind: type[Settings], name: str, prefix: str) -> str:
    """Point to where a key does exist: in a section below, or in other options of the group."""
    for section, inner in key_types(kind).items():
        if isinstance(inner, type) and issubclass(inner, Settings) and name in key_types(inner):
            return f"Did you mean '{prefix}{section}.{name}'?"
    if not issubclass(kind, Option):
        return ""
    group: Any = next(
        base for base in kind.__mro__ if Option in base.__bases__ or Step in base.__bases__
    )
    owners = [title for title, option in group.options().items() if name in key_types(option)]
    return f"It is a setting of {listed(sorted(owners))}." if owners else ""
