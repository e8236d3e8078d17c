"""Any regressor that follows scikit-learn's interface."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

from runner.config.building import FrozenMap
from runner.core.context import Context
from runner.core.errors import InputError
from runner.core.wording import suggestion
from runner.data.cleaned import Cleaned
from runner.tabular.design import Design
from runner.tabular.estimators.fitting import fit_estimator
from runner.tabular.estimators.imported import ImportedEstimator, estimator_class, is_scikit_learn
from runner.tabular.estimators.rescaled import fit_in_safe_units
from runner.tabular.matrices import dense
from runner.tabular.models.base import FittedModel, TabularModel
from runner.tabular.models.mean import Mean


class Sklearn(TabularModel):
    """A regressor from scikit-learn, or from any installed package with the same interface."""

    name = "sklearn"
    needs_importances = True
    estimator: str = "sklearn.ensemble.ExtraTreesRegressor"
    """The import path of its class."""
    params: Mapping[str, Any] = FrozenMap({})
    """The arguments of the class. `random_state` is the run's seed unless it is given."""

    def check(self, key: str) -> None:
        parts = self.estimator.split(".")
        if len(parts) < 2 or not all(p.isidentifier() and not p.startswith("__") for p in parts):
            raise InputError(
                f"{key}.estimator={self.estimator} is not an import path, such as sklearn.svm.SVR."
            )

    def outside_code(self) -> str | None:
        return None if is_scikit_learn(self.estimator) else self.estimator

    def check_data(self, data: Cleaned) -> None:
        estimator = self._new_estimator(0)
        if hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function"):
            raise InputError(f"model.estimator={self.estimator} is a classifier. Name a regressor.")
        accepted = inspect.signature(estimator.fit).parameters
        if data.dataset.weight and "sample_weight" not in accepted and not _takes_any(accepted):
            raise InputError(
                f"{self.estimator} takes no row weights. Remove dataset.weight, or name another "
                "estimator."
            )

    def fit(self, design: Design, context: Context) -> FittedModel:
        if not design.terms:
            return Mean().fit(design, context)
        fit = partial(self._fit, context.seed)
        # Trees are grown in single precision. For other estimators the units are part of the model.
        has_trees = self.estimator.startswith(("sklearn.tree.", "sklearn.ensemble."))
        return fit_in_safe_units(fit, design) if has_trees else fit(design)

    def _fit(self, seed: int, design: Design) -> FittedModel:
        estimator = self._new_estimator(seed)
        return ImportedEstimator(
            fit_estimator(estimator, dense(design.X), design.y, design.weights)
        )

    def _new_estimator(self, seed: int) -> Any:
        kind = estimator_class(self.estimator)
        accepted = inspect.signature(kind).parameters
        params = {name: _plain(value) for name, value in self.params.items()}
        for name in params:
            if name not in accepted and not _takes_any(accepted):
                near = suggestion(name, accepted, "model.params.")
                raise InputError(f"{kind.__name__} takes no model.params.{name}. {near}")
        try:
            estimator = kind(**params)
        except TypeError as error:
            raise InputError(f"{kind.__name__} cannot be made from model.params: {error}") from None
        if hasattr(estimator, "random_state") and "random_state" not in params:
            estimator.random_state = seed
        # The cores go to folds, and LightGBM and its like would each take them all.
        if (
            getattr(estimator, "n_jobs", 1) is None
            and "n_jobs" not in params
            and not is_scikit_learn(self.estimator)
        ):
            estimator.n_jobs = 1
        return estimator


def _takes_any(parameters: Mapping[str, inspect.Parameter]) -> bool:
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())


def _plain(value: Any) -> Any:
    return {k: _plain(v) for k, v in value.items()} if isinstance(value, Mapping) else value
