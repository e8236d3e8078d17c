"""Estimates, errors, tests and effects, held to statsmodels."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import foldwise
from tests.classes.examples import FORMULA, as_numbers, fact, kinds, run, table

links = sm.families.links
CASES = {
    "logistic": ("two", ["model=logistic"], sm.families.Binomial()),
    "probit": ("two", ["model=glm", "model.link=probit"], sm.families.Binomial(links.Probit())),
    "cloglog": ("two", ["model=glm", "model.link=cloglog"], sm.families.Binomial(links.CLogLog())),
    "poisson": ("poisson", ["model=glm"], sm.families.Poisson()),
    "gamma": ("gamma", ["model=glm"], sm.families.Gamma(links.Log())),
    "inverse": ("gamma", ["model=glm", "model.link=inverse"], sm.families.Gamma()),
    "tweedie": ("tweedie", ["model=glm", "model.power=1.3"], sm.families.Tweedie(var_power=1.3)),
    "gaussian": ("gaussian", ["model=glm", "model.family=gaussian"], sm.families.Gaussian()),
}
pytestmark = pytest.mark.filterwarnings("ignore:The InversePower link")


def renamed(values):
    return values.rename(lambda name: re.sub(r"\[T\.(.*)\]", r"=\1", name).lower())


def statistics(result):
    return result.fit.set_index("statistic")["value"]


def assert_same_coefficients(ours, theirs, rtol=1e-6):
    ours, ends = ours.coefficients.set_index("term"), theirs.conf_int()
    columns = {"estimate": theirs.params, "std_error": theirs.bse, "t": theirs.tvalues}
    for name, values in (columns | {"lower": ends[0], "upper": ends[1]}).items():
        assert_allclose(ours[name], renamed(values)[ours.index], rtol=rtol, atol=1e-8, err_msg=name)
    assert_allclose(ours["p_value"], renamed(theirs.pvalues)[ours.index], rtol=1e3 * rtol)


@pytest.mark.parametrize("case", CASES)
def test_a_fit_and_its_tests_are_those_of_statsmodels(case):
    outcome, settings, family = CASES[case]
    frame = table(outcome)
    if case == "inverse":  # With a wider range, statsmodels steps into negative means.
        frame["y"] += 4.5
    ours = run(frame, *settings, "split=none", "model.errors=classic")
    theirs = smf.glm(FORMULA, as_numbers(frame), family=family).fit(tol=1e-13)
    assert_same_coefficients(ours, theirs)
    expected = [theirs.deviance, theirs.null_deviance, theirs.llf, theirs.aic, theirs.bic_llf]
    names = ["deviance", "null_deviance", "log_likelihood", "aic", "bic"]
    assert_allclose(statistics(ours)[names], expected, rtol=1e-7)
    tests = ours.feature_tests.set_index("feature")
    walds = theirs.wald_test_terms(scalar=True).table["statistic"]
    for feature in "a", "b", "kind":
        smaller = smf.glm(f"{FORMULA} - {feature}", as_numbers(frame), family=family)
        smaller = smaller.fit(tol=1e-13)
        ratio = (smaller.deviance - theirs.deviance) / theirs.scale
        assert tests.loc[feature, "likelihood_ratio"] == pytest.approx(ratio, rel=1e-6)
        assert tests.loc[feature, "wald"] == pytest.approx(walds[feature], rel=1e-5)
    assert tests["df"].tolist() == [1, 1, 3]
    if isinstance(family.link, links.Log) or type(family.link) is links.Logit:
        ratios = ours.coefficients[["ratio", "ratio_lower", "ratio_upper"]]
        assert_allclose(np.log(ratios), ours.coefficients[["estimate", "lower", "upper"]])
    else:
        assert "ratio" not in ours.coefficients


@pytest.mark.parametrize("case", CASES)
def test_clustered_errors_are_those_of_statsmodels(case):
    outcome, settings, family = CASES[case]
    frame = table(outcome).assign(site=np.arange(400) % 37)
    settings = [*settings, "features.drop=site", "model.errors=cluster", "model.cluster=site"]
    kind = {"cov_type": "cluster", "cov_kwds": {"groups": frame["site"]}}
    theirs = smf.glm(FORMULA, as_numbers(frame), family=family).fit(tol=1e-13, **kind)
    assert_same_coefficients(run(frame, *settings, "split=none"), theirs)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("errors", ["hc1", "hc3"])
def test_hc1_and_hc3_are_the_plain_formulas(case, errors):
    outcome, settings, family = CASES[case]
    frame = table(outcome).assign(w=np.linspace(0.5, 1.5, 400))
    model = smf.glm(FORMULA, as_numbers(frame), family=family, var_weights=frame["w"])
    fit = model.fit(tol=1e-13)
    leverages = fit.get_hat_matrix_diag(observed=False)
    growth = 1 / (1 - leverages) if errors == "hc3" else np.full(400, np.sqrt(400 / 394))
    scores = model.score_obs(fit.params, scale=1) * growth[:, None]
    moves = scores @ np.linalg.inv(model.hessian(fit.params, scale=1))
    expected = renamed(pd.Series(np.linalg.norm(moves, axis=0), fit.params.index))
    ours = run(frame, *settings, "dataset.weight=w", f"model.errors={errors}", "split=none")
    assert_allclose(ours.coefficients["std_error"], expected[ours.coefficients["term"]], 1e-6)
    assert fact(ours, "Standard errors") == errors.upper()


def test_hc3_of_several_classes_is_the_jackknife_by_one_newton_step():
    frame = table("three", rows=120).drop(columns="kind")
    X, y = sm.add_constant(frame[["a", "b"]].to_numpy()), as_numbers(frame)["y"].to_numpy()
    model = sm.MNLogit(y, X)
    b = model.fit(disp=False).params.ravel("F")
    moves = [
        np.linalg.solve(sm.MNLogit(np.delete(y, row), np.delete(X, row, 0)).hessian(b), score)
        for row, score in enumerate(model.score_obs(b))
    ]
    ours = run(frame, "model.errors=hc3", "split=none").coefficients
    assert_allclose(ours["std_error"], np.linalg.norm(moves, axis=0), 1e-6)


def test_under_hc3_the_only_row_of_a_level_takes_the_familys_variance():
    frame = table("poisson")
    frame.loc[0, ["kind", "y"]] = "z", 4
    ours = run(frame, "model=glm", "model.errors=hc3", "split=none").coefficients
    assert ours.set_index("term")["std_error"]["kind=z"] == pytest.approx(4**-0.5, rel=0.05)


@pytest.mark.parametrize("model", ["ols", "glm"])
def test_the_groups_of_a_split_are_the_default_clusters(model):
    frame = table("poisson").assign(site=np.arange(400) % 37)
    split = f"model={model}", "split=group", "split.column=site"
    peer = smf.ols if model == "ols" else partial(smf.glm, family=sm.families.Poisson())
    theirs = peer(FORMULA, frame).fit(cov_type="cluster", cov_kwds={"groups": frame["site"]})
    assert fact(run(frame, *split), "Standard errors") == "clustered by site (CR2)"
    split += ("model.errors=cluster",)
    ours = run(frame, *split)
    assert fact(ours, "Standard errors") == "clustered by site"
    errors = ours.coefficients.set_index("term")["std_error"]
    assert_allclose(errors, renamed(theirs.bse)[errors.index], 1e-5)
    assert fact(run(frame, *split, "model.errors=classic"), "Standard errors") == "classic"
    tests = run(frame, *split, "selection=pvalue").term_tests.set_index("term")["p_value"]
    assert tests["a"] == pytest.approx(ours.coefficients.set_index("term")["p_value"]["a"], 1e-6, 0)


def test_exposure_is_an_offset_and_weights_make_the_errors_robust():
    frame = table("rate").assign(w=np.random.default_rng(1).uniform(1, 90, 400))
    ours = run(frame, "dataset.exposure=years", "dataset.weight=w", "split=none")
    given = {"exposure": frame["years"], "var_weights": frame["w"] / frame["w"].mean()}
    theirs = smf.glm(FORMULA, frame, family=sm.families.Poisson(), **given)
    theirs = theirs.fit(tol=1e-13)
    assert_allclose(
        ours.coefficients["estimate"], renamed(theirs.params)[ours.coefficients["term"]], 1e-6
    )
    X, w = theirs.model.exog, given["var_weights"].to_numpy()
    moves = X @ theirs.normalized_cov_params
    leverages = (moves * X).sum(axis=1) * w * theirs.mu
    variances = ((w * theirs.resid_response) ** 2 / (1 - leverages)) @ moves**2
    hc2 = renamed(pd.Series(variances**0.5, theirs.params.index))
    assert_allclose(ours.coefficients["std_error"], hc2[ours.coefficients["term"]], 1e-5)
    assert fact(ours, "Standard errors") == "robust (HC2)"
    expected = [theirs.deviance, theirs.null_deviance]
    assert_allclose(statistics(ours)[["deviance", "null_deviance"]], expected)


def test_the_negative_binomial_estimates_its_dispersion():
    frame = table("negative_binomial")
    ours = run(
        frame, "model=glm", "model.family=negative_binomial", "split=none", "model.errors=classic"
    )
    joint = smf.negativebinomial(FORMULA, frame).fit(method="newton", disp=False)
    expected = [joint.params["alpha"], joint.llf, joint.aic, joint.bic]
    assert_allclose(statistics(ours)[["alpha", "log_likelihood", "aic", "bic"]], expected, 1e-6)
    family = sm.families.NegativeBinomial(alpha=joint.params["alpha"])
    assert_same_coefficients(ours, smf.glm(FORMULA, frame, family=family).fit(tol=1e-13), 1e-5)


@pytest.mark.parametrize("errors", ["classic", "cluster"])
def test_several_classes_are_measured_against_the_first(errors):
    frame = table("three").assign(site=np.arange(400) % 37)
    settings = ["model=logistic", "split=none", "features.drop=site", f"model.errors={errors}"]
    ours = run(frame, *settings, *(["model.cluster=site"] if errors == "cluster" else []))
    kind = {"classic": "nonrobust", "cluster": "cluster"}[errors]
    groups = {"groups": frame["site"]} if errors == "cluster" else None
    model = smf.mnlogit(FORMULA, as_numbers(frame))
    theirs = model.fit(disp=False, cov_type=kind, cov_kwds=groups)
    for position, label in enumerate(["car", "train"]):
        own = ours.coefficients.query(f"`class` == '{label}'").set_index("term")
        assert_allclose(own["estimate"], renamed(theirs.params[position])[own.index], 1e-6)
        assert_allclose(own["std_error"], renamed(theirs.bse[position])[own.index], 1e-6)
    assert_allclose(statistics(ours)[["aic", "bic"]], [theirs.aic, theirs.bic])
    assert statistics(ours)["likelihood_ratio"] == pytest.approx(theirs.llr, rel=1e-6)


@pytest.mark.parametrize("outcome", ["two", "poisson", "three"])
def test_marginal_effects_are_those_of_statsmodels(outcome):
    frame = table(outcome).assign(kind=lambda rows: np.where(rows["kind"] < "r", "p", "q"))
    ours = run(frame, "model=glm", "split=none", "model.errors=classic").marginal_effects
    model = {"two": smf.logit, "poisson": smf.poisson, "three": smf.mnlogit}[outcome]
    fit = model("y ~ kind + a + b", as_numbers(frame)).fit(disp=False)
    theirs = fit.get_margeff(dummy=outcome != "three")
    terms = ["kind=q", "a", "b"][outcome == "three" :]
    for name, values in ("effect", theirs.margeff), ("std_error", theirs.margeff_se):
        own = [ours[name][ours["term"] == term] for term in terms]
        assert_allclose(own, values.reshape(3, -1)[-len(terms) :], rtol=1e-5)


def test_a_levels_effect_is_the_change_from_the_reference_level():
    frame = table()
    result = run(frame, "split=none")
    shares = {k: result.predict(frame.assign(kind=k))["p_yes"].mean() for k in "pqrs"}
    effects = result.marginal_effects.set_index("term")["effect"]
    assert_allclose([effects[f"kind={k}"] for k in "qrs"], [shares[k] - shares["p"] for k in "qrs"])


def test_overdispersed_counts_get_robust_errors_by_default():
    frame = table("negative_binomial")
    ours = run(frame, "model=glm", "split=none")
    theirs = smf.glm(FORMULA, frame, family=sm.families.Poisson())
    fit = theirs.fit(tol=1e-13)
    scores = theirs.score_obs(fit.params) / np.sqrt(1 - fit.get_hat_matrix_diag())[:, None]
    expected = renamed(np.sqrt(((scores @ fit.cov_params()) ** 2).sum()))
    assert_allclose(ours.coefficients["std_error"], expected[ours.coefficients["term"]], 1e-6)
    assert "overdispersion" in kinds(ours)
    sound = run(table("poisson"), "model=glm", "split=none")
    assert not kinds(sound) & {"overdispersion", "separation"}


@pytest.mark.parametrize("level", ["a", "z"])
@pytest.mark.parametrize("errors", ["auto", "hc3"])
@pytest.mark.parametrize(("outcome", "value"), [("two", "no"), ("poisson", 0), ("three", "car")])
def test_a_level_with_one_outcome_is_named_and_gets_a_finite_fit(outcome, value, errors, level):
    frame = table(outcome)
    frame.loc[10:17, ["kind", "y"]] = level, value
    result = run(frame, "model=glm", f"model.errors={errors}")
    [message] = result.findings.query("kind == 'separation'")["message"]
    assert f"Separation by kind={level}:" in message
    levels = result.coefficients[result.coefficients["term"].str.startswith("kind")]
    assert levels["estimate"].abs().max() < 6
    assert 0.5 < levels["std_error"].max() < 3


def test_a_number_that_splits_the_classes_is_named():
    frame = table().assign(y=lambda rows: np.where(rows["a"] > 5, "yes", "no"))
    result = run(frame)
    [message] = result.findings.query("kind == 'separation'")["message"]
    assert "Separation by a:" in message
    assert 1 < result.coefficients.set_index("term")["estimate"]["a"] < 20


def test_extreme_probabilities_alone_are_not_separation():
    frame = table()
    frame.loc[0, ["a", "y"]] = 200, "yes"
    ours = run(frame, "split=none")
    assert "separation" not in kinds(ours)
    assert_same_coefficients(ours, smf.logit(FORMULA, as_numbers(frame)).fit(disp=False))


def test_a_dependent_term_is_left_out_and_adds_nothing():
    frame = table().assign(c=lambda rows: rows["a"] - rows["b"])
    ours, plain = run(frame), run(table())
    assert "aliased" in kinds(ours)
    assert ours.coefficients.set_index("term")["estimate"].isna().sum() == 1
    assert ours.feature_tests.set_index("feature")["df"][["a", "b", "c"]].isna().all()
    assert_allclose(ours.predictions["p_yes"], plain.predictions["p_yes"], rtol=1e-6)


def test_a_fit_that_does_not_converge_gives_no_score():
    from foldwise.core.errors import FitError

    frame = pd.DataFrame({"x": np.arange(40.0), "y": np.r_[np.zeros(25), np.arange(15) ** 2]})
    with pytest.raises(FitError, match="did not converge"):
        run(frame, "model=glm", "model.link=identity")


@pytest.mark.parametrize("outcome", ["three", "rate"])
@pytest.mark.parametrize("errors", ["auto", "hc3", "cluster"])
def test_a_long_sparse_table_gives_the_same_tables(outcome, errors, monkeypatch):
    frame = table(outcome).assign(town=np.arange(400) % 23, site=np.arange(400) % 37)
    settings = ["model=glm", "features.categorical=town", "features.drop=site", "split=none"]
    settings += [f"model.errors={errors}", *(["model.cluster=site"] if errors == "cluster" else [])]
    settings += ["dataset.exposure=years"] if outcome == "rate" else []
    plain = run(frame, *settings)
    monkeypatch.setattr("foldwise.tabular.features.encoder._LARGE_CELLS", 0)
    monkeypatch.setattr("foldwise.tabular.glm.matrix._MOST_DENSE_WORK", 0)
    monkeypatch.setattr("foldwise.tabular.glm.matrix._BLOCK_ROWS", 150)
    in_blocks = run(frame, *settings)
    for name in "coefficients", "feature_tests", "marginal_effects", "fit":
        tables = getattr(plain, name), getattr(in_blocks, name)
        pd.testing.assert_frame_equal(*tables, rtol=1e-4, atol=1e-7)


@pytest.mark.filterwarnings("ignore:The Identity link")
@pytest.mark.parametrize(
    ("settings", "family"),
    [
        (["model.link=cloglog"], sm.families.Binomial(links.CLogLog())),
        (["model.family=gamma", "model.link=identity"], sm.families.Gamma(links.Identity())),
    ],
)
def test_an_unusual_link_converges_where_fisher_scoring_would_swing(settings, family):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.standard_t(3, (60, 4)), columns=list("abcd"))
    if isinstance(family, sm.families.Binomial):
        y = (2 * X["a"] + random.standard_t(2, 60) > 0).astype(float)
    else:
        y = np.exp(1 + 0.3 * np.tanh(X["a"]) + random.normal(0, 0.7, 60))
    overrides = ["dataset.target=y", "model=glm", "split=none", "output.report=false", *settings]
    estimates = foldwise.run(None, overrides, data=X.assign(y=y)).coefficients["estimate"]
    gradient = sm.GLM(y, sm.add_constant(X), family).score(estimates.to_numpy(), scale=1)
    assert_allclose(gradient, 0, atol=1e-5)
