"""Lists of recommendations beside the `implicit` package and Surprise."""

import json

import numpy as np
import pandas as pd
from harness import DATA, Result, benchmark, command, peer, score_of, seconds_of, timed_run
from ratings import ITEM_BASELINE, JESTER, MOVIELENS, surprise

import foldwise
from foldwise.store.tables import write_table

COLUMNS = "dataset.user=user", "dataset.item=item"


def implicit(*arguments, times=1):
    return peer("implicit_lists.py", *arguments, environment="implicit", times=times)


def compared_ndcg(work, name, ours, theirs):
    """Lower is better in a `Result`, so the scores themselves go in its name."""
    return Result(
        f"{work}: nDCG {ours:.4f} against {theirs:.4f}", name, 1 / ours, 1 / theirs, "/ nDCG", 1
    )


def ndcgs(run):
    """Of a ratings run's lists, and of the popular ones."""
    return run.ranking.query("metric == 'ndcg'")["value"]


@benchmark
def default_lists(scratch):
    filmtrust = scratch / "filmtrust.csv"
    table = pd.read_csv(DATA / "filmtrust" / "ratings.txt", sep=" ", names=["u", "i", "rating"])
    table.drop_duplicates(["u", "i"], keep="last").to_csv(filmtrust, index=False)
    for name, path in ("movielens", MOVIELENS), ("filmtrust", filmtrust), ("jester", JESTER):
        settings = f"dataset={name}", "split=kfold", "model=bias", "output.report=false"
        _, run = timed_run(scratch, *settings)
        (ours, popular), work = ndcgs(run), f"Default lists, {name}, 5 folds"
        yield compared_ndcg(work, "the popular list", ours, popular)
        yield compared_ndcg(
            work, "implicit ALS, tuned", ours, implicit("tuned", path).answer["ndcg"]
        )


@benchmark
def default_run(scratch):
    ours, run = timed_run(scratch, "dataset=movielens", "split=kfold", times=3)
    theirs = surprise(MOVIELENS, "kfold", "KNNBaseline", ITEM_BASELINE)
    assert score_of(run) < theirs.answer["rmse"] and ndcgs(run).iloc[0] > 0.30
    work = "The default model on MovieLens, 5 folds, with lists and report"
    yield Result(work, "Surprise KNNBaseline", ours.seconds, theirs.seconds, target=5)


@benchmark
def many_clicks(scratch):
    """The peer is given the settings that foldwise has to search for."""
    path, saved = scratch / "clicks.csv", scratch / "model.npz"
    write_table(path, generated_clicks(users=100_000, items=20_000, clicks=10_000_000))
    settings = f"dataset.path={path}", *COLUMNS, "split=holdout", "output.report=false"
    ours, run = timed_run(scratch, *settings, "model=implicit_als", times=2)
    chosen = json.loads((run.path / "model" / "model.json").read_text())["ranker"]["model"]
    options = {
        "factors": 64,
        "regularization": chosen["penalty"],
        "alpha": 1 + chosen["confidence"],
    }
    theirs = implicit("fit", path, json.dumps(options), saved)
    work = "implicit_als, 10 million clicks, holdout"
    yield Result(work, "implicit ALS", ours.seconds, theirs.seconds)
    yield compared_ndcg(work, "implicit ALS", score_of(run, "ndcg"), theirs.answer["ndcg"])

    ours = command("recommend", run.path, "--all", "-o", scratch / "ours.csv", times=3)
    theirs = implicit("all", saved, scratch / "theirs.csv", times=2)
    assert len(pd.read_csv(scratch / "ours.csv")) == len(pd.read_csv(scratch / "theirs.csv"))
    loaded = foldwise.load(run.path)
    seconds = min(seconds_of(loaded.recommend_all)[0] for _ in range(2))
    work = "Lists for 100,000 users among 20,000 items"
    yield Result(work, "implicit recommend", ours.seconds, theirs.seconds)
    yield Result(f"{work}, model loaded", "implicit recommend", seconds, theirs.answer["seconds"])
    yield Result(f"{work}: memory", "bound", ours.megabytes, 4000, "MB", 1)


@benchmark
def sparse_catalogue(scratch):
    random, path = np.random.RandomState(0), scratch / "sparse.csv"
    table = {"user": random.randint(1000, size=30_000), "item": np.arange(30_000) // 2}
    write_table(path, table | {"rating": random.randint(1, 6, 30_000)})
    settings = f"dataset.path={path}", *COLUMNS, "dataset.target=rating", "output.report=false"
    whole, rest = (
        timed_run(scratch, *settings, f"ranking={kind}", times=2)[0].seconds
        for kind in ("top_n", "none")
    )
    work = "Lists among 15,000 items of two ratings each"
    yield Result(work, "the rest of the run", whole - rest, rest, target=1)


def generated_clicks(users, items, clicks, tastes=60):
    """Activity and popularity have long tails, and each user favours three kinds of item."""
    random = np.random.RandomState(0)
    activity = random.lognormal(0, 0.9, users)
    user = np.repeat(
        np.arange(users), random.multinomial(clicks * 5 // 4, activity / activity.sum())
    )
    popularity = random.permutation((np.arange(items) + 50.0) ** -0.9)
    wanted = random.randint(tastes, size=(users, 3))[user, random.randint(3, size=len(user))]
    kinds, item = random.randint(tastes, size=items), np.empty_like(user)
    for kind in range(tastes):
        odds = popularity * np.where(kinds == kind, 100, 1)
        item[wanted == kind] = random.choice(items, np.sum(wanted == kind), p=odds / odds.sum())
    pairs = random.permutation(np.unique(user * items + item))[:clicks]
    return {"user": pairs // items, "item": pairs % items}
