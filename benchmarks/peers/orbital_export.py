"""orbital's SQL for a scikit-learn pipeline.

fit FILE MODEL FOLDER    fits and pickles it, and prints its predictions for the first rows
export DIALECT FOLDER    writes FOLDER/orbital.sql
"""

import json
import pickle
import sys
from pathlib import Path

job, *arguments, folder = sys.argv[1:]
stored = Path(folder, "pipeline.pickle")
if job == "fit":
    import pandas as pd
    from sklearn.compose import ColumnTransformer
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LinearRegression, LogisticRegression
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import OneHotEncoder

    X = pd.read_csv(arguments[0])
    y, numbers, texts = X.pop("y"), list(X.columns[:-2]), list(X.columns[-2:])
    steps = [
        ("numbers", SimpleImputer(strategy="median"), numbers),
        ("texts", OneHotEncoder(handle_unknown="ignore"), texts),
    ]
    model = {
        "ols": LinearRegression(),
        "logistic": LogisticRegression(),
        "random_forest": RandomForestRegressor(30, max_depth=6, random_state=0),
    }[arguments[1]]
    pipeline = Pipeline([("terms", ColumnTransformer(steps, sparse_threshold=0)), ("model", model)])
    pipeline.fit(X, y)
    stored.write_bytes(pickle.dumps((pipeline, numbers, texts)))
    is_classes = arguments[1] == "logistic"
    predicted = pipeline.predict_proba(X)[:, 1] if is_classes else pipeline.predict(X)
    print(json.dumps(predicted.tolist()))
else:
    import orbital
    from orbital.types import DoubleColumnType, StringColumnType

    pipeline, numbers, texts = pickle.loads(stored.read_bytes())
    types = dict.fromkeys(numbers, DoubleColumnType()) | dict.fromkeys(texts, StringColumnType())
    parsed = orbital.parse_pipeline(pipeline, features=types)
    sql = orbital.export_sql("input", parsed, dialect=arguments[0], separate_trees=True)
    Path(folder, "orbital.sql").write_text(sql)
