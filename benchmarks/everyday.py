"""Each model and interface on four shapes of data, beside the plain pandas and scikit-learn way."""

import sys

import numpy as np
import pandas as pd
from harness import (
    Result,
    agree,
    benchmark,
    best_of,
    command,
    peer,
    score_of,
    seconds_of,
    timed,
    timed_run,
)

import foldwise

PEER = "pandas and scikit-learn"
SHAPES = {
    "small": (500, 10, 5),
    "long": (200_000, 10, 5),
    "wide": (2000, 600, 5),
    "levels": (20_000, 5, 500),
}
"""Rows, numeric columns, and the levels in each of two text columns."""
LINEAR = {"ols": (), **dict.fromkeys(("ridge", "lasso", "elastic_net"), ("model.alpha=0.1",))}
WRAPPED = {
    "sgd": (),
    "random_forest": ("model.n_estimators=20",),
    "gradient_boosting": (),
    "sklearn": ("model.estimator=sklearn.ensemble.GradientBoostingRegressor",),
}


def table(scratch, rows, columns, levels):
    """Write a table with gaps and text, and give its path and the settings that read it."""
    random = np.random.default_rng(1)
    X = random.normal(size=(rows, columns)).round(4)
    y = X[:, :5] @ [3, -2, 1, 1, 0.5] + random.normal(size=rows)
    frame = pd.DataFrame(X).add_prefix("x")
    frame.loc[::50, "x0"] = np.nan
    for name in "shop", "brand":
        codes = random.integers(levels, size=rows)
        frame[name] = np.array([f"{name} {chr(97 + n % 26)}{n}" for n in range(levels)])[codes]
        y += random.normal(size=levels)[codes]
    path = scratch / "table.csv"
    frame.assign(y=y.round(4)).to_csv(path, index=False)
    return path, (f"dataset.path={path}", "dataset.target=y", "output.report=false")


def check_score(model, ours, theirs, tolerance):
    """Our boosting has other defaults than the peer's, so its error may be lower by any amount."""
    agree(max(ours, theirs) if model == "gradient_boosting" else ours, theirs, tolerance)


def by_shape(scratch, models, shapes, tolerance, target):
    for shape in shapes:
        path, data = table(scratch, *SHAPES[shape])
        for name, settings in models.items():
            ours, run = timed_run(scratch, *data, f"model={name}", *settings, times=2)
            theirs = peer("plain_way.py", path, name, times=2)
            check_score(name, score_of(run), theirs.answer[0], tolerance)
            yield Result(f"{name}, {shape}", PEER, ours.seconds, theirs.seconds, target=target)
            if name in WRAPPED:
                theirs = peer("plain_importances.py", path, name)
                check_score(name, score_of(run), theirs.answer[0], tolerance)
                rival = "the same, with importances"
                yield Result(f"{name}, {shape}", rival, ours.seconds, theirs.seconds, target=target)


@benchmark
def linear_models(scratch):
    yield from by_shape(scratch, LINEAR, SHAPES, 1e-4, target=2)


@benchmark
def gradient_descent(scratch):
    """Beside SGDRegressor, which stops further from the same minimum."""
    yield from by_shape(scratch, {"gradient_descent": ()}, ["small", "long"], 0.05, target=1)


@benchmark
def descent_on_levels(scratch):
    """Beside SGDRegressor on a sparse matrix, which stops with an RMSE about 6% higher."""
    path, data = table(scratch, *SHAPES["levels"])
    theirs = peer("plain_way.py", path, "sgd", times=2)
    for name in "gradient_descent", "sgd":
        ours, run = timed_run(scratch, *data, f"model={name}", times=2)
        agree(score_of(run), theirs.answer[0], 0.1)
        yield Result(f"{name}, levels", PEER, ours.seconds, theirs.seconds, target=2)


