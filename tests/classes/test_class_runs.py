"""Classes and counts from a file to its predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.linear_model import LogisticRegression

import foldwise
from foldwise.core.errors import InputError
from tests.classes.examples import fact, kinds, run, score, table


def test_a_path_and_a_target_are_all_that_it_takes(cli):
    frame = table()
    frame.to_csv("churn.csv", index=False)
    status, out, _ = cli(
        "run", "dataset.path=churn.csv", "dataset.target=y", "output.dir=o", "--verbose"
    )
    assert status == 0
    assert "model=logistic" in out
    assert "the positive class is yes" in out
    stored = pd.read_csv("o/predictions.csv")
    folds = model_selection.StratifiedKFold(5, shuffle=True, random_state=0)
    X, peer = pd.get_dummies(frame.drop(columns="y"), drop_first=True), LogisticRegression
    model = peer(C=np.inf, solver="newton-cholesky", tol=1e-12)
    expected = model_selection.cross_val_predict(
        model, X, frame["y"], cv=folds, method="predict_proba"
    )
    assert_allclose(stored[["p_no", "p_yes"]], expected, rtol=1e-6)
    assert_array_equal(stored["actual"], frame["y"])
    assert_array_equal(stored["predicted"], np.where(expected[:, 1] > 0.5, "yes", "no"))
    assert cli("predict", "o", "churn.csv", "-o", "new.csv").status == 0
    new = pd.read_csv("new.csv")
    assert_allclose(new["p_yes"], model.fit(X, frame["y"]).predict_proba(X)[:, 1], rtol=1e-6)
    assert_array_equal(new["predicted"], model.predict(X))
    assert cli("reproduce", "o").status == 0
    assert "name: logistic" in cli("show", "dataset.path=churn.csv", "dataset.target=y").out


@pytest.mark.parametrize("outcome", ["two", "three"])
@pytest.mark.parametrize("seed", [0, 5])
def test_stratified_folds_are_scikit_learns(outcome, seed):
    frame = table(outcome, rows=203).assign(site=np.arange(203) % 31)
    frame["y"] = frame["y"].replace("yes", "left")  # The positive class is now first by name.
    given = {"shuffle": True, "random_state": seed}
    peers = {
        ("split.repeats=2",): model_selection.RepeatedStratifiedKFold(
            n_repeats=2, random_state=seed
        ),
        ("split.shuffle=false",): model_selection.StratifiedKFold(),
        ("split.stratify=false",): model_selection.KFold(**given),
        ("split=holdout",): model_selection.StratifiedShuffleSplit(
            1, train_size=0.8, random_state=seed
        ),
        ("split=group", "split.column=site"): model_selection.StratifiedGroupKFold(**given),
    }
    for settings, peer in peers.items():
        ours = run(frame, "model=mean", f"seed={seed}", *settings).predictions.groupby("fold")[
            "row"
        ]
        theirs = peer.split(frame, frame["y"], frame["site"] if len(settings) > 1 else None)
        assert [list(rows - 1) for _, rows in ours] == [sorted(test) for _, test in theirs]


@pytest.mark.parametrize(
    ("values", "settings", "positive"),
    [
        (("No", "YES"), (), "YES"),
        ((True, False), (), "True"),
        ((1, 0), (), "1"),
        (("stay", "leave"), (), "leave"),
        ((2, 4), (), "4"),
        (("stay", "leave"), ("dataset.positive=Stay",), "stay"),
    ],
)
def test_the_positive_class_and_the_labels(values, settings, positive):
    frame = table().assign(y=lambda rows: np.where(rows["y"] == "no", *values))
    result = run(frame, *settings)
    doubt = ", which is a guess" if positive in ("leave", "4") else ""
    assert fact(result, "Classes").endswith(f"the positive class is {positive}{doubt}")
    predictions = result.predictions
    called, actual = (predictions[name].astype(str) == positive for name in ("predicted", "actual"))
    assert score(result, "recall") == pytest.approx(called[actual].mean())
    assert set(result.predict(frame)["predicted"].astype(str)) == set(map(str, values))
    assert f"p_{positive}" in predictions


def test_two_numbers_stay_numbers_for_a_model_of_numbers():
    frame = table().assign(y=lambda rows: (rows["y"] == "yes") * 1)
    assert run(frame, "model=ols").metric_names[0] == "rmse"
    assert run(frame, "dataset.target_kind=number").config["model"]["name"] == "ols"
    assert run(frame, "model.errors=hc3").config["model"]["name"] == "logistic"


def test_the_baseline_is_the_overall_rate_and_exposure_scales_a_prediction():
    frame = table("rate")
    result = run(frame, "dataset.exposure=years")
    predictions = result.predictions
    tested = (predictions["fold"] == 1).to_numpy()
    rate = frame["y"][~tested].sum() / frame["years"][~tested].sum()
    assert_allclose(predictions["baseline"][tested], rate * frame["years"][tested])
    assert "years" not in set(result.coefficients["term"])
    new = result.predict(frame.iloc[[0, 0, 0]].assign(years=[1, 3, np.nan]))
    assert new["predicted"].iloc[1] == pytest.approx(3 * new["predicted"].iloc[0])
    assert np.isnan(new["predicted"].iloc[2])
    assert "exposure" in new["note"].iloc[2]
    assert_allclose(
        run(frame, "dataset.exposure=years", "model=mean").predictions["predicted"],
        predictions["baseline"],
    )


def test_on_a_tiny_table_a_counts_interval_shrinks_with_its_exposure_and_still_covers():
    new, shares = table("rate", rows=2000, seed=99), []
    for seed in range(6):
        result = run(table("rate", rows=40, seed=seed), "dataset.exposure=years")
        assert result.predict(new[:20].assign(years=1e-6))["upper"].max() < 0.05
        found = result.predict(new)
        shares.append(found["y"].between(found["lower"], found["upper"]).mean())
    assert 0.92 < np.mean(shares) < 0.99


def test_zeros_in_counts_leave_mape_empty_with_no_finding():
    counts = run(table("poisson"), "model=glm")
    assert np.isnan(score(counts, "mape"))
    assert "undefined_metric" not in kinds(counts)
    assert "undefined_metric" in kinds(run(table("poisson"), "model=ols"))


def test_a_new_row_without_exposure_is_exactly_zero_and_is_not_scored():
    frame = table("rate")
    result = run(frame, "dataset.exposure=years")
    new = result.predict(pd.concat([frame[:1].assign(years=0, y=0), frame[1:30]]))
    assert new[["predicted", "lower", "upper"]].iloc[0].tolist() == [0, 0, 0]
    assert new.attrs["deviance"] == pytest.approx(result.predict(frame[1:30]).attrs["deviance"])


@pytest.mark.parametrize(
    ("outcome", "change", "settings", "message"),
    [
        ("two", None, ["model=ols"], "model=ols cannot predict 'y'.*logistic"),
        ("two", None, ["dataset.positive=maybe"], "not a class.*no.*yes"),
        ("three", None, ["dataset.positive=car"], "needs two classes"),
        ("two", None, ["features.target_transform=log"], "is for plain numbers"),
        ("two", None, ["model=glm", "model.link=log"], "Choose from: logit"),
        ("two", None, ["model=glm", "model.family=poisson"], "holds classes"),
        ("two", None, ["dataset.target_kind=number"], "must hold numbers"),
        ("two", lambda y: ["maybe", *y[1:]], [], "only one row of 'y' is 'maybe'"),
        ("two", lambda y: ["Aa", "AA", *y[2:]], [], "dataset.merge_labels=false"),
        ("two", lambda y: [f"{n % 9 + 1}{'kM'[n % 2]}" for n in y.index], [], "parse_number"),
        ("gamma", None, ["model=logistic"], "too many for classes"),
        ("poisson", None, ["model=glm", "model.family=gamma"], "above 0.*tweedie"),
        ("rate", None, ["dataset.exposure=years", "model=ols"], "model=ols cannot.*glm"),
        (
            "two",
            sorted,
            ["split=holdout", "split.shuffle=false", "split.train_size=50"],
            "All 50 rows",
        ),
    ],
)
def test_what_cannot_be_run_is_refused_with_its_fix(outcome, change, settings, message):
    frame = table(outcome)
    with pytest.raises(InputError, match=message):
        run(frame.assign(y=change(frame["y"])) if change else frame, *settings)


def test_a_sweep_ranks_by_a_metric_that_all_its_runs_have():
    table("poisson").to_csv("counts.csv", index=False)
    given = ["dataset.path=counts.csv", "dataset.target=y", "output.report=false"]
    mixed = foldwise.run(None, [*given, "model=glm,ols"], sweep=True).leaderboard
    assert mixed["rmse"].is_monotonic_increasing
    assert mixed["rank"].tolist() == [1, 2]
    families = "model.family=gamma,poisson,negative_binomial,tweedie"
    board = foldwise.run(None, [*given, "model=glm", families], sweep=True).leaderboard.set_index(
        "model.family"
    )
    assert board["group"][["poisson", "negative_binomial", "tweedie"]].tolist() == [1, 1, 2]
    assert board["status"]["gamma"] == "failed"


@pytest.mark.parametrize("metric", ["log_loss", "auc", "f1"])
def test_a_leaderboard_of_classes_finds_ties_and_gaps(metric):
    table().to_csv("churn.csv", index=False)
    given = ["dataset.path=churn.csv", "dataset.target=y", f"output.rank_by={metric}"]
    board = foldwise.run(
        None, [*given, "model=logistic,glm,mean"], sweep=True
    ).leaderboard.set_index("model")
    assert board["tied_with_best"].to_dict() == {"logistic": True, "glm": True, "mean": False}
