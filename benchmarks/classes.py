"""Classes and counts, beside glum, scikit-learn, statsmodels and R's glmnet.

The last needs `Rscript` with the packages glmnet, data.table and doMC.
"""

import numpy as np
import pandas as pd
from harness import HERE, Result, agree, benchmark, best_of, peer, score_of, timed, timed_run
from sklearn.model_selection import StratifiedKFold

PLAIN = "dataset.target=y", "output.report=false"


def written(path, rows, numbers, levels=(), real=10, family="binomial", seed=0):
    """Write numbers that correlate by 0.5 with their neighbours, and text with so many levels."""
    random = np.random.RandomState(seed)
    X = random.standard_normal((rows, numbers))
    for column in range(1, numbers):
        X[:, column] = 0.5 * X[:, column - 1] + 0.866 * X[:, column]
    slopes, chosen = np.zeros(numbers), random.choice(numbers, min(real, numbers), replace=False)
    slopes[chosen] = random.uniform(0.1, 0.7, len(chosen)) * random.choice([-1, 1], len(chosen))
    frame, eta = pd.DataFrame(X.round(4)).add_prefix("x"), X @ slopes - 1
    for number, count in enumerate(levels):
        codes = random.choice(count, rows, p=random.dirichlet(np.full(count, 2)))
        frame[f"t{number}"] = np.array(
            [f"kind {chr(65 + k % 26)}{'x' * (k // 26)}" for k in range(count)]
        )[codes]
        eta += random.normal(0, 0.4, count)[codes]
    is_binomial = family == "binomial"
    y = (
        np.where(random.logistic(eta) > 0, "yes", "no")
        if is_binomial
        else random.poisson(np.exp(eta / 2))
    )
    frame.assign(y=y).to_csv(path, index=False)
    return path, y


def lasso_path(scratch, work, *shape, glum=True):
    path, y = written(scratch / "rows.csv", *shape)
    folds = np.empty(len(y), int)
    for number, (_, test) in enumerate(
        StratifiedKFold(shuffle=True, random_state=0).split(y, y), 1
    ):
        folds[test] = number
    np.savetxt(scratch / "folds.txt", folds, "%d")
    ours, run = timed_run(
        scratch, f"dataset.path={path}", *PLAIN, "model=lasso", "split=none", times=2
    )
    script = "Rscript", HERE / "peers" / "lasso_glmnet.R", path, scratch / "folds.txt"
    rivals = {
        "cv.glmnet": timed(*script),
        "cv.glmnet with fread and doMC": best_of(2, lambda: timed(*script, "tuned")),
    }
    if glum:
        rivals["glum"] = peer("lasso_glum.py", path, environment="glum")
    for name, theirs in rivals.items():
        agree(run.penalty_path["log_loss"].min(), theirs.answer["log_loss"], 2e-3)
        yield Result(f"Lasso-logistic path by 5 folds, {work}", name, ours.seconds, theirs.seconds)


@benchmark
def path_of_levels(scratch):
    yield from lasso_path(
        scratch, "60,000 rows, 70 terms, 65 of them levels", 60_000, 5, (25, 14, 9, 7, 5, 3, 2)
    )


@benchmark
def path_of_numbers(scratch):
    yield from lasso_path(scratch, "60,000 rows of 70 numbers", 60_000, 70)


@benchmark
def path_of_wide_rows(scratch):
    yield from lasso_path(scratch, "1,000 rows of 5,000 numbers", 1000, 5000, (), 20, glum=False)


def million_rows(scratch, family, metric):
    path, _ = written(scratch / "rows.csv", 1_000_000, 6, (30, 12, 8, 5), family=family)
    ours, run = timed_run(scratch, f"dataset.path={path}", *PLAIN, "model=glm", times=2)
    for library in "glum", "scikit-learn":
        theirs = peer("glm_folds.py", path, family, library, environment="glum")
        agree(score_of(run, metric), theirs.answer["score"], 1e-5)
        work = f"5 folds of a {family} model, a million rows with text columns"
        yield Result(work, library, ours.seconds, theirs.seconds)


@benchmark
def long_logistic(scratch):
    yield from million_rows(scratch, "binomial", "log_loss")


@benchmark
def long_poisson(scratch):
    yield from million_rows(scratch, "poisson", "deviance")


def forward_selection(scratch, rows):
    path, _ = written(scratch / "rows.csv", rows, 50, real=25)
    settings = "selection=forward", "selection.max_size=25", "selection.patience=all", "split=none"
    ours, run = timed_run(scratch, f"dataset.path={path}", *PLAIN, *settings, times=2)
    theirs = peer("logistic_subsets.py", path, "forward", 25, 1, environment="glum")
    assert set(run.steps.query("taken and step > 0")["feature"]) == set(theirs.answer["features"])
    work = f"Forward logistic selection of 25 of 50 features by 5 folds, {rows:,} rows"
    yield Result(work, "SequentialFeatureSelector", ours.seconds, theirs.seconds, target=30)


@benchmark
def forward_logistic(scratch):
    yield from forward_selection(scratch, 5000)


@benchmark
def forward_logistic_long(scratch):
    yield from forward_selection(scratch, 20_000)


@benchmark
def best_logistic_subset(scratch):
    def best(*shape, **options):
        path, _ = written(scratch / "rows.csv", 2000, *shape, **options)
        return path, *timed_run(
            scratch, f"dataset.path={path}", *PLAIN, "selection=best_subset", "split=none"
        )

    path, _, run = best(12, real=5)
    theirs = peer("logistic_subsets.py", path, "all", environment="glum")
    assert run.subsets["features"][0] == "|".join(theirs.answer["features"])
    agree(run.subsets["score"][0], theirs.answer["bic"])
    for real in 10, 25:
        _, ours, run = best(30, real=real)
        assert "not_proven" not in set(run.findings["kind"])
        work = f"The proven best logistic subset of 30 features, {real} of them real, 2,000 rows"
        yield Result(work, "statsmodels, all subsets of only 12", ours.seconds, theirs.seconds)
