"""Running a sweep again after an edit. These are the only benchmarks with reuse turned on."""

import os
import shutil
from unittest.mock import patch

import numpy as np
import pandas as pd
from harness import Result, agree, benchmark, seconds_of, timed_run

import foldwise
from foldwise.execution.reuse import EarlierJobs
from foldwise.execution.study import compose_study

with_reuse = patch.dict(os.environ, FOLDWISE_NO_REUSE="")


@benchmark
def one_more_model(scratch):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(10_000, 20))).add_prefix("x")
    noise = np.random.default_rng(1).normal(size=len(X))
    X.assign(y=X["x0"] * X["x1"] + X["x2"] + noise).to_csv(scratch / "table.csv", index=False)
    sweep = "-m", "dataset.path=table.csv", "dataset.target=y", "seed=0,1,2"
    with with_reuse:
        first, slow = timed_run(scratch, *sweep, "model=gradient_boosting,random_forest")
        again, more = timed_run(scratch, *sweep, "model=gradient_boosting,random_forest,ridge")
    agree(more.leaderboard.query("reused")["rmse"], slow.leaderboard["rmse"], 0)
    work = "adding ridge to a sweep of boosting and forests"
    yield Result(work, "the first run", again.seconds, first.seconds, target=10)


@benchmark
def many_earlier_runs(scratch):
    run = foldwise.run("diabetes", [f"output.dir={scratch / 'run'}"])
    key, manifest = run.manifest["reuse"]["key"], (run.path / "manifest.json").read_text("utf-8")
    for number in range(1000):
        other = shutil.copytree(run.path, scratch / f"run-{number}")
        (other / "manifest.json").write_text(manifest.replace(key, f"{number:064}"), "utf-8")
    (scratch / "new").mkdir()
    experiment = compose_study("diabetes", []).jobs[0].experiment
    with with_reuse:
        seconds, found = seconds_of(lambda: EarlierJobs(scratch / "new").result(key, experiment))
    assert found.manifest["reused_from"] == str(run.path)
    yield Result("finding a job among 1,000 earlier runs", "the bound", seconds, 0.5, target=1)
