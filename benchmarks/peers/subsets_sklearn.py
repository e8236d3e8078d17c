"""Subset search by refitting on all cores: FILE, then `exhaustive` or a count of forward steps."""

import json
import sys
import time

import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

path, work = sys.argv[1:]
frame = pd.read_csv(path)
y, X = frame.pop("y").to_numpy(), frame.to_numpy()
folds = KFold(5, shuffle=True, random_state=0)
options = {"scoring": "neg_mean_squared_error", "cv": folds, "n_jobs": -1}
if work == "exhaustive":
    from mlxtend.feature_selection import ExhaustiveFeatureSelector

    search = ExhaustiveFeatureSelector(LinearRegression(), 1, X.shape[1], False, **options)
else:
    from sklearn.feature_selection import SequentialFeatureSelector

    search = SequentialFeatureSelector(
        LinearRegression(), n_features_to_select=int(work), **options
    )
# Starting the workers is not part of the search.
Parallel(n_jobs=-1)(delayed(LinearRegression().fit)(X, y) for _ in range(8))
started = time.perf_counter()
search.fit(X, y)
seconds = time.perf_counter() - started
chosen = list(search.best_idx_) if work == "exhaustive" else search.support_
score = -search.best_score_ if work == "exhaustive" else None
print(json.dumps({"seconds": seconds, "features": list(frame.columns[chosen]), "score": score}))
