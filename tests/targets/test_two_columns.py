"""A plugin's target of two columns goes through every command, with no help from the core."""

import importlib
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import foldwise
from foldwise.config.building import build
from foldwise.data.dataset import Dataset
from foldwise.targets.classes import Classes
from foldwise.testing import check_part

GIVEN = ["dataset.path=trial.csv", "dataset.target=months", "dataset.ended=Died"]
QUIET = [*GIVEN, "output.report=false"]
FEATURES = ["dose", "age", "noise"]


@pytest.fixture(autouse=True)
def trial(scratch, monkeypatch):
    """Load the plugin, and write a trial in which the dose and the age change the hazard."""
    monkeypatch.syspath_prepend(Path(__file__).parent)
    importlib.import_module("duration_plugin")
    random = np.random.default_rng(3)
    frame = pd.DataFrame(random.normal(size=(300, 3)).round(3), columns=FEATURES)
    lifetime = random.exponential(np.exp(1 + 0.8 * frame["dose"] - 0.5 * frame["age"]))
    follow_up = random.uniform(1, 8, 300)
    frame["months"] = np.minimum(lifetime, follow_up).round(3) + 0.001
    frame["died"] = (lifetime < follow_up).astype(int)
    frame.to_csv("trial.csv", index=False)
    yield frame
    del sys.modules["duration_plugin"]


def hazards(train, rows):
    """An exponential model's likelihood is Poisson's, with the duration as the exposure."""
    X = sm.add_constant(train[FEATURES])
    fit = sm.GLM(train["died"], X, sm.families.Poisson(), exposure=train["months"]).fit()
    return np.exp(sm.add_constant(rows[FEATURES]) @ fit.params).to_numpy()


def loss(rows, hazard):
    return np.mean(hazard * rows["months"] - rows["died"] * np.log(hazard))


def held_out_score(folder, predictor="model"):
    metrics = pd.read_csv(Path(folder, "metrics.csv")).set_index(["predictor", "part", "metric"])
    return metrics.loc[(predictor, "test", "hazard_loss"), "value"]


def test_a_run_takes_its_model_metric_and_baseline_from_the_target(trial, cli):
    result = cli("run", *GIVEN, "output.dir=out")
    assert result.status == 0, result.err
    assert foldwise.load("out").config["model"]["name"] == "exponential"
    table = pd.read_csv("out/predictions.csv")
    assert_allclose(table[["actual", "event"]], trial[["months", "died"]])
    for _, test in table.groupby("fold"):
        train = trial.drop(test.index)
        assert_allclose(test["predicted"], hazards(train, trial.loc[test.index]), rtol=1e-5)
        assert_allclose(test["baseline"], train["died"].sum() / train["months"].sum())
    assert_allclose(held_out_score("out"), loss(trial, table["predicted"]))
    assert_allclose(held_out_score("out", "baseline"), loss(trial, table["baseline"]))
    assert set(pd.read_csv("out/importances.csv")["feature"]) == set(FEATURES)
    report = Path("out/report.html").read_text(encoding="utf-8")
    assert "Hazard loss" in report
    assert "giving everyone the same hazard" in report
    assert f"{trial['died'].sum()} of 300 rows" in report


def test_a_sweep_ranks_by_the_targets_metric(cli):
    result = cli("run", "-m", *GIVEN, "model=exponential", "model.alpha=1000,0", "output.dir=out")
    assert result.status == 0, result.err
    board = foldwise.load("out").leaderboard
    assert board["run"].tolist() == [1, 0]
    assert_allclose(board["hazard_loss"], [held_out_score("out/1"), held_out_score("out/0")])
    assert "Hazard loss" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_search_finds_that_a_huge_penalty_hurts():
    foldwise.run(None, [*QUIET, "model=exponential", "search=grid", "output.dir=tuned"])
    foldwise.run(None, [*QUIET, "output.dir=plain"])
    assert len(pd.read_csv("tuned/trials.csv")) >= 2
    assert_allclose(held_out_score("tuned"), held_out_score("plain"))


def test_forward_selection_keeps_the_features_that_change_the_hazard(trial):
    run = foldwise.run(None, [*GIVEN, "selection=forward", "selection.criterion=cv"])
    assert "predicted" in run.predict(trial[["dose", "age"]], trust=True)
    with pytest.raises(foldwise.InputError, match="no column 'age'"):
        run.predict(trial[["dose", "noise"]], trust=True)


def test_predict_needs_no_outcome_and_scores_rows_that_have_one(trial, cli):
    foldwise.run(None, [*QUIET, "output.dir=out"])
    trial[FEATURES].to_csv("new.csv", index=False)
    assert cli("predict", "out", "new.csv", "-o", "new_hazards.csv", "--trust").status == 0
    expected = hazards(trial, trial)
    assert_allclose(pd.read_csv("new_hazards.csv")["predicted"], expected, rtol=1e-5)
    scored = cli("predict", "out", "trial.csv", "-o", "hazards.csv", "--trust")
    assert f"{loss(trial, expected):.3f}" in scored.out + scored.err


@pytest.mark.parametrize(
    "setting", ["features.include=[dose,died]", "features.categorical=died", "features.terms=died"]
)
def test_the_event_cannot_be_asked_for_as_a_feature(setting):
    with pytest.raises(foldwise.InputError, match=r"part of the outcome \(dataset.ended\)"):
        foldwise.run(None, [*QUIET, setting])


def test_a_row_without_its_event_is_dropped(trial):
    trial.assign(died=trial["died"].mask(trial.index < 7)).to_csv("trial.csv", index=False)
    foldwise.run(None, [*QUIET, "output.dir=out"])
    assert len(pd.read_csv("out/predictions.csv")) == 293


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["model=ols"], "a censored duration. Choose from: exponential"),
        (["selection=forward", "selection.criterion=aic"], "of this target by aic"),
        (["features.target_transform=log"], "is for plain numbers"),
        (["dataset.ended=dead"], "dataset.ended"),
    ],
)
def test_what_does_not_suit_the_target_is_refused(settings, message):
    with pytest.raises(foldwise.InputError, match=message):
        foldwise.run(None, [*QUIET, *settings])


def test_the_added_key_travels_to_a_worker():
    dataset = build(Dataset, {"target": "months", "ended": "died"})
    assert pickle.loads(pickle.dumps(dataset)).roles == {"target": "months", "ended": "died"}


def test_an_event_in_words_is_refused_unless_the_target_reads_it(trial):
    trial.assign(died=np.where(trial["died"], "dead", "alive")).to_csv("trial.csv", index=False)
    with pytest.raises(foldwise.InputError, match="'died' is part of the outcome and must hold"):
        foldwise.run(None, QUIET)


def test_a_subclass_of_a_built_in_target_does_not_take_over_its_data_sets(houses):
    class Borrowed(Classes):
        name = "a_first_in_the_alphabet"

    run = foldwise.run(None, [*houses, "dataset.target=district", "split=none"])
    assert run.manifest["target"]["kind"] == "classes"


def test_the_plugin_keeps_the_contract_of_its_target_and_metric(trial):
    plugin = sys.modules["duration_plugin"]
    for part in plugin.Duration, plugin.HazardLoss:
        check_part(part, GIVEN[1:], trial)
