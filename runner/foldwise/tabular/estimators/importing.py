"""Importing what `model.estimator` names."""

from __future__ import annotations

from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.own_code import resolve


def is_scikit_learn(path: str) -> bool:
    """Whether an import path lies inside scikit-learn."""
    return path.startswith("sklearn.")


def imported(path: str) -> Any:
    """Import a class or function that `model.estimator` names."""
    return resolve(path, "model.estimator")


def estimator_class(path: str) -> Any:
    """Import the class that `model.estimator` names, and check that it has `fit` and `predict`."""
    found = imported(path)
    if not (isinstance(found, type) and hasattr(found, "fit") and hasattr(found, "predict")):
        raise InputError(f"model.estimator={path} is not a class with fit and predict.")
    return found
