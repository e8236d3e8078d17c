import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import log_loss

import foldwise
from foldwise.core.shell import shell_command
from foldwise.execution.monitoring.periods import period_labels

TESTS = Path(__file__).parents[1]
VALIDITY = runpy.run_path(str(TESTS.parent / "benchmarks/validity_monitor.py"))


def said(result):
    return " ".join((result.out + result.err).split())


def test_a_shift_is_named_measured_and_weighed(risk, loans, cli):
    rows = loans(3000, income=45).drop(columns="bad")
    rows.assign(age=rows["age"] + 15).to_csv("new.csv", index=False)
    result = cli("monitor", risk.path, "new.csv", "-o", "check")
    assert result.status == 1 and "The rows have drifted" in said(result)
    drift = pd.read_csv("check/drift.csv").set_index("column")
    assert drift["drifted"].to_dict() == {
        "predicted": True, "income": True, "age": True, "region": False
    }  # fmt: skip
    trained = pd.read_csv(risk.path.parent / "train.csv")
    kolmogorov = stats.ks_2samp(trained["income"], rows["income"]).statistic
    assert drift["distance"]["income"] == pytest.approx(kolmogorov, abs=0.02)
    now, restored = (risk.predict(rows.assign(income=rows["income"] + by)) for by in (0, 15))
    effect = now["p_yes"].mean() - restored["p_yes"].mean()
    assert drift["effect"]["income"] == pytest.approx(effect, rel=0.1)
    assert abs(drift["effect"]["age"]) < effect / 5
    assert cli("report", "check").status == 0 and Path("check/report.html").exists()
    assert "the results of monitor" in cli("predict", "check", "new.csv").err


def test_predict_prints_one_line_on_drift_and_keeps_it_out_of_the_rows(risk, loans, cli):
    loans(500, income=40).to_csv("new.csv", index=False)
    result = cli("predict", risk.path, "new.csv")
    [line] = result.err.splitlines()
    assert result.status == 0 and len(result.out.splitlines()) == 501
    assert "drifted from training in income and the predictions" in line and "monitor" in line


def test_a_shift_that_is_real_but_trivial_is_not_drift(fit, loans):
    run, rows = fit(trained := loans(8000, seed=0), "bad"), loans(40_000, income=61.5)
    assert stats.ks_2samp(trained["income"], rows["income"]).pvalue < 1e-6
    found = run.monitor(rows)
    assert (found.manifest["drifted"], found.manifest["retrain"]) == (False, False)
    assert run.monitor(rows, tolerance=0.02).manifest["drifted"]


@pytest.mark.parametrize(
    ("column", "value", "change"), [("region", "east", "new or very rare"), ("age", np.nan, "gaps")]
)
def test_new_levels_and_gaps_are_drift(risk, loans, column, value, change):
    rows = loans(600).astype({"age": float})
    rows.loc[::3, column] = value
    line = risk.monitor(rows).table("drift").set_index("column").loc[column]
    assert line["drifted"] and line["change"].startswith(change)
    assert line["distance"] == pytest.approx(1 / 3, abs=0.02)


def test_outcomes_are_scored_by_period_and_the_latest_decides(risk, loans, cli):
    months = [loans(1500, seed).assign(made=f"2025-0{seed}-15") for seed in (1, 2, 3)]
    pd.concat(months).to_csv("good.csv", index=False)
    result = cli("monitor", risk.path, "good.csv", "--time", "made")
    assert result.status == 0 and "no need to retrain" in said(result)

    months.append(loans(600, 4, effect=0).assign(made="2025-04-15"))
    pd.concat(months).to_csv("stale.csv", index=False)
    result = cli("monitor", risk.path, "stale.csv", "--time", "made", "-o", "check")
    assert result.status == 1 and "Retrain the model" in said(result)
    check = foldwise.load("check")
    periods = check.table("period_scores")[:4]
    assert periods["worse"].tolist() == [False, False, False, True]
    expected = [log_loss(rows["bad"], risk.predict(rows)["p_yes"]) for rows in months]
    np.testing.assert_allclose(periods["value"], expected)
    rates = [(rows["bad"] == "yes").mean() for rows in months]
    np.testing.assert_allclose(periods["mean_actual"], rates)
    lines = (np.polyfit(risk.predict(one)["p_yes"], one["bad"] == "yes", 1) for one in months)
    np.testing.assert_allclose(periods["slope"], [slope for slope, _ in lines])
    assert not check.manifest["drifted"]


@pytest.mark.parametrize(
    ("days", "rows", "expected"),
    [(3, 900, 3), (84, 2400, 12), (84, 200, 3), (720, 900, 8), (720, 100, 2), (1, 50, 1)],
)
def test_periods_are_as_short_as_the_rows_allow(days, rows, expected):
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows) * days // rows, "D")
    assert len(period_labels(pd.Series(times)).categories) == expected


