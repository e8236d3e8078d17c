"""Cross-validated least squares with pandas and scikit-learn: FILE FOLDS|loo [PREDICTIONS.csv]"""

import sys

import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict

path, folds, *output = sys.argv[1:]
X = pd.read_csv(path)
y = X.pop("y")
split = LeaveOneOut() if folds == "loo" else KFold(int(folds), shuffle=True, random_state=0)
predicted = cross_val_predict(LinearRegression(), X, y, cv=split)
LinearRegression().fit(X, y)
if output:
    pd.DataFrame({"actual": y, "predicted": predicted}).to_csv(output[0])
print(root_mean_squared_error(y, predicted))
