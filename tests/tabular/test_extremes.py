"""A rare level, a far origin or a mistyped value must not spoil the rest of a model."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special

from tests.tabular.samples import kinds, run, score
from tests.tabular.test_models import MODELS, settings

PRODUCTS = ["features.degree=2", "features.degree=3", "features.terms=[x*z,x^2,kind*x]"]


def curved(seed, rows=120):
    random = np.random.default_rng(seed)
    # Multiples of 1/64 are moved to another origin without rounding.
    x, z = np.round(64 * random.normal(size=(2, rows))) / 64
    kind = random.integers(3, size=rows)
    y = x * x + x * z + x * kind + random.normal(size=rows)
    return pd.DataFrame({"x": x, "z": z, "kind": np.array(list("abc"))[kind], "y": y})


@pytest.mark.parametrize("name", sorted(set(MODELS) - {"sklearn"}))
def test_an_origin_changes_no_score_with_products(name):
    """Each model gets its own random table, products and origins."""
    random = np.random.default_rng(list(name.encode()))
    frame, products = curved(random.integers(1000)), random.choice(PRODUCTS)
    x, z = random.choice([-1, 1], 2) * np.round(10 ** random.uniform(1, 7, 2))
    overrides = *settings(name), str(products), "split=holdout"
    moved = frame.assign(x=frame["x"] + x, z=frame["z"] + z)
    expected = score(run(frame, *overrides), "r2")
    assert score(run(moved, *overrides), "r2") == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["logistic", "lasso"])
@pytest.mark.parametrize("products", PRODUCTS)
def test_a_calendar_year_as_origin_changes_no_probability(name, products):
    frame = curved(0, 300).assign(y=lambda rows: (rows["y"] > 1).astype(int))
    tables = frame, frame.assign(x=frame["x"] + 2012)
    runs = [run(table, f"model={name}", products, "split=holdout") for table in tables]
    assert_allclose(*(done.predictions["p_1"] for done in runs), atol=1e-4)


def test_centring_is_stored_and_reported_and_spares_textbook_coefficients():
    frame = curved(1).assign(x=lambda rows: rows["x"] + 50)
    ridge = run(frame, "model=ridge", "features.degree=2", "split=holdout")
    tested = frame.loc[ridge.predictions["row"] - 1]
    assert_allclose(ridge.predict(tested)["predicted"], ridge.predictions["predicted"])
    assert "x at 49.9" in dict(ridge.summary.to_numpy()[:, :2])["Products"]
    whole = run(frame, "model=ridge", "features.terms=[x,x^2]", "split=none")
    terms = np.c_[np.ones(len(frame)), frame["x"], (frame["x"] - frame["x"].mean()) ** 2]
    assert_allclose(whole.predict(frame)["predicted"], terms @ whole.coefficients["estimate"])
    ols = run(frame, "features.terms=[x,x^2]").coefficients
    assert_allclose(ols["estimate"], smf.ols("y ~ x + I(x**2)", frame).fit().params)


def test_a_power_without_its_lower_terms_is_left_as_stated():
    frame = curved(2).assign(x=lambda rows: rows["x"] + 5)
    ours = run(frame, "model=ridge", "model.alpha=0", "features.terms=[x^2]").coefficients
    assert_allclose(ours["estimate"], smf.ols("y ~ I(x**2)", frame).fit().params)


@pytest.mark.parametrize("level", ["a first", "z last"])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_one_rare_level_moves_no_other_coefficient(family, level):
    frame, random = curved(3, 300), np.random.default_rng(3)
    if family == "binomial":
        frame["y"], peer = random.binomial(1, special.expit(2 * frame["x"])), smf.logit
    else:
        frame["y"], peer = random.poisson(np.exp(frame["x"])), smf.poisson
    frame.loc[0, ["kind", "y"]] = level, 0
    done = run(frame, "model=glm", "model.errors=classic", "split=none")
    ours = done.coefficients.set_index("term").loc[["x", "z"]]
    theirs = peer("y ~ x + z + kind", frame[1:]).fit(disp=False)
    assert "separation" in kinds(done)
    assert_allclose(ours["estimate"], theirs.params[["x", "z"]], rtol=1e-6)
    assert_allclose(ours["std_error"], theirs.bse[["x", "z"]], rtol=1e-5)


def test_a_rare_level_beside_a_separating_number_gets_a_finite_fit():
    frame = curved(4).assign(y=lambda rows: (rows["x"] > 0).astype(int))
    frame.loc[0, "kind"] = "rare"
    done = run(frame, "split=none")
    assert done.coefficients["estimate"].abs().max() < 20
    assert "x" in done.findings.set_index("kind")["message"]["separation"].split(":")[0]


@pytest.mark.parametrize(
    "overrides",
    [
        ["model=glm"],
        ["model=ridge", "model.family=poisson"],
        ["model=lasso", "model.family=gamma"],
        ["model=gam", "model.family=poisson"],
        ["features.target_transform=log"],
    ],
    ids=" ".join,
)
def test_a_mistyped_value_gives_no_infinite_prediction(overrides):
    frame = curved(5, 200)[["x", "z"]]
    frame["y"] = 1 + np.random.default_rng(5).poisson(np.exp(frame["x"]))
    done = run(frame, *overrides)
    new = done.predict(pd.DataFrame({"x": [0, 1e6, -1e6, 1e300], "z": 0}))
    assert not np.isinf(new[["predicted", "lower", "upper"]].to_numpy()).any()
    assert new["predicted"].max() < 2000 * frame["y"].max()
    if "model=gam" not in overrides:
        assert "capped" in new["note"][1]
        frame.loc[7, "x"] = 1e6
        [message] = run(frame, *overrides).findings.query("kind == 'extrapolation'")["message"]
        assert "row 8 in x" in message


def test_a_linear_prediction_that_overflows_is_empty_with_a_note():
    done = run(curved(6).assign(y=lambda rows: 1e12 * rows["x"] + rows["z"] ** 3))
    new = done.predict({"x": 1e300, "z": 0, "kind": "a"})
    assert new["predicted"].isna().all()
    assert "too large" in new["note"][0]


@pytest.mark.parametrize("name", ["ridge", "lasso", "elastic_net"])
def test_the_printed_alpha_gives_the_same_model(name):
    frame = curved(7).assign(y=lambda rows: 1000 * rows["y"])
    tuned = run(frame, f"model={name}", "split=none")
    line = dict(tuned.summary.to_numpy()[:, :2])["Alpha"]
    printed = re.split(" with ", "model.alpha=" + line.split(", ")[0])
    fixed = run(frame, f"model={name}", "split=none", *printed)
    assert_allclose(fixed.coefficients["estimate"], tuned.coefficients["estimate"], rtol=2e-3)
