"""scikit-learn's regression trees as plain arrays, which are far quicker to store and to load."""

from __future__ import annotations

from typing import Any

from foldwise.core.lazy import np
from foldwise.tabular.estimators.trees import Trees


def copied_trees(estimator: Any) -> Trees | None:
    """Copy a fitted tree regressor into arrays that predict identically. None for other
    estimators."""
    if not type(estimator).__module__.startswith(("sklearn.ensemble.", "sklearn.tree.")):
        return None
    match type(estimator).__name__:
        case "DecisionTreeRegressor" | "ExtraTreeRegressor":
            members, base, rate, divisor = [estimator], 0.0, 1.0, 1
        case "RandomForestRegressor" | "ExtraTreesRegressor":
            members = estimator.estimators_
            base, rate, divisor = 0.0, 1.0, len(members)
        case "GradientBoostingRegressor" if estimator.init is None:
            members = estimator.estimators_[:, 0]
            base, rate, divisor = estimator.init_.constant_.item(), estimator.learning_rate, 1
        case _:
            return None
    trees = [
        (
            np.maximum(tree.feature, -1),
            tree.children_left,
            tree.children_right,
            np.where(tree.feature < 0, rate * tree.value[:, 0, 0], tree.threshold),
        )
        for tree in (member.tree_ for member in members)
    ]
    return Trees.of(trees, base, divisor, single_precision=True)
