import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

from foldwise import InputError
from foldwise.data.generated.fifty_features import DECOYS, PLANTED, generate
from tests.selection import twins
from tests.selection.twins import awkward, cv_scorer, fit_scorer, plain


def assert_steps(found, score, start):
    """Follow the stored steps, scoring every candidate by definition."""
    current, order = set(start), found.design.features
    for _, step in found.tables["steps"].groupby("step"):
        for row in step.itertuples():
            subset = current ^ {row.feature} - {""}
            assert row.size == len(subset)
            assert row.action == (
                "start" if not row.step else "add" if subset > current else "remove"
            )
            assert row.score == pytest.approx(score([f for f in order if f in subset]), rel=1e-8)
        current ^= set(step["feature"][step["taken"]]) - {""}


@pytest.mark.parametrize("name", ["forward", "backward", "stepwise"])
@settings(max_examples=3)
@given(seed=st.integers(0, 999), criterion=st.sampled_from(["cv", "bic"]))
def test_every_candidate_scores_as_if_refitted(search, name, seed, criterion):
    frame = awkward(seed=seed)
    settings = f"selection={name}", "selection.patience=all", f"selection.criterion={criterion}"
    score = cv_scorer(frame) if criterion == "cv" else fit_scorer(frame, criterion)
    assert_steps(search(frame, *settings), score, frame.columns[:-1] if name == "backward" else ())


def test_backward_ridge_with_more_columns_than_rows(search):
    frame = plain(6, 7)
    found = search(frame, "selection=backward", "model=ridge", "model.alpha=2", "selection.folds=2")
    assert_steps(found, cv_scorer(frame, twins.ridge(2), folds=2), frame.columns[:-1])


def test_forward_with_more_columns_than_rows(search):
    frame = plain(10, 14)
    found = search(frame, "selection=forward", "selection.patience=all", "selection.folds=2")
    assert found.tables["steps"]["size"].max() == 14
    assert_steps(found, cv_scorer(frame, folds=2), ())


def test_backward_refuses_more_columns_than_rows(search):
    with pytest.raises(InputError, match=r"all 14 terms.*10 training rows.*selection=forward"):
        search(plain(10, 14), "selection=backward")


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_the_path_is_that_of_scikit_learn(search, direction):
    frame = plain(features=7, seed=3)
    steps = search(frame, f"selection={direction}", "selection.patience=all").tables["steps"]
    moved = set(steps["feature"][steps["taken"] & steps["step"].between(1, 3)])
    theirs = SequentialFeatureSelector(
        LinearRegression(),
        n_features_to_select=3 if direction == "forward" else 4,
        direction=direction,
        scoring="neg_mean_squared_error",
        cv=KFold(5, shuffle=True, random_state=0),
    ).fit(frame.drop(columns="y"), frame["y"])
    assert moved == set(frame.columns[:-1][theirs.support_ == (direction == "forward")])


def test_patience_looks_past_a_bump(search):
    frame = plain(200, 1)
    noise, signal = np.random.RandomState(5).standard_normal((2, 200))
    frame = frame.assign(x0=noise, x1=noise + 0.01 * signal, y=signal + 0.1 * frame["x0"])
    hasty = search(frame, "selection=forward", "selection.criterion=bic")
    assert hasty.chosen == ()
    assert hasty.tables["steps"]["taken"].tolist() == [True, False, False]
    patient = search(frame, "selection=forward", "selection.criterion=bic", "selection.patience=1")
    assert patient.chosen == ("x0", "x1")


def test_stepwise_sheds_the_decoys_that_forward_search_keeps(search):
    frame = generate()
    assert set(DECOYS) < set(search(frame, "selection=forward", "selection.criterion=bic").chosen)
    assert search(frame, "selection=stepwise", "selection.criterion=bic").chosen == tuple(PLANTED)


def test_other_models_are_refitted(search):
    frame = plain(features=4)
    fast = search(frame, "selection=stepwise")
    linear = "model=sklearn", "model.estimator=sklearn.linear_model.LinearRegression"
    refitted = search(frame, "selection=stepwise", *linear)
    assert refitted.chosen == fast.chosen
    assert_steps(refitted, cv_scorer(frame), ())
