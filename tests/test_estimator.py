"""A loaded run as a predictor of single rows, and as a scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier, is_regressor
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score

import foldwise as fw


def fitted(frame, **settings):
    base = {"dataset.target": "y", "split": "holdout", "output.report": False}
    return fw.run(overrides=base | settings, data=frame)


def table(rows=160):
    random = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "area": random.uniform(0, 200, rows).round(1),
            "rooms": random.integers(1, 6, rows).astype(float),
            "town": random.choice(["north", "Zürich", "a b", "NA"], rows),
        }
    )
    signal = 0.02 * frame["area"] - frame["rooms"] + 2 * (frame["town"] == "north")
    return frame.assign(y=signal + random.normal(size=rows))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"dataset.missing": [99, "n/a"], "dataset.id": "ref", "features.categorical": "rooms"},
        {"cleaning.rules": [{"drop_missing": []}, {"keep": "rooms < 5"}]},
        {"cleaning.rules": [{"derive": {"column": "each", "expression": "area / rooms"}}]},
    ],
    ids=range(4),
)
def test_a_row_gets_the_same_prediction_alone_as_among_others(settings):
    random, frame = np.random.default_rng(0), table()
    frame["ref"] = [f"r{number}" for number in range(len(frame))]
    frame["sold"] = pd.date_range("2020-01-01", periods=len(frame), freq="5D")
    frame["lift"] = random.choice([1, np.nan], len(frame))
    grades = ["low", "fair", "high"]
    frame["grade"] = pd.Categorical(random.choice(grades, len(frame)), grades, ordered=True)
    run = fitted(frame, **settings)
    together = run.predict(frame.head(20))["predicted"]
    assert_allclose([run.predict(frame.iloc[[at]])["predicted"][at] for at in range(20)], together)


def test_dicts_predict_as_a_dataframe_does_and_the_model_is_read_once():
    frame = table()
    run, records = fitted(frame), frame.head(3).to_dict("records")
    expected = run.predict(frame.head(3))
    for file in (run.path / "model").iterdir():
        file.unlink()
    pd.testing.assert_frame_equal(run.predict(records), expected)
    for one in records[1], [records[1]], frame.iloc[[1]]:
        assert list(run.predict(one)) == list(expected)
        assert_allclose(run.predict(one)["upper"], expected["upper"][1])


def test_a_regressor_works_with_scikit_learns_inspection():
    frame = table()
    run = fitted(frame, split="none")
    model, X = run.estimator(), frame.drop(columns="y")
    peer = LinearRegression().fit(pd.get_dummies(X), frame["y"])
    assert is_regressor(model) and list(model.feature_names_in_) == list(X)
    for rows in X, X.to_numpy():
        assert_allclose(
            pickle.loads(pickle.dumps(model)).predict(rows), peer.predict(pd.get_dummies(X))
        )
    curve = partial_dependence(model, X, ["area"], grid_resolution=3)
    assert_allclose(np.diff(curve.average[0]) / np.diff(curve.grid_values[0]), peer.coef_[0])
    towns = partial_dependence(model, X, ["town"], categorical_features=["town"])
    assert towns.grid_values[0][towns.average.argmax()] == "north"
    assert (permutation_importance(model, X, frame["y"], n_repeats=1).importances_mean > 0.1).all()
    with pytest.raises(fw.InputError, match="fitted already"):
        cross_val_score(model, X, frame["y"], error_score="raise")


def test_a_classifiers_columns_follow_its_sorted_classes():
    frame = table().drop(columns="town")
    frame["y"] = np.where(frame["y"] > 0, "bad", "good")
    run = fitted(frame, split="none", **{"dataset.positive": "bad"})
    model, X = run.estimator(), frame.drop(columns="y")
    peer = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12).fit(X, frame["y"])
    assert is_classifier(model) and list(model.classes_) == list(peer.classes_)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-6)
    assert model.score(X, frame["y"]) == peer.score(X, frame["y"])
    assert log_loss(frame["y"], model.predict_proba(X)) < 0.6
    ours, theirs = (partial_dependence(m, X, ["area"], grid_resolution=3) for m in (model, peer))
    assert_allclose(ours.average, theirs.average, atol=1e-6)


def test_shap_finds_a_linear_models_contributions():
    shap = pytest.importorskip("shap")
    frame = table()
    for columns in ["area", "rooms"], ["area", "rooms", "town"]:
        run, X = fitted(frame[[*columns, "y"]]), frame[columns].head(20)
        model = run.estimator()
        if "town" in columns:
            values = shap.KernelExplainer(model.predict, X).shap_values(X.head(2), silent=True)
        else:
            values = shap.Explainer(model, X)(X.head(2)).values
        slope = run.coefficients.set_index("term")["estimate"]["area"]
        assert_allclose(values[:, 0], slope * (X["area"] - X["area"].mean())[:2])
