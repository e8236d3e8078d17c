"""A lasso-logistic path chosen by five stratified folds, on two cores: FILE."""

import json
import sys

import pandas as pd
from glum import GeneralizedLinearRegressorCV
from sklearn.model_selection import StratifiedKFold

X = pd.read_csv(sys.argv[1], engine="pyarrow")
y = (X.pop("y") == "yes").to_numpy(float)
X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
folds = StratifiedKFold(shuffle=True, random_state=0)
least = 1e-2 if X.shape[1] > len(X) else 1e-4
model = GeneralizedLinearRegressorCV(
    family="binomial", l1_ratio=1, scale_predictors=True, min_alpha_ratio=least, cv=folds, n_jobs=2
).fit(X, y)
print(json.dumps({"log_loss": float(model.deviance_path_.mean(axis=0).min() / 2)}))
