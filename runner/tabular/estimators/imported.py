"""Estimators that are named by import path, and stored with skops."""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from runner.core.context import Context
from runner.core.errors import InputError
from runner.core.frozen import frozen
from runner.core.results import Output, State
from runner.core.wording import listed, suggestion
from runner.tabular.design import Design
from runner.tabular.estimators.convergence import unconverged
from runner.tabular.estimators.copied_trees import copied_trees
from runner.tabular.estimators.fitting import FittedEstimator, estimator_parts
from runner.tabular.estimators.own_code import check_sources, source_checksums
from runner.tabular.estimators.tampering import check_indices
from runner.tabular.models.base import FittedModel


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


@frozen
class ImportedEstimator(FittedEstimator):
    name = "skops"
    module_dir: str | None = None

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> FittedEstimator:
        from skops import io

        file, made_by = fields["file"], fields["made_by"]
        try:
            unknown = io.get_untrusted_types(data=file)
        except Exception as error:
            raise ValueError(f"skops cannot read it: {error}") from None
        if not trust and (outside := [name for name in unknown if not _is_own_class(name)]):
            raise InputError(
                f"The saved model would load {listed(outside)}, from outside scikit-learn. If "
                "you trust whoever made this run, add --trust."
            )
        if trust:
            search_also(fields.get("module_dir"))
            check_sources(fields.get("sources", {}))
        try:
            estimator = io.loads(file, trusted=unknown)
        except Exception as error:
            raise InputError(
                f"Cannot load the saved estimator ({error}). It was made with scikit-learn "
                f"{made_by}; install that version and the estimator's package, or run the "
                "experiment again."
            ) from None
        check_indices(estimator)
        given = {key: fields[key] for key in ("names", "classes", "floor") if key in fields}
        return FittedEstimator(estimator, **given)

    def describe(self, design: Design, context: Context) -> Output:
        return Output(findings=unconverged(self.estimator))

    def state(self) -> State:
        if trees := copied_trees(self.estimator):
            return trees.state()
        import sklearn
        from skops import io

        try:
            file = io.dumps(self.estimator)
        except Exception as error:  # The scores still stand, and `predict` says what happened.
            return {"kind": "unsaved", "reason": f"{type(error).__name__}: {error}"}
        parts = estimator_parts(self.estimator)
        sources = source_checksums(type(part).__module__ for part in parts)
        stored = {"kind": "skops", "made_by": sklearn.__version__, "file": file, "sources": sources}
        return stored | {key: value for key, value in vars(self).items() if key != "estimator"}


class Unsaved(FittedModel):
    """Stands for an estimator that skops could not store."""

    name = "unsaved"

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> FittedModel:
        raise InputError(
            f"This run's estimator could not be stored without a pickle ({fields['reason']}). To "
            "score new rows with it, run the experiment with dataset.test_path."
        )


def _is_own_class(path: str) -> bool:
    """Defined by scikit-learn, and not just reachable through one of its modules."""
    # In some versions its compiled losses give their module without its package.
    path = f"sklearn._loss.{path}" if path.startswith("_loss.") else path
    module, _, name = path.rpartition(".")
    # skops has imported every module that holds an estimator or a part of one.
    found = getattr(sys.modules.get(module), name, None)
    return (
        is_scikit_learn(path) and isinstance(found, type) and found.__module__ in (module, "_loss")
    )
