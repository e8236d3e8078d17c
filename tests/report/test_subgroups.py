"""Subgroups, the rows at highest risk and the checks that ran, as the report shows them."""

import numpy as np
import pandas as pd
import pytest

import foldwise


@pytest.fixture(scope="module")
def patients():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=600), "z": random.normal(size=600)})
    frame["ward"] = ["Tiny"] * 3 + ["Small"] * 47 + ["East"] * 250 + ["West"] * 300
    frame["sex"] = random.choice(["f", "m"], 600)
    noise = random.normal(size=600) * np.where(frame["ward"] == "East", 3, 1)
    return frame.assign(y=3 * frame["x"] + frame["z"] + noise)


def run(frame, *settings, **keywords):
    common = ["dataset.target=y", "features.include=[x,z]", "jobs=1"]
    return foldwise.run(None, [*common, *settings], data=frame, **keywords)


@pytest.mark.parametrize("models", ["ols", "ols,mean"])
def test_the_first_screen_the_chart_and_the_table_give_the_stored_scores(patients, page, models):
    done = run(patients, "output.by=[sex]", f"model={models}", sweep="," in models)
    best = done.run(0) if "," in models else done
    stored, report = best.table("subgroups").query("metric == 'rmse'"), page(done)
    dots = report.layers("subgroups-sex")[1]
    assert dots["label"].tolist() == ["f", "m"]
    assert dots["x"].tolist() == pytest.approx(stored["value"].tolist(), rel=1e-3)
    low, high = (f"{r.value:.2f} ({r.level})" for r in stored.sort_values("value").itertuples())
    assert f"“sex”: from {low} to {high}" in report.text
    cells = [f"{r.value:.2f} [{r.lower:.2f}, {r.upper:.2f}]" for r in stored.itertuples()]
    assert report.table("scores-by-subgroup")["RMSE"].tolist() == cells


def test_without_rows_a_weak_spot_is_named_only_if_its_levels_may_be(patients, page):
    assert "Where “ward” is East (250 rows)" in page(run(patients)).text
    private = run(patients, "output.report_rows=false")
    assert "withheld subgroup of ward" in page(private).text
    assert (
        "East" not in (private.path / "report.html").read_text("utf-8").partition('id="theme"')[0]
    )


def test_without_rows_a_tiny_subgroup_cannot_be_worked_out_from_the_others(patients, page):
    settings = "output.by=[ward]", "output.report_rows=false"
    report = page(run(patients, *settings, "output.report_levels=[ward]"))
    assert report.table("scores-by-subgroup")["subgroup"].tolist() == ["ward: East", "ward: West"]
    assert "Withheld: 2 subgroups of ward" in report.text
    assert "Withheld: 4 subgroups of ward" in page(run(patients, *settings)).text


@pytest.mark.parametrize("model", ["logistic", "random_forest"])
def test_the_rows_at_highest_risk_have_the_reasons_that_explain_gives(patients, page, model):
    frame = patients.assign(y=np.where(patients["y"] > 2, "yes", "no"))
    done = run(frame, f"model={model}", "split=holdout")
    risk, highest = done.table("highest_risk"), done.predictions.nlargest(10, "p_yes")
    assert risk.drop_duplicates("row")["probability"].tolist() == highest["p_yes"].tolist()
    explained = done.contributions(frame.iloc[risk["row"].unique() - 1].drop(columns="y"))
    largest = explained[explained["feature"].isin(["x", "z"])].groupby("row")["contribution"].max()
    assert risk.drop_duplicates("row")["contribution"].tolist() == pytest.approx(largest.tolist())
    assert page(done).table("the-rows-at-highest-risk")["main reasons"][0].startswith("x = ")
    done.report(rows=False)
    assert "the-rows-at-highest-risk" not in page(done).cards


@pytest.mark.parametrize(
    ("setting", "skipped"),
    [("model=ols", None), ("model=random_forest", "overfitting"), ("split=none", "baseline")],
)
def test_only_the_checks_that_ran_are_listed(patients, page, setting, skipped):
    listed = page(run(patients[300:], setting)).text.partition("Checked for:")[2].partition(".")[0]
    assert "give the target away" in listed
    assert skipped not in listed if skipped else "overfitting" in listed and "subgroup" in listed
