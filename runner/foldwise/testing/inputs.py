"""Catching a method that writes to the arrays or tables that it is given."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any
from unittest.mock import patch

from foldwise.core.lazy import np, pd
from foldwise.tabular.features.transform import Transform
from foldwise.tabular.models.base import FittedModel
from foldwise.targets.base import Target
from foldwise.testing.case import require

_WATCHED = (
    "apply", "baseline", "encode", "fit", "fit_scorer", "folds_of", "influence", "predict",
    "predict_encoded", "prediction", "scores", "select",
)  # fmt: skip
_DEPTH = 4
"""How far to follow attributes. It reaches the arrays of a sparse matrix inside a design."""


@contextmanager
def inputs_watched(kind: type) -> Iterator[None]:
    """Raise ContractError if a method of the class, or of what it fits, changes its arguments."""
    fitted = [*FittedModel.options().values(), *Transform.options().values()]
    changed: dict[str, bool] = {}
    with ExitStack() as patches:
        for owner in kind, *(other for other in fitted if other.__module__ == kind.__module__):
            for name in _WATCHED:
                if method := getattr(owner, name, None):
                    label = f"{owner.__name__}.{name}"
                    patches.enter_context(patch.object(owner, name, _spy(method, label, changed)))
        yield
    require(
        changed or issubclass(kind, Target),  # The target of ranked lists is never given an array.
        "This experiment never calls the part. Give settings that put it to use.",
    )
    culprits = sorted(label for label in changed if changed[label])
    require(
        not culprits,
        f"{', '.join(culprits)} changed its arguments, which other folds and jobs "
        "share. Work on a copy.",
    )


def _spy(method: Callable[..., Any], label: str, changed: dict[str, bool]) -> Callable[..., Any]:
    @wraps(method)
    def spy(self: object, *arguments: object, **keywords: object) -> object:
        before = [(found, found.copy()) for found in _data_in([arguments, keywords], _DEPTH + 2)]
        result = method(self, *arguments, **keywords)
        changed[label] = changed.get(label) or not all(_is_equal(*pair) for pair in before)
        return result

    return spy


def _data_in(value: object, depth: int) -> Iterator[Any]:
    """The arrays and frames that can be reached from a value."""
    if isinstance(value, np.ndarray | pd.DataFrame | pd.Series):
        yield value
    elif depth and not callable(value):
        items = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
        for item in list(value if isinstance(value, list | tuple) else items.values()):
            yield from _data_in(item, depth - 1)


def _is_equal(now: Any, before: Any) -> bool:
    if isinstance(now, np.ndarray):
        return bool(now.tobytes() == before.tobytes())
    return bool(now.equals(before))
