"""A censored duration from end to end: reading its events, scoring, predicting and reporting."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.duration.survfunc import SurvfuncRight

import foldwise
from foldwise.data.generated.trial import generate
from foldwise.survival import report, report_curves
from foldwise.survival.events import read_coding
from foldwise.testing import check_part

TRIAL = generate(300)
GIVEN = ["dataset.target=months", "dataset.event=status"]


def run(*overrides, frame=TRIAL, **options):
    return foldwise.run(None, [*GIVEN, "output.report=false", *overrides], data=frame, **options)


def score(result, metric="concordance", predictor="model"):
    lines = result.metrics.set_index(["predictor", "part", "metric"])
    return lines.loc[predictor, "test", metric]


@pytest.mark.parametrize(
    ("name", "values", "stated", "events"),
    [
        ("status", [0.0, 1.0], None, ["1"]),
        ("status", [1.0, 2.0], None, ["2"]),
        ("status", [1.0, 2.0], "1", ["1"]),
        ("status", [1.0], None, ["1"]),
        ("died", ["True", "False"], None, ["true"]),
        ("died", ["Yes", "no", "Y"], None, ["y", "yes"]),
        ("status", ["Dead", "dead ", "Alive"], None, ["dead"]),
        ("status", ["relapse", "no relapse", "lost to follow-up"], None, ["relapse"]),
        ("status", ["event-free", "event"], None, ["event"]),
        ("status", ["censored", "not censored"], None, ["not censored"]),
        ("status", ["censored", "melanoma"], None, ["melanoma"]),
        ("censored", [0.0, 1.0], None, None),
        ("CNSR", [0.0, 1.0], "0", ["0"]),
        ("alive", ["yes", "no"], None, None),
        ("alive", ["yes", "no"], "false", ["no"]),
        ("status", [0.0, 1.0, 2.0], None, None),
        ("status", ["alive", "dead", "transplant"], None, None),
        ("status", ["a", "b"], None, None),
    ],
)
def test_events_are_read_or_asked_about(name, values, stated, events):
    column = pd.Series(values, name=name)
    if events is None:
        with pytest.raises(foldwise.InputError, match=r"not clear.*dataset\.positive="):
            read_coding(column, stated)
    else:
        assert list(read_coding(column, stated).events) == events


def test_every_coding_gives_one_result():
    is_event, results = TRIAL["status"] == "relapsed", []
    for status in TRIAL["status"], is_event, is_event * 1, is_event + 1:
        results.append(run("split=none", frame=TRIAL.assign(status=status)).coefficients)
    for result in results[1:]:
        pd.testing.assert_frame_equal(result, results[0])


def test_a_second_kind_of_event_is_pointed_out():
    frame = TRIAL.assign(status=np.resize([0, 1, 2], 300))
    result = run("split=none", "dataset.positive=2", frame=frame)
    assert "competing_events" in result.findings["kind"].tolist()


@pytest.mark.parametrize(
    ("change", "override", "message"),
    [
        ({"months": TRIAL["months"] - 5}, "seed=0", "must hold durations, but it is -"),
        ({"months": TRIAL["stage"]}, "seed=0", "must hold durations, but it holds 'I"),
        ({"status": 0}, "seed=0", "no event was seen"),
        ({"status": TRIAL["age"]}, "seed=0", "different values"),
        ({}, "dataset.positive=dead", "not a value of 'status'"),
        ({}, "dataset.horizons=[365]", "no row was followed for longer than 4"),
        ({}, "dataset.horizons=[0]", "above 0"),
        ({}, "dataset.exposure=age", "exposure does not apply"),
        ({}, "dataset.evnt=status", "dataset.event"),
        ({}, "model=ols", "Choose from: cox, gradient_boosting, mean"),
    ],
)
def test_what_cannot_be_a_duration_is_refused(change, override, message):
    with pytest.raises(foldwise.InputError, match=message):
        run(override, frame=TRIAL.assign(**change))


def test_horizons_need_an_event():
    with pytest.raises(foldwise.InputError, match=r"horizons needs dataset\.event"):
        foldwise.run(None, ["dataset.target=months", "dataset.horizons=12"], data=TRIAL)


def test_the_baseline_is_kaplan_meier_and_the_model_beats_it():
    result = run("dataset.horizons=[12,24]")
    for metric in "concordance", "integrated_brier":
        line = score(result, metric)
        assert line["lower"] < line["value"] < line["upper"]
    assert score(result)["lower"] > score(result, predictor="baseline")["value"] == 0.5
    brier = score(result, "integrated_brier", "baseline")["value"]
    assert score(result, "integrated_brier")["value"] < brier
    plain = run("model=mean", "dataset.horizons=[12,24]")
    assert_allclose(score(plain, "integrated_brier")["value"], brier)
    curve = SurvfuncRight(TRIAL["months"], TRIAL["status"] == "relapsed")
    assert_allclose(
        plain.predict(TRIAL[:1])["p_24"], 1 - curve.surv_prob[curve.surv_times <= 24][-1]
    )


def test_new_rows_need_no_outcome_and_their_contributions_sum_to_the_risk_score():
    for model in "cox", "gradient_boosting":
        result = run(f"model={model}", "split=holdout")
        new = TRIAL.drop(columns=["months", "status"])[:5]
        predicted = result.predict(new)
        assert (np.diff(predicted.filter(like="p_"), axis=1) >= 0).all()
        sums = result.contributions(new).groupby("row")["contribution"].sum()
        assert_allclose(sums, predicted["risk_score"], atol=1e-5)
        assert result.predict(TRIAL).attrs["concordance"] > 0.6


@pytest.mark.parametrize("model", ["cox", "gradient_boosting"])
def test_predict_takes_new_horizons(cli, model):
    stated = run(f"model={model}", "split=none", "dataset.horizons=[7.5,30]").predict(TRIAL)
    folder = run(f"model={model}", "split=none").path
    TRIAL.to_csv("new.csv", index=False)
    given = "predict", str(folder), "new.csv", "-o", "chances.csv"
    assert cli(*given, "dataset.horizons=[30,7.5]").status == 0
    found = pd.read_csv("chances.csv")
    assert list(found.filter(like="p_")) == ["p_7.5", "p_30"]
    assert_allclose(found[["predicted", "p_7.5", "p_30"]], stated[["predicted", "p_7.5", "p_30"]])
    assert "no row was followed" in cli(*given[:3], "dataset.horizons=99").err


def test_boosting_finds_a_curve_that_cox_misses_and_a_sweep_ranks_them():
    random = np.random.default_rng(0)
    x, followed = random.uniform(-2, 2, 600), random.exponential(2, 600)
    times = random.exponential(np.exp(1 - x**2))
    frame = pd.DataFrame(
        {"x": x, "months": np.minimum(times, followed), "status": times < followed}
    )
    board = run("model=cox,gradient_boosting", frame=frame, sweep=True).leaderboard
    assert board["model"].tolist() == ["gradient_boosting", "cox"]
    assert board["concordance"][0] > 0.7 > 0.56 > board["concordance"][1]


def test_a_search_and_a_selection_take_the_target():
    tuned = run("search=random", "search.trials=3", "search.metric=integrated_brier", "split=none")
    assert tuned.trials["integrated_brier"].notna().sum() >= 3
    chosen = pd.read_csv(run("selection=forward", "split=none").path / "subsets.csv").iloc[0]
    assert "stage" in chosen["features"]
    assert 0.25 < chosen["score"] < 0.45


def test_a_column_that_gives_the_event_away_is_a_leak():
    site = np.where(TRIAL["status"] == "relapsed", np.resize(["bone", "liver"], 300), "none")
    findings = run("split=none", frame=TRIAL.assign(site=site)).findings.set_index("kind")
    assert "'status' can be read from site" in findings.loc["leak", "message"]


@pytest.mark.parametrize(
    ("name", "values", "positive"),
    [("status", [0, 1], None), ("status", [1, 2], 2), ("censored", [1, 0], 0)],
)
def test_init_proposes_the_event(cli, name, values, positive):
    status = np.array(values)[(TRIAL["status"] == "relapsed") * 1]
    TRIAL.drop(columns="status").assign(**{name: status}).to_csv("trial.csv", index=False)
    assert cli("init", "trial.csv", "--target", "months", "-o", "trial.yaml").status == 0
    text = Path("trial.yaml").read_text(encoding="utf-8")
    assert f"event: {name}" in text
    assert "cox" in text
    assert "gradient_boosting" in text
    assert ("positive" in text) == (positive is not None)
    assert positive is None or f'positive: "{positive}"' in text


def test_a_marital_status_is_not_taken_for_an_event():
    frame = TRIAL.drop(columns="status").assign(marital_status=np.resize(["single", "wed"], 300))
    result = foldwise.run(None, ["dataset.target=months", "output.report=false"], data=frame)
    assert "censored" not in result.findings["kind"].tolist()


def test_the_report_has_its_charts_and_can_withhold_rows():
    result = run("output.report=true")
    page = (result.path / "report.html").read_text(encoding="utf-8")
    for words in "Kaplan-Meier curves", "At risk", "Hazard ratio (log scale)", "Observed share":
        assert words in page
    # These would take censored times for true ones.
    assert "Features against the target" not in page and "The target by level" not in page
    at_risk = pd.read_csv(result.path / "at_risk.csv").query("level == 'drug' and time == 20")
    assert at_risk["at_risk"].tolist() == [len(TRIAL.query("arm == 'drug' and months >= 20"))]
    for section in report.section, report_curves.curves, report_curves.fit:
        check_part(section, data=result)
    private = run("output.report=true", "output.report_rows=false")
    page = (private.path / "report.html").read_text(encoding="utf-8")
    assert "Kaplan-Meier curves" not in page
    assert "Observed share" in page


def test_a_ratio_in_an_interaction_is_not_given_as_the_whole_effect(cli):
    TRIAL.to_csv("trial.csv", index=False)
    given = "run", "dataset.path=trial.csv", *GIVEN, "split=none", "output.report=false"
    lines = cli(*given, "features.terms=[arm,age,arm:age,sex]").out.splitlines()
    assert ["partners" in line for line in lines if "“arm” being drug rather" in line] == [True]
    assert ["partners" in line for line in lines if "“sex” being male" in line] == [False]


def test_the_drug_of_the_shared_case_has_no_effect(shared):
    path = shared.parent / "cases" / "rows" / "censored-time" / "data.csv"
    given = [f"dataset.path={path}", "dataset.target=time", "output.report=false"]
    assert (
        "dataset.event=status"
        in foldwise.run(None, given).findings.set_index("kind")["message"]["censored"]
    )
    table = foldwise.run(None, [*given, "dataset.event=status"]).coefficients.set_index("term")
    figures = table.loc["new_drug", ["ratio", "ratio_lower", "ratio_upper", "p_value"]]
    assert_allclose(figures.astype(float), [0.87, 0.62, 1.21, 0.40], atol=0.005)


def test_a_call_list_starts_with_the_highest_risk():
    done = run("split=none")
    risks = done.predict(TRIAL)["risk_score"]
    assert_allclose(done.predict(TRIAL, top=5)["risk_score"], risks.nlargest(5))
