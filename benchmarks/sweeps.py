"""Sweeps and searches, beside stock Hydra and Optuna around a scikit-learn pipeline."""

import json

import numpy as np
from harness import DATA, Result, agree, benchmark, peer, timed_run

AMES = DATA / "ames" / "AmesHousing.txt"
ON_AMES = "dataset=ames", "features.drop=Order", "features.unseen=reference"


def multirun_scores(timing):
    return [json.loads(line)["rmse"] for line in timing.output.splitlines() if line[:1] == "{"]


@benchmark
def ridge_sweep(scratch):
    alphas = ",".join(f"{alpha:.4g}" for alpha in np.logspace(-1, 4, 100))
    ours, sweep = timed_run(
        scratch, "-m", *ON_AMES, "model=ridge", f"model.alpha={alphas}", times=2
    )
    theirs = peer("multirun.py", "-m", f"+path={AMES}", f"+alpha={alphas}")
    agree(sweep.leaderboard.sort_values("run")["rmse"], multirun_scores(theirs), 1e-6)
    work = "sweep of 100 ridge alphas on Ames"
    yield Result(work, "Hydra multirun", ours.seconds, theirs.seconds, target=10)


@benchmark
def tiny_jobs(scratch):
    """The whole cost of a job on one core, fit included, against a bound on the overhead alone."""
    few, many = (
        timed_run(scratch, "-m", "diabetes", "model=mean", f"seed=range({count})", "jobs=1")[0]
        for count in (100, 1000)
    )
    each = 1000 * (many.seconds - few.seconds) / 900
    yield Result("each of 1,000 tiny jobs, one worker", "the bound", each, 20, "ms", 1)
    work = "memory for 1,000 tiny jobs"
    yield Result(work, "100 jobs, plus a quarter", many.megabytes, 1.25 * few.megabytes, "MB", 1)


@benchmark
def tpe(scratch):
    space = "search.space.model={alpha:tag(log,interval(1,1e4)),l1_ratio:interval(0.1,1)}"
    search = "model=elastic_net", "search=tpe", "search.trials=50", "split=none", space
    ours, run = timed_run(scratch, *ON_AMES, *search, times=2)
    theirs = peer("tpe.py", AMES)
    # The two part ways after the first random trials, since only foldwise prunes.
    agree(run.trials["rmse"][0], theirs.answer["first"], 1e-3)
    agree(run.trials["rmse"].min(), theirs.answer["best"], 1e-2)
    work = "TPE, 50 trials, elastic net on Ames"
    yield Result(work, "Optuna with cross_val_score", ours.seconds, theirs.seconds, target=3)
