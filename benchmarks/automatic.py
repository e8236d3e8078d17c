"""`model=auto` beside AutoGluon's default preset, neural networks included, on held-out tables.

No single table carries a figure: the loss is a median, and the time a geometric mean. AutoGluon
takes about 35 minutes of one core for `standard`, and several hours with bagging.
"""

import sys

import numpy as np
import pandas as pd
from harness import HERE, Result, benchmark, peer, timed
from table_suite import HELD_OUT, written

PEERS = {
    "default": "AutoGluon",
    "bagged": "AutoGluon, 8-fold bagging",
    "boosters": "AutoGluon's boosters",
    "lightgbm": "LightGBM",
    "catboost": "CatBoost",
}


def fit(folder, target, method):
    """One process that fits and predicts, by a peer or at one of foldwise's efforts."""
    if method in PEERS:
        return peer("automl.py", folder, target, method, environment="autogluon")
    return timed(sys.executable, HERE / "peers" / "automl.py", folder, target, method, cwd=folder)


def measured(scratch, methods, most_cuts=None):
    """Each table's loss and seconds under each method, averaged over its cuts."""
    records = []
    for table in HELD_OUT:
        for folder in list(table.cuts(scratch))[:most_cuts]:
            if not records:
                fit(folder, table.target, "standard")  # This compiles the kernels.
            for method in methods:
                done = fit(folder, table.target, method)
                records.append((table.short_name, method, done.answer, done.seconds))
    figures = pd.DataFrame(records, columns=["table", "method", "loss", "seconds"])
    means = figures.pivot_table(["loss", "seconds"], "table", "method")
    print(means.to_string(), file=sys.stderr)
    return means["loss"], np.exp(np.log(means["seconds"]).mean())


def beside(losses, effort, rival, median, worst=None):
    """The results for a goal on the `median` share of the rival's loss, and on the `worst`."""
    shares = losses[effort] / losses[rival]
    work = f"effort={effort}, median of {len(shares)} tables, of which {sum(shares < 1)} are won"
    yield Result(work, PEERS[rival], shares.median(), 1, "of its loss", 1 / median)
    if worst:
        work = f"effort={effort}, the worst table, {shares.idxmax()}"
        yield Result(work, PEERS[rival], shares.max(), 1, "of its loss", 1 / worst)


@benchmark
def quick(scratch):
    losses, _ = measured(scratch, ["quick", "lightgbm", "catboost"])
    for rival in ("lightgbm", "catboost"):
        yield from beside(losses, "quick", rival, median=1)


@benchmark
def standard(scratch):
    losses, seconds = measured(scratch, ["standard", "default"])
    yield from beside(losses, "standard", "default", median=0.99, worst=1.02)
    yield Result("effort=standard", PEERS["default"], *seconds[["standard", "default"]], target=3)


@benchmark
def thorough(scratch):
    losses, seconds = measured(scratch, ["thorough", "bagged"], most_cuts=1)
    yield from beside(losses, "thorough", "bagged", median=1)
    yield Result("effort=thorough", PEERS["bagged"], *seconds[["thorough", "bagged"]], target=3)


def million(scratch):
    """Friedman's first function, with a level's effect and a slope that depends on a level."""
    random, rows = np.random.default_rng(7), 1_100_000
    X = random.uniform(size=(rows, 10))
    region, kind = random.integers(40, size=rows), random.integers(6, size=rows)
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3]
    y += random.normal(5, 3, 6)[kind] * X[:, 4] + random.normal(0, 2, 40)[region]
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y + random.normal(size=rows))
    frame["region"], frame["kind"] = ([f"level {c}" for c in codes] for codes in (region, kind))
    return written(scratch / "million", frame, np.arange(rows) < rows - 1_000_000)


@benchmark
def million_rows(scratch):
    """AutoGluon's forests and neural networks are left out, which only makes it quicker."""
    folder = million(scratch)
    ours, theirs = (fit(folder, "y", method) for method in ("standard", "boosters"))
    work, rival = "effort=standard, a million generated rows", PEERS["boosters"]
    print(f"RMSE {ours.answer:.4f} against {theirs.answer:.4f}; the noise is 1.", file=sys.stderr)
    yield Result(work, rival, ours.seconds, theirs.seconds, target=3)
    yield Result(work, rival, ours.answer / theirs.answer, 1, "of its loss", 1)
    yield Result(work, "the limit", ours.megabytes, 4000, "MB", 1)
