"""The overrides that a finding or an error advises."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from foldwise.core.shell import shell_command

_NEEDS_NO_QUOTES = re.compile(r"(?!null$)[\w.+-](?:[\w ./+-]*[\w.+-])?")


@dataclass(frozen=True)
class Fix:
    """Overrides that remove the cause of a finding or an error when they are added to the run.

    As text, a fix is those overrides as they would be typed in the user's shell. Join fixes with
    `+` when several keys must change together.
    """

    overrides: tuple[str, ...]

    @classmethod
    def setting(cls, key: str, value: object) -> Fix:
        """`key=value`. The value may be a list or a mapping."""
        return cls((override(key, value),))

    @classmethod
    def adding(cls, key: str, items: Iterable[object]) -> Fix:
        """`key+=[items]`, which keeps what the list already holds."""
        return cls((f"{key}+={_inline(list(items))}",))

    @classmethod
    def removing(cls, key: str) -> Fix:
        """`~key`, which puts the key back to its default."""
        return cls((f"~{key}",))

    def __add__(self, other: Fix) -> Fix:
        return Fix(self.overrides + other.overrides)

    def __str__(self) -> str:
        return shell_command(*self.overrides)


def override(key: str, value: object) -> str:
    """`key=value`, as the command line reads it."""
    return f"{key}={_inline(value)}"


def _inline(value: object) -> str:
    """Write a value in the grammar that `config/inline.py` reads."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_inline(k)}:{_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_inline, value)) + "]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    text = str(value).replace("${", "\\${")
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else '"' + text.replace('"', '\\"') + '"'