def test_a_bias_calls_for_retraining(houses):
    run, rows = foldwise.run(None, houses), pd.read_csv("houses.csv")
    line = run.monitor(rows.assign(price=rows["price"] + 30)).table("period_scores").iloc[-1]
    assert line["miscalibrated"]
    assert line["mean_actual"] - line["mean_predicted"] == pytest.approx(30)


def test_it_needs_no_training_file_and_withholds_what_the_run_does(loans):
    rows = loans(400).replace("south", "Zanzibar")
    rows.to_csv("train.csv", index=False)
    settings = "dataset.path=train.csv", "dataset.target=bad", "output.report_rows=false"
    run = foldwise.run(None, [*settings, "output.report=false"])
    Path("train.csv").unlink()
    check = run.monitor(loans(300, seed=2).assign(region="Zanzibar"))
    assert check.manifest["drifted"] and "Zanzibar" in check.table("drift")["change"].str.cat()
    assert "Zanzibar" not in (check.path / "report.html").read_text(encoding="utf-8")


def test_too_few_rows_and_the_training_rows_get_a_finding(risk, loans):
    few = risk.monitor(loans(3, income=20))
    assert not few.manifest["drifted"] and "too_few_rows" in set(few.findings["kind"])
    assert "in_sample" in set(risk.monitor(risk.path.parent / "train.csv").findings["kind"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--tolerance", "2"], "above 0 and below 1"),
        (["--time", "regin"], "region"),
        (["-o", "."], "already holds files"),
    ],
)
def test_bad_arguments_are_refused(risk, loans, cli, arguments, message):
    loans(50).to_csv("new.csv", index=False)
    result = cli("monitor", risk.path, "new.csv", *arguments)
    assert result.status == 2 and message in result.err and not Path("outputs").exists()


@pytest.mark.parametrize(("run", "message"), [("auto", "earlier release"), ("ratings", "ratings")])
def test_a_run_with_nothing_to_compare_is_refused(cli, run, message):
    result = cli("monitor", TESTS / "format2" / run, TESTS / "format2" / "new_homes.csv")
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize("rows", ["200 levels", "groups", "time", "10% events"])
def test_false_alarms_are_rare_and_a_change_is_seen(rows):
    [scenario] = (one for one in VALIDITY["SCENARIOS"] if one.rows == rows)
    alarms, sees_drift, says_retrain = VALIDITY["simulate"](scenario, runs=5)
    assert alarms <= 2 / 20 and sees_drift >= 0.8 and says_retrain >= 0.6


def test_the_case_of_unnoticed_drift(shared, cli):
    shutil.copytree(shared.parent / "cases/limits/drift-unnoticed", ".", dirs_exist_ok=True)
    commands = Path("cmd.txt").read_text().splitlines()
    _, later, own = (said(cli(*shlex.split(command)[1:])) for command in commands)
    assert "drifted from training in income and the predictions" in later
    assert "in-sample" in own and "in-sample" not in later and "drifted" not in own


def test_a_file_that_has_grown_is_judged_by_its_new_rows(risk, loans, cli, small_batches):
    later = loans(250, income=45)
    pd.concat([pd.read_csv(risk.path.parent / "train.csv"), later]).to_csv("all.csv", index=False)
    whole, alone = risk.monitor("all.csv"), risk.monitor(later)
    assert whole.manifest["drifted"] and "training_rows_left_out" in set(whole.findings["kind"])
    for name in "drift", "period_scores":
        pd.testing.assert_frame_equal(whole.table(name), alone.table(name))
    assert "The first 1,500 rows are the training" in said(cli("predict", risk.path, "all.csv"))


def test_outcomes_in_other_words_are_not_taken_for_absent_ones(risk, loans, cli):
    loans(300).replace({"yes": "default", "no": "paid"}).to_csv("new.csv", index=False)
    text = said(cli("monitor", risk.path, "new.csv"))
    assert "300 rows with a value of bad cannot be scored" in text and "no outcomes" not in text


def test_a_few_rows_are_not_said_to_be_unchanged(risk, loans, cli):
    loans(6, income=20).to_csv("new.csv", index=False)
    text = said(cli("monitor", risk.path, "new.csv"))
    assert "too few to show a clear drift" in text and "not drifted" not in text


def test_a_trend_that_moves_the_predictions_is_named(fit, loans):
    rows = loans(800).assign(day=pd.date_range("2020-01-01", periods=800))
    rows["spent"] = rows["income"] + np.arange(800) / 4
    check = fit(rows[:400], "spent", "dataset.time=day").monitor(rows[400:])
    assert "reads the time in day" in check.findings.set_index("kind")["message"]["moved_by_time"]


def test_the_command_that_predict_suggests_reads_the_file_as_it_did(risk, loans, cli):
    loans(300, income=40).to_csv("new.csv", index=False)
    result = cli("predict", risk.path, "new.csv", "dataset.missing=[west]", "--trust")
    assert shell_command("new.csv", "dataset.missing=[west]", "--trust") in result.err
