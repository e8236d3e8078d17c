"""Thresholds and calibration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

import foldwise
from foldwise.core.errors import InputError
from foldwise.tabular.prediction.calibration import calibrated, calibration_knots
from tests.classes.examples import fact, run, score, table

COSTS = "decision.costs.false_negative=6"


def test_a_fixed_threshold_decides_the_test_rows_and_new_ones():
    result = run(table(), "decision.threshold=0.2")
    for rows in result.predictions, result.predict(table(seed=1)):
        assert_array_equal(rows["predicted"] == "yes", rows["p_yes"] > 0.2)


@pytest.mark.parametrize(
    ("setting", "goal"),
    [
        ("decision.threshold=auto", metrics.balanced_accuracy_score),
        ("decision.metric=f1", metrics.f1_score),
        ("decision.metric=mcc", metrics.matthews_corrcoef),
        (COSTS, lambda actual, called: -(6 * (actual > called).sum() + (actual < called).sum())),
    ],
)
def test_auto_is_the_best_threshold_on_the_inner_folds(setting, goal):
    frame = table(rows=100)
    [threshold] = run(frame, setting, "split=none").decision["threshold"]
    held_out = run(frame).predictions  # These outer folds are the inner folds of all the rows.
    actual, given = held_out["actual"] == "yes", held_out["p_yes"]
    best = max(goal(actual, given >= cut) for cut in given)
    assert goal(actual, given > threshold) == pytest.approx(best)


def test_the_test_rows_have_no_say_in_their_threshold_or_calibration():
    frame = table().assign(part=np.where(np.arange(400) < 300, "train", "test"))
    settings = "split=column", "split.column=part", COSTS, "decision.calibration=isotonic"
    first = run(frame, *settings)
    frame.loc[300:, "y"] = frame["y"][300:].map({"yes": "no", "no": "yes"})
    second = run(frame, *settings).predictions
    assert_array_equal(first.predictions[["predicted", "p_yes"]], second[["predicted", "p_yes"]])
    actual, called = (first.predictions[name] == "yes" for name in ("actual", "predicted"))
    cost = (6 * (actual > called) + (actual < called)).mean()
    assert float(fact(first, "Cost").split()[0]) == pytest.approx(cost, rel=1e-3)
    assert score(first, "cost") == pytest.approx(cost)


def test_runs_with_costs_are_ranked_by_them_and_others_have_no_cost():
    settings = ["dataset.target=y", COSTS, "output.rank_by=cost", "model=mean,logistic"]
    board = foldwise.run(None, settings, data=table(strength=1.5), sweep=True).leaderboard
    assert board["model"].tolist() == ["logistic", "mean"]
    assert board["tied_with_best"].tolist() == [True, False]
    assert board["cost"].is_monotonic_increasing
    assert "cost" not in run(table()).metric_names


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("outcome", ["two", "three"])
def test_calibration_mends_timid_probabilities_and_is_saved(method, outcome):
    frame, settings = (
        table(outcome, rows=2000, strength=1),
        ["model=ridge", "model.alpha=3000", "split=holdout"],
    )
    timid, mended = run(frame, *settings), run(frame, *settings, f"decision.calibration={method}")
    assert score(mended, "log_loss") < score(timid, "log_loss") - 0.03
    tested = mended.predictions.filter(like="p_")
    assert_allclose(
        mended.predict(frame.iloc[mended.predictions["row"] - 1])[tested.columns], tested
    )


def test_isotonic_calibration_is_scikit_learns_on_platts_targets():
    random = np.random.default_rng(0)
    given, weights = random.uniform(0.01, 0.99, 300).round(2), random.uniform(1, 2, 300)
    is_class = random.random(300) < given**2
    targets = np.where(is_class, 1 - 1 / (is_class.sum() + 2), 1 / ((~is_class).sum() + 2))
    knots = calibration_knots("isotonic", given, is_class, weights)
    expected = IsotonicRegression().fit(given, targets, weights).predict(given)
    assert_allclose(calibrated(np.c_[1 - given, given], [knots])[:, 1], expected)


@pytest.mark.parametrize(
    ("outcome", "settings", "message"),
    [
        ("gamma", ["decision.threshold=0.3"], "is for classes"),
        ("three", ["decision.threshold=auto"], "needs two classes"),
        ("two", ["decision.metric=f1", COSTS], "Remove one"),
    ],
)
def test_a_decision_that_cannot_apply_is_refused(outcome, settings, message):
    with pytest.raises(InputError, match=message):
        run(table(outcome), *settings)
