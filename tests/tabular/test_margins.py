"""Average effects through powers, splines and interactions, against statsmodels' fits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit
from statsmodels.tools.numdiff import approx_fprime

import foldwise


@pytest.fixture(scope="module")
def trial():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"treat": np.arange(500) % 2, "age": random.uniform(20, 70, 500)})
    frame = frame.assign(site=random.choice([*"abc"], 500), z=random.normal(size=500))
    signal = frame.eval("treat * (age - 35) / 20 + z / 2") + (frame["site"] == "b") * frame["z"]
    return frame.assign(
        y=signal + random.normal(size=500),
        yes=(random.random(500) < expit(signal)).astype(int),
        w=random.uniform(0.5, 2, 500),
    )


def run(frame, terms, *settings):
    common = ["split=none", "output.report=false", "jobs=1", "model.errors=classic"]
    return foldwise.run(None, [f"features.terms=[{terms}]", *settings, *common], data=frame)


def contrast(fit, low, high, distance, mean=lambda eta: eta, weights=None):
    """The average change between two versions of the rows, and its delta-method error."""
    levels = {"site": pd.CategoricalDtype([*"abc"])}
    low, high = (smf.ols(fit.model.formula, own.astype(levels)).exog for own in (low, high))

    def effect(beta):
        return np.average(mean(high @ beta) - mean(low @ beta), weights=weights) / distance

    gradient = approx_fprime(fit.params.to_numpy(), effect, 1e-6, centered=True)
    return effect(fit.params.to_numpy()), np.sqrt(gradient @ fit.cov_params() @ gradient)


@pytest.mark.parametrize("target", ["y", "yes"])
def test_each_column_has_one_effect_through_its_powers_and_interactions(trial, target):
    formula = f"{target} ~ treat * age + I(age ** 2) + site * z"
    family = sm.families.Binomial() if target == "yes" else sm.families.Gaussian()
    fit, mean = smf.glm(formula, trial, family=family).fit(), family.link.inverse
    done = run(trial, "treat*age,age^2,site*z", f"dataset.target={target}")
    expected = {
        "treat": contrast(fit, trial.assign(treat=0), trial.assign(treat=1), 1, mean),
        "age": contrast(
            fit, trial.eval("age = age - 1e-3"), trial.eval("age = age + 1e-3"), 2e-3, mean
        ),
        "site=b": contrast(fit, trial.assign(site="a"), trial.assign(site="b"), 1, mean),
        "site=c": contrast(fit, trial.assign(site="a"), trial.assign(site="c"), 1, mean),
        "z": contrast(fit, trial.eval("z = z - 1e-3"), trial.eval("z = z + 1e-3"), 2e-3, mean),
    }
    found = done.marginal_effects.set_index("term")[["effect", "std_error"]]
    assert found.index.tolist() == list(expected)
    assert found.to_numpy() == pytest.approx(np.array([*expected.values()]), rel=1e-3)


def test_a_term_that_stands_alone_keeps_its_coefficient_and_weights_count(trial):
    done = run(trial, "z,treat*age", "dataset.target=y", "dataset.weight=w")
    found, fit = (
        done.marginal_effects.set_index("term"),
        smf.wls("y ~ z + treat * age", trial, weights=trial["w"]).fit(),
    )
    assert found["effect"]["z"] == pytest.approx(fit.params["z"])
    expected = contrast(fit, trial.assign(treat=0), trial.assign(treat=1), 1, weights=trial["w"])
    assert found.loc["treat", ["effect", "std_error"]].tolist() == pytest.approx(expected)


def test_a_splines_effect_is_the_mean_slope_of_its_predictions(trial):
    done = run(trial, "spline(age),z", "dataset.target=y")
    low, high = (done.predict(trial.assign(age=trial["age"] + step)) for step in (-1e-4, 1e-4))
    found = done.marginal_effects.set_index("term")["effect"]
    assert found.index.tolist() == ["age", "z"]
    assert found["age"] == pytest.approx(
        (high["predicted"] - low["predicted"]).mean() / 2e-4, rel=1e-4
    )


def test_several_classes_get_effects_that_match_their_probabilities(trial):
    done = run(trial, "treat*y", "dataset.target=site")
    low, high = (done.predict(trial.assign(treat=value)).filter(like="p_") for value in (0, 1))
    found = done.marginal_effects.query("term == 'treat'")
    assert found["class"].tolist() == [*"abc"] and (found["std_error"] > 0).all()
    assert found["effect"].tolist() == pytest.approx((high - low).mean().tolist())


def test_an_effect_that_needs_an_absorbed_term_is_not_given(trial):
    frame = trial.assign(treat=(trial["site"] == "b").astype(int))
    done = run(frame, "treat*age", "dataset.target=y", "model.absorb=[site]")
    fit = smf.ols("y ~ site + age + treat:age", frame).fit()
    [found] = done.marginal_effects.to_dict("records")
    expected = contrast(fit, frame, frame.eval("age = age + 1"), 1)
    assert (found["term"], found["effect"], found["std_error"]) == pytest.approx(("age", *expected))
