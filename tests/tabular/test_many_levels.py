"""The ways round a huge Gram matrix give what the matrix does."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from foldwise.tabular import saved
from foldwise.tabular.features import encoder
from foldwise.tabular.linear import moments, standardised
from foldwise.tabular.models import wide_column
from tests.tabular.samples import run, score
from tests.tabular.test_models import every_model, settings


def zips(rows, levels, seed=0):
    """Some zips are rare enough for a fold to lack them."""
    random = np.random.default_rng(seed)
    code, kind = random.integers(levels, size=rows), random.integers(3, size=rows)
    a = random.normal(size=rows) + code / levels
    y = a + random.normal(size=levels)[code] + kind + random.normal(size=rows)
    frame = pd.DataFrame({"a": a + 1e4, "zip": [f"z{c}" for c in code]})
    return frame.assign(kind=np.array(list("pqr"))[kind], y=y)


@pytest.fixture
def both_ways(monkeypatch):
    """A run on dense matrices, and the same run as if its levels were very many."""

    def call(frame, *overrides):
        usual = run(frame, *overrides)
        monkeypatch.setattr(encoder, "_LARGE_CELLS", 0)
        for module in moments, standardised, wide_column:
            monkeypatch.setattr(module, "MOST_DENSE_TERMS", 20)
        return usual, run(frame, *overrides)

    return call


@pytest.mark.parametrize("split", ["kfold", "loo"])
@pytest.mark.parametrize("weighted", [False, True])
def test_absorbing_a_wide_column_gives_the_dummy_regression(both_ways, split, weighted):
    frame, weight = zips(300, 90), ["dataset.weight=w"] if weighted else []
    frame = frame.assign(w=np.linspace(1, 3, 300)) if weighted else frame
    usual, wide = both_ways(frame, f"split={split}", "model.errors=classic", *weight)
    assert "Absorbed" in set(wide.summary["label"]) - set(usual.summary["label"])
    assert_allclose(wide.predictions["predicted"], usual.predictions["predicted"], atol=1e-8)
    shown = ["term", "estimate", "std_error", "p_value", "lower", "standardised"]
    assert_frame_equal(wide.coefficients[shown], usual.coefficients[shown], rtol=1e-7)
    tests = (done.joint_tests.set_index("feature").sort_index() for done in (wide, usual))
    assert_frame_equal(*tests, rtol=1e-7)


def test_new_rows_are_predicted_alike_in_runs(both_ways, monkeypatch):
    new = zips(60, 200, seed=1).drop(columns="y")
    usual, wide = both_ways(zips(300, 90), "model=ridge", "model.alpha=3")
    monkeypatch.setattr(saved, "_VALUES_AT_ONCE", 500)
    monkeypatch.setattr(saved, "_FEW_TERMS", 0)
    found = wide.predict(new)
    monkeypatch.setattr(encoder, "_LARGE_CELLS", np.inf)
    assert_frame_equal(found, usual.predict(new), rtol=1e-6)


def test_absorbed_levels_say_why_they_have_no_robust_errors(both_ways):
    usual, wide = both_ways(zips(300, 50), "model.errors=hc3", "split=none")
    found, expected = (done.coefficients.set_index("term") for done in (wide, usual))
    assert_allclose(found["std_error"][["a", "kind=q"]], expected["std_error"][["a", "kind=q"]])
    assert np.isnan(found["std_error"]["zip=z7"]) and "absorbed" in found["note"]["zip=z7"]


@pytest.mark.parametrize(
    ("overrides", "tolerance"),
    [
        (["model=ridge"], 1e-7),
        (["model=ridge", "model.alpha=3"], 1e-7),
        (["model=lasso", "model.alphas=[0.1,0.01]"], 1e-7),
        (["model=gradient_descent"], 1e-3),
        (["model=gradient_descent", "model.batch_size=8"], 0.1),
        (["selection=forward"], 1e-7),
    ],
)
def test_sparse_rows_give_what_the_gram_matrix_does(both_ways, overrides, tolerance):
    usual, wide = both_ways(zips(300, 90), *overrides, "split.folds=2")
    assert_allclose(wide.predictions["predicted"], usual.predictions["predicted"], atol=tolerance)


@every_model
def test_every_model_does_as_well_on_sparse_rows(both_ways, name):
    usual, wide = both_ways(zips(400, 80), *settings(name), "split=holdout")
    assert score(wide) == pytest.approx(score(usual), rel=0.05)


@pytest.mark.parametrize("model", ["ols", "ridge"])
def test_thousands_of_levels_need_no_matrix_of_levels_by_levels(model):
    frame = zips(15_000, 6000)
    tracemalloc.start()
    try:
        run(frame, f"model={model}", "split=holdout", "jobs=1")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 4500**2 / 2
