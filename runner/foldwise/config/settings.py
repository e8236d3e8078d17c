"""The base of every typed section of a config."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, dataclass_transform, get_type_hints

from foldwise.core.registry import Registered


@dataclass(frozen=True)
class Between:
    """Bounds on a number, for use in `Annotated`. They are inclusive unless `strictly` is set."""

    low: float | None = None
    high: float | None = None
    strictly: bool = False

    def holds(self, value: float) -> bool:
        if self.strictly and value in (self.low, self.high):
            return False
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)

    def json_schema(self) -> dict[str, float]:
        keys = ("exclusiveMinimum", "exclusiveMaximum") if self.strictly else ("minimum", "maximum")
        limits = zip(keys, (self.low, self.high), strict=True)
        return {key: limit for key, limit in limits if limit is not None}

    def __str__(self) -> str:
        words = ("above", "below") if self.strictly else ("at least", "at most")
        limits = zip(words, (self.low, self.high), strict=True)
        return " and ".join(f"{word} {limit:,}" for word, limit in limits if limit is not None)


Count = Annotated[int, Between(1)]
FoldCount = Annotated[int, Between(2)]
Positive = Annotated[float, Between(0, strictly=True)]
NonNegative = Annotated[float, Between(0)]
Share = Annotated[float, Between(0, 1, strictly=True)]
Columns = tuple[str, ...]
"""Column names. In a config a single name needs no brackets."""


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Settings:
    """A frozen dataclass whose fields are config keys, each documented by the string below it.

    Every scalar in a config arrives as text, and the field's type says how to read it. So a column
    named `no` or `010` keeps its name. A field may be a bool, int, float, str, Literal, tuple of
    one type, `Mapping[str, ...]`, other Settings, `object` (YAML's own reading), or a union of
    those. Its default is a plain value, since all of these are immutable.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    parts: ClassVar[Sequence[type[Settings]]] = ()
    """Other settings classes whose keys are inserted into this section, where `parts` is declared.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "parts" in (own := cls.__annotations__):
            borrowed = {}
            for part in cls.parts:
                types = get_type_hints(part, include_extras=True)
                for key in (key for key in fields(part) if key.name not in own):
                    borrowed[key.name] = types[key.name]
                    setattr(cls, key.name, key.default)
            keys, place = list(own.items()), list(own).index("parts")
            cls.__annotations__ = dict(keys[:place]) | borrowed | dict(keys[place:])
        dataclass(frozen=True, kw_only=True)(cls)

    @classmethod
    def for_keys(cls, keys: Collection[str]) -> type[Settings]:
        """The class to build from a section with these keys, some of which plugins may add."""
        return cls

    @classmethod
    def optional_keys(cls) -> list[type[Settings]]:
        """The classes whose keys `for_keys` may add, so that a reference can list them."""
        return []

    def check(self, key: str) -> None:
        """Raise InputError for values that conflict. `key` is the section's dotted key, for
        messages."""


class Option(Settings, Registered):
    """One choice in a group of `conf/`: the settings of a component, and the component itself.

    A subclass that sets `name` is an option, wherever it is defined. It needs no file in `conf/`,
    though docs/generate.py writes one for each built-in option, for users to read and copy.
    """

    default_space: ClassVar[Mapping[str, object]] = {}
    """What `search` tunes by default: per setting, a list or a range in Hydra's grammar."""


class Step(Option):
    """An option written in a list as `name`, `name: {settings}` or `name: value`."""

    shorthand: ClassVar[str | None] = None
    """The setting that a bare value stands for."""
