"""Validating plain config documents into typed settings, and converting them back."""

from __future__ import annotations

import math
import typing
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING, fields
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, TypeGuard, TypeVar, Union

from foldwise.config.calls import TARGET, Call
from foldwise.config.documents import Document, is_indexed, with_items
from foldwise.config.inline import unpacked
from foldwise.config.settings import Between, Option, Settings, Step
from foldwise.core.errors import InputError
from foldwise.core.wording import listed, nearest, suggestion

S = TypeVar("S", bound=Settings)
TypeHint: TypeAlias = Any
"""An annotation such as `int | None`. Python has no type for these."""

_UNLIMITED = Between()
_WORDS: dict[type, Mapping[str, bool | None]] = {
    bool: {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False},
    NoneType: {"none": None},
}
_NOUNS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


class FrozenMap(Mapping[str, Any]):
    """An immutable, hashable mapping, so that settings which hold one can be cache keys."""

    def __init__(self, items: Mapping[str, Any]) -> None:
        self._items = dict(items)

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        """Order matters, as in a grid, and so does type, since scikit-learn tells 1 from 1.0."""
        return isinstance(other, Mapping) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(frozenset(self._items.items()))

    def __repr__(self) -> str:
        return repr(self._items)


class _MismatchError(Exception):
    """A value does not match one member of a union type. The next member is then tried."""


def _key_types(section: type[Settings]) -> dict[str, TypeHint]:
    hints = typing.get_type_hints(section, include_extras=True)
    return {field.name: hints[field.name] for field in fields(section)}


key_types: Callable[[TypeHint], dict[str, TypeHint]] = cache(_key_types)
"""The keys of a settings class, each with its type."""


def key_defaults(section: type[Settings]) -> Document:
    """The default of each key that has one."""
    return {key.name: dump(key.default) for key in fields(section) if key.default is not MISSING}


def taken_apart(hint: TypeHint) -> tuple[TypeHint, tuple[TypeHint, ...]]:
    """Split a type into its origin and arguments: `tuple[int, ...]` gives `tuple`, `(int, ...)`."""
    return typing.get_origin(hint), typing.get_args(hint)


def members(hint: TypeHint) -> tuple[TypeHint, ...]:
    """The alternatives of a union, or the one type."""
    origin, arguments = taken_apart(hint)
    return arguments if origin in (Union, UnionType) else (hint,)


def literals(hint: TypeHint) -> list[str]:
    """The values of any `Literal` in a type."""
    parts = map(taken_apart, members(hint))
    return [str(word) for origin, words in parts if origin is Literal for word in words]


def is_section(hint: TypeHint) -> TypeGuard[type[Settings]]:
    return isinstance(hint, type) and issubclass(hint, Settings)


def option_groups(root: type[Settings]) -> dict[str, type[Option]]:
    """The config groups of `root`, such as `model`, each with the base class of its options."""
    hints = key_types(root).items()
    return {key: hint for key, hint in hints if is_section(hint) and issubclass(hint, Option)}


def find_option(group: type[Option], name: str, key: str) -> type[Option]:
    """The class of an option. `key` is its place in the config, for the error message."""
    if name not in (options := group.options(name)):
        raise InputError(f"{key} has no option '{name}'. {suggestion(name, options)}")
    return options[name]


def call_type(group: TypeHint) -> type[Call] | None:
    """The class that takes a `_target_` in place of a group's options, if the group has one."""
    if issubclass(group, Call):
        return typing.cast(type[Call], group)
    if not issubclass(group, Option):
        return None
    group.options()  # This imports the group's modules, one of which may define the class.
    return next((call for call in Call.__subclasses__() if issubclass(call, group)), None)


def find_call(group: type[Settings], key: str) -> type[Call]:
    """The same as `call_type`, but it raises InputError for a group that has none."""
    if (call := call_type(group)) is None:
        raise InputError(
            f"{key} takes no {TARGET}. That key names a model, a cleaning rule, a metric or a "
            "transformer. For any other part, write a plugin."
        )
    return call


