"""A JSON Schema of the settings, with which an editor completes and checks an experiment file."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Mapping
from itertools import pairwise
from types import NoneType
from typing import Annotated, Literal

from foldwise.config.building import (
    TypeHint,
    call_type,
    is_section,
    key_defaults,
    key_types,
    members,
    taken_apart,
)
from foldwise.config.calls import Call
from foldwise.config.documents import Document
from foldwise.config.settings import Option, Settings, Step

# Scalars are read from their text, so YAML's idea of their type need not match ours.
_SCALARS: dict[type, Document] = {
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    str: {"type": ["string", "number", "boolean"]},
    NoneType: {"type": "null"},
}
# An interpolation, or a number such as 1e-3, which YAML takes for text.
_NUMBER_AS_TEXT = {"type": "string", "pattern": r"\$\{|^[+-]?[\d.]+[eE][+-]?\d+$"}
_FILE_KEYS = {
    "defaults": {
        "description": "One option per group, and any experiment to build on.",
        "type": "array",
        "items": {"type": ["string", "object"]},
    },
    "sweep": {
        "description": "Overrides to sweep over, as after -m.",
        "type": ["array", "object", "string"],
    },
}


def experiment_schema(root: type[Settings]) -> Document:
    """The schema of a file that holds the settings of `root`."""
    builder = _SchemaBuilder()
    schema = builder.section(root)
    keys = schema["properties"]
    keys |= {**_FILE_KEYS, "dataset": {"anyOf": [keys["dataset"], {"type": "string"}]}}
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "foldwise"}
    return header | schema | {"definitions": builder.groups}


def summary(section: type[Settings]) -> str:
    """The first paragraph of a section's docstring."""
    return " ".join((section.__doc__ or "").split("\n\n")[0].split())


def key_docs(section: type[Settings]) -> dict[str, str]:
    """The string below each field. Python discards these, so they are read from the source."""
    docs: dict[str, str] = {}
    for inherited in *reversed(section.__bases__), *section.parts:
        docs |= key_docs(inherited) if is_section(inherited) else {}
    [definition] = ast.parse(inspect.getsource(section)).body
    for statement, following in pairwise(ast.iter_child_nodes(definition)):
        match statement, following:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                docs[name] = " ".join(text.split())
    return docs


class _SchemaBuilder:
    """Describes each group once and refers to it, since an option may hold others of its group."""

    def __init__(self) -> None:
        self.groups: Document = {}

    def section(self, section: type[Settings]) -> Document:
        docs, defaults, keys = key_docs(section), key_defaults(section), {}
        for name, hint in key_types(section).items():
            keys[name] = self._union(hint) | ({"description": docs[name]} if name in docs else {})
            if not isinstance(defaults.get(name, {}), dict):
                keys[name]["default"] = defaults[name]
        for added in section.optional_keys():
            keys |= self.section(added)["properties"]
        schema = {"description": summary(section), "type": ["object", "null"], "properties": keys}
        if issubclass(section, Call):  # Any other key is an argument of the function or class.
            own = {name: keys[name] for name in section.own_keys()}
            required = [name for name in own if name not in defaults]
            return schema | {"type": "object", "properties": own, "required": required}
        return schema | {"additionalProperties": False}

    def _union(self, hint: TypeHint) -> Document:
        alternatives = [self._member(member) for member in members(hint)]
        if any(alternative.get("type") in ("integer", "number") for alternative in alternatives):
            alternatives.append(_NUMBER_AS_TEXT)
        return {"anyOf": alternatives} if len(alternatives) > 1 else alternatives[0]

    def _member(self, hint: TypeHint) -> Document:
        origin, arguments = taken_apart(hint)
        if origin is Annotated:
            return _SCALARS[arguments[0]] | dict(arguments[1].json_schema())
        if origin is Literal:
            return {"enum": list(arguments)}
        if origin is tuple:
            item = self._union(arguments[0])
            return {"anyOf": [{"type": "array", "items": item}, item]}
        if origin is Mapping:
            return {"type": "object", "additionalProperties": self._union(arguments[1])}
        if not is_section(hint):
            return _SCALARS.get(hint, {})
        if not issubclass(hint, Option):
            return self.section(hint)
        if (name := hint.__name__) not in self.groups:
            self.groups[name] = {"description": summary(hint)}
            forms = self._steps(hint) if issubclass(hint, Step) else self._options(hint)
            calls = [self.section(call)] if (call := call_type(hint)) else []
            self.groups[name]["anyOf"] = forms + calls
        return {"$ref": f"#/definitions/{name}"}

    def _steps(self, group: type[Step]) -> list[Document]:
        steps = {}
        for name, step in sorted(group.options().items()):
            required = [key for key in key_types(step) if key not in key_defaults(step)]
            short = [self._union(key_types(step)[step.shorthand])] if step.shorthand else []
            full = self.section(step) | {"required": required}
            steps[name] = {"description": summary(step), "anyOf": [full, *short]}
        one = {"properties": steps, "additionalProperties": False, "maxProperties": 1}
        return [{"type": "object", **one}, {"enum": list(steps)}]

    def _options(self, group: type[Option]) -> list[Document]:
        """The option is usually chosen under `defaults`, so any option's keys may stand here."""
        forms: list[Document] = [{"type": "string", "examples": sorted(group.options())}]
        for name, option in sorted(group.options().items()):
            forms.append(self.section(option))
            forms[-1]["properties"]["name"] = {"const": name}
        return forms
