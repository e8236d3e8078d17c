"""Row weights count in every score as they do in the fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as peer

import foldwise
from foldwise.metrics.base import Predictions, all_metrics
from foldwise.metrics.sampling import Sampling
from tests.tabular.samples import kinds, run, score
from tests.tabular.test_models import every_model, settings


def survey(rows=200, seed=0):
    """The heavy rows follow `a`. The light ones follow `b`, with far more noise."""
    random = np.random.default_rng(seed)
    (a, b, noise), heavy = random.normal(size=(3, rows)), random.random(rows) < 0.3
    y = 50 + np.where(heavy, 3 * a + 0.3 * noise, 6 * b - 3 * a + 3 * noise)
    weights = np.where(heavy, 500, 1) * random.uniform(0.5, 2, rows)
    return pd.DataFrame({"a": a, "b": b, "w": weights, "y": y})


@pytest.mark.parametrize("split", ["kfold", "loo"])
def test_scores_and_the_baseline_are_weighted(split):
    frame = survey()
    done = run(frame, "dataset.weight=w", f"split={split}")
    found = done.predictions
    for name, function in {
        "rmse": peer.root_mean_squared_error,
        "mae": peer.mean_absolute_error,
        "r2": peer.r2_score,
        "explained_variance": peer.explained_variance_score,
    }.items():
        expected = function(frame["y"], found["predicted"], sample_weight=frame["w"])
        assert score(done, name) == pytest.approx(expected)
    train = frame[found["fold"] != found["fold"][0]]
    assert found["baseline"][0] == pytest.approx(np.average(train["y"], weights=train["w"]))
    assert "no_better_than_baseline" not in kinds(done)
    assert done.predict(frame).attrs["rmse"] == pytest.approx(
        done.metrics.query("predictor == 'model' and part == 'train'")["value"].iloc[0]
    )


@pytest.mark.parametrize("metric", all_metrics("number"), ids=lambda metric: metric.name)
def test_a_weighted_std_error_is_the_jackknifes(metric):
    random, rows = np.random.default_rng(0), np.arange(800)
    actual, weights = random.normal(20, 3, 800), random.exponential(7, 800)
    predicted = actual + random.normal(0.3, 1, 800) * np.sqrt(1 + weights / 20)

    def of(kept):
        return Predictions(actual[kept], {"predicted": predicted[kept]}, weights=weights[kept])

    jackknife = np.sqrt(799 * np.var([metric.score(of(rows != row)) for row in rows]))
    ours = Sampling.of(rows, None, np.inf, weights).std_error(metric.influence(of(rows)))
    assert ours == pytest.approx(jackknife, rel=0.03)


@every_model
def test_the_scale_of_the_weights_changes_nothing(name):
    fixed = ["model.alpha=20"] if name == "ridge" else []
    frames = survey(), survey().eval("w = w / 1e6")
    one, other = (run(frame, "dataset.weight=w", *settings(name), *fixed) for frame in frames)
    assert_allclose(
        one.metrics[["value", "std_error"]], other.metrics[["value", "std_error"]], 1e-6, 1e-9
    )


def test_searches_ties_and_importances_follow_the_heavy_rows():
    frame, weighted = survey(400), "dataset.weight=w"
    tuned = run(frame, weighted, "model=ridge", "search=grid", "search.space.model.alpha=[1,1e4]")
    assert set(tuned.fold_settings["model.alpha"].astype(float)) == {1}
    forest = run(frame, weighted, "model=random_forest", "model.n_estimators=10")
    assert forest.importances["feature"][0] == "a"
    arguments = ["dataset.target=y", weighted, "output.report=false", "features.include=[a],[b]"]
    board = foldwise.run(None, arguments, data=frame, sweep=True).leaderboard
    assert list(board["run"]) == [0, 1] and list(board["tied_with_best"]) == [True, False]
