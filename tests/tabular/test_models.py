"""What every regression model promises."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from foldwise.core.context import Context
from foldwise.tabular.models.base import TabularModel
from foldwise.task import Model
from tests.tabular.samples import correlated, design, run, score, table

MODELS = {
    name: kind
    for name, kind in Model.options().items()
    if issubclass(kind, TabularModel) and "number" in kind.target_kinds
}
del MODELS["mixed"]  # It needs a column of groups, so test_statsmodels.py holds it to these rules.
del MODELS["iv"]  # It needs instruments, and has its tests in tests/instruments.
QUICK = {
    "auto": {"effort": "quick"},
    **{name: {"folds": 3} for name in ("elastic_net", "lasso", "ridge")},
    "random_forest": {"n_estimators": 8},
    "gradient_boosting": {"max_iter": 25, "min_samples_leaf": 5},
    "sklearn": {"estimator": "sklearn.tree.DecisionTreeRegressor"},
}
every_model = pytest.mark.parametrize("name", sorted(MODELS))


def model(name):
    return MODELS[name](**QUICK.get(name, {}))


def settings(name):
    return [f"model={name}", *(f"model.{k}={v}" for k, v in QUICK.get(name, {}).items())]


@every_model
@pytest.mark.parametrize("columns", [0, 2])
def test_terms_that_say_nothing_give_about_the_mean(name, columns):
    y = np.random.default_rng(0).normal(10, 1, 60)
    given = design(np.full((60, columns), 0.1), y)
    fit = model(name).fit(given, Context())
    fit.describe(given, Context())
    assert_allclose(fit.predict(given.X), y.mean(), rtol=0.02)


@every_model
def test_a_sparse_design_gives_what_a_dense_one_does(name):
    X, y = correlated(90, 3, 2)
    X = np.column_stack([X, np.eye(4)[np.arange(90) % 4][:, 1:]])
    weights = np.linspace(0.5, 2, 90)
    both = design(X, y, weights), design(X, y, weights, is_sparse=True)
    dense, sparse = (model(name).fit(given, Context()).predict(given.X) for given in both)
    # A forest may break ties between equal splits differently.
    assert_allclose(sparse, dense, atol=2 if name == "random_forest" else 1e-6)


@every_model
def test_weights_pull_the_fit_toward_heavy_rows(name):
    X, y = np.tile(np.arange(50.0), 2)[:, None], np.repeat([0.0, 10.0], 50)
    y += X[:, 0] / 50
    fit = model(name).fit(design(X, y, np.repeat([1.0, 9.0], 50)), Context())
    assert 7 < fit.predict(X).mean() < 10.5


@every_model
def test_the_saved_model_predicts_what_the_run_did(name):
    frame = table()
    frame.loc[::9, "a"] = np.nan
    done = run(frame, *settings(name), "split=holdout")
    tested = done.predictions
    predicted = done.predict(frame.drop(columns="y")).iloc[tested["row"] - 1]
    assert_allclose(predicted["predicted"], tested["predicted"], rtol=1e-12)
    assert name == "quantile" or (predicted["lower"] < predicted["upper"]).all()
    assert {path.suffix for path in (done.path / "model").iterdir()} <= {".json", ".npz"}
    assert name == "mean" or score(done, "r2") > 0.3
    assert "importances" in done.table_names


def test_importances_rank_the_columns_and_agree_with_theory():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(1500, 3)), columns=["weak", "strong", "idle"])
    frame["y"] = frame["weak"] + 3 * frame["strong"] + random.normal(size=1500)
    found = run(frame, "model=sgd").importances
    assert list(found["feature"]) == ["strong", "weak", "idle"]
    # Shuffling a term of slope b adds 2b² to a mean squared error of 1.
    expected = np.sqrt(1 + 2 * np.array([9, 1, 0])) - 1
    assert (np.abs(found["importance"] - expected) < 4 * found["std_error"] + 0.005).all()


def test_importances_survive_leave_one_out():
    found = run(table(25), "model=sgd", "split=loo").importances
    assert found["importance"].iloc[0] > 1


def test_least_squares_and_ridge_load_no_heavy_library():
    script = (
        "import sys, foldwise\n"
        "for model in 'ols', 'ridge':\n"
        "    foldwise.run(None, ['dataset.path=d.csv', 'dataset.target=y', 'output.report=false',\n"
        "                      f'model={model}']).predict('d.csv')\n"
        "print({'sklearn', 'statsmodels', 'numba'} & set(sys.modules))"
    )
    table().to_csv("d.csv", index=False)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "set()", done.stderr