def build(section: type[S], value: object, key: str = "") -> S:
    """Validate a document, and convert it to settings. Raises InputError if it is invalid.

    Args:
        section: The settings class, or the base class of a group of options.
        value: The document, whose scalars may still be text.
        key: Its place in the config, for error messages.
    """
    return typing.cast(S, _checked(section, value, key))


def dump(value: object) -> Any:
    """Convert settings to a plain document. This is the inverse of `build`."""
    if isinstance(value, Settings):
        settings = {name: dump(getattr(value, name)) for name in key_types(type(value))}
        if isinstance(value, Call):
            own = {name: settings[name] for name in value.own_keys()}
            settings = {TARGET: own[TARGET], **settings["arguments"], **own}
            if isinstance(value, Step):
                return settings
        if isinstance(value, Step):
            short = list(settings) == [value.shorthand]
            return {value.name: settings[str(value.shorthand)] if short else settings}
        return {"name": value.name, **settings} if isinstance(value, Option) else settings
    if isinstance(value, Mapping):
        return {key: dump(item) for key, item in value.items()}
    return [dump(item) for item in value] if isinstance(value, tuple) else value


def described(hint: TypeHint) -> str:
    """Describe a type for an error message or the config reference."""
    origin, arguments = taken_apart(hint)
    if origin in (Union, UnionType):
        return " or ".join(described(member) for member in arguments if member is not NoneType)
    if origin is Literal:
        return " or ".join(literals(hint))
    if origin is Annotated:
        return f"{described(arguments[0])} that is {arguments[1]}"
    return "a list" if origin is tuple else _NOUNS.get(hint, "a mapping of 'key: value' settings")


def _checked(hint: TypeHint, value: object, key: str) -> object:
    """Convert `value` to the first member of the union `hint` that accepts it."""
    alternatives = members(hint)
    if value is None and NoneType in alternatives:
        return None
    if len(alternatives) > 1 and isinstance(unpacked(value), list):  # Text would take `[a,b]` too.
        alternatives = tuple(sorted(alternatives, key=lambda m: taken_apart(m)[0] is not tuple))
    for member in alternatives:
        with suppress(_MismatchError):
            return _converted(member, value, key)
    if value is None:
        wanted = "a column's name" if key.endswith(".column") else described(hint)
        raise InputError(f"{key} needs a value: {wanted}.")
    message = f"{key}={str(value)[:80]} is not valid: it must be {described(hint)}."
    if isinstance(value, str) and ("," in value or value.startswith("range(")):
        message += " To sweep over several values, add -m. A decimal takes a point."
    elif close := nearest(str(value), literals(hint)):
        message += f" Did you mean '{close}'?"
    raise InputError(message)


def _converted(hint: TypeHint, value: object, key: str) -> object:
    origin, arguments = taken_apart(hint)
    if hint is str and isinstance(value, str | int | float):
        return str(value)
    if hint in (int, float) or origin is Annotated:
        return _number(value, *arguments or [hint])
    if hint in _WORDS or origin is Literal:
        words = _WORDS.get(hint) or {str(word).casefold(): word for word in arguments}
        if (text := str(value).casefold()) in words:
            return words[text]
    value = unpacked(value)
    if hint in (Any, object):
        return _inferred(value)
    if origin is tuple:
        value = with_items([], value, key) if is_indexed(value) else value
        items = value if isinstance(value, list | tuple) else [] if value is None else [value]
        return tuple(_checked(arguments[0], item, f"{key}[{i}]") for i, item in enumerate(items))
    if origin is Mapping and isinstance(value, Mapping | None):
        entries = (value or {}).items()
        return FrozenMap({k: _checked(arguments[1], item, f"{key}.{k}") for k, item in entries})
    if is_section(hint):
        if issubclass(hint, Call) or (isinstance(value, Mapping) and TARGET in value):
            return _call(find_call(hint, key), value, key)
        return _step(hint, value, key) if issubclass(hint, Step) else _section(hint, value, key)
    raise _MismatchError


