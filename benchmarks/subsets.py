"""The subset searches, beside mlxtend, scikit-learn and R's leaps (which needs `Rscript`)."""

import numpy as np
import pandas as pd
from harness import DATA, HERE, Result, agree, benchmark, peer, seconds_of, timed, timed_run

from foldwise.core.context import Context
from foldwise.core.parallel import single_threaded_blas
from foldwise.data.generated.fifty_features import PLANTED, generate
from foldwise.execution.study import compose_study
from foldwise.execution.workspace import Workspace

PLAIN = "dataset.target=y", "split=none", "output.report=false"


def correlated(path, features, planted, text=0):
    """Write 1,000 rows whose neighbouring columns correlate by 0.6. Some can be cut into text."""
    random = np.random.RandomState(0)
    X = random.standard_normal((1000, features))
    for column in range(1, features):
        X[:, column] = 0.6 * X[:, column - 1] + 0.8 * X[:, column]
    slopes = np.zeros(features)
    slopes[random.choice(features, planted, replace=False)] = random.uniform(0.1, 0.6, planted)
    frame = (
        pd.DataFrame(X).add_prefix("x").assign(y=X @ slopes + 1.5 * random.standard_normal(1000))
    )
    for number in range(text):
        name, levels = f"x{number * features // text}", list("abcde"[: 3 + number % 3])
        frame[name] = pd.qcut(frame[name], len(levels), levels)
    frame.to_csv(path, index=False)
    return path


def search(path, *settings, times=3):
    """Time from the cleaned table to the fitted subset, and give the search's output."""
    experiment = compose_study(None, [f"dataset.path={path}", *PLAIN, *settings]).jobs[0].experiment

    def once():
        task, context = Workspace(experiment).task(experiment), Context(jobs=experiment.cores)
        with single_threaded_blas():
            return seconds_of(
                lambda: task.fit(experiment.recipe, np.arange(len(task.actual)), context)
            )

    seconds, fitted = min((once() for _ in range(times)), key=lambda pair: pair[0])
    return seconds, fitted.selected.output


@benchmark
def exhaustive(scratch):
    def run(path):
        return timed_run(scratch, f"dataset.path={path}", *PLAIN, "selection=exhaustive")

    small = correlated(scratch / "small.csv", 10, 4)
    theirs, best = peer("subsets_sklearn.py", small, "exhaustive").answer, run(small)[1].subsets
    assert best["features"][0] == "|".join(theirs["features"])
    agree(best["score"][0], theirs["score"])
    numeric = run(correlated(scratch / "numeric.csv", 30, 8))[0]
    mixed = run(correlated(scratch / "mixed.csv", 30, 8, text=10))[0]
    work, each = "Exhaustive search, 30 features, whole process", 1e9 * numeric.seconds / 2**30
    rate = 1e9 * theirs["seconds"] / (2**10 - 1)
    yield Result(work, "mlxtend, on 10 features", each, rate, "ns a subset", 300_000)
    yield Result(work, "50 million a second", numeric.seconds, 2**30 / 50e6, target=1)
    yield Result(f"{work}, peak memory", "1 GB", numeric.megabytes, 1000, "MB", 1)
    yield Result(f"{work}, a third text", "all numeric", mixed.seconds, numeric.seconds, target=0.1)


@benchmark
def every_size(scratch):
    path = correlated(scratch / "forty.csv", 40, 10)
    seconds, output = search(path, "selection=best_subset", "selection.every_size=true")
    theirs = timed("Rscript", HERE / "peers" / "subsets_leaps.R", path).answer
    agree(pd.DataFrame(output.tables["subsets"]).groupby("size")["rss"].min()[1:], theirs["rss"])
    work = "Best subset of every size, 40 features, search time"
    yield Result(work, "R's leaps", seconds, theirs["seconds"], target=100)


@benchmark
def best_by_bic(scratch):
    generate().to_csv(fifty := scratch / "fifty.csv", index=False)
    seconds, output = search(fifty, "selection=best_subset")
    assert output.tables["subsets"]["features"][0] == "|".join(PLANTED) and not output.findings
    yield Result("Best subset by BIC, 50 features, search time", "2 s", seconds, 2, target=1)
    path = DATA / "diabetes" / "diabetes64.csv"
    seconds, output = search(path, "selection=best_subset", "selection.time_limit=60", times=1)
    assert not output.findings
    yield Result("Best subset by BIC, diabetes64, search time", "a minute", seconds, 60, target=1)


def equicorrelated(path, features, seed):
    """Write 1,000 rows of columns that all correlate by a third. 30% of them have an effect."""
    random = np.random.RandomState(seed)
    X = (2**0.5 * random.standard_normal((1000, features)) + random.randn(1000, 1)) / 3**0.5
    real = random.choice(features, features * 3 // 10, replace=False)
    y = X[:, real] @ random.uniform(0.1, 0.6, len(real)) + 1.5 * random.standard_normal(1000)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path, index=False)
    return path


@benchmark
def best_of_many(scratch):
    """No peer can prove these, so each is only checked to be as good as stepwise search's pick."""
    seconds = []
    for seed in range(101, 111):
        given = f"dataset.path={equicorrelated(scratch / 'many.csv', 200, seed)}", *PLAIN
        ours, run = timed_run(scratch, *given, "selection=best_subset", "selection.time_limit=120")
        assert "not_proven" not in set(run.findings["kind"])
        greedy = timed_run(scratch, *given, "selection=stepwise", "selection.criterion=bic")[1]
        assert run.subsets["score"][0] <= greedy.subsets["score"][0] + 1e-6
        seconds.append(ours.seconds)
    work = "Best subset by BIC, 200 features, whole process"
    yield Result(f"{work}, median of 10 tables", "a minute", np.median(seconds), 60, target=1)
    yield Result(f"{work}, slowest of them", "a minute", max(seconds), 60, target=1)


@benchmark
def forward(scratch):
    path = correlated(scratch / "wide.csv", 200, 40)
    seconds, output = search(path, "selection=forward", "selection.max_size=20")
    theirs = peer("subsets_sklearn.py", path, 20).answer
    assert output.tables["subsets"]["features"][0] == "|".join(theirs["features"])
    work = "Forward search, 200 features, 20 steps, search time"
    yield Result(work, "SequentialFeatureSelector", seconds, theirs["seconds"], target=200)
