"""Ranking setups across data sets."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.stats import friedmanchisquare, rankdata
from statsmodels.stats.libqsturng import psturng

import foldwise
from foldwise.metrics.ranks import rank_tests

SHAPES = st.tuples(st.integers(2, 12), st.integers(3, 6))


@given(arrays(int, SHAPES, elements=st.integers(0, 5), fill=st.nothing()))
def test_friedmans_test_is_scipys_with_ties_too(scores):
    assume(np.ptp(scores, axis=1).any())
    tests, peer = rank_tests(rankdata(scores, axis=1)), friedmanchisquare(*scores.T)
    assert_allclose([tests.statistic, tests.p_value], peer, atol=1e-6)


@pytest.mark.parametrize(("setups", "critical"), [(2, 1.960), (4, 2.569), (10, 3.164)])
def test_nemenyis_test_has_the_published_critical_values(setups, critical):
    scores = np.random.default_rng(0).normal(size=(14, setups)) + np.linspace(0, 0.8, setups)
    ranks, error = rankdata(scores, axis=1), np.sqrt(setups * (setups + 1) / (6 * 14))
    tests = rank_tests(ranks)
    assert_allclose(tests.critical_difference, critical * error, rtol=2e-4)
    gap = abs(np.diff(ranks.mean(axis=0)[[0, -1]])[0])
    peer = psturng(gap / error * np.sqrt(2), setups, np.inf)
    assert_allclose(tests.pair_p_values[0, -1], peer, atol=0.003)


@pytest.mark.parametrize(("setups", "needed"), [(2, 6), (3, 3), (5, 3), (10, 3)])
def test_complete_agreement_is_significant_only_on_enough_data_sets(setups, needed):
    for datasets in needed - 1, needed:
        tests = rank_tests(np.tile(np.arange(1.0, setups + 1), (datasets, 1)))
        assert (tests.datasets_needed, tests.differ.any()) == (needed, datasets == needed)


@pytest.fixture
def study():
    """Three data sets, each with its own target, cleaning and metric."""
    random = np.random.default_rng(0)
    Path("conf/dataset").mkdir(parents=True)
    extras = {
        "rents": "output: {rank_by: mae}",
        "sales": "cleaning: {rules: [{keep: a > -1}]}",
        "churn": "",
    }
    for name, extra in extras.items():
        frame = pd.DataFrame(random.normal(size=(90, 2)), columns=["a", "b"])
        y = 2 * frame["a"] + random.normal(size=90)
        frame[name] = np.where(y > 0, "yes", "no") if name == "churn" else y
        frame.to_csv(f"{name}-2026.csv", index=False)
        dataset = f"dataset: {{path: ../../{name}-2026.csv, target: {name}}}"
        Path(f"conf/dataset/{name}.yaml").write_text(f"# @package _global_\n{dataset}\n{extra}")
    return ["dataset=rents,sales,churn", "output.dir=out"]


def test_ranks_and_losses_follow_from_the_leaderboard(study, cli):
    result = cli("run", "-m", *study, "model=mean,ridge", "model.alpha=1,300", "seed=0,1")
    sweep = foldwise.load("out")
    board = sweep.leaderboard.fillna({"model.alpha": 0})
    metrics = {"rents": "mae", "sales": "rmse", "churn": "log_loss"}
    assert dict(zip(board["dataset"], board["ranked_by"], strict=True)) == metrics
    board["loss"] = [row[metrics[row["dataset"]]] for _, row in board.iterrows()]
    losses = board.pivot_table("loss", "dataset", "model.alpha")[[1, 300, 0]]
    ranks = sweep.table("ranks")
    assert ranks["setup"].tolist() == ["ridge, alpha=1", "ridge, alpha=300", "mean"]
    assert_allclose(ranks["mean_rank"], losses.rank(axis=1).mean())
    relative = losses.div(losses.min(axis=1), axis=0)
    assert_allclose(ranks["relative_loss"], np.exp(np.log(relative).mean()))
    assert ranks["tied_with_best"].tolist() == [True, True, False]
    assert "not_comparable" not in set(sweep.findings["kind"])

    said = " ".join(result.out.split())
    assert "Over 3 data sets, ridge, alpha=1 has the best mean rank" in said
    assert all(f"{name}: ridge, alpha=1" in said for name in metrics)
    page = BeautifulSoup(Path("out/report.html").read_bytes(), "html.parser")
    assert "Critical difference" in page.text and "of run " not in page.text
    assert cli("report", "out", "--tables", "latex").status == 0
    assert "churn (log loss)" in Path("out/tables/setups-by-data-sets.tex").read_text()
    assert not foldwise.reproduce("out").differences
    assert "3 data sets ridge, alpha=1 mean_rank" in " ".join(cli("runs", ".").out.split())


def test_a_leak_in_any_one_data_set_is_reported(study, cli):
    sales = pd.read_csv("sales-2026.csv")
    sales.assign(tax=sales["sales"] / 5).to_csv("sales-2026.csv", index=False)
    said = " ".join(cli("run", "-m", *study, "model=mean,ridge").out.split())
    assert "Run 3 on sales: " in said and "tax" in said
    assert "(run 3 on sales)" in Path("out/report.html").read_text(encoding="utf-8")


def test_failed_jobs_count_against_their_setup_in_a_comparison_too(study, cli):
    assert cli("run", "-m", *study, "model=ols,mean", "output.report=false").status == 1
    for ranked in foldwise.load("out"), foldwise.compare(["out"]):
        ranks, cells = ranked.table("ranks"), ranked.table("dataset_scores")
        assert ranks["setup"].tolist() == ["ols", "mean"]
        assert_allclose(ranks["mean_rank"], [4 / 3, 5 / 3])
        assert ranks["failed_jobs"].tolist() == [1, 0] and ranks["tied_with_best"].all()
        assert cells.query("failed_jobs > 0")["dataset"].tolist() == ["churn"]
    assert "too few data sets for a test" in " ".join(cli("compare", "out").out.split())


def test_a_comparison_names_data_sets_and_own_models_and_what_it_leaves_out(study):
    models = ["model=mean"], ["model=sklearn", "model.estimator=sklearn.linear_model.Ridge"]
    runs = [
        foldwise.run(None, [f"dataset.path={name}-2026.csv", f"dataset.target={name}", *model])
        for name, own in {"rents": models, "sales": models, "churn": models[:1]}.items()
        for model in [[*one, "output.report=false"] for one in own]
    ]
    compared = foldwise.compare(runs)
    assert set(compared.leaderboard["data"]) == {"rents-2026", "sales-2026", "churn-2026"}
    assert set(compared.leaderboard["model"]) == {"mean", "Ridge"}
    assert compared.table("ranks")["setup"].tolist() == ["Ridge", "mean"]
    [message] = compared.findings.query("kind == 'dataset_left_out'")["message"]
    assert "'churn-2026', since not every setup was run on it" in message


def test_files_with_the_same_test_rows_are_one_data_set(houses):
    pd.read_csv("houses.csv").drop(columns="age").to_csv("fewer.csv", index=False)
    settings = [*houses, "dataset.path=houses.csv,fewer.csv", "model=ols,mean"]
    sweep = foldwise.run(None, settings, sweep=True)
    assert not (sweep.path / "ranks.csv").exists()
    assert sweep.leaderboard["rank"].tolist() == [1, 2, 3, 4]
