import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics as peer

from foldwise.metrics.base import Predictions, all_metrics, metric_named, score_table
from foldwise.metrics.sampling import Sampling

METRICS = [metric.name for metric in all_metrics("number")]


def scores(actual, predicted, starts=None):
    return score_table(all_metrics("number"), Predictions(actual, {"predicted": predicted}, starts))


def influence(name, actual, predicted):
    return metric_named(name).influence(Predictions(actual, {"predicted": predicted}))


def sample(seed, size):
    random = np.random.default_rng(seed)
    actual = random.normal(20, 3, size)
    return actual, actual + random.normal(0.3, 1, size)


@given(st.integers(0, 1000), st.integers(6, 60))
def test_scores_are_scikit_learns(seed, size):
    actual, predicted = sample(seed, size)
    expected = [
        [
            peer.root_mean_squared_error(a, p),
            peer.mean_squared_error(a, p),
            peer.mean_absolute_error(a, p),
            peer.r2_score(a, p),
            peer.explained_variance_score(a, p),
            100 * peer.mean_absolute_percentage_error(a, p),
            100 * np.mean((a - p) / a),
        ]
        for a, p in zip(np.split(actual, [3]), np.split(predicted, [3]), strict=True)
    ]
    assert_allclose(scores(actual, predicted, np.array([0, 3])), expected, rtol=1e-9)


def test_undefined_scores_are_gaps():
    [values] = scores(np.zeros(3), np.ones(3))
    undefined = {name for name, value in zip(METRICS, values, strict=True) if np.isnan(value)}
    assert undefined == {"r2", "explained_variance", "mape", "mpe"}


@pytest.mark.parametrize("metric", METRICS)
def test_std_error_is_the_jackknifes_widened_for_training(metric):
    actual, predicted = sample(0, 600)
    rows = np.arange(600)
    left_out = [
        scores(actual[rows != i], predicted[rows != i])[0, METRICS.index(metric)] for i in rows
    ]
    ours = Sampling.of(rows, None, train_size=480).std_error(influence(metric, actual, predicted))
    assert ours == pytest.approx(np.sqrt(599 * np.var(left_out) * (1 + 600 / 480)), rel=0.02)


def test_repeats_and_copies_within_a_group_add_no_certainty():
    parts, rows = influence("mse", *sample(1, 100)), np.arange(100)
    once = Sampling.of(rows, None, 80).std_error(parts)
    assert Sampling.of(np.tile(rows, 3), None, 80).std_error(np.tile(parts, 3)) == pytest.approx(
        once
    )
    grouped = Sampling.of(np.arange(300), np.tile(rows, 3), 240)
    assert grouped.std_error(np.tile(parts, 3)) == pytest.approx(once)


@pytest.mark.parametrize("name", METRICS)
def test_better_predictions_have_the_lower_loss(name):
    actual, predicted = sample(2, 200)
    metric, column = metric_named(name), METRICS.index(name)
    near, far = (scores(actual, actual + size * (predicted - actual))[0, column] for size in (1, 2))
    assert metric.loss(near) < metric.loss(far)
