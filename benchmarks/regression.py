"""Least squares and penalty paths, beside plain pandas and scikit-learn."""

import json
import warnings

import numpy as np
from harness import DATA, Result, agree, benchmark, peer, score_of, seconds_of, timed_run

AMES = DATA / "ames" / "AmesHousing.txt"
ON_AMES = (
    "dataset=ames",
    "features.drop=Order",
    "features.unseen=reference",
    "features.target_transform=log",
    "split=none",
)
ALPHAS = {"ridge": np.geomspace(1e4, 1e-2, 100), "elastic_net": np.geomspace(1, 1e-4, 100)}


def synthetic(path, rows, columns=20):
    """Write correlated columns and a noisy linear target, and give the settings that read them."""
    import pyarrow as pa
    from pyarrow import csv

    random = np.random.default_rng(0)
    X = random.normal(size=(columns, rows)) + random.normal(size=rows)
    y = random.normal(size=columns) @ X + 3 * random.normal(size=rows)
    table = {f"x{at}": column.round(6) for at, column in enumerate(X)} | {"y": y.round(6)}
    csv.write_csv(pa.table(table), path)
    return f"dataset.path={path}", "dataset.target=y", "output.report=false"


@benchmark
def long_ols(scratch):
    path = scratch / "long.csv"
    ours, run = timed_run(scratch, *synthetic(path, 2_000_000), times=3)
    theirs = peer("ols_folds.py", path, 5, times=3)
    saving = peer("ols_folds.py", path, 5, "predictions.csv", times=2)
    agree(score_of(run), theirs.answer)
    work, name = "5-fold OLS, 2 million rows of 20 columns", "pandas and cross_val_predict"
    yield Result(work, name, ours.seconds, theirs.seconds, target=2)
    yield Result(work, "the same, saving its predictions", ours.seconds, saving.seconds, target=2)
    yield Result(f"{work}, peak memory", name, ours.megabytes, theirs.megabytes, "MB", target=1)


@benchmark
def leave_one_out(scratch):
    path = scratch / "short.csv"
    ours, run = timed_run(scratch, *synthetic(path, 5000), "split=loo", times=3)
    theirs = peer("ols_folds.py", path, "loo")
    agree(score_of(run), theirs.answer)
    work = "Leave-one-out OLS, 5,000 rows of 20 columns"
    yield Result(work, "cross_val_predict", ours.seconds, theirs.seconds, target=20)


def alpha_choice(scratch, model, target, tolerance):
    alphas = json.dumps(ALPHAS[model].tolist())
    settings = f"model={model}", f"model.alphas={alphas}", "output.report=false"
    ours, run = timed_run(scratch, *ON_AMES, *settings, times=3)
    theirs = peer("ames_alphas.py", AMES, model, alphas)
    agree(run.penalty_path.query("chosen")[["alpha", "rmse"]].iloc[0], theirs.answer, tolerance)
    work = f"100 alphas of {model} by 5 folds, Ames"
    return Result(work, "GridSearchCV on all cores", ours.seconds, theirs.seconds, target=target)


@benchmark
def ridge_alphas(scratch):
    yield alpha_choice(scratch, "ridge", 15, 1e-8)


@benchmark
def elastic_net_alphas(scratch):
    # scikit-learn's default tolerance leaves its fits this far from the minimum.
    yield alpha_choice(scratch, "elastic_net", 10, 1e-3)


@benchmark
def elastic_net_path(scratch):
    """Both on one core and the same matrix, with imports and compiling done beforehand."""
    from dataclasses import replace

    from sklearn.linear_model import ElasticNetCV
    from sklearn.model_selection import KFold
    from threadpoolctl import threadpool_limits

    from foldwise.core.context import Context
    from foldwise.tabular.design.base import Design, Term
    from foldwise.tabular.models.elastic_net import ElasticNet

    X, y = ames_matrix()
    terms = tuple(Term(str(at), str(at)) for at in range(X.shape[1]))

    class Arrays:
        """The origin of designs that need no encoding."""

        def split(self, *parts):
            return [Design(np.asfortranarray(X[p]), y[p], terms, p, None, (), self) for p in parts]

        def moments(self, rows):
            return None

    [design] = Arrays().split(np.arange(len(y)))
    alphas = ALPHAS["elastic_net"]
    model = ElasticNet(alphas=tuple(alphas))
    rival = ElasticNetCV(alphas=alphas, cv=KFold(5, shuffle=True, random_state=0))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        ElasticNet(alpha=1.0).fit(design, Context())
        ours, fit = seconds_of(lambda: model.fit(replace(design), Context()))
        theirs, _ = seconds_of(lambda: rival.fit(X, y))
    # ElasticNetCV does not standardise again inside each fold.
    agree(fit.scores.losses.min(), rival.mse_path_.mean(axis=1).min(), 0.02)
    yield Result("The elastic-net path alone, Ames", "ElasticNetCV", ours, theirs, target=1)


def ames_matrix():
    import pandas as pd

    frame = pd.read_csv(AMES, sep="\t").drop(columns=["Order", "PID"])
    y = np.log(frame.pop("SalePrice")).to_numpy()
    frame = pd.get_dummies(frame.fillna(frame.median(numeric_only=True)), drop_first=True)
    X = frame.to_numpy(float)
    return (X - X.mean(axis=0)) / X.std(axis=0), y
