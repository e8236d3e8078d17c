"""The time that `foldwise show` estimates, beside the time that the run's fits then take."""

import re

import numpy as np
import pandas as pd
from harness import Result, benchmark, command, timed_run

SECONDS = {"s": 1, "min": 60, "h": 3600}


def table(path, rows, classes=0):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, 5))).add_prefix("v")
    frame["z"] = [f"z{level}" for level in random.integers(0, 50, rows)]
    y = frame["v0"] + random.logistic(size=rows)
    frame["y"] = pd.qcut(y, classes, labels=False) if classes else y
    frame.to_csv(path, index=False)
    return path


@benchmark
def estimated_time(scratch):
    """The goal is an estimate of at least a third of the time, so the target is 1/3."""
    for model, rows, classes in (
        ("ordinal", 10_000, 4),
        ("quantile", 20_000, 0),
        ("auto", 20_000, 0),
    ):
        path = table(scratch / "rows.csv", rows, classes)
        settings = f"dataset.path={path}", "dataset.target=y", f"model={model}", "jobs=1"
        plan = command("show", *settings, times=1).output
        found = re.search(r"Estimated time: about ([\d.]+) (\w+)", plan)
        estimate = float(found[1]) * SECONDS[found[2]] if found else 1
        actual = timed_run(scratch, *settings)[1].manifest["seconds"]["fit"]
        work = f"The fits of model={model}, {rows:,} rows"
        yield Result(work, "their estimate", actual, estimate, target=1 / 3)
