"""Fitting a scikit-learn estimator reproducibly, and predicting with it."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from foldwise.core.arrays import Floats, Integers
from foldwise.core.errors import FitError, InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.own_code import blaming_own_code
from foldwise.core.sql.dialects import no_sql
from foldwise.core.sql.values import Sql
from foldwise.tabular.design.matrices import Matrix, dense
from foldwise.tabular.estimators.importing import is_scikit_learn
from foldwise.tabular.estimators.probabilities import for_all_classes
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.sql.terms import SqlRows

_GENERATOR_LOCK = threading.Lock()


@dataclass(frozen=True)
class FittedEstimator(FittedModel):
    """A fitted scikit-learn estimator, wrapped as a fitted model."""

    estimator: Any
    names: list[str] | None = field(default=None, kw_only=True)
    """The names of the terms, if it was fitted on a DataFrame."""
    classes: int = field(default=0, kw_only=True)
    """How many classes the target has, if it is a classifier."""
    floor: float = field(default=0.0, kw_only=True)
    """What a probability of zero is raised to."""

    def predict(self, X: Matrix) -> Floats:
        method = self.estimator.predict_proba if self.classes else self.estimator.predict
        with one_thread(self.estimator):
            predicted = np.asarray(method(_read_only(with_names(dense(X), self.names))), np.float64)
        if self.classes:
            return for_all_classes(predicted, self.estimator.classes_, self.classes, self.floor)
        return predicted.reshape(X.shape[0])

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        kind = type(self.estimator)
        nearest = "gradient_boosting"
        if hasattr(self.estimator, "coef_"):
            nearest = "logistic" if self.classes else "ridge"
        elif "Forest" in kind.__name__ or "Tree" in kind.__name__:
            nearest = "random_forest"
        fix = Fix.setting("model", nearest)
        raise no_sql(f"The estimator {kind.__name__}", f"The nearest that can is {fix}.", fix)


def fit_estimator(
    estimator: Any, X: Matrix, y: Floats | Integers, weights: Floats | None, key: str = "model"
) -> Any:
    """Fit an estimator in place and return it. `key` is the section that holds its arguments."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils._param_validation import InvalidParameterError

    # A finding reports this instead. Threads share the filter, and the run resets it at its end.
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    # Round the weights: their last digits depend on their scale, and would break ties in a tree.
    options = {} if weights is None else {"sample_weight": weights.astype("f4").astype("f8")}
    try:
        with one_thread(estimator), _generator_lock(estimator), blaming_own_code():
            estimator.fit(_read_only(X), y.copy(), **options)
    except InvalidParameterError as error:
        raise InputError(f"{key}: {error}") from None
    except ValueError as error:
        name = type(estimator).__name__
        raise FitError(f"{name} could not be fitted: {str(error).splitlines()[0]}") from None
    return estimator


def made_reproducible(estimator: Any, seed: int, given: Collection[str]) -> Any:
    """Seed every part that has no seed, and hold it to one thread, unless `given` sets these."""
    for part in estimator_parts(estimator):
        if getattr(part, "random_state", seed) is None and "random_state" not in given:
            part.random_state = seed
        # The cores go to folds, and LightGBM and its like would each take them all.
        is_outside = not is_scikit_learn(type(part).__module__)
        if is_outside and getattr(part, "n_jobs", 1) is None and "n_jobs" not in given:
            part.n_jobs = 1
    return estimator


def with_names(X: Floats, names: list[str] | None) -> Floats | pd.DataFrame:
    """`X` itself or, given `names`, a copy of it as a DataFrame."""
    return X if names is None else pd.DataFrame(X, columns=names)


def estimator_parts(estimator: object) -> list[Any]:
    """An estimator, and any that it holds, such as the steps of a pipeline."""
    settings = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    return [estimator, *(value for value in settings if _is_part(value))]


def _is_part(value: object) -> bool:
    return not isinstance(value, type) and (hasattr(value, "fit") or hasattr(value, "random_state"))


def _generator_lock(estimator: object) -> AbstractContextManager[object]:
    """A lock if the estimator uses liblinear or libsvm, which share one random generator."""
    draws_from_it = any(
        type(part).__name__ in ("LinearSVR", "LinearSVC")
        or getattr(part, "solver", None) == "liblinear"
        or getattr(part, "probability", None) is True
        for part in estimator_parts(estimator)
    )
    return _GENERATOR_LOCK if draws_from_it else nullcontext()


@contextmanager
def one_thread(estimator: Any) -> Iterator[None]:
    """Limit OpenMP to one thread. Folds use the cores, and sums depend on the thread count."""
    with _thread_pools(type(estimator).__module__).limit(limits=1):
        yield


@cache
def _thread_pools(module: str) -> Any:
    """Looked up once per estimator's module, since importing one may load a pool of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def _read_only(X: Matrix) -> Matrix:
    """A read-only view, since other jobs share the matrix and some estimators work in place."""
    if isinstance(X, np.ndarray):
        X = X.view()
        X.flags.writeable = False
    return X
