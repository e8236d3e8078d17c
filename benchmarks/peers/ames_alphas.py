"""Choose a penalty on Ames by GridSearchCV: FILE, `ridge` or `elastic_net`, then the alphas."""

import json
import sys

import numpy as np
from ames_pipeline import FOLDS, pipeline, read_ames
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.model_selection import GridSearchCV

path, name, alphas = sys.argv[1:]
X, y = read_ames(path)
search = GridSearchCV(
    pipeline(Ridge() if name == "ridge" else ElasticNet()),
    {"model__alpha": json.loads(alphas)},
    scoring="neg_mean_squared_error",
    cv=FOLDS,
    n_jobs=-1,
).fit(X, np.log(y))
print(json.dumps([search.best_params_["model__alpha"], (-search.best_score_) ** 0.5]))
