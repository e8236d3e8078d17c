"""The import paths that a config names, and which of them need the user's trust."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import NamedTuple

from foldwise.config.documents import Document
from foldwise.config.inline import unpacked
from foldwise.config.settings import Settings
from foldwise.core.errors import InputError
from foldwise.core.own_code import UntrustedError, is_sklearn_estimator
from foldwise.core.own_modules import MAIN
from foldwise.core.registry import is_built_in
from foldwise.tabular.estimators.calls import import_paths, parsed

_DOTTED_PATH = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.\w+)+")


class Reference(NamedTuple):
    """An import path in a config."""

    path: str
    key: str
    is_nested: bool = False
    """Whether it is an argument of another call."""

    @property
    def needs_trust(self) -> bool:
        """All but a lone estimator of scikit-learn does. Nested ones can load a cached pickle."""
        if self.is_nested or self.key == "plugins":
            return True
        if self.key.endswith("model.estimator"):  # Its model checks that it is an estimator.
            return not self.path.startswith("sklearn.")
        return not is_sklearn_estimator(self.path)


def references(documents: Iterable[Document]) -> list[Reference]:
    """Every `_target_`, `model.estimator` and plugin in some configs, checked or not."""
    return list(dict.fromkeys(found for one in documents for found in _within(one, "", False)))


def refuse_untrusted(documents: Sequence[Document]) -> None:
    """Raise `UntrustedError`, naming the paths that need trust, if there are any."""
    if paths := [reference.path for reference in references(documents) if reference.needs_trust]:
        raise UntrustedError(dict.fromkeys(paths), documents[0])


def module_dirs(documents: Iterable[Document]) -> list[str]:
    """The folders in which some configs say to look for modules."""
    folders: list[str] = []
    for document in documents:
        model = document.get("model")
        folders += _texts(document.get("module_dirs"))
        folders += _texts(model.get("module_dir") if isinstance(model, dict) else None)
    return list(dict.fromkeys(folders))


def outside_parts(value: object) -> Iterator[type]:
    """The classes from outside foldwise in a tree of settings."""
    if isinstance(value, Settings):
        if not is_built_in(type(value)):
            yield type(value)
        value = tuple(getattr(value, field.name) for field in fields(value))
    for item in value if isinstance(value, tuple) else ():
        yield from outside_parts(item)


def plugin_path(part: type) -> str | None:
    """What to list under `plugins` so that another process gets this class, or says why not."""
    if part.__module__ == MAIN:
        is_global = vars(sys.modules[MAIN]).get(part.__qualname__) is part
        return f"{MAIN}.{part.__qualname__}" if is_global else None
    return part.__module__ if part.__module__ in sys.modules else None


def _within(value: object, key: str, is_nested: bool) -> Iterator[Reference]:
    if key == "plugins":
        yield from (Reference(path, key) for path in _texts(value) if "${" not in path)
    elif key.endswith(("_target_", "model.estimator")):
        for text in _texts(value):
            try:
                outermost, *inner = import_paths(parsed(text))
            except InputError:  # Such as `choice(a.B, c.D)`, whose values are checked later.
                yield from (Reference(p, key, is_nested) for p in _DOTTED_PATH.findall(text))
            else:
                yield Reference(outermost, key, is_nested)
                yield from (Reference(path, key, is_nested=True) for path in inner)
    elif isinstance(value := unpacked(value), Mapping):
        for name, item in value.items():
            is_argument = "_target_" in value and name != "_target_"
            yield from _within(item, f"{key}.{name}".lstrip("."), is_nested or is_argument)
    elif isinstance(value, list | tuple) and key not in ("tags", "question", "note"):
        for item in value:
            yield from _within(item, key, is_nested)


def _texts(value: object) -> list[str]:
    items = items if isinstance(items := unpacked(value), list | tuple) else [items]
    return [item for item in items if isinstance(item, str) and item != "null"]
