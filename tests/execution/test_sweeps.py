import os
import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import foldwise
from foldwise.execution.comparison.leaderboard import Contender, leaderboard
from foldwise.tabular.models.mean import Mean


def sweep(*overrides):
    return foldwise.run(overrides=overrides, sweep=True)


def kinds(run):
    return set(run.findings["kind"])


def test_jobs_give_the_tables_that_they_give_alone(houses, tables_in):
    swept = sweep(*houses, "model=ols,ridge", "model.alpha=0.1,auto", "features.degree=1,2")
    assert len(swept.leaderboard) == 6
    for number in range(6):
        job = swept.run(number).path
        alone, in_sweep = tables_in(foldwise.run(job / "config.yaml").path), tables_in(job)
        assert in_sweep.items() <= alone.items()
        assert alone.keys() - in_sweep.keys() <= {
            "importances.csv",
            "effects.csv",
            "interactions.csv",
        }


def test_the_leaderboard_ranks_and_marks_ties(houses):
    swept = sweep(*houses, "model=mean,ols,ridge", "model.alpha=0.01")
    board = swept.leaderboard
    assert list(board)[:5] == ["rank", "run", "status", "model", "rmse"]
    assert board["rmse"].is_monotonic_increasing
    assert dict(zip(board["model"], board["tied_with_best"], strict=True)) == {
        "ols": True,
        "ridge": True,
        "mean": False,
    }
    assert kinds(swept) == {"optimistic_best"}
    assert sweep(*houses, "model=mean,ols", "output.rank_by=r2").leaderboard["model"][0] == "ols"


def test_seeds_are_replicates(houses):
    board = sweep(*houses, "model=mean,ols", "seed=1,2,3", "split=holdout").leaderboard
    assert board["rank"].tolist() == [1, 1, 1, 2, 2, 2]
    assert board["mean_rmse"].tolist() == pytest.approx(
        board.groupby("model")["rmse"].transform("mean").tolist()
    )


@pytest.mark.parametrize("override", ["dataset.target=price,area", "split=kfold,holdout"])
def test_runs_on_other_rows_or_targets_are_ranked_apart(houses, override):
    swept = sweep(*houses, override)
    assert swept.leaderboard[["group", "rank"]].to_numpy().tolist() == [[1, 1], [2, 1]]
    assert "not_comparable" in kinds(swept)


def test_a_failed_job_is_a_row_and_the_rest_finish(houses, cli):
    result = cli(
        "run",
        "-m",
        *houses,
        "split.folds=500,3",
        "dataset.path=houses.csv,gone.csv",
        "output.dir=out",
    )
    board = foldwise.load("out").leaderboard
    assert result.status == 1
    assert board["status"].tolist() == ["complete", "failed", "failed", "failed"]
    assert "split.folds=500" in result.out
    assert board["error"].str.contains("gone.csv").sum() == 2


def test_fail_fast_skips_the_rest(houses):
    board = sweep(
        *houses, "seed=range(4)", "split.folds=500,3", "fail_fast=true", "jobs=1"
    ).leaderboard
    assert board["status"].value_counts().to_dict() == {"skipped": 6, "complete": 1, "failed": 1}


def test_a_sweep_of_which_no_job_can_start_is_bad_input(houses, cli):
    assert cli("run", "-m", *houses, "seed=1,2", "features.drop=nope").status == 2
    assert not Path("outputs").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="the patch reaches workers by fork")
def test_a_worker_that_dies_costs_one_job_which_resume_retries(houses, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Mean, "fit", lambda *_: os.kill(os.getpid(), 9))
        swept = sweep(*houses, "model=mean,ols,ridge", "jobs=1")
    board = swept.leaderboard.set_index("model")
    assert board["status"].to_dict() == {"mean": "failed", "ols": "complete", "ridge": "complete"}
    assert "died (signal 9)" in board["error"]["mean"]
    assert set(foldwise.resume(swept.path).leaderboard["status"]) == {"complete"}


