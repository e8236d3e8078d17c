"""Runs on several tables: their folds, predictions, replay and reuse."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise.execution.study import compose_study
from foldwise.execution.workspace import Workspace

EXPERIMENT = """
dataset:
  path: rows.csv
  target: y
  time: cutoff
  joins:
    - {path: regions.csv, key: region}
    - {path: orders.csv, key: customer, time: placed, windows: [30d]}
model: ols
split: {name: time, folds: 1}
features: {terms: [regions.income, orders.count_30d]}
output: {report: false}
"""


@pytest.fixture
def run(shop, cli):
    Path("shop.yaml").write_text(EXPERIMENT)
    Path("elsewhere").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir("elsewhere")
        result = cli("run", "../shop.yaml", "output.dir=../runs/first")
    assert result.status == 0, result.err
    return foldwise.load("runs/first")


def test_predict_repeats_the_joins_on_the_files_as_they_are_now(run, shop, write, cli):
    new = pd.DataFrame({"customer": ["0077"], "region": ["north"], "cutoff": ["2024-09-01"]})
    slopes = run.coefficients.set_index("term")["estimate"]
    [before] = run.predict(new)["predicted"]
    more = pd.DataFrame({"customer": 77, "placed": pd.to_datetime(["2024-08-20", "2024-09-01"])})
    write(orders=pd.concat([shop[2], more]), new=new, other="region,income\nnorth,29\n")
    [after] = run.predict(new)["predicted"]
    assert after - before == pytest.approx(slopes["orders.count_30d"])
    Path("regions.csv").unlink()
    assert "dataset.joins.0.path: there is no file" in cli("predict", run.path, "new.csv").err
    cli("predict", run.path, "new.csv", "dataset.joins.0.path=other.csv", "-o", "out.csv")
    [moved] = pd.read_csv("out.csv")["predicted"]
    assert moved - after == pytest.approx(2 * slopes["regions.income"])
    write(new=new.drop(columns="cutoff"))
    assert "has no column 'cutoff'" in cli("predict", run.path, "new.csv").err


def test_replay_and_reuse_notice_a_change_in_a_joined_file(run, shop, write, cli, monkeypatch):
    monkeypatch.delenv("FOLDWISE_NO_REUSE", raising=False)
    assert "Reused:" in cli("run", "shop.yaml", "output.dir=runs/second").out
    Path("orders.csv").rename("kept.csv")
    write(orders=shop[2][1:])
    assert "Reused:" not in cli("run", "shop.yaml", "output.dir=runs/third").out
    changed = cli("reproduce", run.path)
    assert changed.status == 1 and "orders.csv had sha256" in changed.out + changed.err
    assert cli("reproduce", run.path, "dataset.joins.1.path=kept.csv").status == 0


def test_no_training_outcome_reaches_into_a_test_period():
    cutoffs = ",".join(f"2024-{month:02}-01" for month in range(1, 10))
    [job] = compose_study("shop-churn", [f"dataset.outcome.cutoffs=[{cutoffs}]"]).jobs
    workspace = Workspace(job.experiment)
    folding, frame = workspace.folding(job.experiment), workspace.data.frame
    times, customers = frame["cutoff"].to_numpy(), frame["customer"].to_numpy()
    inner = folding.inner(folding.folds[-1].train, 5)
    assert len(folding.folds) == 5 and len(inner) >= 2
    for fold in *folding.folds, *inner:
        is_known = times + np.timedelta64(60, "D") <= times[fold.test].min()
        assert fold.train.tolist() == np.flatnonzero(is_known).tolist()
    for fold in folding.inner(np.flatnonzero(times <= np.datetime64("2024-02-01")), 3):
        assert not np.intersect1d(customers[fold.train], customers[fold.test]).size


def test_a_run_without_a_query_imports_no_database(shop):
    Path("shop.yaml").write_text(EXPERIMENT)
    script = "import sys, foldwise; foldwise.run('shop.yaml'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    modules = set(done.stdout.split())
    assert "pandas" in modules and not modules & {"duckdb", "sqlalchemy", "psycopg"}


def test_prepare_writes_the_rows_that_a_run_gets(shop, cli):
    Path("shop.yaml").write_text(EXPERIMENT)
    rule = "cleaning.rules=[{keep: y > 0}]"
    for name in "table.csv", "table.parquet":
        assert cli("prepare", "shop.yaml", rule, "-o", name).status == 0
    expected = Workspace(compose_study("shop.yaml", [rule]).jobs[0].experiment).data.frame
    assert expected["y"].tolist() == [y for y in shop[0]["y"] if y > 0]
    for table in pd.read_csv("table.csv", parse_dates=["cutoff"]), pd.read_parquet("table.parquet"):
        pd.testing.assert_frame_equal(table, expected.reset_index(drop=True), check_dtype=False)
    assert "would overwrite the data" in cli("prepare", "shop.yaml", "-o", "orders.csv").err
