"""The default standard errors, against their plain formulas and against known truths."""

import importlib.util
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from foldwise.core.errors import InputError
from foldwise.execution.study import compose_study
from foldwise.tabular.features import encoder
from foldwise.tabular.inference import linearised, sandwich

from .samples import kinds, run, table, terms_of

spec = importlib.util.spec_from_file_location(
    "validity", Path(__file__).parents[2] / "benchmarks" / "validity.py"
)
validity = importlib.util.module_from_spec(spec)
spec.loader.exec_module(validity)
CELLS = {cell.name: cell for cell in validity.CELLS}


def fitted(frame, *overrides):
    return run(frame, "split=none", *overrides)


def bell_mccaffrey(X, y, groups):
    """CR2 standard errors and their degrees of freedom, from matrices of rows by rows."""
    bread = np.linalg.inv(X.T @ X)
    M, parts = np.eye(len(X)) - X @ bread @ X.T, []
    for group in np.unique(groups):
        own = groups == group
        values, vectors = np.linalg.eigh(M[np.ix_(own, own)])
        parts.append(M[:, own] @ (vectors / np.sqrt(values)) @ vectors.T @ X[own] @ bread)
    by_term = np.transpose(parts, (2, 0, 1))
    grams = by_term @ by_term.mT
    df = np.trace(grams, axis1=1, axis2=2) ** 2 / (grams**2).sum(axis=(1, 2))
    return np.linalg.norm(by_term @ y, axis=1), df


def test_independent_rows_get_hc2_with_bell_mccaffrey_df():
    frame = table(50)
    X, found = sm.add_constant(terms_of(frame)), fitted(frame).coefficients
    assert_allclose(found["std_error"], sm.OLS(frame["y"], X).fit(cov_type="HC2").bse)
    assert_allclose(
        found["df"], bell_mccaffrey(X.to_numpy(), frame["y"].to_numpy(), frame.index)[1]
    )
    assert_allclose(found["p_value"], 2 * stats.t.sf(abs(found["t"]), found["df"]))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_groups_get_cr2_and_no_more_than_bell_mccaffrey_df(is_sparse, monkeypatch):
    groups = np.arange(16).repeat([3, 12] * 8)  # Some have fewer rows than there are terms.
    frame = table().assign(kind=np.random.default_rng(0).choice(list("klmnopqrstuvw"), 120))
    X = sm.add_constant(terms_of(frame)).to_numpy()
    errors, df = bell_mccaffrey(X, frame["y"].to_numpy(), groups)
    monkeypatch.setattr(encoder, "_LARGE_CELLS", 0 if is_sparse else np.inf)
    found = fitted(frame.assign(g=groups), "dataset.group=g").coefficients
    assert_allclose(found["std_error"], errors)
    assert (found["df"] <= df + 1e-9).all() and (found["df"] > 0.6 * df).all()
    monkeypatch.setattr(sandwich, "_MOST_WORK", 0)
    quick = fitted(frame.assign(g=groups), "dataset.group=g").coefficients
    assert_allclose(quick["std_error"], errors, rtol=0.2)


@pytest.mark.parametrize("errors", ["auto", "cluster"])
def test_a_policy_in_one_state_gets_no_test(errors):
    frame, _ = CELLS["ols one treated 400"].draw(np.random.default_rng(0))
    settings = "model.absorb=[g,year]", f"model.errors={errors}", "model.cluster=g"
    done = fitted(frame, *settings)
    assert done.coefficients["p_value"].isna().tolist() == [False, True]
    assert "untestable_terms" in kinds(done)


@pytest.mark.parametrize("model", validity.MODELS)
def test_one_treated_group_gets_no_test_from_any_model(model):
    assert CELLS[f"{model} one treated group 96"].run(2).tested == 0


def test_a_panel_is_clustered_by_its_unit_in_either_order():
    frame, _ = CELLS["ols panel 80"].draw(np.random.default_rng(0))
    lines = fitted(frame, "model.absorb=[year,g]").summary.to_numpy()
    assert "clustered by g (CR2)" in lines


@pytest.mark.parametrize("name", ["multinomial groups 480", "ordinal groups 480"])
def test_several_classes_get_the_clustered_sandwich_by_either_leverage(name, monkeypatch):
    """With 40 clusters, the corrections for leverage are small."""
    frame, _ = CELLS[name].draw(np.random.default_rng(0))
    settings = CELLS[name].settings.split()
    textbook = fitted(frame, *settings, "model.errors=cluster").coefficients["std_error"]
    for cells in np.inf, 0:
        monkeypatch.setattr(linearised, "_MOST_CELLS", cells)
        assert_allclose(fitted(frame, *settings).coefficients["std_error"], textbook, 0.06)


def test_a_trend_over_few_dates_gets_a_note_and_no_finding():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(120) // 30, "D")
    done = fitted(table().assign(day=days), "dataset.time=day")
    assert "too few clusters" in done.coefficients.set_index("term")["note"]["day.elapsed"]
    assert "untestable_terms" not in kinds(done)


def test_a_robust_fit_to_mostly_zeros_has_no_tests():
    frame = table(200).assign(y=lambda rows: rows["y"].where(rows.index % 5 == 0, 0))
    done = fitted(frame, "model=robust")
    assert "tied_residuals" in kinds(done) and done.coefficients["p_value"].isna().all()


def test_absorbing_only_singletons_is_refused():
    with pytest.raises(InputError, match="120 rows has its own value of 'home'"):
        fitted(table().assign(home=np.arange(120) * 7 % 120), "model.absorb=home")


