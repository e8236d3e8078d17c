"""A fitted estimator that is stored with skops, which unlike a pickle runs no code."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType

from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.results import Output, State
from foldwise.core.wording import listed
from foldwise.tabular.design.base import Design
from foldwise.tabular.estimators.convergence import unconverged
from foldwise.tabular.estimators.copied_trees import copied_trees
from foldwise.tabular.estimators.fitting import FittedEstimator, estimator_parts
from foldwise.tabular.estimators.importing import is_scikit_learn, search_also
from foldwise.tabular.estimators.own_code import check_sources, source_checksums
from foldwise.tabular.estimators.tampering import check_indices
from foldwise.tabular.models.base import FittedModel


@dataclass(frozen=True)
class ImportedEstimator(FittedEstimator):
    name = "skops"
    module_dir: str | None = None

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> FittedEstimator:
        io = _skops()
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

        try:
            file = _skops().dumps(self.estimator)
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


@cache
def _skops() -> ModuleType:
    """It imports all of scikit-learn, and is spared three adapters that load large libraries."""
    adapters = {f"sklearn.externals.array_api_compat.{name}" for name in ("cupy", "dask", "torch")}
    skipped = adapters - sys.modules.keys()
    sys.modules.update(dict.fromkeys(skipped))  # type: ignore[arg-type]
    try:
        return import_module("skops.io")
    finally:
        for name in skipped:
            sys.modules.pop(name, None)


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
