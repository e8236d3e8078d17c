"""Logistic subsets: FILE forward SIZE by scikit-learn, or FILE all by statsmodels and BIC."""

import json
import sys
from itertools import combinations

import numpy as np
import pandas as pd

X = pd.read_csv(sys.argv[1])
y = (X.pop("y") == "yes").to_numpy(int)
if sys.argv[2] == "forward":
    from sklearn.feature_selection import SequentialFeatureSelector
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold

    selector = SequentialFeatureSelector(
        LogisticRegression(C=np.inf, tol=1e-6),
        n_features_to_select=int(sys.argv[3]),
        scoring="neg_log_loss",
        cv=StratifiedKFold(shuffle=True, random_state=0),
        n_jobs=int(sys.argv[4]),
    )
    print(json.dumps({"features": list(X.columns[selector.fit(X.to_numpy(), y).get_support()])}))
else:
    import statsmodels.api as sm

    values, count = sm.add_constant(X.to_numpy()), X.shape[1]
    subsets = (own for size in range(count + 1) for own in combinations(range(1, count + 1), size))
    bic, best = min((sm.Logit(y, values[:, [0, *own]]).fit(disp=False).bic, own) for own in subsets)
    print(json.dumps({"features": [X.columns[at - 1] for at in best], "bic": bic}))
