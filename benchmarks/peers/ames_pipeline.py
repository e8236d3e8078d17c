"""Ames as foldwise encodes it under `features.unseen=reference`, in pandas and scikit-learn."""

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FOLDS = KFold(5, shuffle=True, random_state=0)


def read_ames(path):
    X = pd.read_csv(path, sep="\t").drop(columns=["Order", "PID"])
    text = list(X.select_dtypes(exclude="number"))
    # In a text column NA is a level, and an empty cell is another, which sorts last.
    X[text] = pd.read_csv(path, sep="\t", usecols=text, keep_default_na=False).replace("", "~")
    return X, X.pop("SalePrice")


def pipeline(model):
    levels = OneHotEncoder(drop="first", handle_unknown="ignore", sparse_output=False)
    encode = make_column_transformer(
        (levels, make_column_selector(dtype_exclude="number")),
        remainder=SimpleImputer(strategy="median"),
    )
    return Pipeline([("encode", encode), ("scale", StandardScaler()), ("model", model)])
