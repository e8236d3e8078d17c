"""`features.terms` and `features.reference`, against statsmodels' formulas."""

import math

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from foldwise.core.errors import InputError

from .samples import kinds, run, score, table


def wages():
    frame = table(300)
    return frame.assign(sex=np.random.default_rng(1).choice(["female", "male"], len(frame)))


def fitted(terms, *overrides, frame=None):
    frame = wages() if frame is None else frame
    return run(frame, f"features.terms=[{terms}]", "split=none", *overrides)


@pytest.mark.parametrize(
    ("terms", "formula"),
    [
        ("a, a^3, log(b)", "a + I(a**3) + np.log(b)"),
        ("a:b", "a:b"),
        ("sex*a", "sex*a"),
        ("kind, kind:a", "kind + kind:a"),
        ("sex*kind, b", "sex*kind + b"),
        ("sex, sex:kind", "sex + sex:kind"),
        ("sex*kind*log(b)", "sex*kind*np.log(b)"),
        ("a^2*SEX, sex:a^2", "I(a**2)*sex"),
        ("", "1"),
    ],
)
def test_a_specification_gives_what_the_formula_does(terms, formula):
    ours, peer = fitted(terms), smf.ols(f"y ~ {formula}", wages()).fit(cov_type="HC2")
    order = np.argsort(peer.params.to_numpy())
    table = ours.coefficients.sort_values("estimate")
    assert_allclose(table["estimate"], peer.params.iloc[order], rtol=1e-6)
    assert_allclose(table["std_error"], peer.bse.iloc[order], rtol=1e-6)
    assert_allclose(ours.predict(wages())["predicted"], peer.fittedvalues)
    assert "aliased" not in kinds(ours)


def test_terms_keep_their_order_and_name_their_references():
    ours = fitted("log(b), sex*a, kind:b", "features.reference=[Sex=MALE]")
    table = ours.coefficients.set_index("term")
    assert list(table["reference"].fillna("").items()) == [
        ("intercept", ""), ("log(b)", ""), ("sex=female", "male"), ("a", ""),
        ("sex=female:a", "male"), *((f"kind={level}:b", "") for level in "pqrs"),
    ]  # fmt: skip
    usual = fitted("log(b), sex*a, kind:b").coefficients.set_index("term")["estimate"]
    assert table["estimate"]["sex=female:a"] == pytest.approx(-usual["sex=male:a"])


def test_a_penalised_table_gives_the_models_predictions():
    frame, ours = (
        wages(),
        fitted(
            "sex*kind*a",
            "model=ridge",
            "features.centre_products=false",
            "model.alpha=30",
            "features.reference=kind=r",
        ),
    )
    columns = {"intercept": 1, "a": frame["a"]}
    columns |= {f"{c}={level}": frame[c] == level for c in ("sex", "kind") for level in frame[c]}
    predicted = sum(
        math.prod(columns[factor] for factor in term.split(":")) * estimate
        for term, estimate in ours.coefficients[["term", "estimate"]].to_numpy()
    )
    assert_allclose(ours.predict(frame)["predicted"], predicted)
    assert set(ours.coefficients["reference"].dropna()) == {"female", "r", "female, r"}


@pytest.mark.parametrize("model", ["ols", "ridge"])
def test_the_reference_level_changes_no_score(model):
    same = f"model={model}", "split=kfold"
    moved = fitted("sex*kind, sex:a", *same, "features.reference=[sex=male,kind=r]")
    assert score(moved) == pytest.approx(score(fitted("sex*kind, sex:a", *same)), rel=1e-10)


def test_a_spline_is_natural_with_knots_at_the_training_quantiles():
    frame = wages()
    low, *knots, high = frame["a"].quantile(np.linspace(0, 1, 6)).tolist()
    basis = f"cr(a, knots={knots}, lower_bound={low}, upper_bound={high}, constraints='center')"
    peer, ours = smf.ols(f"y ~ sex * {basis}", frame).fit(), fitted("sex*spline(a, 5)")
    beyond = frame.assign(a=np.linspace(-10, 20, len(frame)))
    assert_allclose(ours.predict(beyond)["predicted"], peer.predict(beyond), rtol=1e-7)
    assert list(ours.joint_tests["df"]) == [1, 5, 5]


