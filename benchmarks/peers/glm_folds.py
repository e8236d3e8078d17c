"""Five folds of a model, saved predictions and a last fit: FILE FAMILY LIBRARY."""

import json
import sys

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import KFold, StratifiedKFold

path, family, library = sys.argv[1:]
is_binomial = family == "binomial"
X = pd.read_csv(path, engine="pyarrow")
y = (X.pop("y") == "yes").to_numpy(float) if is_binomial else X.pop("y").to_numpy(float)
X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
if library == "glum":
    from glum import GeneralizedLinearRegressor

    model, rows_of = GeneralizedLinearRegressor(family=family, alpha=0, drop_first=True), X.iloc
else:
    from sklearn.linear_model import LogisticRegression, PoissonRegressor

    model = PoissonRegressor(alpha=0, solver="newton-cholesky")
    model = LogisticRegression(C=np.inf, solver="newton-cholesky") if is_binomial else model
    X = rows_of = np.ascontiguousarray(pd.get_dummies(X, drop_first=True).to_numpy(float))
predicted = np.empty(len(y))
folds = (StratifiedKFold if is_binomial else KFold)(shuffle=True, random_state=0)
for train, test in folds.split(X, y):
    model.fit(rows_of[train], y[train])
    has_classes = hasattr(model, "predict_proba")
    own = model.predict_proba(rows_of[test])[:, 1] if has_classes else model.predict(rows_of[test])
    predicted[test] = own
model.fit(X, y)
pd.DataFrame({"actual": y, "predicted": predicted}).to_parquet("predictions.parquet")
print(json.dumps({"score": (log_loss if is_binomial else mean_poisson_deviance)(y, predicted)}))
