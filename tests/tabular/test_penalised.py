import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from foldwise.core.context import Context
from foldwise.tabular.kernels.coordinate_descent import coordinate_descent
from foldwise.tabular.linear import ridge_path
from foldwise.tabular.linear.standardised import standardised
from foldwise.tabular.models.elastic_net import ElasticNet
from foldwise.tabular.models.lasso import Lasso
from foldwise.tabular.models.ridge import Ridge
from tests.tabular.samples import correlated, design, kinds, run, table

EXACT = {"tol": 1e-13, "max_iter": 100_000}
PEERS = {
    "ridge": (Ridge, lambda alpha: linear_model.Ridge(alpha)),
    "lasso": (Lasso, lambda alpha: linear_model.Lasso(alpha, **EXACT)),
    "elastic_net": (ElasticNet, lambda alpha: linear_model.ElasticNet(alpha, **EXACT)),
}
FOLDS = KFold(5, shuffle=True, random_state=0)
every_penalty = pytest.mark.parametrize("name", PEERS)


def pipeline(model):
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["kind"]),
        remainder=SimpleImputer(strategy="median"),
    )
    return make_pipeline(encode, StandardScaler(), model)


def with_gaps():
    frame = table()
    frame.loc[::7, "a"] = np.nan
    return frame


@every_penalty
@pytest.mark.parametrize("alpha", [0.01, 0.5])
@pytest.mark.parametrize("weights", [None, np.linspace(0.2, 4, 60)])
def test_a_fixed_alpha_equals_scikit_learn(name, alpha, weights):
    X, y = correlated(60, 12, 0)
    ours, theirs = PEERS[name]
    scaler = StandardScaler().fit(X, sample_weight=weights)
    peer = theirs(alpha).fit(scaler.transform(X), y, sample_weight=weights)
    fit = ours(alpha=alpha).fit(design(X, y, weights), Context())
    assert_allclose(fit.coefficients[1:] * scaler.scale_, peer.coef_, atol=1e-7)
    assert_allclose(fit.predict(X), peer.predict(scaler.transform(X)), atol=1e-7)


@every_penalty
def test_out_of_fold_predictions_equal_a_pipeline(name):
    frame = with_gaps()
    peer = cross_val_predict(
        pipeline(PEERS[name][1](0.2)), frame.drop(columns="y"), frame["y"], cv=FOLDS
    )
    assert_allclose(
        run(frame, f"model={name}", "model.alpha=0.2").predictions["predicted"], peer, 1e-9
    )


@every_penalty
def test_auto_chooses_what_a_grid_search_does(name):
    frame, alphas = with_gaps(), [30.0, 3.0, 0.3, 0.03]
    peer = pipeline(PEERS[name][1](1))
    grid = {f"{peer.steps[-1][0]}__alpha": alphas}
    search = GridSearchCV(peer, grid, scoring="neg_mean_squared_error", cv=FOLDS)
    results = search.fit(frame.drop(columns="y"), frame["y"]).cv_results_
    done = run(frame, f"model={name}", f"model.alphas={alphas}", "split=none")
    path = done.penalty_path
    assert_allclose(path["rmse"] ** 2, -results["mean_test_score"], rtol=1e-6)
    assert_allclose(2 * path["rmse"] * path["std_error"], results["std_test_score"] / 2, rtol=1e-5)
    assert path["chosen"].argmax() == search.best_index_
    fixed = run(frame, f"model={name}", f"model.alpha={alphas[search.best_index_]}", "split=none")
    assert_array_equal(done.coefficients["estimate"], fixed.coefficients["estimate"])


@every_penalty
@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_the_default_path_spans_the_mean_to_least_squares_in_any_unit(name, unit):
    frame = table().eval(f"y = y * {unit}")
    done, exact = run(frame, f"model={name}", "split=none"), run(frame, "split=none")
    slopes = done.path_coefficients.pivot(index="alpha", columns="term", values="estimate")
    slopes[slopes.filter(like="kind").columns] = slopes.filter(like="kind").sub(
        slopes["kind=p"], axis=0
    )
    slopes = slopes.drop(columns="kind=p")
    expected = exact.coefficients.set_index("term")["estimate"][slopes.columns]
    assert_allclose(slopes.iloc[0], expected, rtol=0.01)
    assert (slopes.iloc[-1].abs() < 0.01 * expected.abs()).all()
    assert not kinds(done)


def test_one_standard_error_takes_the_largest_alpha_within_it():
    path = run(table(), "model=lasso", "model.one_standard_error=true").penalty_path
    best = path.loc[path["rmse"].idxmin()]
    within = path["rmse"] ** 2 <= best["rmse"] ** 2 + 2 * best["rmse"] * best["std_error"]
    assert path["alpha"][path["chosen"]].item() == path["alpha"][within].max() > best["alpha"]


