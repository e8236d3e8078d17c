import re
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble, neighbors, tree

import foldwise
from foldwise import InputError
from foldwise.tabular.estimators.calls import as_call
from foldwise.tabular.estimators.trees import Trees
from tests.tabular.samples import every_level, kinds, run, table

OUTSIDE = """
from sklearn.base import BaseEstimator

class Level(BaseEstimator):
    def fit(self, X, y):
        self.level_ = float(y.max())
        return self

    def predict(self, X):
        return [self.level_] * len(X)
"""


@pytest.mark.parametrize(
    "peer",
    [
        neighbors.KNeighborsRegressor(3),
        tree.DecisionTreeRegressor(random_state=0),
        ensemble.ExtraTreesRegressor(9, random_state=0),
        ensemble.RandomForestRegressor(9, random_state=0),
        ensemble.GradientBoostingRegressor(n_estimators=9, loss="huber", random_state=0),
        ensemble.GradientBoostingRegressor(n_estimators=9, init="zero", random_state=0),
    ],
    ids=repr,
)
def test_a_saved_estimator_predicts_as_scikit_learn_does(peer):
    frame, new = table(), table(300, seed=1)
    settings = {"model": "sklearn", "model.estimator": as_call(peer), "split": "none"}
    done = foldwise.run(
        None, {"dataset.target": "y", "output.report": False} | settings, data=frame
    )
    expected = peer.fit(every_level(frame), frame["y"]).predict(every_level(new))
    assert_allclose(done.predict(new)["predicted"], expected, 1e-12)


def test_an_outside_estimator_loads_only_with_trust(tmp_path, monkeypatch, cli):
    (tmp_path / "outside.py").write_text(OUTSIDE)
    monkeypatch.syspath_prepend(tmp_path)
    frame = table()
    frame.to_csv("new.csv", index=False)
    done = run(frame, "model=sklearn", "model.estimator=outside.Level", "split=none")
    del sys.modules["outside"]
    for arguments in ("predict", done.path, "new.csv"), ("reproduce", done.path):
        refused = cli(*arguments)
        assert (refused.status, "outside" in sys.modules) == (2, False)
        assert "outside.Level" in refused.err and "--trust" in refused.err
    assert (done.predict(frame, trust=True)["predicted"] == frame["y"].max()).all()
    del sys.modules["outside"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model.estimator=SVR"], "not an import path"),
        (["model.estimator=no_such_package.Model"], "cannot be imported"),
        (["model.estimator=sklearn.svm.SVX"], "Did you mean 'SV"),
        (["model.estimator=sklearn.utils.shuffle"], "not a class with fit and predict"),
        (["model.estimator=sklearn.svm.SVC"], "is a classifier"),
        (["model.estimator=sklearn.pipeline.Pipeline"], "cannot be made from model.params"),
        (["model.params.n_estimator=3"], "Did you mean 'model.params.n_estimators'"),
        (["model.params.n_estimators=-3"], "'n_estimators' parameter"),
        (["model.estimator=sklearn.neighbors.KNeighborsRegressor", "dataset.weight=b"], "weights"),
    ],
)
def test_a_wrong_estimator_is_bad_input(overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        run(table(), "model=sklearn", *overrides)


def test_an_estimator_that_runs_out_of_iterations_is_a_finding():
    estimator = "model.estimator=sklearn.linear_model.HuberRegressor"
    done = run(table(), "model=sklearn", estimator, "model.params.max_iter=2", "split=none")
    assert "not_converged" in kinds(done)


def test_a_tree_that_is_one_leaf_predicts_it():
    stump = np.array([-1]), np.array([0]), np.array([0]), np.array([3.0])
    assert Trees.of([stump, stump], 2.0, 4, False).predict(np.ones((2, 1))).tolist() == [2, 2]


@pytest.mark.parametrize("left", [0, 3, -1])
def test_a_stored_tree_with_a_loop_or_a_loose_branch_is_refused(left):
    nodes = np.array([0, -1, -1]), np.array([left, 0, 0]), np.array([2, 0, 0]), np.zeros(3)
    with pytest.raises(ValueError, match="loop or a loose branch"):
        Trees.of([nodes], 0.0, 1, False)
