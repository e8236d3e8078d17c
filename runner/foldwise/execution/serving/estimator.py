"""A stored run as a fitted scikit-learn estimator over raw rows."""

from __future__ import annotations

from typing import NoReturn

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.wording import listed
from foldwise.execution.serving.predict import Predictor


class RunEstimator(BaseEstimator):  # type: ignore[misc]
    """Cleans, encodes and predicts as `Run.predict` does. It cannot be fitted again."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.feature_names_in_ = np.array(predictor.raw_columns, object)
        self.n_features_in_ = len(predictor.raw_columns)

    def fit(self, X: object, y: object = None) -> NoReturn:
        # Ignoring the call would let cross_val_score test the model on its own training rows.
        raise InputError(
            "This estimator is fitted already. To fit other rows, use foldwise.run(data=...). For "
            "a tool that calls fit on a fitted model, wrap it in sklearn.frozen.FrozenEstimator."
        )

    def predict(self, X: object) -> np.ndarray:
        """The prediction for each row: a number, or a class."""
        return np.array(self._predictions(X)["predicted"])

    def _predictions(self, X: object) -> pd.DataFrame:
        rows = X if isinstance(X, pd.DataFrame) else self._named(np.asarray(X))
        return self.predictor.predict(rows).table.iloc[:, rows.shape[1] :]

    def _named(self, X: np.ndarray) -> pd.DataFrame:
        """Name the columns of a bare array, which some tools pass in place of a DataFrame."""
        for names in self.predictor.raw_columns, self.predictor.file_columns:
            if X.ndim == 2 and X.shape[1] == len(names):
                return pd.DataFrame(X, columns=names).infer_objects()
        raise InputError(
            f"Give a DataFrame, or an array whose columns are {listed(self.predictor.raw_columns)}."
        )


class RunRegressor(RegressorMixin, RunEstimator):  # type: ignore[misc]
    def __call__(self, X: object) -> Floats:
        """Predict. shap calls a model of an unknown type as a function."""
        return self.predict(X)


class RunClassifier(ClassifierMixin, RunEstimator):  # type: ignore[misc]
    @property
    def classes_(self) -> np.ndarray:
        """Sorted, as scikit-learn's metrics assume."""
        return np.array(sorted(self.predictor.target.class_values))

    def predict_proba(self, X: object) -> Floats:
        """Each row's probability of each of `classes_`."""
        target = self.predictor.target
        columns = [target.columns[1 + at] for at in np.argsort(target.class_values)]
        return np.array(self._predictions(X)[columns], np.float64)

    __call__ = predict_proba


def as_estimator(predictor: Predictor) -> RunEstimator:
    """A classifier or a regressor, by the run's target."""
    return RunClassifier(predictor) if predictor.target.class_values else RunRegressor(predictor)
