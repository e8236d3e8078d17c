"""A table of users and items with no rating, from the file to the lists."""

import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import ndcg_score

import foldwise
from foldwise.ratings.rankers.base import Ranker

NAMED = ["dataset.user=user", "dataset.item=item"]


@pytest.fixture(scope="module")
def clicks():
    """Each user mostly clicks the items whose number leaves the same remainder as theirs."""
    random = np.random.default_rng(0)
    own = np.arange(120)[:, None] % 4 == np.arange(60) % 4
    users, items = np.nonzero(random.random(own.shape) < np.where(own, 0.6, 0.03))
    frame = pd.DataFrame({"user": users, "item": items})
    return frame.assign(timestamp=random.permutation(len(frame)))


@pytest.fixture(scope="module")
def run_on(run_on):
    return partial(run_on, columns=NAMED)


@pytest.fixture(scope="module", params=sorted(Ranker.options()))
def settings(request):
    return f"model={request.param}", "split=holdout"


@pytest.fixture(scope="module")
def done(settings, clicks, run_on):
    return run_on(clicks, *settings, "jobs=2")


def scores(run, column="value"):
    return run.metrics.set_index(["predictor", "metric"])[column]


def test_it_is_far_above_the_popular_list(done):
    assert scores(done)["model", "ndcg"] > 2.5 * scores(done)["baseline", "ndcg"]
    assert done.findings.empty and done.manifest["task"] == "clicks"


@pytest.mark.parametrize("split", ["holdout", "none"])
def test_nothing_that_is_shown_speaks_of_ratings(clicks, split, cli):
    clicks.to_csv("log.csv", index=False)
    shown = [cli("run", "dataset.path=log.csv", *NAMED, f"split={split}", "output.dir=out")]
    shown += [cli("recommend", "out", "--user", user, "-n", 99) for user in (3, "stranger")]
    shown += [cli("similar", "out", "--item", item) for item in (3, "nothing")]
    page = Path("out/report.html").read_text(encoding="utf-8")
    page = page[page.index("<body>") : page.index('id="section-provenance"')]
    text = " ".join([page, *(one.out + one.err for one in shown)])
    assert not re.findall(r"(?<![a-z])rat(?:ing|ed|er).{0,20}", text, re.IGNORECASE)
    assert "training rows, so it flatters" not in page


def test_a_fold_in_which_nothing_is_liked_has_no_lists_to_score(clicks, run_on):
    rated = clicks.assign(stars=clicks["timestamp"] % 5)
    done = run_on(rated, "dataset.target=stars", "ranking.threshold=9", "ranking.by=implicit_als")
    assert "no test rating reaches" in " ".join(done.summary["text"])


def test_threads_change_nothing(done, settings, clicks, run_on):
    assert run_on(clicks, *settings, "jobs=1").manifest["tables"] == done.manifest["tables"]


def test_the_scores_and_their_errors_are_means_over_users(done, clicks):
    test = clicks.loc[done.predictions["row"] - 1]
    users, train = np.unique(test["user"]), clicks.drop(test.index)
    pairs = pd.MultiIndex.from_product([users, range(60)], names=["user", "item"])
    seen, liked = (pairs.isin(t[["user", "item"]].apply(tuple, axis=1)) for t in (train, test))
    found = np.where(seen, -9, done.predict(pairs.to_frame(False))["predicted"]).reshape(-1, 60)
    liked, top = liked.reshape(-1, 60), np.argsort(-found)[:, :10]
    hits = np.take_along_axis(liked, top, 1).sum(axis=1)
    ndcg = np.array([ndcg_score([a], [b], k=10) for a, b in zip(liked, found, strict=True)])
    expected = ndcg.mean(), hits.mean() / 10, (hits / liked.sum(axis=1)).mean()
    assert_allclose(scores(done)["model"], [*expected, len(np.unique(top)) / 60])
    std_error = ndcg.std(ddof=1) / np.sqrt(len(users))
    assert scores(done, "std_error")["model", "ndcg"] == pytest.approx(std_error)


def test_every_users_list_is_their_own_and_leaves_out_what_they_have(done, clicks, tmp_path):
    moved = foldwise.load(shutil.copytree(done.path, tmp_path / "moved"))
    lists = moved.recommend_all(5)
    assert len(lists) == 5 * 120
    assert lists[["user", "item"]].astype(int).merge(clicks).empty
    for user in "0", "77":
        assert (
            lists[lists["user"] == user]["item"].tolist()
            == done.recommend(user, 5)["item"].tolist()
        )


def test_a_newcomer_gets_the_items_that_go_with_theirs(done):
    found = done.recommend(liked=[1, 5, "9"], n=8)
    assert set(found["item"].astype(int)) <= set(range(13, 60, 4))
    assert found["reason"].str.fullmatch("like item [159], which the user chose").all()


