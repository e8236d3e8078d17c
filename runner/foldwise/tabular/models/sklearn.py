"""Any regressor or classifier that follows scikit-learn's interface."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from foldwise.config.building import FrozenMap
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.wording import listed, suggestion
from foldwise.data.cleaned import Cleaned
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.design.subdesigns import as_rates
from foldwise.tabular.estimators.calls import evaluated, import_paths, parsed
from foldwise.tabular.estimators.convergence import allow_enough_iterations, require_convergence
from foldwise.tabular.estimators.fitting import estimator_parts, fit_estimator, with_names
from foldwise.tabular.estimators.importing import (
    estimator_class,
    imported,
    is_scikit_learn,
    search_also,
)
from foldwise.tabular.estimators.rescaled import fit_in_safe_units
from foldwise.tabular.estimators.stored import ImportedEstimator
from foldwise.tabular.models.base import FamilyModel, FittedModel
from foldwise.tabular.models.mean import Mean
from foldwise.targets.base import Target

_DEFAULT = "sklearn.ensemble.ExtraTreesRegressor"
_OF_CLASSIFIERS = ("predict_proba", "decision_function")


class Sklearn(FamilyModel):
    """An estimator from scikit-learn, or from any installed package with the same interface."""

    name = "sklearn"
    meaning = "an estimator from outside foldwise"
    always_explained = True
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

    def outside_code(self) -> str | None:
        paths = import_paths(parsed(self.estimator))
        outside = [path for path in paths if not is_scikit_learn(path)]
        # Only the outermost is known to be an estimator. One inside it may be any function.
        return listed(outside or paths[1:]) or None

    def takes_classes(self) -> bool:
        estimator = self._new_estimator(0)
        return self.estimator == _DEFAULT or any(
            hasattr(estimator, name) for name in _OF_CLASSIFIERS
        )

    def check_target(self, target: Target) -> None:
        is_classes = bool(target.class_values)
        if self.estimator == _DEFAULT:
            return
        if is_classes != self.takes_classes():
            has, needs = ("regressor", "classifier") if is_classes else ("classifier", "regressor")
            raise InputError(
                f"model.estimator={self.estimator} is a {has}, but the target is "
                f"{target.description}. Name a {needs}, or set dataset.target_kind."
            )
        if is_classes and not hasattr(self._new_estimator(0), "predict_proba"):
            raise InputError(
                f"model.estimator={self.estimator} gives no probabilities. Name it inside a call "
                "of sklearn.calibration.CalibratedClassifierCV, or name another classifier."
            )

    def check_data(self, data: Cleaned) -> None:
        estimator = self._new_estimator(0)
        accepted = inspect.signature(estimator.fit).parameters
        keys = [key for key in ("weight", "exposure") if key in data.dataset.roles]
        if keys and "sample_weight" not in accepted and not _takes_any(accepted):
            raise InputError(
                f"{self.estimator} takes no row weights. Remove dataset.{keys[0]}, or name another "
                "estimator."
            )

    def fit(self, design: Design, context: Context) -> FittedModel:
        # An inner fold may hold one class alone, or only zeros, which most estimators refuse.
        is_constant = bool(design.target.links) and design.y.min() == design.y.max()
        if not design.terms or is_constant:
            return Mean().fit(design, context)
        if design.target.class_values and self.estimator == _DEFAULT:
            classifier = replace(self, estimator="sklearn.ensemble.ExtraTreesClassifier")
            return classifier.fit(design, context)
        design = as_rates(design)
        fit = partial(self._fit, context.seed)
        # Trees are grown in single precision. For other estimators the units are part of the model.
        has_trees = self.estimator.startswith(("sklearn.tree.", "sklearn.ensemble."))
        holds_others = self.outside_code() is not None
        return fit_in_safe_units(fit, design) if has_trees and not holds_others else fit(design)

    def _fit(self, seed: int, design: Design) -> FittedModel:
        is_named = "(" in self.estimator if self.column_names == "auto" else self.column_names
        names = [term.name for term in design.terms] if is_named else None
        estimator, X = self._new_estimator(seed), with_names(dense(design.X), names)
        classes = len(design.target.class_values)
        y, floor = design.y.astype(int) if classes else design.y, 0.5 / len(design.y)
        must_converge = bool(design.target.links)
        if must_converge and not any("max_iter" in text for text in (self.estimator, *self.params)):
            allow_enough_iterations(estimator)
        fitted = fit_estimator(estimator, X, y, design.weights)
        if must_converge:
            require_convergence(fitted)
        return ImportedEstimator(fitted, self.module_dir, names=names, classes=classes, floor=floor)

    def _new_estimator(self, seed: int) -> Any:
        if self.outside_code():
            search_also(self.module_dir)
        tree = parsed(self.estimator)
        kind = estimator_class(import_paths(tree)[0])
        params = {name: _plain(value) for name, value in self.params.items()}
        try:
            if isinstance(tree, ast.Call):
                estimator = evaluated(tree, imported)
                estimator = estimator.set_params(**params) if params else estimator
            else:
                estimator = kind(**_accepted(kind, params))
                if hasattr(estimator, "random_state") and "random_state" not in params:
                    estimator.random_state = seed
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{kind.__name__} cannot be made from model.params: {error}") from None
        for part in estimator_parts(estimator):
            if getattr(part, "random_state", seed) is None and "random_state" not in params:
                part.random_state = seed
            # The cores go to folds, and LightGBM and its like would each take them all.
            is_outside = not is_scikit_learn(type(part).__module__)
            if is_outside and getattr(part, "n_jobs", 1) is None and "n_jobs" not in params:
                part.n_jobs = 1
        return estimator


def _accepted(kind: type, params: dict[str, Any]) -> dict[str, Any]:
    accepted = inspect.signature(kind).parameters
    for name in params:
        if name not in accepted and not _takes_any(accepted):
            near = suggestion(name, accepted, "model.params.")
            raise InputError(f"{kind.__name__} takes no model.params.{name}. {near}")
    return params


def _takes_any(parameters: Mapping[str, inspect.Parameter]) -> bool:
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())


def _plain(value: Any) -> Any:
    return {k: _plain(v) for k, v in value.items()} if isinstance(value, Mapping) else value
