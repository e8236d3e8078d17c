import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from foldwise.core.context import Context
from foldwise.data.generated.ratings import generate
from foldwise.ratings.kernels.factors import products, refit_vectors
from foldwise.ratings.models.als import Als
from foldwise.ratings.models.bias import Bias
from foldwise.ratings.models.inner_search import learn_weights
from tests.ratings.twins import bias, every_pair, random_ratings, training_of


def test_enough_steps_solve_each_ridge_regression():
    dense, random = random_ratings(0), np.random.default_rng(0)
    dense[2] = np.nan
    lines, free = training_of(dense).matrix.by_user, np.array([True, False, True, True, False])
    inputs, (priors, start) = random.normal(size=(12, 5)), random.normal(size=(2, 14, 5))
    vectors = start.copy()
    refit_vectors(lines, inputs, free.astype(float), 0.7, 5, priors, vectors, np.zeros((3, 5)))
    assert np.array_equal(vectors[:, ~free], start[:, ~free])
    for user, vector in enumerate(vectors):
        items, values = lines.row(user)
        X, y = inputs[items][:, free], values - inputs[items][:, ~free] @ vector[~free]
        exact = np.linalg.solve(X.T @ X + 0.7 * np.eye(3), X.T @ y + 0.7 * priors[user, free])
        assert_allclose(vector[free], exact, atol=1e-10)


def test_products_are_entries_of_the_matrix_product():
    left, right = np.random.default_rng(0).normal(size=(2, 6, 9))
    users, items = (index.astype(np.int32) for index in every_pair(np.empty((6, 6))))
    products(left, right, users, items, found := np.empty(36))
    assert_allclose(found, (left @ right.T).ravel())


def test_offsets_follow_the_formula():
    dense = random_ratings(4)
    dense[0] = np.nan
    for model in Bias(), Bias(user_penalty=0, item_penalty=0, offset_sweeps=2):
        found = model.fit(training_of(dense), Context()).estimate(*every_pair(dense)).values
        assert_allclose(found, bias(dense, model).ravel(), atol=1e-12)


def test_offsets_converge_to_the_ridge_solution():
    dense = random_ratings(5)
    users, items = np.nonzero(np.isfinite(dense))
    X = np.hstack([np.eye(14)[users], np.eye(11)[items]])
    y = dense[users, items] - np.nanmean(dense)
    exact = np.linalg.solve(X.T @ X + np.diag([2] * 14 + [3] * 11), X.T @ y)
    model = Bias(user_penalty=2, item_penalty=3, offset_sweeps=200)
    offsets = model.fit(training_of(dense), Context())
    assert_allclose([*offsets.users[:-1], *offsets.items[:-1]], exact, atol=1e-10)


def test_als_fills_in_a_low_rank_matrix():
    random = np.random.default_rng(0)
    whole = random.normal(size=(60, 2)) @ random.normal(size=(2, 40)) + random.normal(size=40)
    hidden = random.random(whole.shape) < 0.4
    model = Als(factors=6, penalty=0.3, sweeps=60)
    fit = model.fit(training_of(np.where(hidden, np.nan, whole)), Context())
    errors = fit.estimate(*np.nonzero(hidden), 1).values - whole[hidden]
    assert errors.std() < 0.1 * whole.std()


def test_traits_tell_taste_from_what_was_rated():
    """Two camps rate mostly their own half of the items, and like only that half."""
    random = np.random.default_rng(0)
    own = (np.arange(400)[:, None] + np.arange(40)) % 2 == 0
    whole = own + random.normal(0, 1, own.shape)
    hidden = random.random(own.shape) > np.where(own, 0.3, 0.06)
    training = training_of(np.where(hidden, np.nan, whole))
    plain, informed = (
        (Als(traits=on).fit(training, Context()).estimate(*np.nonzero(hidden), 1).values)
        - own[hidden]
        for on in (False, True)
    )
    assert np.mean(informed**2) < 0.6 * np.mean(plain**2)


def test_blend_weights_are_those_that_made_the_ratings():
    estimates = np.random.default_rng(0).normal(size=(500, 3))
    assert_allclose(
        learn_weights(estimates, estimates @ [-0.2, 0.5, 0.7]), [-0.2, 0.5, 0.7], atol=0.02
    )
    assert learn_weights(np.ones((4, 3)), np.ones(4)) == pytest.approx([1, 0, 0])


def test_members_that_add_only_noise_get_almost_no_weight():
    draws = np.random.default_rng(0).normal(size=(200, 100, 4))
    weights = np.array([learn_weights(d[:, 1:] * [0, 1, 1], d[:, 0]) for d in draws])
    assert np.mean(weights[:, 0] == 1) > 0.5


@pytest.mark.parametrize("model", ["als", "blend"])
def test_the_defaults_find_clear_factors_in_small_data(model, run_on):
    random = np.random.default_rng(0)
    whole = random.normal(size=(120, 3)) @ random.normal(size=(3, 70)) * 0.6
    users, items = np.nonzero(random.random(whole.shape) < 0.35)
    values = whole[users, items] + random.normal(0, 0.4, len(users))
    frame = pd.DataFrame({"user": users, "item": items, "rating": values})
    scores = run_on(frame, f"model={model}", "ranking=none").metrics.query("metric == 'rmse'")
    assert scores["value"].iloc[0] < 0.65 * scores["value"].iloc[1]


@pytest.mark.parametrize("model", ["als", "blend"])
def test_the_defaults_keep_to_the_baseline_where_offsets_are_all_there_is(model, ratings, run_on):
    noise = np.random.default_rng(0).normal(size=len(ratings))
    frame = ratings.assign(rating=ratings["item"] % 3 / 2 + noise).drop(columns="timestamp")
    scores = run_on(frame, f"model={model}", "ranking=none").metrics.query("metric == 'rmse'")
    assert scores["value"].iloc[0] < 1.01 * scores["value"].iloc[1]


def test_a_split_by_user_still_teaches_the_saved_blend_about_known_users(run_on):
    frame = generate(users=150, items=60, ratings=5000)
    done = run_on(frame, "split=group", "split.column=user", "split.folds=2", "ranking=none")
    assert done.blend.set_index("member")["weight"]["bias"] < 0.5
