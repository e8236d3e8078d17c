"""Absorbed worker and firm effects, beside pyfixest."""

import numpy as np
from harness import Result, agree, benchmark, peer, timed_run

ROWS, WORKERS, FIRMS = 1_000_000, 100_000, 2000
SETTINGS = (
    "dataset.target=wage",
    "model.absorb=[worker,firm]",
    "model.errors=cluster",
    "model.cluster=firm",
    "split=none",
    "output.report=false",
)


def write_panel(path, moving):
    """`moving` is the share of the rows that a worker spends away from their usual firm."""
    import pyarrow as pa
    from pyarrow import csv

    random = np.random.default_rng(0)
    worker, usual = random.integers(WORKERS, size=ROWS), random.integers(FIRMS, size=WORKERS)
    firm = np.where(random.random(ROWS) < moving, random.integers(FIRMS, size=ROWS), usual[worker])
    effects = random.normal(size=WORKERS)[worker] + random.normal(size=FIRMS)[firm]
    X = random.normal(size=(3, ROWS)) + 0.3 * effects
    wage = np.array([0.5, -0.2, 0.1]) @ X + effects + random.normal(size=ROWS)
    numbers = dict(
        zip(["tenure", "hours", "training", "wage"], np.round([*X, wage], 6), strict=True)
    )
    csv.write_csv(pa.table({"worker": worker, "firm": firm, **numbers}), path)


@benchmark
def workers_and_firms(scratch):
    for moving in 1, 0.05:
        write_panel(path := scratch / "panel.csv", moving)
        ours, run = timed_run(scratch, f"dataset.path={path}", *SETTINGS, times=3)
        theirs = peer("worker_firm.py", path, environment="pyfixest", times=3)
        agree(run.coefficients[["estimate", "std_error"]].T, theirs.answer, 1e-6)
        work = f"A million rows with worker and firm effects, {moving:.0%} at a random firm"
        yield Result(work, "pyfixest", ours.seconds, theirs.seconds)
