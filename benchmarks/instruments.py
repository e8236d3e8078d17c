"""Two-stage least squares with its tests of the instruments, beside pyfixest."""

import numpy as np
from harness import Result, agree, benchmark, peer, timed_run

ROWS, WORKERS, FIRMS = 1_000_000, 100_000, 2000
SETTINGS = (
    "dataset.target=wage",
    "features.terms=[training,tenure,hours]",
    "model=iv",
    "model.endogenous=training",
    "model.instruments=[voucher,distance]",
    "split=none",
    "output.report=false",
)
CASES = {
    "robust errors": ["model.errors=hc1"],
    "worker and firm effects, clustered": [
        "model.absorb=[worker,firm]",
        "model.errors=cluster",
        "model.cluster=firm",
    ],
}


def write_panel(path):
    """Able workers train more. A fifth of the rows are spent away from the usual firm."""
    import pyarrow as pa
    from pyarrow import csv

    random = np.random.default_rng(0)
    worker, usual = random.integers(WORKERS, size=ROWS), random.integers(FIRMS, size=WORKERS)
    firm = np.where(random.random(ROWS) < 0.2, random.integers(FIRMS, size=ROWS), usual[worker])
    effects = random.normal(size=WORKERS)[worker] + random.normal(size=FIRMS)[firm]
    tenure, hours, voucher, distance, ability, chance, noise = random.normal(size=(7, ROWS))
    training = 0.2 * voucher - 0.1 * distance + 0.3 * (tenure + effects) + ability + chance
    wage = 0.1 * training + 0.5 * tenure - 0.2 * hours + effects + ability + noise
    names = "training", "tenure", "hours", "voucher", "distance", "wage"
    values = np.round([training, tenure, hours, voucher, distance, wage], 6)
    numbers = dict(zip(names, values, strict=True))
    csv.write_csv(pa.table({"worker": worker, "firm": firm, **numbers}), path)


@benchmark
def two_stages(scratch):
    write_panel(path := scratch / "panel.csv")
    for label, own in CASES.items():
        ours, run = timed_run(scratch, f"dataset.path={path}", *SETTINGS, *own, times=3)
        theirs = peer("two_stages.py", path, label.split()[0], environment="pyfixest", times=3)
        training = run.coefficients.set_index("term").loc["training"]
        strength = run.arrow("instruments")["f_statistic"][0].as_py()
        agree([training["estimate"], training["std_error"], strength], theirs.answer, 1e-6)
        yield Result(f"`iv` on a million rows, {label}", "pyfixest", ours.seconds, theirs.seconds)
