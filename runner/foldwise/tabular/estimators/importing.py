"""Finding what `model.estimator` names."""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.wording import suggestion


def is_scikit_learn(path: str) -> bool:
    """Whether an import path lies inside scikit-learn."""
    return path.startswith("sklearn.")


def search_also(folder: str | None) -> None:
    """Let imports find the modules in a folder, after all that are installed."""
    if folder and folder not in sys.path:
        sys.path.append(folder)


def imported(path: str) -> Any:
    """Import what a dotted path names."""
    module, _, name = path.rpartition(".")
    return getattr(_module(module, path), name)


def _module(name: str, path: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            f"model.estimator={path} cannot be imported: {error}. Check the path, install its "
            "package, or set model.module_dir to its folder."
        ) from None


def estimator_class(path: str) -> Any:
    """Import the class that `model.estimator` names."""
    module_name, _, name = path.rpartition(".")
    module = _module(module_name, path)
    found = getattr(module, name, None)
    if not _is_estimator(found):
        near = suggestion(
            name, [key for key, value in vars(module).items() if _is_estimator(value)]
        )
        raise InputError(f"model.estimator={path} is not a class with fit and predict. {near}")
    return found


def _is_estimator(value: Any) -> bool:
    return isinstance(value, type) and hasattr(value, "fit") and hasattr(value, "predict")
