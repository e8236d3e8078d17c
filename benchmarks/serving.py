"""One row at a time from a loaded run, as a service asks for them."""

from functools import partial

import numpy as np
import pandas as pd
from everyday import table
from harness import DATA, Result, agree, benchmark, peer, seconds_of, timed_run

ROWS = 200
BOUND = 5


def one_by_one(run, frame):
    """The median milliseconds for a dict, and the predictions."""
    records = frame.drop(columns=run.config["dataset"]["target"]).head(ROWS).to_dict("records")
    seconds, tables = zip(*(seconds_of(partial(run.predict, row)) for row in records), strict=True)
    return 1000 * np.median(seconds), pd.concat(tables)["predicted"]


@benchmark
def one_row(scratch):
    for columns in 10, 100:
        path, data = table(scratch, 2000, columns, 5)
        ours, predicted = one_by_one(timed_run(scratch, *data)[1], pd.read_csv(path))
        theirs = peer("plain_one_row.py", path, "ols", ROWS).answer
        agree(predicted, theirs["predicted"], 1e-6)
        work = f"one row of {columns + 2} columns, with its interval"
        yield Result(work, "a scikit-learn pipeline", ours, 1000 * theirs["seconds"], "ms")


@benchmark
def one_row_to_clean(scratch):
    for name, separator in ("ames", "\t"), ("playstore", ","):
        _, run = timed_run(scratch, name, "output.report=false")
        frame = pd.read_csv(DATA / run.config["dataset"]["source"]["file"], sep=separator)
        ours, predicted = one_by_one(run, frame)
        agree(predicted, run.predict(frame.head(ROWS))["predicted"])
        yield Result(f"one raw row of {name}, with its rules", "the bound", ours, BOUND, "ms", 1)
