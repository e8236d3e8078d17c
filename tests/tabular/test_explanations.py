"""Importances, effect curves and interactions find what was planted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import foldwise
from tests.tabular.samples import run

FOREST = "model=random_forest", "model.n_estimators=20", "model.min_samples_leaf=3"


def planted(rows=600, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(-2, 2, (rows, 3)), columns=["a", "b", "idle"])
    frame["kind"] = random.choice(["p", "q", "r"], rows, p=[0.5, 0.3, 0.2])
    signal = 3 * frame["a"] + frame["b"] ** 2 + frame["kind"].map({"p": 0, "q": 2, "r": -3})
    return frame.assign(y=signal + 0.5 * random.normal(size=rows))


def curve(done, feature):
    points = done.effects.query("feature == @feature")
    return points if points["is_level"].all() else points.astype({"value": float})


@pytest.mark.parametrize("model", [("features.degree=2",), FOREST])
def test_importances_say_which_cannot_be_told_from_zero(model):
    found = run(planted(), *model).importances.set_index("feature")
    assert list(found.index) == ["a", "kind", "b", "idle"]
    assert list(found["above_zero"]) == [True, True, True, False]
    # Shuffling a adds twice its part of the variance, 2 x 12, to the squared error.
    assert found["importance"]["a"] == pytest.approx(np.sqrt(24.25) - 0.5, rel=0.15)


def test_a_linear_models_curves_and_bands_are_its_coefficients_and_their_errors():
    frame = planted(400)
    done = run(frame, "split.folds=10")
    fit, a = done.coefficients.set_index("term"), curve(done, "a")
    assert_allclose(a["effect"], fit["estimate"]["a"] * (a["value"] - frame["a"].mean()), atol=0.03)
    margin = 2 * fit["std_error"]["a"] * abs(a["value"].iloc[0] - frame["a"].mean())
    assert (a["upper"] - a["effect"]).iloc[0] == pytest.approx(margin, rel=0.5)
    kinds = curve(done, "kind").set_index("value")["effect"]
    assert kinds["r"] - kinds["p"] == pytest.approx(fit["estimate"]["kind=r"])
    assert frame["kind"].map(kinds).mean() == pytest.approx(0, abs=1e-9)
    assert "interactions" not in done.table_names


@pytest.mark.parametrize("split", ["kfold", "none"])
def test_a_flexible_models_curve_bends_as_the_truth_does(split):
    b = curve(run(planted(2000), "model=gradient_boosting", f"split={split}"), "b")
    assert_allclose(b["effect"], b["value"] ** 2 - 4 / 3, atol=0.4)
    assert b["lower"].isna().all() == (split == "none")


def test_correlated_features_do_not_mislead():
    """Far from the diagonal, where there are no rows, this model is wildly wrong."""
    random = np.random.default_rng(0)
    a = random.uniform(-2, 2, 500)
    frame = pd.DataFrame({"a": a, "b": a + random.normal(0, 0.1, 500)})
    frame["y"] = a + 3 * (frame["a"] - frame["b"]) ** 2 + random.normal(0, 0.01, 500)
    done = run(frame, "features.degree=2")
    # Partial dependence would give each a parabola that rises by 12.
    assert_allclose(curve(done, "a")["effect"], curve(done, "a")["value"] - a.mean(), atol=0.5)
    assert set(done.effects["feature"]) == {"a"}


@pytest.mark.parametrize("model", [("features.degree=1",), FOREST])
def test_a_column_that_others_fix_takes_none_of_their_credit(model):
    frame = planted(300)
    plain = run(frame).importances.set_index("feature")["importance"]
    fee = frame["kind"].map({"p": 1, "q": 5, "r": 2})
    done = run(frame.assign(total=(frame["a"] + frame["idle"] + fee).round(2)), *model)
    found = done.importances.set_index("feature")["importance"]
    assert done.importances.dropna(subset="counted_with")["feature"].tolist() == ["total"]
    assert np.isnan(found["total"]) and abs(found["idle"]) < 0.2
    assert_allclose(found[["a", "kind"]], plain[["a", "kind"]], rtol=0.3)
    assert "total is almost a linear combination of a, idle, kind" in " ".join(done.summary["text"])


@pytest.mark.parametrize("model", [("features.degree=1",), FOREST])
def test_a_total_that_drives_the_target_stands_for_its_parts(model):
    up, down, other, error = np.random.default_rng(0).uniform(0, 4, (4, 500)).round(2)
    frame = pd.DataFrame({"up": up, "down": down, "total": up + down, "other": other})
    done = run(frame.assign(y=2 * frame["total"] + other + 0.1 * error), *model)
    found = done.importances
    assert found["feature"].tolist() == ["total", "up", "down", "other"]
    assert found["counted_with"].fillna("").tolist() == ["", "total", "total", ""]
    # Shuffling adds twice the variance of 2 x total to the squared error.
    assert found["importance"][0] == pytest.approx(np.sqrt(8 * frame["total"].var()), rel=0.2)
    slope = np.polyfit(*curve(done, "total")[["value", "effect"]].T.to_numpy(), 1)[0]
    assert slope == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize("settings", [("selection=forward",)])
def test_a_column_that_the_saved_model_lacks_gets_no_credit(settings):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(80, 8))).add_prefix("x")
    done = run(frame.assign(y=frame["x0"] + random.normal(size=80)), *settings)
    dropped = done.stability.query("not chosen").set_index("feature")
    assert (dropped.filter(regex="folds|times").iloc[:, 0] > 0).any()
    assert (done.importances.set_index("feature")["importance"][dropped.index] == 0).all()
    assert not set(done.effects["feature"]) & set(dropped.index)


@pytest.mark.parametrize("order", [["a", "b"], ["b", "a"]])
def test_of_two_close_columns_the_one_that_drives_the_target_keeps_its_credit(order):
    random = np.random.default_rng(0)
    a, noise, error = random.normal(size=(3, 800))
    frame = pd.DataFrame({"a": a, "b": a + 0.1 * noise})[order].assign(y=a + 0.3 * error)
    found = run(frame).importances.set_index("feature")["importance"]
    assert found["a"] == pytest.approx(np.sqrt(2.09) - 0.3, rel=0.15)
    assert np.isnan(found["b"])  # It is counted with a.


def test_copies_in_other_units_move_together():
    frame = planted().eval("feet = 3.28 * a").round(2)
    done = run(frame)
    assert "feet" not in set(done.effects["feature"])
    assert np.polyfit(*curve(done, "a")[["value", "effect"]].T.to_numpy(), 1)[0] == pytest.approx(
        3, abs=0.1
    )


@pytest.mark.parametrize("model", [("features.degree=2",), ("model=gradient_boosting",)])
def test_the_pair_that_interacts_leads(model):
    frame = planted(2000).eval("y = y + 1.5 * a * idle")
    first, second = run(frame, *model, "split=holdout").interactions[:2].to_dict("records")
    assert {first["feature"], first["other"]} == {"a", "idle"}
    assert first["strength"] == pytest.approx(1.5 * 4 / 3, rel=0.3)
    assert second["strength"] < first["strength"] / 4


def test_effects_on_classes_are_probabilities():
    frame = planted()
    noisy = frame["y"] + np.random.default_rng(1).logistic(0, 2, len(frame))
    two = run(frame.assign(y=np.where(noisy > 1, "yes", "no")))
    a = curve(two, "a")
    assert set(a["class"]) == {"yes"} and a["effect"].is_monotonic_increasing
    assert 0.6 < np.ptp(a["effect"]) < 1 and two.importances["feature"][0] == "a"
    three = run(frame.assign(y=pd.cut(noisy, [-99, -1, 3, 99], labels=list("lmh")).astype(str)))
    assert_allclose(three.effects.groupby(["feature", "value"])["effect"].sum(), 0, atol=1e-9)


def test_a_log_targets_effects_are_in_its_own_units():
    frame = planted().eval("y = exp(0.2 * a + 5)").drop(columns=["b", "kind"])
    a = curve(run(frame, "features.target_transform=log"), "a")
    assert_allclose(np.diff(a["effect"]), np.diff(np.exp(0.2 * a["value"] + 5)))


@pytest.mark.parametrize(("others", "is_explained"), [("", True), (",ridge,mean", False)])
def test_a_long_sweep_explains_its_winner_and_the_models_without_coefficients(others, is_explained):
    frame, models = planted(60), f"model=lasso,random_forest,ols{others}"
    sweep = foldwise.run(
        None, ["dataset.target=y", "output.report=false", models], data=frame, sweep=True
    )
    winner, *_ = sweep.leaderboard["run"]
    explained = {n for n in range(len(sweep.leaderboard)) if "effects" in sweep.run(n).table_names}
    assert explained == ({0, 1, 2} if is_explained else {1, winner}) and winner != 1
    alone = run(frame, f"model={sweep.leaderboard['model'][0]}")
    for name in "importances", "effects", "summary":
        pd.testing.assert_frame_equal(sweep.run(winner).table(name), alone.table(name))
