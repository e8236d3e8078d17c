"""As plain_way.py, with permutation importances on each fold's test rows: FILE MODEL."""

import sys
import warnings

import pandas as pd
from plain_way import FOLDS, pipeline
from sklearn.inspection import permutation_importance
from sklearn.metrics import root_mean_squared_error

warnings.simplefilter("ignore")
path, name = sys.argv[1:]
X = pd.read_csv(path)
y = X.pop("y")
predicted = y * 0
for train, test in FOLDS.split(X):
    model = pipeline(name).fit(X.iloc[train], y[train])
    predicted[test] = model.predict(X.iloc[test])
    # As many rows and shuffles as foldwise uses.
    rows = test[:1000]
    permutation_importance(model, X.iloc[rows], y[rows], n_repeats=min(1000 // len(rows), 5))
pipeline(name).fit(X, y)
print([root_mean_squared_error(y, predicted)])
