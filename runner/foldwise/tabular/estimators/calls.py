"""An estimator as the call that makes it, such as `sklearn.svm.SVR(C=10)`.

This is how a config holds an instance, so that its run can be stored and replayed.
"""

from __future__ import annotations

import ast
import inspect
import math
import sys
from collections.abc import Callable
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.lazy import np

_GRAMMAR = (
    ast.Call, ast.keyword, ast.Attribute, ast.Name, ast.Constant, ast.List, ast.Tuple, ast.Dict,
    ast.UnaryOp, ast.USub, ast.Load,
)  # fmt: skip


def parsed(text: str) -> ast.expr:
    """Parse `model.estimator`: an import path, or a call on literals, paths and other calls."""
    try:
        tree = ast.parse(text.strip(), mode="eval").body
        paths = import_paths(tree)
        is_valid = all(isinstance(node, _GRAMMAR) for node in ast.walk(tree))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        is_valid = False
    if not (is_valid and isinstance(tree, ast.Attribute | ast.Call) and all(map(_is_path, paths))):
        raise InputError(
            f"model.estimator={text[:80]} is not an import path, such as sklearn.svm.SVR, or a "
            "call, such as sklearn.svm.SVR(C=10)."
        )
    return tree


def import_paths(node: ast.AST) -> list[str]:
    """Every import path in an expression, the outermost first."""
    if isinstance(node, ast.Attribute | ast.Name):
        return [ast.unparse(node)]
    if isinstance(node, ast.Call):
        inner = (import_paths(child) for child in (*node.args, *node.keywords))
        return [ast.unparse(node.func), *(path for paths in inner for path in paths)]
    return [path for child in ast.iter_child_nodes(node) for path in import_paths(child)]


def evaluated(node: ast.expr, imported: Callable[[str], Any]) -> Any:
    """Evaluate a parsed expression. `imported` resolves an import path."""

    def value(inner: ast.expr | None) -> Any:
        match inner:
            case ast.Attribute():
                return imported(ast.unparse(inner))
            case ast.Call(function, arguments, keywords):
                named = {str(keyword.arg): value(keyword.value) for keyword in keywords}
                return value(function)(*map(value, arguments), **named)
            case ast.List(items):
                return list(map(value, items))
            case ast.Tuple(items):
                return tuple(map(value, items))
            case ast.Dict(keys, values):
                return dict(zip(map(value, keys), map(value, values), strict=True))
        return ast.literal_eval(inner or "None")

    return value(node)


def as_call(value: object) -> str:
    """The expression for an unfitted copy of an estimator, or for one of its settings."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return "math.nan" if math.isnan(value) else repr(value).replace("inf", "1e999")
    if isinstance(value, str | int | float | None):
        return repr(value)
    if isinstance(value, tuple):
        return f"({', '.join(map(as_call, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_call(k)}: {as_call(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | range):
        return f"[{', '.join(map(as_call, value))}]"
    if hasattr(value, "__array__") and not isinstance(value, type):
        return f"numpy.array({as_call(np.asarray(value).tolist())})"
    if hasattr(value, "__name__"):
        return _path_of(value)
    arguments = (f"{name}={as_call(setting)}" for name, setting in _changed(value).items())
    return f"{_path_of(type(value))}({', '.join(arguments)})"


def _changed(instance: object) -> dict[str, object]:
    """The constructor arguments of an instance that differ from their defaults."""
    try:
        parameters = inspect.signature(type(instance)).parameters
        if hasattr(instance, "get_params"):
            settings = instance.get_params(deep=False)
        else:
            settings = {name: vars(instance)[name] for name in parameters}
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"The estimator's {type(instance).__name__} cannot be stored, since its arguments "
            "cannot be read back. Keep each in an attribute of its name. For a seed, use a number."
        ) from None
    defaults = {name: repr(parameter.default) for name, parameter in parameters.items()}
    return {name: value for name, value in settings.items() if repr(value) != defaults.get(name)}


def _path_of(named: Any) -> str:
    """The shortest import path of a class or function, which avoids a library's private modules."""
    name, parts = named.__name__, getattr(named, "__module__", "numpy").split(".")
    for module in (".".join(parts[: count + 1]) for count in range(len(parts))):
        found = getattr(sys.modules.get(module), name, None)
        # A run imports an edited module afresh, while the caller still holds the earlier class.
        is_reimported = _origin(found) == _origin(named) == (".".join(parts), name)
        if found is named or is_reimported:
            return f"{module}.{name}"
    raise InputError(
        f"The estimator holds {name}, which cannot be imported, so the run could not be "
        "replayed. Define it with def or class at the top of a module or notebook."
    )


def _origin(named: object) -> tuple[object, object]:
    return getattr(named, "__module__", None), getattr(named, "__qualname__", None)


def _is_path(text: str) -> bool:
    parts = text.removeprefix("__").split(".") if text.startswith("__main__.") else text.split(".")
    return len(parts) > 1 and all(p.isidentifier() and not p.startswith("__") for p in parts)
