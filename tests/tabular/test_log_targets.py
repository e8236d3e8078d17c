"""A fit on the log scale predicts the mean, unless the median is asked for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.tabular.samples import run

LOG = "features.target_transform=log"


def spending(rows, seed):
    """Lognormal, with a spread that grows with the median."""
    random = np.random.default_rng(seed)
    x = random.uniform(0, 2, rows)
    return pd.DataFrame({"x": x, "y": np.exp(3 + x + (0.5 + 0.25 * x) * random.normal(size=rows))})


@pytest.mark.parametrize(
    "model", [["model=ols"], ["model=lasso"], ["model=random_forest", "model.n_estimators=10"]]
)
@pytest.mark.parametrize("transform", ["log", "log1p"])
def test_predictions_add_up_to_the_total(model, transform):
    done = run(spending(4000, 0), f"features.target_transform={transform}", *model, "split=holdout")
    found = done.predict(spending(30_000, 1))
    assert found["predicted"].sum() / found["y"].sum() == pytest.approx(1, abs=0.06)


def test_the_median_is_an_option_and_the_run_says_which():
    frame = spending(2000, 0)
    mean, median = run(frame, LOG), run(frame, LOG, "features.target_estimate=median")
    plain = np.exp(np.polyval(np.polyfit(frame["x"], np.log(frame["y"]), 1), frame["x"]))
    assert_allclose(median.predict(frame)["predicted"], plain)
    assert_allclose(mean.predict(frame)["predicted"], plain * frame["y"].sum() / plain.sum())
    assert_allclose(*(done.predict(frame)["upper"] for done in (mean, median)), rtol=0.1)
    for done, word in (mean, "means"), (median, "medians"):
        summary = done.summary.set_index("label")["text"]
        assert word in summary["Target scale"] and "log scale" in summary["Fit"]


@pytest.mark.parametrize("split", ["kfold", "loo"])
def test_the_correction_is_learnt_without_the_test_rows(split):
    frame = spending(40, 0)
    changed = frame.assign(y=frame["y"].mask(frame.index == 0, 1e6))
    one, other = (run(f, LOG, f"split={split}").predictions["predicted"] for f in (frame, changed))
    assert one[0] == pytest.approx(other[0])


def test_the_mean_model_is_the_baseline():
    found = run(
        spending(50, 0).eval("w = 1 + x"), LOG, "model=mean", "dataset.weight=w"
    ).predictions
    assert_allclose(found["predicted"], found["baseline"])
