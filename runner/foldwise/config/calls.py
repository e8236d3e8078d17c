"""A function or class that a config names by `_target_`, with its arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import fields
from difflib import get_close_matches
from functools import partial
from typing import Any, ClassVar

from foldwise.config.settings import Settings
from foldwise.core.errors import InputError
from foldwise.core.own_code import calling, resolve
from foldwise.core.wording import suggestion

TARGET = "_target_"
_POSITIONAL, _PARTIAL = "_args_", "_partial_"
_TYPO_SIMILARITY = 0.9
"""A callable with `**kwargs` takes any name, so only a name this close to a declared one counts as
a typo. It is set so that `num_leavs` is refused and LightGBM's alias `num_leaf` is not."""


class Call(Settings):
    """Settings that name code to call. Every key that is not a field is an argument of the call.

    Building these settings imports nothing. The code is imported each time that it is needed.
    """

    shared_keys: ClassVar[tuple[str, ...]] = ()
    """Inherited fields whose keys go to the callable instead, since it may have the same ones."""

    _target_: str
    """The import path of a function or class, such as `mine.per_head`."""
    arguments: Mapping[str, Any]

    @classmethod
    def own_keys(cls) -> list[str]:
        """The keys that foldwise reads, and does not pass on as arguments."""
        return [key.name for key in fields(cls) if key.name not in ("arguments", *cls.shared_keys)]

    @property
    def short_name(self) -> str:
        """The name of the function or class, without its module."""
        return self._target_.rpartition(".")[2]

    def check(self, key: str) -> None:
        *modules, name = self._target_.split(".")
        if not modules or not all(part.isidentifier() for part in (*modules, name)):
            raise InputError(
                f"{key}.{TARGET}={self._target_[:80]} is not an import path. Give the module and "
                "the name, as in mine.per_head for the function per_head in mine.py."
            )

    def bound(self, key: str, supplied: tuple[str, ...] = ()) -> partial[Any]:
        """Import the callable, check its arguments, and bind them.

        Args:
            key: The place of these settings in the config, for error messages.
            supplied: What foldwise itself passes first, such as `("actual", "predicted")`.
        """
        return _bound(self._target_, self.arguments, key, supplied)

    def instantiate(self, key: str) -> Any:
        """Call it with its arguments alone. `key` is its place in the config."""
        make = self.bound(key)
        with calling(key):
            return make()


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters of a callable, or those of `(*args, **kwargs)` if it does not declare any."""
    try:
        return dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return parameters_of(lambda *args, **kwargs: None)


def takes_any_keyword(parameters: Mapping[str, inspect.Parameter]) -> bool:
    """Whether one of the parameters is `**kwargs`."""
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())


def check_keywords(
    function: Callable[..., Any], names: Mapping[str, object], key: str, skip: int = 0
) -> None:
    """Refuse a keyword argument that `function` lacks, apart from its first `skip` parameters."""
    parameters = dict(list(parameters_of(function).items())[skip:])
    takes_any = takes_any_keyword(parameters_of(function))
    if takes_any and isinstance(function, type):  # It passes them on to its base classes.
        parameters |= {n: p for base in function.__mro__ for n, p in parameters_of(base).items()}
    known = [n for n, p in parameters.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    for name in (name for name in names if name not in known):
        if not takes_any or get_close_matches(name, known, cutoff=_TYPO_SIMILARITY):
            advice = suggestion(name, known, f"{key}.") if known else "It has no settings."
            raise InputError(f"{_name_of(function)} takes no {key}.{name}. {advice}")


def _bound(
    path: str, arguments: Mapping[str, Any], key: str, supplied: tuple[str, ...] = ()
) -> partial[Any]:
    function = resolve(path, f"{key}.{TARGET}")
    if not callable(function):
        raise InputError(f"{key}.{TARGET}={path} is not a function or a class.")
    parameters = parameters_of(function)
    positional = _value(arguments.get(_POSITIONAL, ()), f"{key}.{_POSITIONAL}")
    keywords = {
        name: _as_declared(_value(value, f"{key}.{name}"), parameters.get(name))
        for name, value in arguments.items()
        if name != _POSITIONAL
    }
    check_keywords(function, keywords, key, len(supplied))
    signature = inspect.Signature(list(parameters.values()))
    try:
        given = signature.bind_partial(*positional, *supplied, **keywords).arguments
    except TypeError as error:
        call = ", ".join([*supplied, *(f"{name}=..." for name in keywords)])
        raise InputError(f"{key}: {path} cannot be called with ({call}): {error}.") from None
    for name, p in parameters.items():
        is_required = p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        if is_required and name not in given:
            raise InputError(f"{key}.{name} is missing, and {_name_of(function)} needs it.")
    return partial(function, *positional, **keywords)


def _value(value: object, key: str) -> Any:
    """An argument as plain lists and dicts, with each nested `_target_` instantiated."""
    if isinstance(value, tuple):
        return [_value(item, f"{key}.{at}") for at, item in enumerate(value)]
    if not isinstance(value, Mapping):
        return value
    if TARGET not in value:
        # A config's keys are always text, but `class_weight: {0: 1, 1: 5}` means numbers.
        return {
            int(name) if name.isdecimal() else name: _value(item, f"{key}.{name}")
            for name, item in value.items()
        }
    path = str(value[TARGET])
    arguments = {name: item for name, item in value.items() if name not in (TARGET, _PARTIAL)}
    if value.get(_PARTIAL):
        function: Any = resolve(path, f"{key}.{TARGET}")
        keywords = _value(arguments, key)
        check_keywords(function, keywords, key)
        return partial(function, **keywords) if keywords else function
    make = _bound(path, arguments, key)
    with calling(key):
        return make()


def _as_declared(value: object, parameter: inspect.Parameter | None) -> object:
    """Convert to a type that YAML cannot express but the signature shows: a tuple, or text."""
    if parameter is None:
        return value
    if isinstance(value, list) and isinstance(parameter.default, tuple):
        return tuple(value)
    is_number = type(value) in (int, float)
    return str(value) if is_number and parameter.annotation in (str, "str") else value


def _name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)