def test_a_reason_is_the_largest_part_of_the_explanation(done, clicks):
    for row in done.recommend(6, 3).itertuples():
        parts = done.explain(6, row.item)
        assert row.reason == f"like item {parts['item'].dropna().iloc[0]}, which the user chose"
        score = done.predict(pd.DataFrame({"user": [6], "item": [row.item]}))["predicted"][0]
        assert parts["contribution"].sum() == pytest.approx(score, abs=1e-4)


def test_popularity_is_the_reason_where_it_is_the_cause(clicks, run_on):
    found = run_on(clicks, "model.popularity=1000", "split=none").recommend(6, 3)
    assert found["reason"].str.startswith("popular").all()


def test_an_item_that_everyone_chooses_is_not_said_to_be_like_another(settings, clicks, run_on):
    hit = pd.DataFrame({"user": range(1, 120), "item": 60})
    done = run_on(pd.concat([clicks, hit]), settings[0], "model.popularity=0", "split=none")
    reasons = done.recommend(0).set_index("item")["reason"]
    assert reasons["60"] == "popular: chosen by 119 users"
    assert reasons.drop("60").iloc[0].startswith("like item")


def test_similar_items_share_their_users(done):
    assert (done.similar(3, 5)["item"].astype(int) % 4 == 3).all()


def test_repeats_are_counts_and_stay_on_one_side(clicks, run_on):
    counted = clicks.assign(count=1 + clicks.index % 3)
    repeated = counted.loc[counted.index.repeat(counted["count"])]
    by_count, by_repeat = (
        run_on(*given, "model=ease", "model.penalty=9", "model.popularity=0", "split=none")
        for given in ((counted, "dataset.weight=count"), (repeated,))
    )
    assert_allclose(by_count.predict(clicks)["predicted"], by_repeat.predict(clicks)["predicted"])
    tested = run_on(repeated, "split=kfold").predictions.query("relevant > 0")
    assert len(tested) == len(clicks) and not tested.duplicated(["user", "item"]).any()


def test_later_repeats_do_not_reach_back_across_a_cutoff(clicks, run_on):
    later = clicks.nsmallest(200, "timestamp").assign(timestamp=9999)
    plain, repeated = (
        run_on(frame, "split=cutoff", "split.at=1000")
        for frame in (clicks, pd.concat([clicks, later]))
    )
    ranks = plain.predictions["rank"].tolist()
    assert repeated.predictions["rank"].tolist()[: len(ranks)] == ranks
    assert_allclose(scores(plain), scores(repeated))


def test_searches_and_leaderboards_prefer_a_higher_ndcg(clicks, run_on):
    fixed = "model=ease", "model.penalty=10", "split=holdout"
    trials = run_on(clicks, *fixed, "search=grid", "search.space.model.popularity=[1000,0]").trials
    assert trials["chosen"].tolist() == [False, True]
    board = run_on(clicks, *fixed, "model.popularity=1000,0,0.001", sweep=True).leaderboard
    assert board["ndcg"].is_monotonic_decreasing
    assert board["tied_with_best"].tolist() == [True, True, False]


def test_a_ranker_as_the_model_of_ratings_scores_what_was_liked(ratings, run_on):
    done = run_on(ratings, "dataset.target=rating", "model=ease", "ranking.threshold=4")
    rows = done.predictions
    assert (rows["relevant"] > 0).equals(rows["actual"] >= 4)
    assert done.predict(ratings[:3])["predicted"].notna().all()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model=als", "Choose from: auto_ranker, ease, implicit_als"),
        ("ranking=none", "nothing to score"),
        ("ranking.by=rating", "orders the lists itself"),
        ("output.rank_by=rmse", "Choose from: ndcg"),
    ],
)
def test_settings_for_ratings_are_refused(setting, message, clicks, run_on):
    with pytest.raises(foldwise.InputError, match=message):
        run_on(clicks, setting)


@pytest.mark.parametrize(
    "rows",
    [[(n, n) for n in range(12)], [(1, n) for n in range(12)], [(n, 1) for n in range(4)]],
    ids=["no overlap", "one user", "one item"],
)
def test_data_with_nothing_to_learn_still_runs(settings, rows, run_on):
    done = run_on(pd.DataFrame(rows, columns=["user", "item"]), *settings)
    assert not scores(done)["model", "ndcg"] > scores(done)["baseline", "ndcg"]


def test_init_writes_an_experiment_whose_report_speaks_of_lists(clicks, cli):
    clicks.assign(plays=1 + clicks.index % 7).to_csv("plays.csv", index=False)
    assert "weight: plays" in cli("init", "plays.csv").out
    assert cli("run", "plays.yaml", "output.dir=run").status == 0
    assert "most popular items" in (foldwise.load("run").path / "report.html").read_text("utf-8")
    assert cli("recommend", "run", "--all").status == 2
    assert cli("recommend", "run", "--all", "-o", "all.csv").status == 0
    assert list(pd.read_csv("all.csv"))[:3] == ["user", "rank", "item"]
    assert "item 1, item 5" in cli("recommend", "run", "--liked", 1, 5).out
