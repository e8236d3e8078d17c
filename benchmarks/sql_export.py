"""Exporting a model as SQL, and running that in DuckDB, beside orbital.

Each side fits its own model of the same kind and size, and its query is checked against it.
"""

import os

import numpy as np
import pandas as pd
from everyday import table
from harness import Result, benchmark, command, peer, seconds_of, timed_run

ROWS = int(os.environ.get("FOLDWISE_SQL_ROWS", 1_000_000))
MODELS = {
    "ols": (),
    "logistic": (),
    "random_forest": ("model.n_estimators=30", "model.max_depth=6"),
}


def run_query(database, path, expected):
    """The seconds to store the query's result. Also how far its first rows are from `expected`."""
    statement = f"CREATE OR REPLACE TABLE scored AS {path.read_text()}"
    seconds = min(seconds_of(lambda: database.execute(statement))[0] for _ in range(2))
    found = database.table("scored").limit(len(expected)).df()
    # The last number is the prediction, or the probability of the second class.
    found = found.select_dtypes(float).iloc[:, -1]
    return seconds, np.abs(found - expected) / np.abs(expected).mean()


@benchmark
def beside_orbital(scratch):
    import duckdb

    for model, settings in MODELS.items():
        path, data = table(scratch, 5000, 10, 5)
        frame = pd.read_csv(path)
        if model == "logistic":
            frame.assign(y=(frame["y"] > 0).astype(int)).to_csv(path, index=False)
        _, run = timed_run(scratch, *data, f"model={model}", *settings, "split=holdout")
        fitted = peer("orbital_export.py", "fit", path, model, scratch, environment="orbital")

        ours = command("export", run.path, "--sql", "duckdb", "-o", scratch / "foldwise.sql")
        theirs = peer("orbital_export.py", "export", "duckdb", scratch, environment="orbital")
        yield Result(f"export {model} as SQL", "orbital", ours.seconds, theirs.seconds)

        with duckdb.connect() as database:
            database.from_df(frame.iloc[np.arange(ROWS) % len(frame)]).create("input")
            expected = run.predict(frame)["p_1" if model == "logistic" else "predicted"]
            ours, errors = run_query(database, scratch / "foldwise.sql", expected)
            assert errors.max() < 1e-6, "The query differs from predict."
            theirs, errors = run_query(database, scratch / "orbital.sql", np.array(fitted.answer))
            # orbital keeps single precision, so a few rows fall on the other side of a split.
            assert errors.quantile(0.99) < 1e-4, "orbital's query differs from its pipeline."
        yield Result(
            f"run that query on {ROWS:,} rows in DuckDB", "orbital", ours, theirs, target=1
        )
