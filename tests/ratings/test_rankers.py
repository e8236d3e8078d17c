"""The rankers against their published formulas, and what holds for every one of them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from foldwise.core.context import Context
from foldwise.ratings.inputs.matrix import RatingCounts, SparseRows
from foldwise.ratings.kernels.top_items import best_items
from foldwise.ratings.models.inner_search import Attempt, line_search
from foldwise.ratings.rankers import implicit_als
from foldwise.ratings.rankers.auto_ranker import AutoRanker
from foldwise.ratings.rankers.ease import Ease
from foldwise.ratings.rankers.implicit_als import ImplicitAls
from foldwise.targets.lists import Lists
from tests.ratings.twins import every_pair, training_of


def clicks(users, items, seed=0):
    random = np.random.default_rng(seed)
    return (random.random((users, items)) < 0.6) * random.integers(1, 4, (users, items))


def fit(model, counts):
    training = training_of(np.where(counts > 0, counts, np.nan))
    training = replace(training, ratings=replace(training.ratings, are_clicks=True))
    return model.fit(training, Lists(), Context())


def all_scores(fitted, counts):
    return fitted.scores(*every_pair(counts)).reshape(counts.shape)


@pytest.mark.parametrize("shape", [(40, 12), (25, 40)], ids=["items' side", "users' side"])
@pytest.mark.parametrize("damping", [0, 0.5])
def test_ease_regresses_each_item_on_the_others(shape, damping):
    counts = clicks(*shape)
    X, roots = np.log2(1 + counts), (counts > 0).sum(axis=1) ** (-damping / 2)
    Z, expected = X * (roots / roots.mean())[:, None], np.zeros(shape)
    for item in range(shape[1]):
        others = np.delete(Z, item, axis=1)
        weights = np.linalg.solve(
            others.T @ others + 7 * np.eye(shape[1] - 1), others.T @ Z[:, item]
        )
        expected[:, item] = np.delete(X, item, axis=1) @ weights
    fitted = fit(Ease(penalty=7, damping=damping, popularity=0), counts)
    assert_allclose(all_scores(fitted, counts), expected, atol=1e-10)


def test_implicit_als_reaches_the_scores_of_exact_alternating_solves():
    counts = clicks(30, 20)
    confidence, chosen = 1 + 2 * np.log2(1 + counts), counts > 0

    def solved(others, weights, wanted):
        return np.array([
            np.linalg.solve(others.T @ (w[:, None] * others) + 3 * np.eye(2), others.T @ (w * p))
            for w, p in zip(weights, wanted, strict=True)
        ])  # fmt: skip

    items = np.random.default_rng(1).normal(size=(20, 2))
    for _ in range(300):
        items = solved(solved(items, confidence, chosen), confidence.T, chosen.T)
    fitted = fit(ImplicitAls(factors=2, penalty=3, confidence=2, sweeps=300, popularity=0), counts)
    assert_allclose(
        all_scores(fitted, counts), solved(items, confidence, chosen) @ items.T, atol=1e-3
    )


@pytest.mark.parametrize("model", [Ease(popularity=2), Ease(max_size=9), ImplicitAls(popularity=2)])
@pytest.mark.parametrize("shape", [(40, 12), (12, 40)])
def test_summands_add_up_to_the_score(model, shape):
    counts = clicks(*shape)
    fitted = fit(model, counts)
    sums = [sum(one.amount for one in fitted.summands(3, item)) for item in range(shape[1])]
    assert_allclose(sums, all_scores(fitted, counts)[3], atol=1e-4)


@given(st.integers(0, 999), st.integers(1, 12), st.sampled_from([0, 5, 130, 200]))
def test_the_best_items_are_those_of_a_full_sort(seed, n, width):
    random = np.random.default_rng(seed)
    scores, seen = random.integers(-3, 4, (4, width)).astype(float), random.random((4, 200)) < 0.5
    seen[0, 5:] = True
    priors, factors = np.sort(random.integers(0, 3, 200))[::-1] * 1.0, np.array([1.0, 0, 1, 2])
    items, rows = random.permutation(200), SparseRows.of(sparse.csr_array(seen))
    found, _ = best_items(scores, priors, factors, items, rows, n)
    values = np.pad(scores, [(0, 0), (0, 200 - width)]) + np.outer(factors, priors)
    for user, listed in enumerate(found):
        ordered = items[np.argsort(-values[user], kind="stable")]
        assert listed[listed >= 0].tolist() == ordered[~seen[user, ordered]][:n].tolist()


@pytest.mark.parametrize("popularity", [0, 3])
def test_skipping_short_vectors_changes_no_list(popularity, monkeypatch):
    counts = np.random.default_rng(0).random((300, 400)) < 3 / (np.arange(400) + 5)
    fitted = fit(ImplicitAls(factors=4, penalty=3, confidence=1, popularity=popularity), counts * 1)
    users, widths, scores = np.arange(40), [], implicit_als._Factors.scores
    arguments = users, fitted.feedback.matrix.seen_by(users), 3, 1, 1
    whole = fitted.lists(*arguments)
    monkeypatch.setattr(implicit_als, "_LEADING_ITEMS", 32)
    monkeypatch.setattr(
        implicit_als._Factors, "scores", lambda *a: widths.append(scores(*a)) or widths[-1]
    )
    assert np.array_equal(fitted.lists(*arguments), whole)
    assert widths[0].shape[1] < 200


@pytest.mark.parametrize(
    ("users", "items", "each", "name"),
    [
        (700, 50_000, 6, "ease"),
        (500_000, 3000, 1000, "ease"),
        (100_000, 20_000, 500, "implicit_als"),
        (4000, 4000, 6, "implicit_als"),
    ],
)
def test_the_shape_of_the_data_chooses_the_ranker(users, items, each, name):
    counts = RatingCounts(np.full(users, items * each // users), np.full(items, each))
    assert AutoRanker().for_shape(counts).name == name


@pytest.mark.parametrize("best", [0.02, 0.8, 1.3, 150])
def test_the_line_search_finds_the_minimum_of_a_parabola(best):
    def attempt(value, start):
        return np.log(value / best) ** 2, None

    found = line_search(attempt, Attempt(1.0, *attempt(1.0, None)), 3)
    assert found.value == pytest.approx(best, rel=0.01)