def test_features_splines_is_the_same_spline():
    listed = run(wages(), "features.splines=a", "features.include=[a,sex]")
    assert score(listed) == pytest.approx(score(fitted("spline(a), sex", "split=kfold")))


def test_a_splines_knots_do_not_see_the_test_rows():
    frame = wages()
    first = fitted("spline(a)", "split=holdout")
    tested = first.predictions["row"].to_numpy() - 1
    frame.loc[tested[1:], "a"] += 50
    again = fitted("spline(a)", "split=holdout", frame=frame)
    assert again.predictions["predicted"][0] == pytest.approx(first.predictions["predicted"][0])


def test_odd_names_and_rows_without_a_logarithm():
    frame = wages().rename(columns={"b": "area (m^2)", "a": "years of school"})
    ours = fitted("log(`area (m^2)`), years of school", frame=frame)
    assert list(ours.coefficients["term"]) == ["intercept", "log(area (m^2))", "years of school"]
    new = ours.predict(frame[:2].assign(**{"area (m^2)": [0, 150]}))
    assert list(new["predicted"].isna()) == [True, False] and "no logarithm" in new["note"][0]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["features.terms=[__import__('os').getcwd()]"], "cannot read"),
        (["features.terms=[a*]"], "cannot read"),
        (["features.terms=[a^0]"], "cannot read"),
        (["features.terms=[sx:a]"], "features.terms: there is no column 'sx'"),
        (["features.terms=[log(y)]"], "target"),
        (["features.terms=[sex^2]"], "only a number"),
        (["features.terms=[log(sex)]"], "does not hold numbers"),
        (["features.terms=[log(a)]"], "0 or less"),
        (["features.include=[a]"], "cannot go with"),
        (["features.degree=2"], "cannot go with"),
        (["features.reference=[sex=mael]"], "Did you mean 'male'"),
        (["features.reference=[sex]"], "COLUMN=LEVEL"),
        (["features.reference=[a=1]"], "features.categorical"),
        (["features.terms=[sex:a]", "features.unseen=reference"], "every level"),
    ],
)
def test_bad_terms_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        fitted("a, sex", *overrides, frame=wages().eval("a = a - 5"))


@pytest.mark.parametrize("terms", ["a:b", "a^2", "a*b"])
def test_leave_one_out_of_scaled_products_is_that_of_a_fit_per_row(terms):
    """Without its parts, a product depends on where each training set centres its columns."""
    frame, settings = table(30), [f"features.terms=[{terms}]", "features.scale=standard"]
    formula = run(frame, *settings, "split=loo").predictions
    refits = run(frame, *settings, "split.folds=30").predictions
    assert_allclose(formula["predicted"], refits["predicted"], rtol=1e-8)


def with_gaps():
    frame = wages()
    frame.loc[::3, "a"] = np.nan
    frame.loc[::7, "b"] = np.nan
    return frame


def test_a_specification_is_fitted_to_its_complete_cases():
    frame = with_gaps()
    done, peer = fitted("a,sex", frame=frame), smf.ols("y ~ a + sex", frame).fit(cov_type="HC2")
    assert_allclose(done.coefficients["estimate"], peer.params.iloc[[0, 2, 1]])
    assert_allclose(done.coefficients["std_error"], peer.bse.iloc[[0, 2, 1]])
    assert done.dropped["rule"].value_counts().to_dict() == {"no value (a)": 100}
    new = done.predict({"a": None, "sex": "male"}).iloc[0]
    typical = frame.head(1).assign(a=frame["a"].median(), sex="male")
    assert new["predicted"] == pytest.approx(peer.predict(typical).item())
    assert "missing" in new["note"]


@pytest.mark.parametrize(
    "overrides",
    [
        ["features.terms=[a]", "features.impute=median"],
        ["features.terms=[a]", "features.categorical=a"],
        ["features.terms=[kind]"],
        ["features.include=[a]"],
    ],
)
def test_other_gaps_drop_no_rows(overrides):
    frame = with_gaps().round({"a": 0})
    frame.loc[::5, "kind"] = None
    assert run(frame, "split=none", *overrides).dropped.empty