def test_a_level_with_one_row_is_left_out_of_the_tests():
    frame = table()
    frame.loc[0, "kind"] = "z"
    done, without = fitted(frame), fitted(frame[1:])
    assert "too few rows" in done.coefficients["note"].iloc[-1]
    assert_allclose(done.coefficients["p_value"], [*without.coefficients["p_value"], np.nan])
    assert_allclose(done.joint_tests[["df", "p_value"]], without.joint_tests[["df", "p_value"]])


def test_a_joint_test_of_many_levels_keeps_its_size():
    overrides = ["dataset.target=y", "split=none"]
    experiment = compose_study(None, overrides, has_data=True).jobs[0].experiment
    random, levels = np.random.default_rng(0), np.arange(12).repeat([4, 12] * 6)
    frame, p_values = pd.DataFrame({"kind": [f"k{level}" for level in levels]}), []
    for _ in range(200):
        y = random.normal(size=len(levels)) * np.where(levels % 2, 1, 3)
        tests = validity.described(experiment, frame.assign(y=y)).tables["joint_tests"]
        p_values.append(tests["p_value"][0])
    assert np.mean(np.less(p_values, 0.05)) <= 0.08 and 0.3 < np.median(p_values) < 0.7


@pytest.mark.parametrize("is_sparse", [False, True])
def test_gaps_that_depend_on_the_target_invent_no_effect(is_sparse, monkeypatch):
    random = np.random.default_rng(0)
    x, z, noise = validity.independent(random, 4000)[:3]
    frame = pd.DataFrame({"x": x, "z": z, "y": 2 * x + noise})
    frame = validity.with_gaps(random, frame).assign(
        kind=random.choice(list("abcdefghijklmn"), 4000)
    )
    frame["z"] = frame["z"].mask(random.random(4000) < 0.2)
    monkeypatch.setattr(encoder, "_LARGE_CELLS", 0 if is_sparse else np.inf)
    done, filled = fitted(frame), fitted(frame, "features.impute=median")
    assert_allclose(done.coefficients["estimate"][1:3], [2, 0], atol=0.07)
    assert filled.coefficients["estimate"][2] > 0.2 and "filled_gaps" in kinds(filled)
    assert_allclose(done.predict(frame)["predicted"], filled.predict(frame)["predicted"])
    pd.testing.assert_frame_equal(done.coefficients, fitted(frame).coefficients)


def test_a_column_with_almost_no_values_gives_no_tests():
    done = fitted(table().assign(a=lambda rows: rows["a"].where(rows.index < 6)))
    assert "too_many_gaps" in kinds(done) and done.coefficients["p_value"].isna().all()


def test_one_wild_target_does_not_move_a_quantile():
    frame = table(101).drop(columns="kind")  # A level of even size has no single median.
    frame.loc[0, "y"] = 500
    usual = fitted(frame, "model=quantile").coefficients
    frame.loc[0, "y"] = 123456789
    done = fitted(frame, "model=quantile")
    assert_allclose(done.coefficients["estimate"], usual["estimate"], 1e-3)
    assert "collapsed" not in kinds(done) | kinds(run(frame, "model=quantile"))


def test_a_quantile_with_no_rows_beyond_it_has_no_tests():
    done = fitted(table(200), "model=quantile", "model.quantile=0.99")
    assert "extreme_quantile" in kinds(done) and done.coefficients["std_error"].isna().all()


def test_random_slopes_that_do_not_vary_still_give_errors():
    overrides = ["dataset.target=y", "model=mixed", "model.group=g", "model.slopes=x"]
    experiment = compose_study(None, overrides, has_data=True).jobs[0].experiment
    for seed in range(6):
        x, y = np.random.default_rng(seed).normal(size=(2, 80))
        frame = pd.DataFrame({"x": x, "y": y, "g": np.arange(80.0) % 8})
        errors = validity.described(experiment, frame).tables["coefficients"]["std_error"]
        assert (errors > 0.02).all() and (errors < 0.4).all()


@pytest.mark.parametrize(
    "name",
    [
        *("ols unequal spread 60", "ols weights 300", "ols serial 300", "ols panel 400"),
        *("ols gaps 60", "logistic groups 96", "quantile groups 96", "robust groups 96"),
        *("multinomial serial 60", "ordinal independent 60"),
    ],
)
def test_a_quick_version_of_the_validity_benchmark(name):
    """The limits are wide, because each cell has only 60 tables."""
    result = CELLS[name].run(60)
    assert result.false_positives <= 0.13 and result.coverage >= 0.88 and result.power > 0.25


def test_the_benchmark_sees_what_a_run_stores():
    cell = CELLS["ols gaps in groups 96"]
    frame, _ = cell.draw(np.random.default_rng(0))
    experiment = compose_study(None, cell.overrides, has_data=True).jobs[0].experiment
    lean = validity.described(experiment, frame).tables["coefficients"]
    assert_allclose(run(frame, *cell.overrides).coefficients["p_value"], lean["p_value"])


@pytest.mark.parametrize("model", ["ols", "glm"])
def test_groups_over_time_get_the_larger_of_their_two_errors(model):
    frame, _ = CELLS["ols shared shocks 1200"].draw(np.random.default_rng(0))
    frame = frame.assign(y=np.exp(frame["y"] / 3))
    settings = f"model={model}", *validity.SERIES.split()
    default, by_group, by_time = (
        fitted(frame, *settings, *more).coefficients.set_index("term")["std_error"]
        for more in ([], ["model.cluster=g"], ["model.time=t"])
    )
    assert by_time["z"] > 2 * by_group["z"]
    assert_allclose(default, np.maximum(by_group, by_time))


def test_shocks_that_all_groups_share_are_not_taken_for_an_effect():
    """Clustered by the group alone, half of these tests reject."""
    assert CELLS["ols shared shocks 1200"].run(30).false_positives <= 0.2
