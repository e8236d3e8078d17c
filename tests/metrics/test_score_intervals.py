"""The interval of a test score holds the saved model's true score."""

import numpy as np
import pytest
from scipy import stats

from foldwise.metrics.base import Predictions, metric_named
from foldwise.metrics.sampling import Sampling
from tests.tabular.samples import run, table


def lognormal(random, size, groups):
    X = random.normal(size=(size, 3))
    return np.c_[np.ones(size), X], np.exp(X @ [0.5, 0.3, 0] + random.normal(size=size)), None


def grouped(random, size, groups):
    X, group = random.normal(size=(size, 2)), np.arange(size) % groups
    y = X[:, 0] + 2 * random.normal(size=groups)[group] + 0.5 * random.normal(size=size)
    return np.c_[np.ones(size), X, random.normal(size=groups)[group]], y, group


@pytest.mark.parametrize("name", ["rmse", "mae"])
@pytest.mark.parametrize("draw", [lognormal, grouped])
def test_nine_in_ten_or_more_are_covered(draw, name):
    random, rows, metric, covered = np.random.default_rng(0), np.arange(300), metric_named(name), 0
    new_X, new_y, _ = draw(random, 100_000, 100_000)
    for _ in range(150):
        X, y, groups = draw(random, 300, 15)
        predicted = np.empty(300)
        for test in (rows % 5 == fold for fold in range(5)):
            predicted[test] = X[test] @ np.linalg.lstsq(X[~test], y[~test])[0]
        tested = Predictions(y, {"predicted": predicted})
        _, below, above = Sampling.of(rows, groups, 240).uncertainty(metric.influence(tested))
        truth = metric.score(Predictions(new_y, {"predicted": new_X @ np.linalg.lstsq(X, y)[0]}))
        covered += below <= truth - metric.score(tested) <= above
    assert covered / 150 >= 0.9


@pytest.mark.parametrize("count", [4, 12, 500])
def test_without_skew_it_is_students_interval(count):
    values = np.linspace(-1, 1, count)
    found = Sampling.of(np.arange(count), None, np.inf).uncertainty(values)
    assert found[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), rel=2e-4)


def test_a_run_stores_intervals_within_each_metrics_bounds():
    frame = table(40)
    frame.loc[0, "y"] = 500
    scores = run(frame).metrics.query("part == 'test'").set_index("metric")
    assert (scores["lower"] < scores["value"]).all() and (scores["value"] < scores["upper"]).all()
    assert (scores["lower"]["mse"] >= 0).all() and (scores["upper"]["r2"] <= 1).all()
