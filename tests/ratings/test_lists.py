import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from foldwise.core.errors import InputError
from foldwise.ratings.lists import rating_order
from foldwise.ratings.lists.ranking import TopN


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 60))
def test_top_items_are_those_of_a_full_sort(seed, n, at_once):
    random = np.random.default_rng(seed)
    scores, rated = random.integers(0, 4, (5, 12)).astype(float), random.random((5, 12)) < 0.4
    candidates = random.permutation(12)[:9]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rating_order, "_PAIRS_AT_ONCE", at_once)
        found = rating_order.top_items(
            lambda u, i: scores[u, i], np.arange(5), sparse.csr_array(rated), candidates, n
        )
    for user, items in enumerate(found):
        unrated = [item for item in candidates if not rated[user, item]]
        assert items[items >= 0].tolist() == sorted(unrated, key=lambda i: -scores[user, i])[:n]


def test_a_runs_ranking_follows_the_documented_protocol(ratings, run_on):
    settings = "ranking.n=3", "ranking.min_ratings=10", "ranking.threshold=4", "ranking.by=rating"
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


def test_a_ranker_orders_the_lists_and_losing_to_popularity_is_a_finding(ratings, run_on):
    ranked, by_rating = (run_on(ratings, f"ranking.by={by}") for by in ("auto", "rating"))
    ndcg = [run.ranking.query("metric == 'ndcg'")["value"].tolist() for run in (ranked, by_rating)]
    assert ndcg[0][0] > ndcg[0][1] == ndcg[1][1] > ndcg[1][0]
    assert "loses_to_popular" in set(by_rating.findings["kind"]) - set(ranked.findings["kind"])
    assert ranked.predictions.equals(by_rating.predictions)
    listed = ranked.recommend(5).assign(user=5)
    assert listed["predicted"].equals(ranked.predict(listed[["user", "item"]])["predicted"])


def test_a_run_without_lists_fits_its_ranker_when_it_is_asked(ratings, run_on):
    later, stored = (run_on(ratings, f"ranking={kind}", "split=none") for kind in ("none", "top_n"))
    assert later.recommend(5).equals(stored.recommend(5))


@pytest.mark.parametrize("model", ["item_knn", "blend"])
def test_neighbours_are_a_reason_only_if_together_they_raised_the_item(model, ratings, run_on):
    done, named = run_on(ratings, f"model={model}", "ranking.by=rating", "split=none"), []
    for row in done.recommend(5, 99, min_ratings=1).itertuples():
        parts = done.explain(5, row.item).query("part == 'neighbour'")
        named.append(row.reason.startswith("like"))
        if named[-1]:
            assert parts["contribution"].sum() > 0
            assert f"item {parts['item'][parts['contribution'].idxmax()]}," in row.reason
    assert not all(named) and (any(named) or model == "blend")


def test_an_unknown_ranker_is_refused_with_the_nearest_name():
    with pytest.raises(InputError, match=r"ranking.by=eas is not a ranker. Did you mean 'ease'"):
        TopN(by="eas").check("ranking")
