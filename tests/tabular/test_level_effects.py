"""Random effects for columns with many levels, in `gam`, `gradient_boosting` and `auto`."""

import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise.tabular.learners import additive
from tests.tabular.samples import run, score, shops

QUICK = ["model=auto", "model.effort=quick"]
MODELS = {"gam": ["model=gam"], "boosting": ["model=gradient_boosting"], "auto": QUICK}


def error(done, **table):
    new, truth = shops(seed=1, **table)
    return np.sqrt(np.mean((done.predict(new)["predicted"] - truth) ** 2))


@pytest.mark.parametrize(("model", "most"), [("gam", 0.17), ("boosting", 0.3), ("auto", 0.22)])
def test_a_levels_effect_does_not_carry_the_noise_of_other_features(model, most):
    """The mean of 12 rows' noise is off by 0.14. A shop's raw mean would be off by 0.5."""
    assert error(run(shops()[0], *MODELS[model], "split=none")) < most


@pytest.mark.parametrize("confounding", [0, 1])
def test_the_effects_are_those_of_a_mixed_model(confounding):
    from statsmodels.formula.api import mixedlm

    frame, _ = shops(600, 150, confounding=confounding)
    frame = frame.assign(y=frame["y"] - 2 * np.sin(2 * frame.pop("z")))
    ours = run(frame, "model=gam", "split=none").predict(frame)["predicted"]
    theirs = mixedlm("y ~ x", frame, groups="shop").fit().fittedvalues
    # They differ only in that `gam` may bend the line a little.
    assert np.sqrt(np.mean((ours - theirs) ** 2)) < 0.03


def test_auto_finds_slopes_that_differ_between_levels():
    """One common slope would be off by 0.7."""
    assert error(run(shops(slopes=0.7)[0], *QUICK, "split=none"), slopes=0.7) < 0.33


@pytest.mark.parametrize("kind", ["two classes", "three classes", "counts"])
def test_every_family_gets_the_effects(kind):
    random = np.random.default_rng(0)
    shop, effects = random.integers(120, size=4800), random.normal(size=120)
    frame = pd.DataFrame({"shop": [f"s{number}" for number in shop]})
    if kind == "counts":
        truth, column, keys = np.exp(1 + effects[shop]), "predicted", ["model.family=poisson"]
        frame["y"] = random.poisson(truth)
    else:
        odds = np.exp(np.outer(effects[shop], [0, 1.5, -1][: 2 if kind == "two classes" else 3]))
        shares = odds / odds.sum(axis=1, keepdims=True)
        drawn = (random.random((len(shop), 1)) > shares.cumsum(axis=1)).sum(axis=1)
        frame["y"], truth, column, keys = np.array(list("uvw"))[drawn], shares[:, 1], "p_v", []
    found = run(frame, "model=gam", *keys, "split=none").predict(frame)[column]
    assert np.mean((found - truth) ** 2) < 0.1 * truth.var()


def test_a_stored_model_gives_an_unseen_level_no_effect_and_ignores_letter_case():
    frame, _ = shops()
    done = run(frame, "model=gam", "split=none")
    names = sorted(set(frame["shop"]))
    new = pd.DataFrame({"shop": [*names, "SHOP 0", "Never seen"], "x": 0.0, "z": 0.0})
    *known, shouted, unseen = foldwise.load(done.path).predict(new)["predicted"]
    assert shouted == pytest.approx(known[0])
    assert unseen == pytest.approx(np.mean(known), abs=0.1)  # The shops differ by 1.
    freedom = done.smoothness.set_index("feature")["degrees_of_freedom"]
    assert freedom["shop"] == pytest.approx(200 * 12 / 12.25, abs=3)


@pytest.mark.parametrize("model", MODELS)
def test_the_intervals_hold_for_unseen_levels(model):
    new, _ = shops(seed=1)
    new["shop"] = "New " + new["shop"]
    found = run(shops()[0], *MODELS[model], "split=holdout").predict(new)
    assert 0.91 < new["y"].between(found["lower"], found["upper"]).mean() < 0.985


def test_the_effects_are_fitted_where_curves_would_be_too_many(monkeypatch):
    monkeypatch.setattr(additive, "_MOST_COEFFICIENTS", 2)
    done = run(shops()[0], *QUICK, "split=none")
    assert "linear" not in set(done.members["member"])
    assert error(done) < 0.6


def test_a_column_in_a_product_stays_a_target_mean():
    done = run(shops(600)[0], "model=gam", "features.terms=['shop*x']", "split=none")
    assert "target means of shop" in done.summary.set_index("label")["text"]["Features"]


@pytest.mark.parametrize("model", MODELS)
def test_levels_without_effects_do_not_beat_the_baseline(model):
    frame = shops(1500, 500)[0].assign(y=np.random.default_rng(5).normal(size=1500))
    assert -0.03 < score(run(frame, *MODELS[model], "split=holdout"), "r2") < 0.005
