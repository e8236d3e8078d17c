"""The forest's trees against scikit-learn's, grown on the same resample of the rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from foldwise.core.context import Context
from foldwise.tabular.design.base import Design, Term
from foldwise.tabular.models.random_forest import RandomForest
from foldwise.targets.amount import Amount
from foldwise.targets.classes import Classes
from foldwise.targets.number import Number

TERMS = (*(Term(n, n) for n in "abc"), *(Term(f"g={n}", "g", indicator=True) for n in range(6)))
PEERS = {
    "number": (Number(), DecisionTreeRegressor()),
    "counts": (Amount("poisson", 1.0, None), DecisionTreeRegressor(criterion="poisson")),
    "classes": (Classes(("x", "y", "z")), DecisionTreeClassifier()),
}


def sample(rows, seed=0):
    """A column of distinct values, one with ties, one of a few values, and levels."""
    random = np.random.default_rng(seed)
    numbers = np.column_stack([random.normal(size=rows).round(digits) for digits in (6, 1, 0)])
    X = np.hstack([numbers, np.eye(6)[random.integers(6, size=rows)]])
    return X, X @ [1, -1, 0.5, 2, 0, 0, -1, 0, 1] + random.normal(size=rows), random


def design_of(X, y, target, weights=None):
    return Design(X, y, TERMS, np.arange(len(y)), weights, ("a", "b", "c", "g"), None, target)


@pytest.mark.parametrize("kind", PEERS)
@pytest.mark.parametrize(("rows", "depth", "leaf"), [(90, 3, 4), (600, 40, 25), (6000, 4, 1)])
@pytest.mark.parametrize("matrix", [np.asfortranarray, sparse.csc_array])
def test_a_tree_is_scikit_learns(kind, rows, depth, leaf, matrix):
    (X, y, random), (target, peer) = sample(rows), PEERS[kind]
    y = {"number": y, "counts": np.exp(y / 3).round(), "classes": np.digitize(y, [0, 1.5]) * 1.0}
    weights = random.uniform(0.5, 2, rows)
    model = RandomForest(n_estimators=1, max_depth=depth, min_samples_leaf=leaf, max_features=1.0)
    fitted = model.fit(design_of(matrix(X), y[kind], target, weights), Context(seed=7))
    draws = np.random.RandomState([7, 0]).choice(rows, rows, p=weights / weights.sum())
    times = np.bincount(draws, minlength=rows)
    peer.set_params(max_depth=depth, min_samples_leaf=leaf).fit(X, y[kind], times)
    drawn = X[times > 0]
    if kind == "classes":
        found, expected = fitted.trees.of_leaves(drawn, fitted._by_node), peer.predict_proba(drawn)
    else:
        found, expected = fitted.predict(matrix(drawn)), peer.predict(drawn)
    assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("share", [0.12, 0.4, 1.0])
def test_a_share_of_the_terms_gives_the_forest_that_scikit_learn_does_up_to_chance(share):
    (X, y, _), (new, _, _) = sample(300), sample(500, seed=1)
    model = RandomForest(n_estimators=150, max_features=share)
    ours = model.fit(design_of(X, y, Number()), Context()).predict(new)
    one, other = (
        RandomForestRegressor(150, max_features=share, random_state=seed).fit(X, y).predict(new)
        for seed in (0, 1)
    )
    assert np.std(ours - one) < 1.3 * np.std(other - one)


def test_threads_change_no_digit():
    X, y, _ = sample(500)
    model, design = RandomForest(n_estimators=9, max_features=0.4), design_of(X, y, Number())
    one, several = (model.fit(design, Context(jobs=jobs)).predict(X) for jobs in (1, 3))
    assert np.array_equal(one, several)