def test_compare_shows_what_differs_and_stands_alone(houses, cli):
    single = foldwise.run(overrides=[*houses, "model=mean"])
    swept = sweep(*houses, "features.degree=1,2")
    assert cli("compare", single.path, swept.path, "-o", "both").status == 0
    fit = swept.run(0).fit.set_index("statistic")["value"]
    shutil.rmtree("outputs")
    board = foldwise.load("both").leaderboard.set_index("run")
    assert list(board)[:4] == ["rank", "status", "model", "features.degree"]
    assert board["rank"][0] == 3
    statistics = ["aic", "bic", "f_statistic", "adj_r2"]
    assert board.loc[1, statistics].tolist() == fit[statistics].tolist()
    assert pd.isna(board["aic"][0])
    assert cli("report", "both").status == 0


def test_the_play_store_sweep_ranks_four_runs(shared):
    swept = foldwise.run(
        "playstore", ["model=ols,ridge", "features.degree=1,2", f"data_dir={shared}"], sweep=True
    )
    assert swept.leaderboard["rank"].tolist() == [1, 2, 3, 4]
    assert (swept.path / "report.html").exists()
    assert not (swept.run(0).path / "report.html").exists()


def test_the_largest_group_leads_a_comparison(houses, cli):
    cli("run", *houses, "cleaning.rules=[{keep: area > 60}]", "output.dir=few")
    cli("run", "-m", *houses, "features.target_transform=none,log", "output.dir=all")
    result = foldwise.compare(["few", "all"])
    board = result.leaderboard
    assert board[["group", "cleaning.rules"]].to_numpy().tolist()[1:] == [
        [1, "[]"],
        [2, "[{keep: area > 60}]"],
    ]
    assert f"The best score is that of {Path(board['folder'][0]).as_posix()} " in (
        result.path / "report.html"
    ).read_text("utf-8")
    assert result.findings["message"].str.contains("AIC").any()


def test_an_id_may_be_named_like_a_column_of_predictions(houses):
    frame = pd.read_csv("houses.csv")
    frame.assign(cluster="c" + frame.index.astype(str)).to_csv("houses.csv", index=False)
    assert sweep(*houses, "dataset.id=cluster", "model=ols,mean").leaderboard["rank"].sum() == 3


def test_a_key_cannot_be_both_swept_and_tuned(houses):
    with pytest.raises(foldwise.InputError, match=r"model\.alpha is swept, but search=grid"):
        sweep(*houses, "model=ridge", "model.alpha=1,100", "search=grid")


def test_runs_with_like_labels_on_other_data_are_not_replicates(houses):
    whole = foldwise.run(None, houses)
    pd.read_csv("houses.csv")[:60].to_csv("houses.csv", index=False)
    entries = [Contender(run.path, {}) for run in (whole, foldwise.run(None, houses))]
    board = leaderboard(entries, "rmse")[0].tables["leaderboard"]
    assert board["group"] == [1, 2] and "seeds" not in board


def test_jobs_keep_a_count_apart_from_an_equal_share(houses):
    forest = "model=sklearn", "model.params.n_estimators=3"
    done = sweep(*houses, *forest, "model.params.max_features=1,1.0")
    assert foldwise.reproduce(done.path).differences == []


def test_a_comparison_can_be_compared_again(houses):
    ols, mean, ridge = (
        foldwise.run(overrides=[*houses, f"model={name}"]) for name in ("ols", "mean", "ridge")
    )
    again = foldwise.compare([foldwise.compare([ols, mean]), ridge])
    assert sorted(again.leaderboard["model"]) == ["mean", "ols", "ridge"]


def test_a_long_sweep_shows_the_time_left_and_the_best_run_so_far(houses, cli, monkeypatch):
    settings = "run", "-m", *houses, "model=mean,ols,quantile", "jobs=1"
    assert "jobs," not in cli(*settings[:-2], "model=mean,ols").err
    monkeypatch.setattr("foldwise.execution.progress._SECONDS_ELSEWHERE", 0)
    shown = cli(*settings, "output.dir=out").err
    best = foldwise.load("out").leaderboard.set_index("model")["rmse"]["ols"]
    assert re.search(rf"2/3 jobs, \d\d:\d\d left, best so far RMSE {best:.4g} \(ols\)", shown)


def test_an_outside_estimators_libraries_are_imported_before_the_workers_start(monkeypatch):
    importers = []
    monkeypatch.setattr(
        "foldwise.tabular.models.estimator.import_skops", lambda: importers.append(os.getpid())
    )
    settings = "model._target_=sklearn.dummy.DummyRegressor", "model.strategy=mean,median"
    foldwise.run("diabetes", [*settings, "output.report=false"], sweep=True)
    assert set(importers) == {os.getpid()}
