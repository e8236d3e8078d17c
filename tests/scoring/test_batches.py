"""A file that is scored in batches gets what it would get whole, or leaves no output."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import foldwise
from foldwise.execution.serving import batches
from foldwise.execution.serving.predict import Predictor
from foldwise.execution.serving.tally import RowSample

pytestmark = pytest.mark.usefixtures("small_batches")


def read(path):
    return pd.read_csv(path) if str(path).endswith(".csv") else pd.read_parquet(path)


def assert_as_whole(run, source, output="out.csv", overrides=()):
    """Score `source` in batches, and compare that with reading it all at once."""
    summary, found = run.predict_to(source, output, overrides=overrides), read(output)
    whole = run.predict(source)
    assert list(found) == list(whole) and summary.rows == len(whole)
    for name in whole.select_dtypes(float):
        np.testing.assert_allclose(found[name].astype(float), whole[name], 1e-12, err_msg=name)
    assert found["note"].astype("str").fillna("").tolist() == whole["note"].tolist()
    assert summary.noted == (whole["note"] != "").sum()
    return summary, found


def write_parts(rows, form, count=3):
    Path("parts").mkdir()
    for number, at in enumerate(np.array_split(np.arange(len(rows)), count)):
        getattr(rows.iloc[at], f"to_{form}")(f"parts/part-{number}.{form}", index=False)


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_each_format_gives_each_format(risk, loans, form, output):
    rows = loans(700)
    rows.loc[650, "region"], rows.loc[::90, "income"] = "east", np.nan
    getattr(rows, f"to_{form}")(f"new.{form}", index=False)
    summary, found = assert_as_whole(risk, f"new.{form}", output)
    assert summary.notes["unseen_level"] == 1 and not summary.drifted and not summary.in_sample
    likelihood = np.where(rows["bad"] == "yes", found["p_yes"], found["p_no"])
    assert summary.scores["log_loss"] == pytest.approx(-np.log(likelihood).mean())
    if form == "parquet":
        pd.testing.assert_frame_equal(found[list(rows)], rows)


CELLS = st.sampled_from(["", "n/a", "oops", "-999", "9999", "1e3", " 55 ", "inf", '"6\n1"', "1,2"])


@settings(max_examples=15)
@given(st.dictionaries(st.integers(0, 299), CELLS, max_size=8), st.integers(300, 3000))
def test_no_size_of_batch_changes_a_prediction_or_a_note(risk, loans, monkeypatch, cells, size):
    monkeypatch.setattr(batches, "BATCH_BYTES", size)
    rows = enumerate(loans(300).itertuples(index=False))
    lines = [f"{cells.get(at, row.income)},{row.age},{row.region}" for at, row in rows]
    Path("new.csv").write_text("\n".join(["income,age,region", *lines, ""]))
    assert_as_whole(risk, "new.csv")


def test_a_late_row_that_proves_the_order_of_day_and_month_rereads_the_early_ones(fit):
    days = pd.date_range("2020-01-01", periods=700)
    run = fit(pd.DataFrame({"day": days.strftime("%m/%d/%Y"), "y": days.month * 1.0}), "y")
    Path("new.csv").write_text("day,n\n" + "01/09/2021,1\n" * 600 + "25/09/2021,1\n")
    _, found = assert_as_whole(run, "new.csv")
    september = run.predict({"day": "2021-09-01"})["predicted"][0]
    assert found["predicted"][0] == pytest.approx(september)


def test_only_the_whole_file_decides_that_a_column_is_unreadable(risk, loans, cli):
    rows = loans(900).astype(str)
    rows.loc[300:600, "income"] = "lots"
    rows.to_csv("new.csv", index=False)
    assert assert_as_whole(risk, "new.csv")[0].notes["unreadable_value"] == 301
    rows.loc[300:, "income"] = "lots"
    rows.to_csv("new.csv", index=False)
    result = cli("predict", risk.path, "new.csv")
    assert (result.status, result.out) == (2, "")
    assert "line 302" in result.err and "600 rows in all" in result.err


def batch_lengths(run, source):
    scoring = batches.Scoring.of(Predictor(run), [])
    return scoring.over(Path(source), lambda batch: len(batch.table), list)


@pytest.mark.parametrize("is_repeated", [True, False])
def test_long_text_in_parquet_makes_the_batches_shorter(risk, loans, monkeypatch, is_repeated):
    monkeypatch.setattr(batches, "BATCH_BYTES", 100_000)
    memos = ["x" * 1000 + ("" if is_repeated else str(number)) for number in range(400)]
    loans(400).assign(memo=memos).to_parquet("new.parquet")
    assert 50 < max(batch_lengths(risk, "new.parquet")) <= 100


def test_many_classes_make_the_batches_shorter(fit):
    rows = pd.DataFrame({"x": np.arange(400.0) % 7, "y": [f"c{n % 19}" for n in range(400)]})
    rows.to_parquet("new.parquet")
    longest = max(batch_lengths(fit(rows, "y", "split=holdout"), "new.parquet"))
    assert longest * 19 * 8 <= 2000


def test_a_value_is_filled_from_far_above(fit, loans):
    run = fit(loans(300), "bad", "cleaning.rules=[{fill: {columns: [region], method: above}}]")
    loans(600).assign(region=["south", *[None] * 599]).to_csv("new.csv", index=False)
    _, found = assert_as_whole(run, "new.csv")
    np.testing.assert_allclose(found["p_yes"], run.predict(found.assign(region="south"))["p_yes"])


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_folder_of_parts_gives_a_file_or_a_folder(risk, loans, cli, form):
    write_parts(rows := loans(600), form, 12)
    expected = risk.predict(rows)["p_yes"]
    for output in "one.csv", "many":
        assert cli("predict", risk.path, "parts", "-o", output).status == 0
    np.testing.assert_allclose(read("one.csv")["p_yes"], expected)
    parts = sorted(Path("many").glob(f"*.{form}"))
    np.testing.assert_allclose(pd.concat(map(read, parts))["p_yes"], expected)
    for output, reason in ("many", "not empty"), ("parts/part-12.csv", "a part of the input"):
        result = cli("predict", risk.path, "parts", "-o", output)
        assert result.status == 2 and reason in result.err


def test_a_failure_in_a_late_batch_keeps_the_earlier_output(risk, loans, cli):
    write_parts(loans(900), "csv")
    loans(50).drop(columns="income").to_csv("parts/part-3.csv", index=False)
    Path("out.csv").write_text("yesterday")
    for output in ["-o", "out.csv"], ["-o", "folder"], []:
        result = cli("predict", risk.path, "parts", *output)
        assert (result.status, result.out) == (2, "")
        assert "part-3.csv has no column 'income'" in result.err
    assert Path("out.csv").read_text() == "yesterday"
    assert {path.name for path in Path().iterdir()} == {"out.csv", "parts"}


def test_a_killed_job_leaves_nothing_that_passes_for_its_output(risk, loans):
    loans(20_000).to_csv("new.csv", index=False)
    script = (
        "import sys, foldwise, foldwise.execution.serving.batches as batches\n"
        "batches.BATCH_BYTES = 500\n"
        "foldwise.load(sys.argv[1]).predict_to('new.csv', 'out/scored.csv')\n"
    )
    with subprocess.Popen([sys.executable, "-c", script, risk.path]) as job:
        while not any(path.stat().st_size for path in Path().glob("out/.*/*")):
            assert job.poll() is None
            time.sleep(0.01)
        job.kill()
    assert not list(Path("out").rglob("*.csv"))
    assert risk.predict_to(loans(5), "out/scored.csv").written == 5


def test_only_a_few_batches_are_held_at_once(risk, loans, monkeypatch):
    loans(5000).to_csv("new.csv", index=False)
    original, started = batches.new_batches, []
    counting = lambda *given: (started.append(1) or one for one in original(*given))  # noqa: E731
    monkeypatch.setattr(batches, "new_batches", counting)
    scoring = batches.Scoring.of(risk._predictor(False, "auto"), ["jobs=2"])
    ahead = scoring.over(
        Path("new.csv"), id, lambda done: [len(started) - at for at, _ in enumerate(done)]
    )
    assert len(ahead) > 30 and max(ahead) <= 6


@given(st.lists(st.integers(0, 1000), max_size=12), st.integers(1, 300))
def test_a_sample_does_not_depend_on_the_batches(cuts, most):
    rows, whole, pieces = pd.DataFrame({"n": range(1000)}), RowSample(most), RowSample(most)
    whole.add(rows)
    for at in np.split(np.arange(1000), sorted(cuts)):
        pieces.add(rows.iloc[at])
    assert pieces.rows["n"].tolist() == whole.rows["n"].tolist()
    assert (len(pieces.rows), pieces.total) == (most, 1000)


def test_the_training_data_is_called_in_sample(risk, cli, fit, loans):
    result = cli("predict", risk.path, risk.path.parent / "train.csv", "-o", "own.csv")
    assert "in-sample" in result.out and "Drift" not in result.out
    run = fit(frame := loans(200), "bad")
    assert run.predict(frame).attrs["in_sample"]
    assert "in_sample" not in run.predict(loans(200, seed=2)).attrs


def test_the_training_rows_are_known_in_another_form_but_not_with_later_outcomes(risk, loans):
    rows = pd.read_csv(risk.path.parent / "train.csv")
    rows.to_parquet("same.parquet")
    rows[["region", "age", "income"]].to_csv("bare.csv", index=False, sep=";")
    rows.assign(bad=loans(1500)["bad"]).to_csv("later.csv", index=False)
    counts = {"same.parquet": 1500, "bare.csv": 1500, "later.csv": 0}
    assert {name: risk.predict_to(name, "out.csv").in_sample for name in counts} == counts


def test_a_run_with_joins(cli):
    run = foldwise.run("shop-churn", ["output.report=false", "split=holdout"])
    pd.DataFrame({"customer": range(1, 1501), "region": "coast", "member": "no"}).to_csv(
        "new.csv", index=False
    )
    _, found = assert_as_whole(run, "new.csv")
    assert found["p_1"].nunique() > 500


def test_a_duration(fit, loans):
    random = np.random.default_rng(0)
    rows = loans(600).assign(days=random.exponential(90, 600).round() + 1)
    run = fit(rows[:200], "days", "dataset.event=bad")
    rows[200:].to_csv("new.csv", index=False)
    summary, _ = assert_as_whole(run, "new.csv")
    assert summary.scores["concordance"] == run.predict("new.csv").attrs["concordance"]


@pytest.mark.parametrize("more", [[], ["dataset.target=null", "model=implicit_als"]])
def test_ratings_and_clicks(more):
    run = foldwise.run("generated-ratings", ["output.report=false", "split=holdout", *more])
    dataset = run.config["dataset"]
    pairs = run.table("predictions" if not more else "recommendations")[["user", "item"]][:600]
    pairs.set_axis([dataset["user"], dataset["item"]], axis=1).to_csv("new.csv", index=False)
    _, found = assert_as_whole(run, "new.csv")
    top = run.predict("new.csv", top=3)
    assert top.iloc[:, 3].tolist() == pytest.approx(found.iloc[:, 2].nlargest(3).tolist())


def test_a_forecast(fit):
    days = pd.date_range("2024-01-01", periods=100)
    sales = pd.DataFrame({"day": days, "y": 9 + np.sin(np.arange(100.0))})
    run = fit(sales[:95], "y", "dataset.time=day", "forecast.horizon=5", "model=seasonal_naive")
    sales[95:].to_csv("new.csv", index=False)
    _, found = assert_as_whole(run, "new.csv")
    np.testing.assert_allclose(found["predicted"], run.forecast()["predicted"])