def test_an_alpha_at_the_edge_is_a_finding():
    assert "alpha_edge" in kinds(run(table(), "model=ridge", "model.alphas=[100,1000,10000]"))
    noise = pd.DataFrame({"x": np.tile([0.0, 1, 1, 0], 25), "y": np.tile([1.0, 1, 2, 2], 25)})
    assert "alpha_edge" in kinds(run(noise, "model=ridge"))


@given(st.integers(0, 10_000), st.integers(5, 40), st.floats(-6, 0), st.sampled_from([0, 0.3, 1]))
def test_the_minimum_is_reached_on_wide_and_collinear_terms(seed, rows, power, share):
    X, y = correlated(rows, 25, seed)
    X = np.column_stack([X, X[:, 0], X[:, 1] - X[:, 2], np.ones(rows)])
    alpha = 10.0**power
    fit = ElasticNet(alpha=alpha, l1_ratio=share).fit(design(X, y), Context())
    scaler = StandardScaler().fit(X)
    b = fit.coefficients[1:] * scaler.scale_
    negative_gradient = (
        scaler.transform(X).T @ (y - fit.predict(X)) / rows - alpha * (1 - share) * b
    )
    assert_allclose(negative_gradient[b != 0], alpha * share * np.sign(b[b != 0]), atol=1e-7)
    assert (np.abs(negative_gradient) <= alpha * share + 1e-7).all()


@pytest.mark.parametrize("l1_ratio", [1, 0.3])
@pytest.mark.parametrize("terms", [12, 90])
def test_a_path_is_scikit_learns_with_or_without_the_kernel(terms, l1_ratio, monkeypatch):
    X, y = correlated(200, terms, 0)
    problem, alphas = standardised(design(X, y)), np.geomspace(3, 1e-3, 40)
    scaled, centred = StandardScaler().fit_transform(X), y - y.mean()
    expected = linear_model.enet_path(scaled, centred, l1_ratio=l1_ratio, alphas=alphas, **EXACT)[1]
    model = ElasticNet(l1_ratio=l1_ratio, scale_target=False)
    assert_allclose(model.path(problem, alphas), expected.T, atol=1e-4)
    assert_allclose(model.slopes(problem, alphas[-1]), expected[:, -1], atol=1e-7)
    monkeypatch.setattr("foldwise.tabular.linear.elastic_path._FEW_ACTIVE", 3)
    assert_allclose(model.slopes(problem, alphas[-1]), expected[:, -1], atol=1e-7)


def test_the_kernel_is_soft_thresholding_of_each_term_in_turn():
    X, y = correlated(30, 6, 0)
    problem = standardised(design(np.column_stack([X, np.ones(30), X[:, 0]]), y))
    C, c, expected = problem.C, problem.c, np.zeros(8)
    for j in [*range(8)] * 3:
        alone = c[j] - np.delete(C[j], j) @ np.delete(expected, j)
        expected[j] = np.sign(alone) * max(abs(alone) - 0.1, 0) / (C[j, j] + 0.05)
    b, negative_gradient = np.zeros(8), c.copy()
    assert not coordinate_descent(C, b, negative_gradient, 0.1, 0.05, 0.0, 3)
    assert_allclose([b, negative_gradient], [expected, c - C @ expected], atol=1e-12)


@pytest.mark.parametrize("rows", [20, 300])
@pytest.mark.parametrize("full_spectrum", [0, 600])
def test_the_ridge_path_solves_each_system(rows, full_spectrum, monkeypatch):
    monkeypatch.setattr(ridge_path, "_FULL_SPECTRUM", full_spectrum)
    problem, shifts = standardised(design(*correlated(rows, 50, 0))), np.geomspace(100, 1e-5, 8)
    expected = [np.linalg.solve(problem.C + shift * np.eye(50), problem.c) for shift in shifts]
    assert_allclose(ridge_path.ridge_path(problem.C, problem.c, shifts), expected, atol=1e-8)


@every_penalty
@pytest.mark.parametrize("alpha", [0, 1e-12])
def test_no_penalty_is_least_squares(name, alpha):
    X, y = correlated(50, 4, 0)
    X = np.column_stack([X, X[:, 0]])
    fit = PEERS[name][0](alpha=alpha).fit(design(X, y), Context())
    assert_allclose(fit.predict(X), linear_model.LinearRegression().fit(X, y).predict(X), 1e-7)


def test_the_lasso_says_how_often_it_kept_each_feature():
    frame = table().assign(noise=np.random.default_rng(5).normal(size=120))
    kept = run(frame, "model=lasso", "model.alpha=1").stability.set_index("feature")
    assert kept["folds"][["a", "b", "noise"]].tolist() == [5, 5, 0]
    assert kept["chosen"][["a", "noise"]].tolist() == [True, False]
