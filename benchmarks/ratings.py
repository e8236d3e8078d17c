"""Rating prediction beside Surprise and LensKit, on the same folds."""

import json

import numpy as np
from harness import DATA, Result, agree, benchmark, command, peer, score_of, seconds_of, timed_run

import foldwise
from foldwise.data.generated.ratings import generate
from foldwise.store.tables import write_table

MOVIELENS = DATA / "movielens-small-2016" / "ratings.csv"
JESTER = DATA / "jester" / "ratings.csv.gz"
MOVIELENS_FOLDS = ("dataset=movielens", "split=kfold")
RATINGS_ONLY = ("ranking=none", "output.report=false")
KNN_ONLY = ("model=item_knn", *RATINGS_ONLY)
ITEM_BASELINE = {"sim_options": {"name": "pearson_baseline", "user_based": False}}


def surprise(path, split, algorithm, options, *output):
    arguments = path, split, algorithm, json.dumps(options), *output
    return peer("surprise_knn.py", *arguments, environment="surprise")


@benchmark
def item_knn(scratch):
    settings = [*MOVIELENS_FOLDS, *KNN_ONLY]
    ours, run = timed_run(scratch, *settings, times=3)
    loaded = min(
        seconds_of(lambda to=scratch / f"loaded-{attempt}": _run(settings, to))[0]
        for attempt in range(3)
    )
    theirs = surprise(MOVIELENS, "kfold", "KNNBaseline", ITEM_BASELINE)
    work, name = "item_knn, MovieLens, 5 folds", "Surprise KNNBaseline"
    yield Result(f"{work}: error", name, score_of(run), theirs.answer["rmse"], "RMSE", 1)
    yield Result(work, name, ours.seconds, theirs.seconds, target=10)
    yield Result(f"{work}, imports loaded", name, loaded, theirs.answer["seconds"], target=30)
    yield Result(f"{work}: memory", name, ours.megabytes, theirs.megabytes, "MB", 10)
    theirs = peer("lenskit_knn.py", MOVIELENS, "kfold", environment="lenskit", times=2)
    assert score_of(run) < theirs.answer["rmse"]
    yield Result(work, "LensKit ItemKNN", ours.seconds, theirs.seconds, target=4)


def _run(settings, folder):
    return foldwise.run(None, [*settings, f"data_dir={DATA}", f"output.dir={folder}"])


@benchmark
def other_models(scratch):
    user_baseline = {"sim_options": {"name": "pearson_baseline", "user_based": True}}
    for model, algorithm, options, *settings in (
        ("bias", "BaselineOnly", {}, "model.item_penalty=10"),
        ("user_knn", "KNNBaseline", user_baseline, "model.item_penalty=10"),
        ("als", "SVD", {"random_state": 0}),
    ):
        settings += [*MOVIELENS_FOLDS, f"model={model}", *RATINGS_ONLY]
        ours, run = timed_run(scratch, *settings, times=2)
        theirs = surprise(MOVIELENS, "kfold", algorithm, options)
        assert score_of(run) < theirs.answer["rmse"] + 1e-8
        work = f"{model}, MovieLens, 5 folds"
        yield Result(work, f"Surprise {algorithm}", ours.seconds, theirs.seconds)


@benchmark
def queries(scratch):
    _, run = timed_run(scratch, *MOVIELENS_FOLDS, "output.report=false")
    user, item = ("--user", 1), ("--item", 260)
    for name, words in ("recommend", user), ("similar", item), ("explain", (*user, *item)):
        yield Result(
            f"{name}, MovieLens", "the bound", command(name, run.path, *words).seconds, 2, target=1
        )


@benchmark
def same_predictions(scratch):
    """Surprise's fallbacks are not ours, so without a bias baseline those rows are left out."""
    for model, similarity, baseline, k, algorithm in (
        ("item_knn", "pearson", "none", 5, "KNNBasic"),
        ("item_knn", "pearson_baseline", "bias", 40, "KNNBaseline"),
        ("user_knn", "cosine", "mean", 40, "KNNWithMeans"),
    ):
        shrinkage = 100 * (similarity == "pearson_baseline")
        settings = {"similarity": similarity, "baseline": baseline, "k": k, "shrinkage": shrinkage}
        settings |= {"user_penalty": 15, "item_penalty": 10}
        words = [f"model={model}", *(f"model.{key}={value}" for key, value in settings.items())]
        _, run = timed_run(scratch, "dataset=movielens", "split=holdout", *words, *RATINGS_ONLY)
        measure = {"name": similarity, "user_based": model == "user_knn", "min_support": 2}
        options, saved = {"k": k, "sim_options": measure}, scratch / "predicted.npy"
        surprise(MOVIELENS, "holdout", algorithm, options, saved)
        rows = run.predictions.assign(theirs=np.load(saved))
        rows = rows[(rows["source"] == "neighbours") | (baseline == "bias")]
        agree(rows["predicted"], rows["theirs"])
        errors = np.sqrt((rows[["predicted", "theirs"]].sub(rows["actual"], axis=0) ** 2).mean())
        work = f"{model}, {similarity}, MovieLens, holdout: equal predictions"
        yield Result(work, f"Surprise {algorithm}", *errors.round(8), "RMSE", 1)


@benchmark
def blend(scratch):
    _, run = timed_run(scratch, *MOVIELENS_FOLDS, "model=blend", *RATINGS_ONLY)
    yield Result("blend, MovieLens, 5 folds: error", "bound", score_of(run), 0.860, "RMSE", 1)


@benchmark
def search_over_k(scratch):
    many, one = (
        timed_run(scratch, *MOVIELENS_FOLDS, *KNN_ONLY, "search=grid", space, times=2)[0]
        for space in ("search.space.model.k='range(5,105,5)'", "search.space.model.k=[40]")
    )
    work = "Nested search over 20 values of k, MovieLens"
    yield Result(work, "the same over one value", many.seconds, one.seconds, target=0.5)


@benchmark
def jester(scratch):
    ours, run = timed_run(scratch, "dataset=jester", "split=holdout", *KNN_ONLY, times=3)
    theirs = surprise(JESTER, "holdout", "KNNBaseline", ITEM_BASELINE)
    agree(score_of(run), theirs.answer["rmse"], 1e-3)
    work = "item_knn, Jester, holdout"
    yield Result(work, "Surprise KNNBaseline", ours.seconds, theirs.seconds, target=10)


@benchmark
def large(scratch):
    path = scratch / "generated.csv"
    write_table(path, generate(users=160_000, items=60_000, ratings=25_000_000))
    columns = "dataset.target=rating", "dataset.user=user", "dataset.item=item"
    ours, run = timed_run(scratch, f"dataset.path={path}", *columns, "split=holdout", *KNN_ONLY)
    work = "item_knn, 25 million generated ratings, holdout"
    yield Result(f"{work}: memory", "bound", ours.megabytes, 4000, "MB", 1)
    # By default LensKit keeps every positive similarity. A cap spares it time and memory.
    theirs = peer("lenskit_knn.py", path, "holdout", 1000, environment="lenskit")
    assert score_of(run) < theirs.answer["rmse"]
    yield Result(work, "LensKit ItemKNN, 1,000 saved neighbours", ours.seconds, theirs.seconds)
