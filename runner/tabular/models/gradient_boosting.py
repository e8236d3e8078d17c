"""scikit-learn's histogram-based gradient boosting."""

from __future__ import annotations

from typing import Annotated, Any

from runner.config.building import FrozenMap
from runner.config.settings import Between, Count, NonNegative, Positive
from runner.core.context import Context
from runner.core.lazy import np
from runner.tabular.design import Design
from runner.tabular.estimators.fitting import fit_estimator
from runner.tabular.estimators.trees import Trees, ensemble_fit
from runner.tabular.matrices import dense
from runner.tabular.models.base import FittedModel, TabularModel
from runner.tabular.models.mean import Mean


class GradientBoosting(TabularModel):
    """A sum of small trees, each fitted to what the earlier ones got wrong."""

    name = "gradient_boosting"
    needs_importances = True
    default_space = FrozenMap(
        {
            "learning_rate": "tag(log, interval(0.01, 0.5))",
            "max_leaf_nodes": "tag(log, interval(2, 128))",
            "min_samples_leaf": "tag(log, interval(1, 100))",
        }
    )
    max_iter: Count = 100
    """The most trees. With over 10,000 rows, a tenth is held back to decide when to stop."""
    learning_rate: Positive = 0.1
    """What each tree is multiplied by."""
    max_leaf_nodes: Annotated[int, Between(2)] = 31
    """The most leaves in a tree."""
    max_depth: Count | None = None
    """The most splits from root to leaf. By default, no limit."""
    min_samples_leaf: Count = 20
    """The fewest rows in a leaf."""
    l2_regularization: NonNegative = 0.0
    """The penalty on the squares of the leaves' values."""

    def fit(self, design: Design, context: Context) -> FittedModel:
        from sklearn.ensemble import HistGradientBoostingRegressor

        if not design.terms:
            return Mean().fit(design, context)
        booster = HistGradientBoostingRegressor(**vars(self), random_state=context.seed)
        fit_estimator(booster, dense(design.X), design.y, design.weights)
        return ensemble_fit(booster, _as_trees, len(design.y))


def _as_trees(booster: Any) -> Trees:
    # scikit-learn has no public view of these trees. A test holds the copy to the original.
    trees = [
        (
            np.where(nodes["is_leaf"], -1, nodes["feature_idx"].astype(np.int64)),
            nodes["left"],
            nodes["right"],
            np.where(nodes["is_leaf"], nodes["value"], nodes["num_threshold"]),
        )
        for nodes in (predictor.nodes for [predictor] in booster._predictors)
    ]
    return Trees.of(trees, booster._baseline_prediction.item(), 1, single_precision=False)
