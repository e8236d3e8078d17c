from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from foldwise.core.context import Context
from foldwise.ratings.kernels.neighbours import _entries_among, _largest
from foldwise.ratings.models.base import OWN
from foldwise.ratings.models.item_knn import FittedKnn, ItemKnn
from foldwise.ratings.models.user_knn import UserKnn
from tests.ratings.twins import every_pair, neighbour_estimates, random_ratings, training_of

TEXTBOOK = ItemKnn(similarity="pearson", baseline="none", shrinkage=0, k=5)
_ = np.nan


def pearson(x, y):
    return TEXTBOOK.fit(training_of(np.array([x, y], float).T), Context()).similarities(0)[0][1]


def check_against_the_formula(model, dense):
    values, sources = model.fit(training_of(dense), Context()).estimate(*every_pair(dense), 1)
    expected, found = neighbour_estimates(dense, model)
    assert_array_equal(sources == OWN, found.ravel())
    assert_allclose(values, expected.ravel(), atol=1e-9)


def test_pearson_of_worked_examples():
    x = [_, 4, _, 5, _, 5, 2]
    assert pearson(x, [4, 3, _, 4, _, 5, 1]) == pytest.approx(0.9660917831, abs=1e-10)
    assert pearson(x, [4, 5, _, 4, _, 4, 5]) == pytest.approx(-0.8164965809, abs=1e-10)


@pytest.mark.parametrize("y", [[1, _, _, 2], [3, 3, 3, 1], [0.1, 0.1, 0.1, 1], [_, _, _, 1]])
def test_pearson_is_zero_without_two_co_raters_or_variance(y):
    assert pearson([1, 2, 4, _], y) == 0


@pytest.mark.parametrize("kind", [ItemKnn, UserKnn])
@pytest.mark.parametrize("baseline", ["none", "mean", "bias"])
@pytest.mark.parametrize(
    "similarity", ["pearson", "pearson_overall", "cosine", "adjusted_cosine", "pearson_baseline"]
)
def test_estimates_follow_the_formula(kind, similarity, baseline):
    dense = random_ratings(1)
    dense[3], dense[:, 4], dense[5, 6] = np.nan, np.nan, 0
    model = kind(similarity=similarity, baseline=baseline, k=3, shrinkage=7, min_support=3)
    check_against_the_formula(model, dense)


@given(st.integers(0, 999), st.integers(1, 12), st.sampled_from([0.2, 0.5, 1]))
def test_ties_zeros_and_negative_ratings_follow_the_formula(seed, k, density):
    dense = random_ratings(seed, 7, 12, density, whole=True)
    check_against_the_formula(replace(TEXTBOOK, k=k), dense)


def test_a_wide_sparse_catalogue_follows_the_formula():
    """Here the sums are cleared by retracing, and similarities are found pair by pair."""
    dense = np.full((6, 90), np.nan)
    dense[:, ::18] = random_ratings(2, 6, 5, 0.7)
    check_against_the_formula(TEXTBOOK, dense)


@pytest.mark.parametrize("similarity", ["pearson", "pearson_baseline"])
def test_stepping_around_a_user_who_rated_nearly_everything_changes_no_estimate(similarity):
    dense = random_ratings(4, 60, 900, 0.008)
    dense[:5, [2, 40, 41]], dense[7, 40] = np.arange(15).reshape(5, 3), 1
    dense[0, :30] = np.nan
    dense[0, 30:] = np.random.default_rng(0).normal(size=870)
    fitted = ItemKnn(similarity=similarity, min_support=1, shrinkage=0).fit(
        training_of(dense), Context()
    )
    for user in 0, 7:
        values, sources = fitted.estimate(np.full(900, user), np.arange(900))
        sums = [sum(one.amount for one in fitted.summands(user, item)) for item in range(900)]
        assert_allclose(values, sums, atol=1e-12)
        assert (sources[:30] == OWN).any()


@given(
    st.lists(st.sampled_from([1e-9, 0.25, 1.0]) | st.floats(1e-12, 1), min_size=1, max_size=80),
    st.integers(1, 90),
)
def test_the_largest_weights_are_those_of_a_stable_sort(weights, depth):
    weights, (ends, order) = np.array(weights, float), np.zeros((2, 82), np.uint32)
    used = _largest(weights, depth, ends, order)
    assert_array_equal(order[:used], np.argsort(-weights, kind="stable")[:depth])


@given(st.sets(st.integers(0, 99), min_size=1), st.lists(st.integers(0, 99), unique=True))
def test_the_entries_among_some_items_keep_the_rows_order(rated, wanted):
    rated, items, kept = np.array(sorted(rated)), np.zeros(100, int), np.zeros(100)
    count = _entries_among(rated, rated / 2, np.array(wanted, int), items, kept)
    assert_array_equal(items[:count], np.intersect1d(rated, wanted))
    assert_array_equal(kept[:count], items[:count] / 2)


def test_values_of_k_share_one_list_without_changing_a_digit(monkeypatch):
    dense = random_ratings(3, 30, 25)
    models, pairs = [ItemKnn(k=k) for k in (1, 2, 7, 24, 10**30)], every_pair(dense)
    alone = [model.fit(training_of(dense), Context()).estimate(*pairs, 1) for model in models]
    calls, original = [], FittedKnn._running_means
    monkeypatch.setattr(FittedKnn, "_running_means", lambda *a: calls.append(a) or original(*a))
    training = training_of(dense, reused=True)
    for model, expected in zip(models, alone, strict=True):
        assert_array_equal(model.fit(training, Context()).estimate(*pairs, 2), expected)
    assert len(calls) == 1


def test_a_sweep_over_k_equals_single_runs(ratings, run_on):
    sweep = run_on(ratings, "model=item_knn", "model.k=2,4,8", "ranking=none", "jobs=1", sweep=True)
    alone = run_on(ratings, "model=item_knn", "model.k=8", "ranking=none")
    assert sweep.run(2).predictions.equals(alone.predictions)


def test_the_lower_id_wins_a_tie_whatever_the_order_of_rows(run_on):
    rows = [(user, item, user) for user in (1, 2) for item in (9, 10, 77)]
    frame = pd.DataFrame([*rows, (3, 10, 2), (3, 9, 1)], columns=["user", "item", "rating"])
    settings = "model.similarity=pearson", "model.shrinkage=0", "model.k=1", "split=none"
    for data in frame, frame[::-1]:
        assert run_on(data, "model=item_knn", *settings).explain(3, 77)[
            "item"
        ].dropna().tolist() == ["9"]
