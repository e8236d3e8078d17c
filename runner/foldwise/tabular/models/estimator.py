"""Any regressor or classifier that follows scikit-learn's interface."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal

from foldwise.config.building import FrozenMap
from foldwise.config.calls import TARGET, Call, parameters_of, takes_any_keyword
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.own_code import resolve
from foldwise.data.cleaned import Cleaned
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.design.subdesigns import as_rates
from foldwise.tabular.estimators.convergence import allow_enough_iterations, require_convergence
from foldwise.tabular.estimators.fitting import (
    fit_estimator,
    made_reproducible,
    with_names,
)
from foldwise.tabular.estimators.importing import is_scikit_learn
from foldwise.tabular.estimators.rescaled import fit_in_safe_units
from foldwise.tabular.estimators.stored import ImportedEstimator, import_skops
from foldwise.tabular.models.base import FamilyModel, FittedModel
from foldwise.tabular.models.mean import Mean
from foldwise.targets.base import Target

_CLASSIFIER_METHODS = ("predict_proba", "decision_function")


class EstimatorModel(FamilyModel):
    """The base of `model=sklearn` and `model._target_`, two ways to name an estimator."""

    meaning = "an estimator from outside foldwise"
    always_explained = True
    extrapolates = False
    path_key: ClassVar[str]
    """The key that names the estimator."""
    arguments_key: ClassVar[str]
    """The section that holds its arguments."""

    @property
    def path(self) -> str:
        """The value of `path_key`."""
        raise NotImplementedError

    @property
    def given(self) -> Collection[str]:
        """The names of the arguments that the config sets."""
        raise NotImplementedError

    @property
    def is_plain_class(self) -> bool:
        """Whether the config names one class, and nothing else that has to be imported."""
        raise NotImplementedError

    @property
    def wants_column_names(self) -> bool:
        """Whether the estimator gets a DataFrame of named terms, and not an array."""
        raise NotImplementedError

    def new_estimator(self, seed: int) -> Any:
        """An unfitted estimator, seeded with `seed` unless the config gives a `random_state`."""
        raise NotImplementedError

    def sets(self, argument: str) -> bool:
        """Whether the config sets this argument, of the estimator or of one inside it."""
        return any(argument in text for text in (self.path, *self.given))

    def preload(self) -> None:
        import_skops()

    def takes_classes(self) -> bool:
        estimator = self.new_estimator(0)
        return any(hasattr(estimator, name) for name in _CLASSIFIER_METHODS)

    def check_target(self, target: Target) -> None:
        is_classes, named = bool(target.class_values), f"{self.path_key}={self.path}"
        if is_classes != self.takes_classes():
            has, needs = ("regressor", "classifier") if is_classes else ("classifier", "regressor")
            raise InputError(
                f"{named} is a {has}, but the target is {target.description}. Name a {needs}, or "
                "set dataset.target_kind."
            )
        if is_classes and not hasattr(self.new_estimator(0), "predict_proba"):
            raise InputError(
                f"{named} gives no probabilities. Name it inside a call of "
                "sklearn.calibration.CalibratedClassifierCV, or name another classifier."
            )

    def check_data(self, data: Cleaned) -> None:
        accepted = parameters_of(self.new_estimator(0).fit)
        keys = [key for key in ("weight", "exposure", "trials") if key in data.dataset.roles]
        if keys and "sample_weight" not in accepted and not takes_any_keyword(accepted):
            raise InputError(
                f"{self.path} takes no row weights. Remove dataset.{keys[0]}, or name another "
                "estimator."
            )

    def fit(self, design: Design, context: Context) -> FittedModel:
        # An inner fold may hold one class alone, or only zeros, which most estimators refuse.
        is_constant = bool(design.target.links) and design.y.min() == design.y.max()
        if not design.terms or is_constant:
            return Mean().fit(design, context)
        design = as_rates(design)
        fit = partial(self._fit, context.seed)
        # Trees are grown in single precision. For other estimators the units are part of the model.
        has_trees = self.path.startswith(("sklearn.tree.", "sklearn.ensemble."))
        return fit_in_safe_units(fit, design) if has_trees and self.is_plain_class else fit(design)

    def _fit(self, seed: int, design: Design) -> FittedModel:
        names = [term.name for term in design.terms] if self.wants_column_names else None
        estimator, X = self.new_estimator(seed), with_names(dense(design.X), names)
        classes = len(design.target.class_values)
        y, floor = design.y.astype(int) if classes else design.y, 0.5 / len(design.y)
        must_converge, key = bool(design.target.links), self.arguments_key
        if must_converge and not self.sets("max_iter"):
            allow_enough_iterations(estimator)
        fitted = fit_estimator(estimator, X, y, design.weights, key)
        if must_converge:
            require_convergence(fitted, key)
        return ImportedEstimator(fitted, key, names=names, classes=classes, floor=floor)


class EstimatorCall(Call, EstimatorModel):
    """A regressor or classifier with scikit-learn's interface. Other keys are its arguments."""

    path_key, arguments_key = f"model.{TARGET}", "model"
    shared_keys = ("power",)

    column_names: bool | Literal["auto"] = "auto"
    """Whether it gets a DataFrame of named terms, or an array. `auto` names them if one of its
    arguments has a `_target_` too, as a pipeline's steps do."""

    def __post_init__(self) -> None:
        vars(self)["name"] = self.short_name
        if isinstance(power := self.arguments.get("power"), float) and 1 < power < 2:
            vars(self)["power"] = power

    @property
    def path(self) -> str:
        return self._target_

    @property
    def given(self) -> Collection[str]:
        return self.arguments.keys()

    @property
    def is_plain_class(self) -> bool:
        return is_scikit_learn(self._target_) and not self._has_nested_target

    @property
    def wants_column_names(self) -> bool:
        return self._has_nested_target if self.column_names == "auto" else self.column_names

    def sets(self, argument: str) -> bool:
        return argument in repr(self.arguments)

    def new_estimator(self, seed: int) -> Any:
        call, make = self, resolve(self._target_, self.path_key)
        if self.family == "tweedie" and callable(make) and "power" not in parameters_of(make):
            # Here `power` belongs to the family alone.
            arguments = {name: value for name, value in self.arguments.items() if name != "power"}
            call = replace(self, arguments=FrozenMap(arguments))
        estimator = call.instantiate("model")
        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
            raise InputError(
                f"{self.path_key}={self.path} gives no estimator with fit and predict. A "
                "transformer belongs in features.transformers."
            )
        return made_reproducible(estimator, seed, self.given)

    @property
    def _has_nested_target(self) -> bool:
        return TARGET in repr(self.arguments)
