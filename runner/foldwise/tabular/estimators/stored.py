"""Storing fitted estimators with skops, whose files, unlike pickles, run no code."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.results import Output, State
from foldwise.core.wording import listed
from foldwise.tabular.design.base import Design
from foldwise.tabular.estimators.convergence import unconverged
from foldwise.tabular.estimators.copied_trees import copied_trees
from foldwise.tabular.estimators.fitting import FittedEstimator
from foldwise.tabular.estimators.importing import is_scikit_learn
from foldwise.tabular.estimators.tampering import check_indices


def estimator_state(estimator: object) -> State:
    """A fitted estimator or transformer as a skops file, or the reason why it cannot be one."""
    import sklearn

    try:
        file = import_skops().dumps(estimator)
    except Exception as error:  # The scores still stand, and `predict` says what happened.
        return {"kind": "unsaved", "reason": f"{type(error).__name__}: {error}"}
    return {"kind": "skops", "made_by": sklearn.__version__, "file": file}


def load_estimator(fields: State, trust: bool) -> Any:
    """The inverse of `estimator_state`. Without `trust`, only scikit-learn's classes are loaded."""
    if "reason" in fields:
        raise InputError(
            f"This run's estimator could not be stored without a pickle ({fields['reason']}). To "
            "score new rows with it, run the experiment with dataset.test_path."
        )
    io = import_skops()
    file, made_by = fields["file"], fields["made_by"]
    try:
        unknown = io.get_untrusted_types(data=file)
    except Exception as error:
        raise ValueError(f"skops cannot read it: {error}") from None
    if not trust and (outside := [name for name in unknown if not _is_scikit_learn_class(name)]):
        raise InputError(
            f"The saved model would load {listed(outside)}, from outside scikit-learn. If "
            "you trust whoever made this run, add --trust."
        )
    try:
        estimator = io.loads(file, trusted=unknown)
    except Exception as error:
        raise InputError(
            f"Cannot load the saved estimator ({error}). It was made with scikit-learn "
            f"{made_by}; install that version and the estimator's package, or run the "
            "experiment again."
        ) from None
    check_indices(estimator)
    return estimator


@dataclass(frozen=True)
class ImportedEstimator(FittedEstimator):
    """An estimator that the config names, which is stored as a skops file or as plain trees."""

    name = "skops"
    arguments_key: str = "model"
    """The section of the config that holds its arguments."""

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> FittedEstimator:
        given = {key: fields[key] for key in ("names", "classes", "floor") if key in fields}
        return FittedEstimator(load_estimator(fields, trust), **given)

    def describe(self, design: Design, context: Context) -> Output:
        return Output(findings=unconverged(self.estimator, self.arguments_key))

    def state(self) -> State:
        if trees := copied_trees(self.estimator):
            return trees.state()
        kept = {key: getattr(self, key) for key in ("names", "classes", "floor")}
        return estimator_state(self.estimator) | kept


class Unsaved(ImportedEstimator):
    """An estimator that skops could not store. Loading it raises an error that says so."""

    name = "unsaved"


@cache
def import_skops() -> ModuleType:
    """Import skops. It imports all of scikit-learn, so three adapters of large libraries are
    skipped."""
    adapters = {f"sklearn.externals.array_api_compat.{name}" for name in ("cupy", "dask", "torch")}
    skipped = adapters - sys.modules.keys()
    sys.modules.update(dict.fromkeys(skipped))  # type: ignore[arg-type]
    try:
        return import_module("skops.io")
    finally:
        for name in skipped:
            sys.modules.pop(name, None)


def _is_scikit_learn_class(path: str) -> bool:
    """Whether scikit-learn defines this class, and does not merely import it."""
    # In some versions its compiled losses give their module without its package.
    path = f"sklearn._loss.{path}" if path.startswith("_loss.") else path
    module, _, name = path.rpartition(".")
    # skops has imported every module that holds an estimator or a part of one.
    found = getattr(sys.modules.get(module), name, None)
    return (
        is_scikit_learn(path) and isinstance(found, type) and found.__module__ in (module, "_loss")
    )
