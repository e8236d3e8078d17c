"""Penalised fits of every family, held to scikit-learn and to their optimality conditions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise.core.context import Context
from foldwise.tabular.glm.path import PenalisedLikelihood
from foldwise.tabular.models.elastic_net import ElasticNet
from foldwise.tabular.models.lasso import Lasso
from foldwise.tabular.models.logistic import Logistic
from foldwise.tabular.models.ridge import Ridge
from foldwise.targets.amount import Amount
from foldwise.targets.classes import Classes
from tests.classes.examples import run, table
from tests.tabular.samples import design

TARGETS = {
    "two": Classes((0, 1)),
    "three": Classes((0, 1, 2)),
    "poisson": Amount("poisson", 1),
    "gamma": Amount("gamma", 2),
    "tweedie": Amount("tweedie", 1.5),
}


@pytest.fixture(autouse=True)
def sparse_stays_sparse(monkeypatch):
    monkeypatch.setattr("foldwise.tabular.glm.matrix._MOST_DENSE_WORK", 0)


def example(outcome, noise=3, rows=200, is_sparse=False, is_weighted=False):
    frame, random = table(outcome, rows), np.random.default_rng(1)
    y = frame["y"] if frame["y"].dtype.kind in "if" else pd.factorize(frame["y"], sort=True)[0]
    X = np.c_[
        pd.get_dummies(frame.drop(columns="y"), dtype=float), random.normal(size=(rows, noise))
    ]
    weights = random.uniform(0.5, 1.5, rows) if is_weighted else None
    return X, replace(design(X, np.asarray(y, float), weights, is_sparse), target=TARGETS[outcome])


@pytest.mark.parametrize("outcome", TARGETS)
@pytest.mark.parametrize("noise", [3, 220])
def test_ridge_is_scikit_learns(outcome, noise):
    X, given = example(outcome, noise)
    if outcome in ("two", "three"):
        peer = linear_model.LogisticRegression(C=1 / 7, tol=1e-11, solver="newton-cg")
    else:
        power = given.target.power
        peer = linear_model.TweedieRegressor(
            power=power, alpha=7 / 200, tol=1e-11, solver="newton-cholesky"
        )
    peer = make_pipeline(StandardScaler(), peer).fit(X, given.y)
    expected = getattr(peer, "predict_proba", peer.predict)(X)
    assert_allclose(Ridge(alpha=7).fit(given, Context()).predict(X), expected, rtol=1e-5)


@pytest.mark.parametrize("outcome", TARGETS)
@pytest.mark.parametrize("l1_ratio", [1, 0.4])
@pytest.mark.parametrize(("noise", "is_sparse"), [(3, False), (3, True), (220, False)])
def test_an_elastic_net_meets_its_optimality_conditions(outcome, l1_ratio, noise, is_sparse):
    X, given = example(outcome, noise, is_sparse=is_sparse, is_weighted=True)
    alpha, shares = 0.02, given.weights / given.weights.sum()
    fit = ElasticNet(alpha=alpha, l1_ratio=l1_ratio).fit(given, Context())
    estimates, outputs = fit.predict(X), len(fit.coefficients)
    if isinstance(given.target, Classes):
        scores = (np.eye(estimates.shape[1])[given.y.astype(int)] - estimates)[:, -outputs:].T
    else:
        scores = ((given.y - estimates) * estimates ** (1 - given.target.power))[None]
    spreads = np.sqrt(shares @ (X - shares @ X) ** 2)
    slopes = fit.coefficients[:, 1:] * spreads
    negative_gradients = (
        scores * shares @ (X - shares @ X) / spreads - alpha * (1 - l1_ratio) * slopes
    )
    assert_allclose(scores @ shares, 0, atol=1e-7)
    assert slopes.any()
    assert_allclose(
        negative_gradients[slopes != 0], alpha * l1_ratio * np.sign(slopes[slopes != 0]), atol=1e-6
    )
    assert np.abs(negative_gradients).max() < alpha * l1_ratio + 1e-6


@pytest.mark.parametrize("outcome", ["two", "three", "poisson"])
@pytest.mark.parametrize("noise", [3, 200])
@pytest.mark.parametrize("model", [Lasso(), Ridge()])
def test_a_path_passes_through_the_single_fits(outcome, noise, model):
    X, given = example(outcome, noise)
    problem = PenalisedLikelihood.of(given)
    alphas = np.geomspace(*model.family_range(problem), 30)
    path = np.concatenate(list(model.family_path(given, alphas, 7)))
    for alpha, coefficients in zip(alphas[::7], path[::7], strict=True):
        single = replace(model, alpha=alpha).fit(given, Context())
        along = replace(single, coefficients=coefficients)
        assert_allclose(along.predict(X), single.predict(X), rtol=5e-3, atol=2e-3)
    if isinstance(model, Lasso):
        assert np.abs(path[0, :, 1:]).max() < 1e-9 < np.abs(path[1, :, 1:]).max()


def test_auto_chooses_by_the_log_loss_of_stratified_inner_folds():
    frame = table("three").drop(columns="kind")
    result = run(frame, "model=ridge", "model.alphas=[1,30,900]", "split=none")
    folds, expected = StratifiedKFold(shuffle=True, random_state=0), []
    for alpha in 900, 30, 1:
        peer = make_pipeline(
            StandardScaler(), linear_model.LogisticRegression(C=1 / alpha, tol=1e-9)
        )
        held_out = cross_val_predict(
            peer, frame[["a", "b"]], frame["y"], cv=folds, method="predict_proba"
        )
        expected.append(log_loss(frame["y"], held_out))
    assert_allclose(result.penalty_path["log_loss"], expected, rtol=1e-4)
    assert result.penalty_path["chosen"].argmax() == np.argmin(expected)


def test_no_penalty_is_the_maximum_likelihood_fit_and_sparse_terms_change_nothing():
    X, given = example("three")
    expected = Logistic().fit(given, Context()).predict(X)
    assert_allclose(Lasso(alpha=0).fit(given, Context()).predict(X), expected)
    assert_allclose(
        Logistic().fit(example("three", is_sparse=True)[1], Context()).predict(X), expected, 1e-6
    )


@pytest.mark.parametrize("model", ["lasso", "ridge"])
def test_a_path_in_single_precision_is_the_same_path(model, monkeypatch):
    frame = table().assign(side=lambda rows: np.where(rows["a"] > 5, "left", "right"))
    double = run(frame, f"model={model}", "split=none")
    monkeypatch.setattr("foldwise.tabular.glm.matrix._SMALL_CELLS", 0)
    single = run(frame, f"model={model}", "split=none")
    assert_allclose(single.penalty_path["log_loss"], double.penalty_path["log_loss"], 1e-5)
    paths = (result.path_coefficients["standardised"] for result in (single, double))
    assert_allclose(*paths, atol=0.01)
    assert_allclose(single.coefficients["estimate"], double.coefficients["estimate"], atol=1e-12)


def test_a_wide_path_stops_early_with_the_choice_of_the_whole_path_on_any_number_of_cores():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(120, 300))).add_prefix("x")
    frame["y"] = np.where(random.logistic(frame["x0"] - frame["x1"]) > 0, "yes", "no")
    short, on_two = (run(frame, "model=lasso", "split=none", f"jobs={jobs}") for jobs in (1, 2))
    top = short.penalty_path["alpha"][0]
    alphas = np.geomspace(top, top / 100, 100).tolist()
    whole = run(frame, "model=lasso", "split=none", f"model.alphas={alphas}").penalty_path
    assert whole["chosen"].argmax() + 10 <= len(short.penalty_path) < len(whole) == 100
    pd.testing.assert_frame_equal(short.penalty_path, whole[: len(short.penalty_path)])
    for name in "penalty_path", "path_coefficients", "coefficients":
        assert getattr(short, name).equals(getattr(on_two, name))


def test_single_precision_has_the_digits_for_a_target_that_hardly_varies(monkeypatch):
    frame = table("gaussian").eval("y = y + 1e4")
    double = run(frame, "model=lasso", "model.family=gamma", "split=none").penalty_path
    monkeypatch.setattr("foldwise.tabular.glm.matrix._SMALL_CELLS", 0)
    single = run(frame, "model=lasso", "model.family=gamma", "split=none").penalty_path
    assert single["nonzero"].tolist() == double["nonzero"].tolist()
