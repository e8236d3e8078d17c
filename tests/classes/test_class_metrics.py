"""The metrics of classes and amounts, held to scikit-learn and to their own derivatives."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as peer

from foldwise.metrics.base import Predictions
from foldwise.targets.amount import Amount
from foldwise.targets.classes import Classes

NAMES = [metric.name for metric in Classes(("a", "b")).metrics]


def example(count, rows=90):
    random = np.random.default_rng(count)
    probabilities = random.dirichlet(np.ones(count), rows // 3).repeat(3, axis=0)  # With ties.
    actual = (probabilities.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1).astype(float)
    return Classes(tuple("abcd"[:count])), actual, probabilities, random.uniform(0.2, 3, rows)


def peer_score(name, actual, probabilities, weights):
    is_binary = probabilities.shape[1] == 2
    averaged = {"average": "binary" if is_binary else "macro"}
    on_classes = {
        "accuracy": peer.accuracy_score,
        "balanced_accuracy": peer.balanced_accuracy_score,
        "precision": partial(peer.precision_score, **averaged),
        "recall": partial(peer.recall_score, **averaged),
        "f1": partial(peer.f1_score, **averaged),
        "mcc": peer.matthews_corrcoef,
    }
    if name in on_classes:
        return on_classes[name](actual, probabilities.argmax(axis=1), sample_weight=weights)
    function = {
        "log_loss": peer.log_loss,
        "brier": peer.brier_score_loss,
        "auc": partial(peer.roc_auc_score, multi_class="ovr"),
        "average_precision": peer.average_precision_score,
    }[name]
    return function(
        actual, probabilities[:, 1] if is_binary else probabilities, sample_weight=weights
    )


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_group_scores_as_in_scikit_learn(name, count, is_weighted):
    target, actual, probabilities, weights = example(count)
    weights = weights if is_weighted else np.ones(90)
    given = target.prediction(probabilities), np.array([0, 40]), weights if is_weighted else None
    ours = target.metric(name, "").scores(Predictions(actual, *given))
    halves = slice(40), slice(40, None)
    assert_allclose(
        ours, [peer_score(name, actual[h], probabilities[h], weights[h]) for h in halves]
    )


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("count", [2, 4])
def test_influence_is_how_the_score_moves_with_a_rows_weight(name, count):
    target, actual, probabilities, weights = example(count)
    metric = target.metric(name, "")

    def weighted(weights):
        return Predictions(actual, target.prediction(probabilities), weights=weights)

    influence = metric.influence(weighted(weights))
    slopes = [
        (metric.score(weighted(weights + nudge)) - metric.score(weighted(weights - nudge))) / 2e-5
        for nudge in 1e-5 * np.eye(90)
    ]
    centred = influence - np.average(influence, weights=weights)
    assert_allclose(centred, np.array(slopes) * weights.sum(), atol=1e-6)


@pytest.mark.parametrize("power", [0, 1, 1.5, 2])
def test_deviance_is_scikit_learns(power):
    random = np.random.default_rng(0)
    actual, predicted = random.poisson(2, 50) + (power == 2) * 0.5, random.uniform(1, 3, 50)
    metric = Amount("tweedie", power).metric(None, "")
    expected = peer.mean_tweedie_deviance(actual, predicted, power=power)
    assert metric.score(Predictions(actual, {"predicted": predicted})) == pytest.approx(expected)
