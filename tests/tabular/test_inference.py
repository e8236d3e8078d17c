"""Every statistic of a least-squares fit, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.outliers_influence import OLSInfluence, variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson, jarque_bera

from foldwise import FitError, InputError
from foldwise.tabular.linear.leverage import squared_lengths
from foldwise.tabular.linear.spectrum import spectral_norm
from tests.tabular.samples import kinds, run, statistics, table, terms_of

WEIGHTS = np.linspace(0.5, 3, 120)
FIRMS = np.arange(120) % 24
ERRORS = {
    "classic": {},
    "hc3": {"cov_type": "HC3", "use_t": True},
    "cluster": {"cov_type": "cluster", "cov_kwds": {"groups": FIRMS}, "use_t": True},
}


def assert_same_coefficients(done, peer):
    columns = ["estimate", "std_error", "t", "p_value", "lower", "upper"]
    expected = np.column_stack([peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int()])
    assert_allclose(done.coefficients[columns], expected, rtol=1e-7)


@pytest.mark.parametrize("errors", ERRORS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_coefficients_and_tests(errors, weighted, intercept):
    frame = table()
    X = sm.add_constant(terms_of(frame)) if intercept else terms_of(frame)
    peer = sm.WLS(frame["y"], X, WEIGHTS / WEIGHTS.mean() if weighted else 1).fit(**ERRORS[errors])
    done = run(
        frame.assign(w=WEIGHTS, firm=FIRMS),
        *("split=none", "features.include=[a,b,kind]", f"model.intercept={intercept}"),
        *(f"model.errors={errors}", *["model.cluster=firm"] * (errors == "cluster")),
        *["dataset.weight=w"] * weighted,
    )
    assert_same_coefficients(done, peer)
    normality, spread = jarque_bera(peer.wresid), het_breuschpagan(peer.wresid, sm.add_constant(X))
    expected = {
        "r2": 1 - peer.ssr / peer.centered_tss,
        "f_statistic": peer.fvalue,
        "f_p_value": peer.f_pvalue,
        "log_likelihood": peer.llf,
        "aic": peer.aic,
        "bic": peer.bic,
        "sst": peer.centered_tss,
        "sse": peer.ssr,
        "durbin_watson": durbin_watson(peer.wresid),
        "condition_number": peer.condition_number,
        "breusch_pagan": spread[0],
        "breusch_pagan_p_value": spread[1],
        **dict(
            zip(
                ("jarque_bera", "jarque_bera_p_value", "skewness", "kurtosis"),
                normality,
                strict=True,
            )
        ),
    }
    if intercept:
        expected |= {"adj_r2": peer.rsquared_adj, "ssr": peer.ess}
    else:
        expected["r2_uncentred"] = peer.rsquared
    assert_allclose(statistics(done)[list(expected)], list(expected.values()), rtol=1e-7)
    joint = peer.f_test(np.eye(X.shape[1])[-3:])
    assert_allclose(done.joint_tests[["f_statistic", "p_value"]], [[joint.fvalue, joint.pvalue]])
    assert kinds(done) == (set() if intercept else {"uncentred_r2"})


def test_influence_and_inflation():
    frame = table()
    X = sm.add_constant(terms_of(frame))
    peer, done = sm.OLS(frame["y"], X).fit(), run(frame, "split=none")
    rows = OLSInfluence(peer)
    expected = [frame.index + 1, peer.fittedvalues, peer.resid, rows.resid_studentized_external]
    expected += [rows.hat_matrix_diag, rows.cooks_distance[0]]
    assert_allclose(done.influence, np.column_stack(expected), rtol=1e-8)
    inflation = [variance_inflation_factor(X.to_numpy(), at) for at in range(1, X.shape[1])]
    assert_allclose(done.coefficients["vif"][1:], inflation)
    assert list(done.coefficients["term"]) == ["intercept", *X.columns[1:]]


def test_long_data_keeps_its_most_influential_rows():
    frame = table(9000)
    frame.loc[4321, ["a", "y"]] = 30, 0
    rows = run(frame, "split=none").influence
    assert len(rows) <= 5000
    assert rows["row"][rows["cooks_distance"].idxmax()] == 4322


def test_a_dependent_term_is_named_and_gets_no_p_value():
    frame = table()
    frame.insert(2, "total", frame["a"] + frame["b"] + 1)
    done = run(frame, "split=none", "model.errors=classic")
    total = done.coefficients.set_index("term").loc["total"]
    assert total[["estimate", "p_value"]].isna().all()
    assert total["note"] == "cannot be estimated: it depends on intercept, a, b"
    peer = sm.OLS(frame["y"], sm.add_constant(terms_of(table()))).fit()
    assert_allclose(done.coefficients["p_value"].dropna(), peer.pvalues)
    assert kinds(done) == {"aliased"}


@pytest.mark.filterwarnings("ignore:.*rank")
def test_min_norm_gives_the_values_of_the_pseudo_inverse():
    frame = table()
    frame.insert(2, "total", frame["a"] + frame["b"] + 1)
    done = run(frame, "split=none", "model.aliased=min_norm", "model.errors=classic")
    assert_same_coefficients(done, sm.OLS(frame["y"], sm.add_constant(terms_of(frame))).fit())
    assert "arbitrarily" in done.findings["message"].item()


@pytest.mark.filterwarnings("ignore:.*rank")
def test_joint_tests_of_overlapping_columns_compare_nested_fits():
    frame = table()
    frame["finer"] = frame["kind"].replace("q", "p") + np.where(frame.index % 2, "1", "2")
    frame.loc[frame["kind"] == "s", "finer"] = "s"

    def fitted(columns):
        return sm.OLS(frame["y"], sm.add_constant(terms_of(frame.drop(columns=columns)))).fit()

    tests = run(frame, "split=none", "model.errors=classic").joint_tests.set_index("feature")
    for name in "kind", "finer":
        expected = fitted([]).compare_f_test(fitted([name]))
        assert_allclose(tests.loc[name, ["f_statistic", "p_value", "df"]], expected)


def test_near_collinearity_is_a_finding_but_not_among_powers():
    frame = table()
    assert not kinds(run(frame, "split=none", "features.degree=3"))
    frame["almost"] = frame["a"] + np.random.default_rng(1).normal(0, 0.05, len(frame))
    assert kinds(run(frame, "split=none")) == {"collinear"}


def test_a_level_of_one_row_leaves_robust_errors_finite():
    frame = table()
    frame.loc[0, "kind"] = "z"
    errors = run(frame, "split=none", "model.errors=hc3").coefficients["std_error"]
    assert errors.between(0, 5).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("errors", ["auto", "classic", "hc3"])
def test_a_fit_with_no_residuals_has_no_tests(errors):
    done = run(table().groupby("kind").head(1), "split=none", f"model.errors={errors}")
    assert done.coefficients["p_value"].isna().all()
    assert np.isnan(statistics(done)["f_statistic"])


def test_clusters_are_checked():
    with pytest.raises(InputError, match=r"model\.errors=cluster needs model\.cluster=COLUMN"):
        run(table(), "model.errors=cluster")
    with pytest.raises(InputError, match="Did you mean 'kind'"):
        run(table(), "model.errors=cluster", "model.cluster=knd")
    few = run(table(), "model.errors=cluster", "model.cluster=kind", "features.drop=kind")
    assert "few_clusters" in kinds(few)


@pytest.mark.parametrize("repeat", [False, True])
def test_pvalue_keeps_what_statsmodels_would_and_marks_the_refit(repeat):
    frame = table()
    noise = np.random.default_rng(5).normal(size=(12, len(frame)))
    frame = frame.assign(**{f"n{at}": column + noise[0] for at, column in enumerate(noise)})
    X = terms_of(frame)
    for _ in range(20 if repeat else 1):
        X = X.loc[:, sm.OLS(frame["y"], sm.add_constant(X)).fit().pvalues[1:] <= 0.4]
    settings = "selection=pvalue", "selection.threshold=0.4", "model.errors=classic"
    done = run(frame, *settings, f"selection.repeat={repeat}")
    found = done.coefficients.set_index("term")
    assert set(found.index[1:]) == set(X.columns)
    peer = sm.OLS(frame["y"], sm.add_constant(X)).fit()
    assert_allclose(found["p_value"][X.columns], peer.pvalues[1:])
    assert set(found["note"]) == {"optimistic"}
    assert "optimistic_p_values" in kinds(done)


def test_pvalue_needs_more_rows_than_terms():
    with pytest.raises(FitError, match="selection=forward"):
        run(table(8), "selection=pvalue", "features.degree=3", "split=none")


@pytest.mark.parametrize("density", [0.01, 0.5])
def test_leverage_of_sparse_rows(density):
    random = np.random.default_rng(0)
    X = sparse.random_array((200, 100), density=density, rng=random, format="csc")
    centre, root = random.normal(size=100), random.normal(size=(100, 90))
    expected = (((X.toarray() - centre) @ root) ** 2).sum(axis=1)
    assert_allclose(squared_lengths(X, centre, root), expected)


def test_spectral_norm_of_a_large_matrix():
    matrix = np.random.default_rng(0).normal(size=(260, 240))
    assert_allclose(spectral_norm(matrix), np.linalg.norm(matrix, 2), rtol=1e-8)


@pytest.mark.parametrize(
    ("model", "tests", "p_value"),
    [("ols", "joint_tests", "p_value"), ("glm", "feature_tests", "wald_p_value")],
)
def test_the_levels_of_the_cluster_column_have_no_errors(model, tests, p_value):
    frame = table().assign(firm=[f"f{firm}" for firm in FIRMS])
    settings = f"model={model}", "split=none", "features.terms=[a,kind,firm]"
    done = run(frame, *settings, "model.errors=cluster", "model.cluster=firm")
    found = done.coefficients.set_index("term")
    is_own = found.index.str.match("firm=|intercept")
    inference = found[["std_error", "t", "p_value", "lower", "upper"]]
    assert inference[is_own].isna().all(axis=None) and inference[~is_own].notna().all(axis=None)
    assert_allclose(found["estimate"], run(frame, *settings).coefficients["estimate"])
    untested = done.table(tests).set_index("feature")[p_value].isna()
    assert untested["firm"] and not untested["kind"]
    assert "untestable_terms" in kinds(done)
