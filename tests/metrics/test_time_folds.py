"""Ranking metrics compare rows only within one fold of a time split."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import average_precision_score, roc_auc_score

from foldwise.metrics.base import Predictions
from foldwise.survival.concordance import Concordance
from foldwise.targets.base import Target
from tests.tabular.samples import run


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    x, noise = np.random.default_rng(0).normal(size=(2, 120))
    frame = pd.DataFrame({"x": x, "t": np.arange(120), "y": (x + noise > 0).astype(int)})
    return run(frame, "dataset.time=t", f"output.dir={tmp_path_factory.mktemp('timed')}")


@pytest.mark.parametrize(
    ("name", "plain"), [("auc", roc_auc_score), ("average_precision", average_precision_score)]
)
def test_an_area_is_the_mean_of_the_folds_and_its_influence_its_derivative(timed, name, plain):
    table, target = timed.predictions, Target.restore(timed.manifest["target"])
    folds = [own for _, own in table.groupby("fold")]
    areas = [plain(own["actual"], own[target.columns[-1]]) for own in folds]
    expected = np.average(areas, weights=[own["actual"].sum() for own in folds])
    stored = timed.metrics.query("part == 'test' and metric == @name")["value"]
    assert stored.iloc[0] == pytest.approx(expected)

    metric, read = target.metric(name, ""), target.read({k: table[k].to_numpy() for k in table})
    assert metric.score(read) == pytest.approx(expected)
    nudged = [metric.score(replace(read, weights=1 + 1e-6 * row)) for row in np.eye(len(table))]
    assert_allclose(metric.influence(read), (nudged - expected) * 1e6 * len(table), atol=1e-4)


def test_the_concordance_ignores_a_shift_between_the_folds_models():
    actual = np.column_stack([[1.0, 2, 3, 4], np.ones(4)])
    pooled = Predictions(actual, {"predicted": np.array([11.0, 12, 3, 4])})
    assert Concordance().score(pooled) == pytest.approx(1 / 3)
    assert Concordance().score(replace(pooled, periods=np.array([0, 0, 1, 1]))) == 1