@benchmark
def many_levels(scratch):
    """100,000 rows with a column of 15,000 levels. The peer takes a new level as none of them."""
    random = np.random.default_rng(2)
    codes, x = random.integers(15_000, size=100_000), random.normal(size=100_000).round(3)
    y = x + random.normal(size=15_000)[codes] + random.normal(size=100_000)
    path = scratch / "table.csv"
    pd.DataFrame({"x": x, "zip": [f"z{c}" for c in codes], "y": y}).to_csv(path, index=False)
    data = f"dataset.path={path}", "dataset.target=y", "output.report=false"
    for name in "ols", "ridge":
        ours, run = timed_run(scratch, *data, f"model={name}", *LINEAR[name], times=2)
        theirs = peer("plain_way.py", path, name, times=2)
        agree(score_of(run), theirs.answer[0], 0.02)
        yield Result(f"{name}, 15,000 levels", PEER, ours.seconds, theirs.seconds, target=2)
        yield Result(f"{name}, 15,000 levels, memory", "the bound", ours.megabytes, 1000, "MB", 1)


@benchmark
def wrapped_models(scratch):
    """Forests and boosting aside, scikit-learn fits on both sides. Its SGD has another stop."""
    yield from by_shape(scratch, WRAPPED, ["small"], 0.05, target=1)
    for shape, name in ("long", "sgd"), ("long", "gradient_boosting"), ("levels", "random_forest"):
        yield from by_shape(scratch, {name: WRAPPED[name]}, [shape], 0.05, target=1)


@benchmark
def interfaces(scratch):
    for shape in "small", "long":
        path, data = table(scratch, *SHAPES[shape])
        ours, sweep = timed_run(
            scratch, "-m", *data, f"model={','.join(LINEAR)}", "model.alpha=0.1", times=2
        )
        theirs = peer("plain_way.py", path, *LINEAR)
        agree(sweep.leaderboard.sort_values("run")["rmse"], theirs.answer, 1e-4)
        yield Result(f"sweep of four linear models, {shape}", PEER, ours.seconds, theirs.seconds)

        stored, out = scratch / "model.pickle", scratch / "out.csv"
        for attempt in range(2):
            settings = [*data, f"output.dir={scratch / shape / str(attempt)}"]
            seconds, run = seconds_of(lambda settings=settings: foldwise.run(overrides=settings))
        theirs = peer("plain_calls.py", path, "ols", stored)
        yield Result(f"ols from Python, imports done, {shape}", PEER, seconds, theirs.answer)

        ours = command("predict", run.path, path, "-o", out)
        theirs = peer("plain_predict.py", stored, path, scratch / "theirs.csv", times=2)
        agree(*(pd.read_csv(file)["predicted"] + 100 for file in (out, scratch / "theirs.csv")))
        yield Result(f"predict, {shape}", PEER, ours.seconds, theirs.seconds)


@benchmark
def other_commands(scratch):
    """Those with no peer of their own, beside a first look at the file with pandas."""
    for shape in SHAPES:
        path, data = table(scratch, *SHAPES[shape])
        runs = [timed_run(scratch, *data, f"model={name}")[1].path for name in ("ols", "mean")]
        look = peer("plain_look.py", path, times=2)
        for name, *words in (
            ("init", path, "--target", "y", "-o", f"{shape}.yaml"),
            ("show", *data),
            ("explore", path),
            ("report", runs[0]),
            ("compare", *runs),
            ("reproduce", runs[0]),
        ):
            ours = command(name, *words, cwd=scratch, times=1 if name == "init" else 2)
            work, rival = f"{name}, {shape}", "pandas, describe and 12 histograms"
            yield Result(work, rival, ours.seconds, look.seconds, target=1)


@benchmark
def start_up(scratch):
    for work, arguments in ("--help", "--help"), ("a config error", "run split.fold=3"):
        line = f"'{sys.executable}' -m foldwise {arguments} || [ $? = 2 ]"
        ours = best_of(5, lambda line=line: timed("sh", "-c", line))
        yield Result(work, "the bound", ours.seconds, 0.5, target=1)


@benchmark
def growth(scratch):
    """Ten times the rows, columns or levels, against ten times the cost of the usual size."""
    usual = {"rows": 50_000, "columns": 20, "levels": 100}
    base = timed_run(scratch, *table(scratch, *usual.values())[1], times=2)[0]
    for name, size in usual.items():
        ours = timed_run(scratch, *table(scratch, *(usual | {name: 10 * size}).values())[1])[0]
        work, bound = f"ols, {name} from {size:,} to {10 * size:,}", "ten times the smaller"
        yield Result(work, bound, ours.seconds, 10 * base.seconds, target=1)
        yield Result(f"{work}, memory", bound, ours.megabytes, 10 * base.megabytes, "MB", 1)
