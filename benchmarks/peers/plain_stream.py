"""Score a long file with a stored pipeline, as its owner would write it.

fit FILE PICKLE               fits and stores a logistic regression
whole PICKLE FILE OUT         reads all the rows at once
chunks PICKLE FILE OUT        reads 100,000 at a time
"""

import sys

import joblib
import pandas as pd

job, *paths = sys.argv[1:]
if job == "fit":
    import numpy as np
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    X = pd.read_csv(paths[0])
    y, numbers, texts = X.pop("y"), list(X.columns[:-2]), list(X.columns[-2:])
    terms = make_column_transformer(
        (SimpleImputer(strategy="median"), numbers),
        (OneHotEncoder(drop="first", handle_unknown="ignore"), texts),
    )
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    joblib.dump(make_pipeline(terms, model).fit(X, y), paths[1])
    sys.exit()

pipeline, source, out = joblib.load(paths[0]), paths[1], paths[2]


def scored(frame):
    p = pipeline.predict_proba(frame)
    return frame.assign(predicted=p.argmax(axis=1), p_0=p[:, 0], p_1=p[:, 1])


if job == "whole" and source.endswith(".csv"):
    scored(pd.read_csv(source)).to_csv(out, index=False)
elif job == "whole":
    scored(pd.read_parquet(source)).to_parquet(out, index=False)
elif source.endswith(".csv"):
    for number, frame in enumerate(pd.read_csv(source, chunksize=100_000)):
        scored(frame).to_csv(out, index=False, header=not number, mode="a" if number else "w")
else:
    import pyarrow as pa
    from pyarrow import parquet

    batches = parquet.ParquetFile(source).iter_batches(100_000)
    tables = (pa.table(scored(batch.to_pandas())) for batch in batches)
    first = next(tables)
    with parquet.ParquetWriter(out, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
