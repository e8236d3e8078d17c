"""What every model of classes or amounts promises."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.naive_bayes import GaussianNB

from foldwise.core.errors import FitError, InputError
from foldwise.task import Model
from tests.classes.examples import kinds, run, score, table
from tests.marks import with_slow

QUICK = {
    "auto": ["model.effort=quick"],
    **{name: ["model.folds=2"] for name in ("elastic_net", "lasso", "ridge")},
    "random_forest": ["model.n_estimators=15", "model.min_samples_leaf=8"],
    "sklearn": ["model.params.n_estimators=15", "model.params.min_samples_leaf=8"],
}


def taking(kind):
    """Every model of this kind of target, except the one that needs its classes in order."""
    names = [name for name, model in Model.options().items() if kind in model.target_kinds]
    return pytest.mark.parametrize("name", sorted(set(names) - {"ordinal"}))


def run_model(name, frame, *settings):
    return run(frame, f"model={name}", *QUICK.get(name, ()), *settings)


@taking("classes")
@pytest.mark.parametrize("outcome", ["two", "three"])
def test_probabilities_beat_the_shares_and_are_saved_whatever_the_levels_are_named(name, outcome):
    frame = table(outcome, rows=600, strength=1.5)
    result = run_model(name, frame, "split=holdout")
    tested = result.predictions.filter(like="p_")
    assert_allclose(tested.sum(axis=1), 1)
    assert (tested > 0).all(axis=None)
    assert name == "mean" or score(result, "log_loss") < score(result, "log_loss", "baseline")
    saved = result.predict(frame.iloc[result.predictions["row"] - 1])
    assert_allclose(saved[tested.columns], tested)
    assert saved["predicted"].tolist() == result.predictions["predicted"].tolist()
    other = frame.assign(kind=frame["kind"].replace("p", "z"), b=frame["b"] * 2.0**-30)
    again = run_model(name, other, "split=holdout").predictions
    assert_allclose(again[tested.columns], tested, atol=1e-6)
    if "importances" in result.table_names:
        assert result.importances["feature"][0] == "a"


@taking("classes")
@pytest.mark.parametrize("rare", with_slow(["air", "tram"], ["tram"]))
def test_a_class_that_a_training_set_lacks_is_unlikely_but_possible(name, rare):
    frame = table("three", rows=150).assign(site=np.arange(150) // 10)
    frame.loc[:2, "y"] = rare
    result = run_model(name, frame, "split=group", "split.column=site", "split.folds=2")
    given = result.predictions[f"p_{rare}"][:3]
    assert given.between(1e-5, 0.05).all()
    assert "rare_class" in kinds(result)


@taking("amount")
def test_counts_follow_their_exposure(name):
    frame = table("rate", rows=800)
    result = run_model(name, frame, "dataset.exposure=years", "split=holdout")
    tested = result.predictions
    assert name == "mean" or score(result, "deviance") < score(result, "deviance", "baseline")
    total = tested["actual"].sum()
    assert tested["predicted"].sum() == pytest.approx(total, abs=3 * np.sqrt(total))
    rows = frame.iloc[tested["row"] - 1]
    saved = result.predict(rows.assign(years=rows["years"] * 2))
    assert_allclose(saved["predicted"], 2 * tested["predicted"])


@pytest.mark.parametrize("family", ["negative_binomial", "gamma", "tweedie", "gaussian"])
@pytest.mark.parametrize("name", ["lasso", "ridge", "random_forest"])
def test_every_family_is_scored_by_its_deviance(name, family):
    result = run_model(
        name, table(family, rows=800, strength=0.7), f"model.family={family}", "split.folds=2"
    )
    assert result.metric_names[0] == "deviance"
    assert score(result, "deviance") < score(result, "deviance", "baseline")


LOGISTIC = "model=sklearn", "model.estimator=sklearn.linear_model.LogisticRegression"


def test_a_classifier_that_has_not_converged_has_no_score():
    with pytest.raises(FitError, match=r"limit of 2 iterations. Raise model.params.max_iter"):
        run(table("two"), *LOGISTIC, "model.params.max_iter=2")


def test_a_classifier_gets_the_iterations_that_unscaled_columns_need():
    frame = load_breast_cancer(as_frame=True).frame.rename(columns={"target": "y"})
    assert "not_converged" not in kinds(run(frame, *LOGISTIC, "split=none"))


def test_a_classifiers_selection_goes_on_past_an_inner_fold_of_one_class():
    frame = table("two").assign(day=lambda frame: range(len(frame)))
    frame.loc[: len(frame) // 4, "y"] = "no"
    split = "split=time", "split.column=day", "split.folds=2"
    assert np.isfinite(score(run(frame, *LOGISTIC, *split, "selection=forward"), "log_loss"))


def test_a_classifier_is_scikit_learns():
    frame = table("three").drop(columns="kind")
    settings = "model=sklearn", "model.estimator=sklearn.naive_bayes.GaussianNB", "split=none"
    ours = run(frame, *settings).predict(frame).filter(like="p_")
    expected = GaussianNB().fit(frame[["a", "b"]], frame["y"]).predict_proba(frame[["a", "b"]])
    assert_allclose(ours, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("outcome", "estimator", "message"),
    [
        ("two", "svm.SVR", "is a regressor"),
        ("gamma", "naive_bayes.GaussianNB", "is a classifier"),
        ("two", "svm.LinearSVC", "gives no probabilities"),
    ],
)
def test_an_estimator_must_suit_the_target(outcome, estimator, message):
    with pytest.raises(InputError, match=message):
        run(table(outcome), "model=sklearn", f"model.estimator=sklearn.{estimator}")


@pytest.mark.parametrize(("batch_size", "closeness"), [("all", 1e-4), (1, 2e-2), (32, 2e-2)])
@pytest.mark.parametrize("outcome", ["two", "three", "rate", "negative_binomial", "gamma"])
def test_gradient_descent_reaches_the_maximum_likelihood_fit(outcome, batch_size, closeness):
    given = {"two": [], "three": [], "rate": ["dataset.exposure=years"]}
    frame, settings = (
        table(outcome),
        ["split=none", *given.get(outcome, [f"model.family={outcome}"])],
    )
    result = run(frame, "model=gradient_descent", f"model.batch_size={batch_size}", *settings)
    column = {"two": "p_yes", "three": "p_car"}.get(outcome, "predicted")
    exact = run(frame, "model=glm", *settings).predict(frame)[column]
    assert_allclose(result.predict(frame)[column], exact, rtol=2 * closeness)
    assert "not_converged" not in kinds(result)
    assert result.losses["distance"].iloc[-1] < closeness


@pytest.mark.parametrize(
    ("outcome", "settings", "key"),
    [
        ("two", ["model=gradient_descent", "model.epochs=2"], "model.epochs"),
        (
            "gamma",
            ["model=gradient_descent", "model.family=gamma", "model.epochs=2"],
            "model.epochs",
        ),
        ("three", ["model=sgd", "model.max_iter=2"], "model.max_iter"),
    ],
)
def test_running_out_of_epochs_gives_no_score(outcome, settings, key):
    with pytest.raises(FitError, match=f"did not converge in 2 epochs.*Raise {key}"):
        run(table(outcome), *settings)


@pytest.mark.parametrize("name", ["gradient_descent", "sgd"])
@pytest.mark.parametrize("load", [load_breast_cancer, load_iris])
def test_default_descent_converges_on_correlated_and_separated_classes(name, load):
    frame = load(as_frame=True).frame.rename(columns={"target": "y"})
    result = run(frame, f"model={name}", "dataset.target_kind=classes", "split=holdout")
    assert score(result, "accuracy") > 0.9
