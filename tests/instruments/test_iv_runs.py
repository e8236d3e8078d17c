"""What a run of `model=iv` reads, refuses and reports."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import foldwise
from tests.instruments.samples import fit, panel, statistics, stored

PANEL, WEAK = panel(), panel(strength=0.03)
SMALL = PANEL[["y", "z1", "c", "z2", "x"]]
ROLES = "model.endogenous=x", "model.instruments=[z1,z2]"


def slopes(run):
    return run.coefficients.set_index("term")["estimate"].to_dict()


@pytest.mark.parametrize(
    "features",
    ["include=c", "include=[c,X,z1]", "terms=c", "terms=[z2,c,x]", "drop=[x,z1]", "degree=1"],
)
def test_the_roles_hold_however_the_features_are_named(features):
    run = fit(SMALL, f"features.{features}", terms=None)
    assert slopes(run) == pytest.approx(slopes(fit(SMALL)))


def test_terms_take_the_role_of_their_column():
    derived = PANEL.assign(xc=PANEL["x"] * PANEL["c"], zc=PANEL["z1"] * PANEL["c"])
    by_hand = fit(derived, endogenous="x,xc", instruments="z1,zc", terms="c,x,xc")
    run = fit(PANEL, instruments="z1", terms="c,x,x:c,z1*c")
    assert_allclose(*(own.coefficients[["estimate", "std_error"]] for own in (run, by_hand)), 1e-8)
    assert stored(run, "marginal_effects")["term"].tolist() == ["c", "x"]


def test_text_serves_in_either_role():
    frame = PANEL.assign(judge=np.digitize(PANEL["z1"], [-1, 0, 1]), jailed=PANEL["x"] > 0)
    text = frame.assign(judge="judge " + frame["judge"].astype(str))
    text["jailed"] = np.where(frame["jailed"], "yes", "no")
    flags = frame.assign(**{f"j{n}": 1.0 * (frame["judge"] == n) for n in (1, 2, 3)})
    flags["jailed"] = 1.0 * frame["jailed"]
    runs = [
        fit(own, endogenous="jailed", instruments=instruments, terms="c")
        for own, instruments in ((text, "judge"), (flags, "j1,j2,j3"))
    ]
    assert_allclose(*(run.coefficients["std_error"] for run in runs))
    assert_allclose(*map(statistics, runs))


def test_a_gap_in_an_instrument_drops_its_row():
    gappy = SMALL.assign(z1=SMALL["z1"].mask(SMALL.index < 9))
    assert slopes(fit(gappy, terms=None)) == pytest.approx(slopes(fit(SMALL[9:])))


@pytest.mark.parametrize("absorb", ["[]", "firm"])
def test_new_rows_need_no_instruments(absorb):
    run = fit(PANEL, "split=holdout", f"model.absorb={absorb}", terms="z1,x,kind")
    tested = run.predictions
    new = PANEL[["x", "kind", "firm"]].iloc[tested["row"] - 1]
    assert_allclose(run.predict(new)["predicted"], tested["predicted"])
    assert "z1" not in run.to_sql("sqlite")


@pytest.mark.parametrize("has_gaps", [False, True])
def test_weak_instruments_leave_only_the_tests_that_hold(has_gaps):
    frame = WEAK[SMALL.columns].assign(c=WEAK["c"].mask(has_gaps & (WEAK.index < 30)))
    run, textbook = (fit(frame, f"model.errors={e}", terms=None) for e in ("auto", "hc1"))
    assert run.coefficients[["p_value", "lower"]].isna().all(axis=None)
    assert run.coefficients["std_error"].notna().all()
    assert textbook.coefficients["p_value"].notna().all()
    for own in run, textbook:
        assert "weak_instruments" in own.findings["kind"].tolist()
        assert np.isinf(stored(own, "anderson_rubin")[["lower", "upper"]]).any(axis=None)


def test_an_instrument_with_an_effect_of_its_own_is_pointed_out():
    assert fit(PANEL).findings.empty
    run = fit(PANEL.assign(y=PANEL["y"] + PANEL["z2"]))
    assert run.findings["kind"].tolist() == ["instruments_disagree"]
    assert "empty" in stored(run, "footer")["text"].tolist()


def test_perfect_compliance_is_least_squares():
    run = fit(PANEL.assign(z1=PANEL["x"]), instruments="z1")
    given = ["dataset.target=y", "features.terms=[x,c]", "split=none", "output.report=false"]
    columns = ["estimate", "lower", "upper"]
    ols = foldwise.run(None, given, data=PANEL).coefficients[columns]
    assert_allclose(run.coefficients[columns], ols, 1e-8)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model.instruments=[]"], "needs model.endogenous=COLUMN"),
        (["model.instruments=[x]"], "in both model.endogenous and model.instruments"),
        (["model.instruments=zz1"], "model.instruments: there is no column 'zz1'"),
        (["model.instruments=y"], "cannot be a feature"),
        (["model.endogenous=[x,x2]", "model.instruments=z1"], "but 1 usable instrument"),
        (["model.instruments=twice_c"], "0 usable instruments"),
        (["model.instruments=size", "model.absorb=firm"], "0 usable instruments"),
        (["model.endogenous=twice_c"], "do not identify the effect of twice_c"),
        (["model.endogenous=size", "model.absorb=firm"], "do not identify the effect of size"),
        (["features.terms=[x,x:z1]"], "x:z1: a term cannot be made from both"),
        (["selection=forward"], "model.endogenous cannot go with a selection"),
    ],
)
def test_what_cannot_be_fitted_is_refused(overrides, message):
    frame = PANEL.assign(twice_c=2 * PANEL["c"] + 0.1, size=np.sqrt(PANEL["firm"]))
    with pytest.raises(foldwise.FoldwiseError, match=message):
        fit(frame, *overrides, terms="c")


def test_the_first_screen_leads_with_the_endogenous_column(cli):
    given = "run", "dataset.path=rows.csv", "dataset.target=y", "model=iv", *ROLES
    SMALL.assign(y=SMALL["y"] + 9 * SMALL["c"]).to_csv("rows.csv", index=False)
    said = " ".join(cli(*given, "output.dir=strong").out.split())
    assert "Estimate “x” raises “y” by" in said
    assert "“x”: Anderson-Rubin 95% interval" in said
    WEAK[SMALL.columns].to_csv("rows.csv", index=False)
    said = " ".join(cli(*given, "output.report_rows=false", "output.dir=weak").out.split())
    assert "Estimate The instruments are weak" in said
    for name, tables in ("strong", 2), ("weak", 1):
        run = foldwise.load(name)
        run.report(tables="markdown", only=["instruments", "first stage"])
        assert len(list((run.path / "tables").iterdir())) == tables


def test_a_time_split_by_the_datasets_time_has_a_report():
    run = fit(PANEL, "dataset.time=t", "split=time", "output.report=true")
    assert "A stretch where the lines part" in (run.path / "report.html").read_text("utf-8")


def test_it_joins_the_table_of_specifications():
    given = ["dataset.target=y", "features.terms=[x,c]", "model=ols,iv", "split=none", *ROLES]
    sweep = foldwise.run(None, given, data=PANEL, sweep=True)
    sweep.report(tables="markdown", only=["specifications"])
    text = (sweep.path / "tables" / "specifications.md").read_text("utf-8")
    assert "| Instruments |  | z1, z2 |" in text
    assert f"| First-stage F |  | {statistics(fit(PANEL))['first_stage_f']:.2f} |" in text
    assert "| Model | ols | iv |" in text


def test_an_instrument_for_each_cluster_cannot_be_shown_to_be_strong():
    run = fit(PANEL, "dataset.group=firm", "features.categorical=firm", instruments="firm")
    assert run.coefficients["p_value"].isna().all()
    assert run.findings["message"].str.contains("too few rows or clusters to show").any()
