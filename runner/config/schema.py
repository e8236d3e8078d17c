"""A JSON Schema of the settings, with which an editor completes and checks an experiment file."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Mapping
from dataclasses import MISSING, fields
from itertools import pairwise
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from runner.config.building import dump, key_types, members
from runner.config.settings import Option, Settings, Step

Schema = dict[str, Any]

# Scalars are read from their text, so YAML's idea of their type need not match ours.
_SCALARS: dict[Any, Schema] = {
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    str: {"type": ["string", "number", "boolean"]},
    NoneType: {"type": "null"},
}
_COMPUTED = {"type": "string", "pattern": r"\$\{|^[+-]?[\d.]+[eE][+-]?\d+$"}


def experiment_schema(section: type[Settings]) -> Schema:
    schema = _section(section)
    schema.pop("required", None)
    choice = {"type": "object", "additionalProperties": {"type": ["string", "null"]}}
    schema["properties"] |= {
        "defaults": {
            "description": "One option per group, and any experiment to build on.",
            "type": "array",
            "items": {"anyOf": [{"type": "string"}, choice]},
        },
        "sweep": {
            "description": "Overrides to sweep over, as after -m.",
            "type": ["array", "object", "string"],
        },
    }
    dataset = schema["properties"]["dataset"]
    schema["properties"]["dataset"] = {"anyOf": [dataset, {"type": "string"}]}
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "foldwise", **schema}


def summary(section: type[Settings]) -> str:
    """The first paragraph of a section's docstring."""
    return " ".join((section.__doc__ or "").split("\n\n")[0].split())


def key_docs(section: type[Settings]) -> dict[str, str]:
    """The string below each field. Python discards these, so they are read from the source."""
    docs = {}
    bases = [base for base in reversed(section.__mro__) if issubclass(base, Settings)]
    for base in *bases, *section.parts:
        [definition] = ast.parse(inspect.getsource(base)).body
        assert isinstance(definition, ast.ClassDef)
        for statement, following in pairwise(definition.body):
            match statement, following:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    docs[name] = " ".join(text.split())
    return docs


def key_defaults(section: type[Settings]) -> dict[str, Any]:
    """The default of each key that has one."""
    defaults = {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in fields(section)
    }
    return {name: dump(value) for name, value in defaults.items() if value is not MISSING}


def _section(section: type[Settings]) -> Schema:
    docs, defaults, properties = key_docs(section), key_defaults(section), {}
    for name, kind in key_types(section).items():
        properties[name] = _union(kind)
        if name in docs:
            properties[name] |= {"description": docs[name]}
        if not isinstance(defaults.get(name, {}), dict):
            properties[name] |= {"default": defaults[name]}
    schema = {"description": summary(section), "type": ["object", "null"], "properties": properties}
    required = [name for name in properties if name not in defaults]
    return schema | {"additionalProperties": False} | ({"required": required} if required else {})


def _union(kind: Any) -> Schema:
    alternatives = [_one(member) for member in members(kind)]
    if any(alternative.get("type") in ("integer", "number") for alternative in alternatives):
        alternatives.append(_COMPUTED)
    return {"anyOf": alternatives} if len(alternatives) > 1 else dict(alternatives[0])


def _one(kind: Any) -> Schema:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any or kind in _SCALARS:
        return _SCALARS.get(kind, {})
    if origin is Annotated:
        limits = arguments[1]
        names = (
            ("exclusiveMinimum", "exclusiveMaximum") if limits.strictly else ("minimum", "maximum")
        )
        bounds = zip(names, (limits.low, limits.high), strict=True)
        return _one(arguments[0]) | {name: bound for name, bound in bounds if bound is not None}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is tuple:
        item = _union(arguments[0])
        many = {"type": "array", "items": item}
        return many if _is_step(arguments[0]) else {"anyOf": [many, item]}
    if origin is Mapping:
        return {"type": "object", "additionalProperties": _union(arguments[1])}
    if issubclass(kind, Step):
        return _steps(kind)
    return _group(kind) if issubclass(kind, Option) else _section(kind)


def _is_step(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Step)


def _steps(group: type[Step]) -> Schema:
    steps = {}
    for name, step in sorted(group.options().items()):
        short = [_union(key_types(step)[step.shorthand])] if step.shorthand else []
        steps[name] = {"description": summary(step), "anyOf": [_section(step), *short]}
    one = {"type": "object", "properties": steps, "additionalProperties": False, "maxProperties": 1}
    return {"anyOf": [one, {"enum": list(steps)}]}


def _group(group: type[Option]) -> Schema:
    """The option is usually chosen under `defaults`, so any option's settings may stand here."""
    alternatives: list[Schema] = [{"type": "string", "examples": sorted(group.options())}]
    for name, option in sorted(group.options().items()):
        schema = _section(option)
        schema.pop("required", None)
        schema["properties"] = {"name": {"const": name}, **schema["properties"]}
        alternatives.append(schema)
    return {"description": summary(group), "anyOf": alternatives}
