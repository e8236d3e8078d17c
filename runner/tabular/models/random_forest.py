"""scikit-learn's random forest."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any

from runner.config.building import FrozenMap
from runner.config.settings import Between, Count
from runner.core.arrays import Floats
from runner.core.context import Context
from runner.core.cost import Cost
from runner.core.lazy import np
from runner.tabular.costs import Shape, together
from runner.tabular.design import Design
from runner.tabular.estimators.fitting import fit_estimator
from runner.tabular.estimators.trees import Trees, ensemble_fit
from runner.tabular.estimators.units import Ranks, TargetUnits
from runner.tabular.matrices import Matrix
from runner.tabular.models.base import FittedModel, TabularModel
from runner.tabular.models.mean import Mean


class RandomForest(TabularModel):
    """The average of many deep trees, each grown on a resample of the rows."""

    name = "random_forest"
    memorises = True
    needs_importances = True
    default_space = FrozenMap(
        {"max_features": "interval(0.1, 1.0)", "min_samples_leaf": "tag(log, interval(1, 30))"}
    )
    n_estimators: Count = 100
    """How many trees."""
    max_depth: Count | None = None
    """The most splits from root to leaf. By default, no limit."""
    min_samples_leaf: Count = 1
    """The fewest rows in a leaf."""
    max_features: Annotated[float, Between(0, 1)] = 1.0
    """The share of the terms that each split may choose from; always at least one."""

    def cost(self, shape: Shape) -> Cost:
        # Levels are sparse and split off few rows at a time, so their trees are deep but cheap.
        tried = shape.stored + 0.03 * (shape.terms - shape.stored)
        leaves = min(shape.rows / self.min_samples_leaf, 2 ** min(self.max_depth or 60, 60))
        seconds = 1e-3 + 1.2e-8 * shape.rows * math.log2(leaves + 1) * tried * self.max_features
        trees = Cost(self.n_estimators * seconds, self.n_estimators * 160 * leaves)
        return together(shape.passes(0), trees)

    def fit(self, design: Design, context: Context) -> FittedModel:
        from sklearn.ensemble import RandomForestRegressor

        if not design.terms:
            return Mean().fit(design, context)
        settings = vars(self) | {"max_features": max(int(self.max_features * len(design.terms)), 1)}
        forest = RandomForestRegressor(**settings, random_state=context.seed, n_jobs=context.jobs)
        ranks, units = Ranks.of(design), TargetUnits.of(design.y)
        fit_estimator(forest, ranks.apply(design.X), units.remove(design.y), design.weights)
        # Threads would add up the trees' predictions in any order.
        forest.set_params(n_jobs=1)
        for member in forest.estimators_:
            member.tree_.value[:] = units.restore(member.tree_.value)
        return ensemble_fit(_ForestOnRanks(forest, ranks), _ForestOnRanks.trees, len(design.y))


@dataclass(frozen=True)
class _ForestOnRanks:
    forest: Any
    ranks: Ranks

    def predict(self, X: Matrix) -> Floats:
        return np.asarray(self.forest.predict(self.ranks.apply(X)))

    def trees(self) -> Trees:
        """The same forest, on the terms themselves."""
        trees = [
            (
                np.maximum(tree.feature, -1),
                tree.children_left,
                tree.children_right,
                np.where(tree.feature < 0, tree.value.ravel(), tree.threshold),
            )
            for tree in (member.tree_ for member in self.forest.estimators_)
        ]
        on_ranks = Trees.of(trees, 0.0, len(trees), single_precision=False)
        return replace(on_ranks, numbers=self.ranks.thresholds(on_ranks.terms, on_ranks.numbers))