def _number(value: object, kind: type[float], limits: Between = _UNLIMITED) -> float:
    text = str(value)
    with suppress(ValueError):
        number = float(text)
        if math.isfinite(number) and limits.holds(number) and kind(number) == number:
            # A float would round a whole number above 2**53.
            return int(text) if kind is int and text.isdecimal() else kind(number)
    raise _MismatchError


def _inferred(value: object) -> object:
    """Convert a value that has no declared type, reading numbers and booleans as YAML would."""
    if isinstance(value, Mapping):
        return FrozenMap({key: _inferred(unpacked(item)) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return tuple(_inferred(unpacked(item)) for item in value)
    if not isinstance(value, str):
        return value
    for read in (int, float):
        with suppress(ValueError):
            return read(value)
    return {"true": True, "false": False, "null": None}.get(value.casefold(), value)


def _call(call: type[Call], value: object, key: str) -> Settings:
    """A mapping with `_target_`. The keys that are not fields of `call` are its arguments."""
    if not isinstance(value, Mapping) or TARGET not in value:
        raise InputError(
            f"{key} must name a function or class, as in '- {{{TARGET}: module.name}}'."
        )
    given = dict(value)
    if issubclass(call, Option) and not issubclass(call, Step):
        given.pop("name", None)  # That of the option's file, which is no argument.
    settings = {name: given.pop(name) for name in call.own_keys() if name in given}
    return _from_settings(call, settings | {"arguments": given}, key)


def _step(group: type[Step], value: object, key: str) -> Settings:
    """Build a list entry that is written as `name`, `name: {settings}` or `name: value`."""
    value = {value: None} if isinstance(value, str) else value
    if not isinstance(value, Mapping) or len(value) != 1:
        raise InputError(
            f"{key} must be one name with its settings, as in '- name: {{setting: value}}'. "
            "Start each on a line with '- ', and indent its settings below the name."
        )
    [(name, settings)] = value.items()
    step = typing.cast(type[Step], find_option(group, name, key))
    if not isinstance(settings := unpacked(settings), Mapping | None):
        if step.shorthand is None:
            raise InputError(f"{key}.{name} takes these settings: {', '.join(key_types(step))}.")
        settings = {step.shorthand: settings}
    return _from_settings(step, settings or {}, f"{key}.{name}")


def _section(section: type[Settings], value: object, key: str) -> Settings:
    """Build a section from a mapping. An option is chosen by its `name`, which may stand alone."""
    if issubclass(section, Option) and isinstance(value, str):
        value = {"name": value}
    if not isinstance(value, Mapping | None):
        raise _MismatchError
    settings = dict(value or {})
    if issubclass(section, Option):
        section = find_option(section, str(settings.pop("name", None)), key)
    return _from_settings(section.for_keys(settings), settings, key)


def _from_settings(section: type[Settings], settings: Mapping[str, object], key: str) -> Settings:
    hints, prefix = key_types(section), f"{key}." if key else ""
    for name in settings:
        if name not in hints:
            is_group = issubclass(section, Option) and not issubclass(section, Step)
            owner = f" for {key}={getattr(section, 'name', '')}" if is_group else ""
            advice = _where_key_exists(section, name, prefix) or suggestion(
                str(name),
                [*hints, *(k for s in section.optional_keys() for k in key_types(s))],
                prefix,
            )
            raise InputError(f"Unknown key '{prefix}{name}'{owner}. {advice}")
    required = {field.name: None for field in fields(section) if field.default is MISSING}
    given = (required | dict(settings)).items()
    result = section(**{name: _checked(hints[name], item, prefix + name) for name, item in given})
    result.check(key)
    return result


def _where_key_exists(section: type[Settings], name: str, prefix: str) -> str:
    """Advice for an unknown key that exists in a subsection, or in another option of the group."""
    for key, inner in key_types(section).items():
        if is_section(inner) and name in key_types(inner):
            return f"Did you mean '{prefix}{key}.{name}'?"
    groups = [b for b in section.__mro__ if issubclass(b, Option) and vars(b).get("packages")]
    options = groups[-1].options() if groups else {}
    owners = sorted(title for title, option in options.items() if name in key_types(option))
    return f"It is a setting of {listed(owners)}." if owners else ""
