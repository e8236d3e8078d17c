import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import ndcg_score

from runner.ratings import lists


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 60))
def test_top_items_are_those_of_a_full_sort(seed, n, at_once):
    random = np.random.default_rng(seed)
    scores, rated = random.integers(0, 4, (5, 12)).astype(float), random.random((5, 12)) < 0.4
    candidates = random.permutation(12)[:9]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lists, "_PAIRS_AT_ONCE", at_once)
        found = lists.top_items(
            lambda u, i: scores[u, i], np.arange(5), sparse.csr_array(rated), candidates, n
        )
    for user, items in enumerate(found):
        unrated = [item for item in candidates if not rated[user, item]]
        assert items[items >= 0].tolist() == sorted(unrated, key=lambda i: -scores[user, i])[:n]


def test_ndcg_is_scikit_learns():
    random = np.random.default_rng(0)
    scores, liked = random.random((20, 15)), random.random((20, 15)) < 0.3
    liked[:, 0] = True
    found = lists.list_scores(np.argsort(-scores)[:, :4], sparse.csr_array(liked), 4, 15)
    assert found[2] == pytest.approx(ndcg_score(liked, scores, k=4))


def test_a_short_list_loses_precision():
    liked = sparse.csr_array(np.array([[1, 0, 1, 1]]))
    found = lists.list_scores(np.array([[2, -1]]), liked, 2, 4)
    assert_allclose(found, [1 / 2, 1 / 3, 1 / (1 + 1 / np.log2(3)), 1 / 4])


def test_a_runs_ranking_follows_the_documented_protocol(ratings, run_on):
    settings = "ranking.n=3", "ranking.min_ratings=10", "ranking.threshold=4"
    done = run_on(ratings, "split=holdout", *settings)
    test = ratings.loc[done.predictions["row"] - 1]
    train = ratings.drop(test.index)
    counts = train["item"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    liked = test[test["rating"] >= 4].groupby("user")["item"].agg(set)
    pairs = pd.MultiIndex.from_product([liked.index, counts.index], names=["user", "item"])
    pairs = pairs[~pairs.isin(pd.MultiIndex.from_frame(train[["user", "item"]]))].to_frame(False)
    scored = done.predict(pairs[pairs["item"].map(counts) >= 10])
    by_model = scored.sort_values("predicted", ascending=False, kind="stable")
    found = done.ranking.set_index(["predictor", "metric"])["value"]
    for predictor, ordered in ("model", by_model), ("popular", pairs):
        top = ordered.groupby("user").head(3)
        hits = top.groupby("user")["item"].agg(set).combine(liked, lambda a, b: len(a & b))
        assert found[predictor, "precision"] == pytest.approx(hits.mean() / 3)
        assert found[predictor, "recall"] == pytest.approx((hits / liked.map(len)).mean())
        assert found[predictor, "coverage"] == pytest.approx(top["item"].nunique() / len(counts))


def test_ranking_can_be_switched_off_and_says_when_nothing_is_a_hit(ratings, run_on):
    assert "ranking" not in run_on(ratings, "ranking=none").table_names
    summary = run_on(ratings, "ranking.threshold=9").summary.set_index("label")["text"]
    assert "ranking.threshold" in summary["Ranking"]
