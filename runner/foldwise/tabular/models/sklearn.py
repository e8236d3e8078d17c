"""`model=sklearn`: an estimator that is named by an import path or a Python call."""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Literal

from foldwise.config.building import FrozenMap
from foldwise.config.calls import check_keywords
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.tabular.design.base import Design
from foldwise.tabular.estimators.calls import evaluated, import_paths, parsed
from foldwise.tabular.estimators.fitting import made_reproducible
from foldwise.tabular.estimators.importing import (
    estimator_class,
    imported,
    is_scikit_learn,
)
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.models.estimator import EstimatorModel
from foldwise.targets.base import Target

_DEFAULT = "sklearn.ensemble.ExtraTreesRegressor"


class Sklearn(EstimatorModel):
    """An estimator from scikit-learn, or from any installed package with the same interface."""

    name = "sklearn"
    path_key, arguments_key = "model.estimator", "model.params"
    estimator: str = _DEFAULT
    """The import path of its class, or a call such as `sklearn.svm.SVR(C=10)`. For classes the
    default stands for `ExtraTreesClassifier`."""
    params: Mapping[str, Any] = FrozenMap({})
    """The arguments of the class. `random_state` is the run's seed unless it is given."""
    column_names: bool | Literal["auto"] = "auto"
    """Whether it gets a DataFrame of named terms, or an array. `auto` names them for a call."""
    module_dir: str | None = None
    """Where to look for a module that is not installed. By default, beside the experiment file."""

    def check(self, key: str) -> None:
        parsed(self.estimator)

    @property
    def path(self) -> str:
        return self.estimator

    @property
    def title(self) -> str:
        """The name of the estimator's class, if the user chose one."""
        named = self.estimator.partition("(")[0].rpartition(".")[2].strip()
        return self.name if self.estimator == _DEFAULT else named

    @property
    def given(self) -> Collection[str]:
        return self.params.keys()

    @property
    def is_plain_class(self) -> bool:
        paths = import_paths(parsed(self.estimator))
        return len(paths) == 1 and is_scikit_learn(paths[0])

    @property
    def wants_column_names(self) -> bool:
        return "(" in self.estimator if self.column_names == "auto" else self.column_names

    def takes_classes(self) -> bool:
        return super().takes_classes() or self.estimator == _DEFAULT

    def check_target(self, target: Target) -> None:
        if self.estimator != _DEFAULT:
            super().check_target(target)

    def fit(self, design: Design, context: Context) -> FittedModel:
        if design.target.class_values and self.estimator == _DEFAULT:
            classifier = replace(self, estimator="sklearn.ensemble.ExtraTreesClassifier")
            return classifier.fit(design, context)
        return super().fit(design, context)

    def new_estimator(self, seed: int) -> Any:
        tree = parsed(self.estimator)
        kind = estimator_class(import_paths(tree)[0])
        params = {name: _plain(value) for name, value in self.params.items()}
        try:
            if isinstance(tree, ast.Call):
                estimator = evaluated(tree, imported)
                estimator = estimator.set_params(**params) if params else estimator
            else:
                check_keywords(kind, params, self.arguments_key)
                estimator = kind(**params)
                if hasattr(estimator, "random_state") and "random_state" not in params:
                    estimator.random_state = seed
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{kind.__name__} cannot be made from model.params: {error}") from None
        return made_reproducible(estimator, seed, params)


def _plain(value: Any) -> Any:
    return {k: _plain(v) for k, v in value.items()} if isinstance(value, Mapping) else value
