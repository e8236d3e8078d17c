"""`@frozen`: a frozen dataclass that is quick to define.

`@dataclass(frozen=True)` writes six methods as source text and compiles them, for every class and
at every start. That took a tenth of a small run. Here the methods are ordinary functions, and
`field`, `fields` and `replace` from `dataclasses` work as usual.
"""

from collections.abc import Callable
from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """Make a class an immutable record of its annotated fields, compared and hashed by value."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or else `dataclass` would work out a signature.
    record: Any = dataclass(init=False, repr=False, eq=False)(cls)
    compared = [one.name for one in fields(record) if one.compare]
    shown = [one.name for one in fields(record) if one.repr]

    def values(self: object) -> tuple[object, ...]:
        return tuple([getattr(self, name) for name in compared])

    def equals(self: object, other: object) -> object:
        return values(self) == values(other) if type(other) is type(self) else NotImplemented

    def spelt(self: object) -> str:
        parts = (f"{name}={getattr(self, name)!r}" for name in shown)
        return f"{type(self).__qualname__}({', '.join(parts)})"

    methods = {
        "__init__": _initialiser(record),
        "__eq__": equals,
        "__hash__": lambda self: hash(values(self)),
        "__repr__": spelt,
        "__setattr__": _refuse_change,
        "__delattr__": _refuse_change,
    }
    for name in methods.keys() - vars(cls).keys():
        setattr(cls, name, methods[name])
    return cls


def _initialiser(record: Any) -> Callable[..., None]:
    own = fields(record)
    defaults = {one.name: one.default for one in own}
    factories = {one.name: make for one in own if (make := one.default_factory) is not MISSING}
    parameters = [one.name for one in own if one.init]
    positional = [one.name for one in own if one.init and not one.kw_only]
    allowed = set(parameters)
    required = {name for name in parameters if defaults[name] is MISSING} - factories.keys()
    finish = getattr(record, "__post_init__", None)

    def initialise(self: object, /, *ordered: object, **named: object) -> None:
        given = dict(zip(positional, ordered, strict=False), **named)
        if len(given) < len(ordered) + len(named) or not required <= given.keys() <= allowed:
            raise TypeError(
                f"{record.__name__} takes {parameters}, and needs {sorted(required)}. It was given "
                f"{len(ordered)} by position and {list(named)} by name."
            )
        for name, make in factories.items():
            if name not in given:
                given[name] = make()
        vars(self).update(defaults | given)
        if finish:
            finish(self)

    return initialise


def _refuse_change(self: object, name: str, value: object = None) -> None:
    raise FrozenInstanceError(f"{type(self).__name__}.{name} cannot be changed.")
