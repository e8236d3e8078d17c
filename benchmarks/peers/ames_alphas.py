"""Choose a penalty on Ames by GridSearchCV: FILE, `ridge` or `elastic_net`, then the alphas."""

import json
import sys

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

path, name, alphas = sys.argv[1:]
X = pd.read_csv(path, sep="\t").drop(columns=["Order", "PID"])
y = np.log(X.pop("SalePrice"))
text = list(X.select_dtypes(exclude="number"))
# In a text column NA is a level, and an empty cell is another, which sorts last.
X[text] = pd.read_csv(path, sep="\t", usecols=text, keep_default_na=False).replace("", "~")
encode = make_column_transformer(
    (OneHotEncoder(drop="first", handle_unknown="ignore", sparse_output=False), text),
    remainder=SimpleImputer(strategy="median"),
)
model = Ridge() if name == "ridge" else ElasticNet()
search = GridSearchCV(
    Pipeline([("encode", encode), ("scale", StandardScaler()), ("model", model)]),
    {"model__alpha": json.loads(alphas)},
    scoring="neg_mean_squared_error",
    cv=KFold(5, shuffle=True, random_state=0),
    n_jobs=-1,
).fit(X, y)
print(json.dumps([search.best_params_["model__alpha"], (-search.best_score_) ** 0.5]))
