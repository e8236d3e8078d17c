"""Absorbed effects against the regression with dummies, and their errors against pyfixest's."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from foldwise.core.errors import InputError

from .samples import kinds, run, score, statistics


def panel(rows=400, seed=0):
    """Workers who mostly stay with one firm, a few of whom are seen only once."""
    random = np.random.RandomState(seed)
    worker = np.append(random.randint(50, size=rows - 3), [50, 51, 52])
    firm = np.where(random.rand(rows) < 0.7, worker % 12, random.randint(12, size=rows))
    year = random.randint(2000, 2025, size=rows)
    a, b = random.normal(size=rows) + np.sin(worker), random.normal(size=rows) + firm / 5
    y = 2 * a - b + np.cos(worker) + firm / 3 + random.normal(size=rows) * (1 + firm / 6)
    columns = {"worker": worker, "firm": firm, "year": year, "team": worker // 2}
    others = {"kind": random.choice(list("pqr"), rows), "w": random.uniform(0.5, 2, rows)}
    return pd.DataFrame({"a": a, "b": b, "y": y, **columns, **others})


def absorbing(frame, columns, *overrides, terms="a,b"):
    return run(
        frame, f"model.absorb=[{columns}]", f"features.terms=[{terms}]", "split=none", *overrides
    )


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("columns", ["worker", "firm,worker", "firm,worker,year"])
def test_the_fit_is_that_of_the_regression_with_dummies(columns, is_weighted):
    frame, dummies = panel(), " + ".join(f"C({name})" for name in columns.split(","))
    weights = frame["w"] if is_weighted else 1
    peer = smf.wls(f"y ~ a + b + kind + {dummies}", frame, weights=weights).fit()
    ours = absorbing(
        frame,
        columns,
        "model.errors=classic",
        *["dataset.weight=w"] * is_weighted,
        terms="a,b,kind",
    )
    table, names = ours.coefficients, ["a", "b", "kind[T.q]", "kind[T.r]"]
    assert list(table["term"]) == ["a", "b", "kind=q", "kind=r"]
    for own, theirs in (
        ("estimate", peer.params),
        ("std_error", peer.bse),
        ("p_value", peer.pvalues),
    ):
        assert_allclose(table[own], theirs[names], rtol=1e-7)
    within = 1 - peer.ssr / smf.wls(f"y ~ {dummies}", frame, weights=weights).fit().ssr
    expected = [peer.rsquared, peer.rsquared_adj, within, peer.aic, 3]
    assert_allclose(statistics(ours)[["r2", "adj_r2", "within_r2", "aic", "singletons"]], expected)
    assert_allclose(ours.predict(frame)["predicted"], peer.fittedvalues, atol=1e-8)


# From pyfixest 0.60.0 with its default small-sample rule: the errors of a and b, and b's p-value.
PYFIXEST = [
    ("worker,firm", "errors=hc1", [0.1111204, 0.1075485, 1.154632e-14]),
    ("worker,firm", "errors=cluster cluster=firm", [0.1230305, 0.09269793, 1.395762e-06]),
    ("worker,firm", "errors=cluster cluster=team", [0.0920809, 0.1166568, 1.078069e-07]),
    ("worker", "errors=cluster cluster=worker", [0.1105532, 0.1000149, 2.16669e-07]),
    ("worker,firm", "errors=cluster cluster=[firm,year]", [0.125359, 0.0936065, 1.536666e-06]),
    ("worker,firm", "errors=cluster cluster=[firm,worker]", [0.1118481, 0.09281501, 1.413257e-06]),
    ("", "errors=cluster cluster=[firm,year]", [0.06961645, 0.1104105, 0.001875838]),
    ("firm", "errors=newey_west time=year lags=2", [0.05618978, 0.120339, 5.689378e-08]),
]


@pytest.mark.parametrize(("columns", "errors", "expected"), PYFIXEST)
def test_errors_equal_those_of_pyfixest(columns, errors, expected):
    table = absorbing(panel(), columns, *(f"model.{e}" for e in errors.split())).coefficients[-2:]
    assert_allclose(
        [*table["std_error"], table["p_value"].iloc[1]], expected, rtol=1e-5, atol=1e-15
    )


def test_newey_west_follows_the_time_column_and_not_the_file():
    frame = panel().assign(day=pd.date_range("2020-01-01", periods=400))
    options = {"maxlags": 5, "use_correction": True}
    peer = smf.ols("y ~ a + b", frame).fit(cov_type="HAC", cov_kwds=options)
    shuffled = frame.sample(frac=1, random_state=0)
    ours = absorbing(shuffled, "", "model.errors=newey_west", "model.time=day")
    assert_allclose(ours.coefficients["std_error"], peer.bse)
    assert "Newey-West, 5 lags" in set(ours.summary["text"])


def test_hc3_with_one_absorbed_column():
    frame = panel()
    peer = smf.ols("y ~ a + b + C(firm)", frame).fit(cov_type="HC3")
    ours = absorbing(frame, "firm", "model.errors=hc3")
    assert_allclose(ours.coefficients["std_error"], peer.bse[["a", "b"]])


@pytest.mark.parametrize(
    ("columns", "split"), [("firm,year", "kfold"), ("firm,FIRM", "kfold"), ("firm", "loo")]
)
def test_folds_score_as_they_do_with_dummies(columns, split):
    terms = f"features.terms=[a,b,{columns}]", f"features.categorical=[{columns}]"
    dummies = run(panel(), *terms, f"split={split}")
    assert score(absorbing(panel(), columns, f"split={split}")) == pytest.approx(score(dummies))


def test_a_new_level_gets_the_average_effect():
    frame = panel()
    ours = absorbing(frame, "worker,firm")
    new = ours.predict(frame.assign(worker=999))
    assert new["predicted"].mean() == pytest.approx(frame["y"].mean())
    assert new["note"].str.contains("worker=999 was not seen").all()


def test_the_interval_is_wider_for_a_new_level():
    frame = panel(2000)
    ours = absorbing(frame, "worker,firm", "split=kfold")
    known, new = ours.predict(frame), ours.predict(frame.assign(firm=99))
    assert (new["upper"] - new["lower"]).mean() > 1.1 * (known["upper"] - known["lower"]).mean()
    assert frame["y"].between(new["lower"].to_numpy(), new["upper"].to_numpy()).mean() > 0.93


def test_terms_that_the_effects_explain_are_not_estimated():
    frame = panel().eval("born = 1950 + worker\nage = year - born\nc = a + b + sin(firm)")
    ours = absorbing(frame, "worker,firm,year", terms="a,b,born,age,c")
    expected = absorbing(frame, "worker,firm,year").coefficients["estimate"]
    assert_allclose(ours.coefficients["estimate"], [*expected, np.nan, np.nan, np.nan])
    assert "absorbed effects" in ours.coefficients["note"][2] and "aliased" in kinds(ours)


def test_levels_that_few_rows_link():
    """Each worker joins only two neighbouring firms, which is the slowest case to solve."""
    frame = panel(1200).assign(worker=np.arange(1200) // 6, firm=(np.arange(1200) + 3) // 6)
    peer = smf.ols("y ~ a + b + C(worker) + C(firm)", frame).fit()
    assert_allclose(absorbing(frame, "worker,firm").coefficients["estimate"], peer.params[-2:])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model.absorb=frm"], "model.absorb: there is no column 'frm'"),
        (["model.absorb=y"], "cannot be a feature"),
        (["model.intercept=false"], "hold an intercept"),
        (["model.errors=hc3"], "hc1"),
        (["selection=forward"], "cannot go with a selection"),
        (["features.terms=[a:firm]"], "Derive a copy"),
        (["model.errors=newey_west"], r"model\.time=COLUMN"),
        (["model.errors=newey_west", "model.time=kind"], "no order in time"),
        (["model.errors=cluster", "model.cluster=[firm,year,team]"], "one or two"),
    ],
)
def test_settings_that_cannot_work_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        absorbing(panel(), "worker,firm", *overrides)
