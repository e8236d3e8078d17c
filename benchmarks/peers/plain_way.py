"""Five folds and a final fit with pandas and scikit-learn: FILE, then one or more models."""

import json
import sys
import warnings
from importlib import import_module

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FOLDS = KFold(5, shuffle=True, random_state=0)
MODELS = {
    "ols": ("linear_model", "LinearRegression", {}),
    "ridge": ("linear_model", "Ridge", {"alpha": 0.1}),
    "lasso": ("linear_model", "Lasso", {"alpha": 0.1}),
    "elastic_net": ("linear_model", "ElasticNet", {"alpha": 0.1}),
    "sgd": ("linear_model", "SGDRegressor", {"random_state": 0}),
    "gradient_descent": ("linear_model", "SGDRegressor", {"random_state": 0}),
    "sklearn": ("ensemble", "GradientBoostingRegressor", {"random_state": 0}),
    "random_forest": (
        "ensemble",
        "RandomForestRegressor",
        {"n_estimators": 20, "random_state": 0, "n_jobs": -1},
    ),
    "gradient_boosting": ("ensemble", "HistGradientBoostingRegressor", {"random_state": 0}),
}


def pipeline(name):
    module, estimator, settings = MODELS[name]
    model = getattr(import_module(f"sklearn.{module}"), estimator)(**settings)
    levels = OneHotEncoder(
        drop="first" if name == "ols" else None,
        handle_unknown="ignore",
        sparse_output=name != "gradient_boosting",
    )
    encode = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        (levels, make_column_selector(dtype_exclude="number")),
    )
    scale = [StandardScaler(with_mean=False)] if module == "linear_model" else []
    return make_pipeline(encode, *scale, model)


def study(path, name):
    X = pd.read_csv(path)
    y = X.pop("y")
    with warnings.catch_warnings(action="ignore"):
        predicted = cross_val_predict(pipeline(name), X, y, cv=FOLDS)
    pd.DataFrame({"actual": y, "predicted": predicted}).to_csv(f"{name}.csv")
    return root_mean_squared_error(y, predicted), pipeline(name).fit(X, y)


if __name__ == "__main__":
    path, *names = sys.argv[1:]
    print(json.dumps([study(path, name)[0] for name in names]))
