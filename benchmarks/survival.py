"""Five folds of Cox regression, beside lifelines."""

import numpy as np
from harness import Result, agree, benchmark, peer, timed_run

ROWS, FEATURES = 100_000, 10
SETTINGS = "dataset.target=days", "dataset.event=died", "split=column", "split.column=fold"


def write_cohort(path):
    """Follow-up in whole days, so that many events are tied. About 40% of the rows are censored."""
    import pyarrow as pa
    from pyarrow import csv

    random = np.random.default_rng(0)
    X = random.normal(size=(FEATURES, ROWS)).round(4)
    lifetime = 1000 * random.weibull(1.3, ROWS) * np.exp(np.linspace(-0.3, 0.3, FEATURES) @ X)
    followed = random.uniform(1, 2500, ROWS)
    outcome = {"days": np.ceil(np.minimum(lifetime, followed)), "died": 1 * (lifetime < followed)}
    features = {f"x{number}": column for number, column in enumerate(X)}
    csv.write_csv(pa.table({**features, **outcome, "fold": np.arange(ROWS) % 5}), path)


@benchmark
def cox_folds(scratch):
    write_cohort(path := scratch / "cohort.csv")
    ours, run = timed_run(
        scratch, f"dataset.path={path}", *SETTINGS, "output.report=false", times=2
    )
    theirs = peer("cox_folds.py", path, environment="lifelines")
    tested = run.folds.query("predictor == 'model' and part == 'test' and metric == 'concordance'")
    agree(tested["value"], theirs.answer["concordances"], 1e-5)
    agree(run.coefficients[["estimate", "std_error"]].T, theirs.answer["coefficients"], 1e-4)
    work = f"Five folds of Cox regression and a final fit, {ROWS:,} rows by {FEATURES} features"
    yield Result(work, "lifelines", ours.seconds, theirs.seconds)
