"""scikit-learn's random forest."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Annotated, Any, Literal

from runner.config.building import FrozenMap
from runner.config.settings import Between, Count
from runner.core.arrays import Floats, Integers
from runner.core.context import Context
from runner.core.cost import Cost
from runner.core.frozen import frozen
from runner.core.lazy import np
from runner.tabular.costs import Shape, together
from runner.tabular.design import Design
from runner.tabular.estimators.fitting import fit_estimator
from runner.tabular.estimators.trees import ClassTrees, Trees, ensemble_fit
from runner.tabular.estimators.units import Ranks, TargetUnits
from runner.tabular.matrices import Matrix
from runner.tabular.models.base import FamilyModel, FittedModel
from runner.tabular.models.mean import Mean
from runner.tabular.subdesigns import as_rates
from runner.targets.amount import Amount
from runner.targets.classes import Classes


class RandomForest(FamilyModel):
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
    max_features: Annotated[float, Between(0, 1)] | Literal["auto"] = "auto"
    """The share of the terms that each split may choose from; always at least one. `auto` is all
    of them, or for classes the square root of their number."""

    def cost(self, shape: Shape) -> Cost:
        # Levels are sparse and split off few rows at a time, so their trees are deep but cheap.
        tried = shape.stored + 0.03 * (shape.terms - shape.stored)
        leaves = min(shape.rows / self.min_samples_leaf, 2 ** min(self.max_depth or 60, 60))
        tried *= 1 if self.max_features == "auto" else self.max_features
        seconds = 1e-3 + 2e-8 * shape.rows * math.log2(leaves + 1) * tried
        trees = Cost(self.n_estimators * seconds, self.n_estimators * 160 * leaves)
        return together(shape.passes(0), trees)

    def fit(self, design: Design, context: Context) -> FittedModel:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        target, count = design.target, len(design.terms)
        if not count or design.y.min() == design.y.max():
            return Mean().fit(design, context)
        classes = len(target.values) if isinstance(target, Classes) else 0
        usual = math.isqrt(count) if classes else count
        forest = (RandomForestClassifier if classes else RandomForestRegressor)(
            self.n_estimators,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            max_features=usual
            if self.max_features == "auto"
            else max(int(self.max_features * count), 1),
            random_state=context.seed,
            n_jobs=context.jobs,
        )
        ranks = Ranks.of(design)
        if classes:
            fit_estimator(forest, ranks.apply(design.X), design.y.astype(int), design.weights)
        else:
            _fit_regressor(forest, ranks.apply(design.X), as_rates(design))
        # Threads would add up the trees' predictions in any order.
        forest.set_params(n_jobs=1)
        on_ranks, floor = _ForestOnRanks(forest, ranks, classes), 0.5 / self.n_estimators
        return ensemble_fit(on_ranks, _ForestOnRanks.copied, len(design.y), classes, floor)


def _fit_regressor(forest: Any, X: Matrix, design: Design) -> None:
    units = TargetUnits.of(design.y)
    if isinstance(design.target, Amount) and design.target.power:
        # Poisson's criterion never makes a leaf of zeros, whose deviance could be infinite.
        forest.set_params(criterion="poisson")
        units = TargetUnits(0, float(np.median(design.y[design.y > 0])))
    fit_estimator(forest, X, units.remove(design.y), design.weights)
    for member in forest.estimators_:
        member.tree_.value[:] = units.restore(member.tree_.value)


@frozen
class _ForestOnRanks:
    forest: Any
    ranks: Ranks
    classes: int

    @property
    def classes_(self) -> Integers:
        return np.asarray(self.forest.classes_)

    def predict_proba(self, X: Matrix) -> Floats:
        return np.asarray(self.forest.predict_proba(self.ranks.apply(X)))

    def copied(self) -> FittedModel:
        trees = self.trees()
        if not self.classes:
            return trees
        values = np.concatenate([member.tree_.value[:, 0] for member in self.forest.estimators_])
        shares = np.zeros((self.classes, np.count_nonzero(trees.terms < 0)))
        shares[self.classes_] = values[trees.terms < 0].T
        return ClassTrees(trees, shares)

    def predict(self, X: Matrix) -> Floats:
        return np.asarray(self.forest.predict(self.ranks.apply(X)))

    def trees(self) -> Trees:
        """The same forest, on the terms themselves."""
        trees = [
            (
                np.maximum(tree.feature, -1),
                tree.children_left,
                tree.children_right,
                np.where(tree.feature < 0, tree.value[:, 0, 0], tree.threshold),
            )
            for tree in (member.tree_ for member in self.forest.estimators_)
        ]
        on_ranks = Trees.of(trees, 0.0, len(trees), single_precision=False)
        return replace(on_ranks, numbers=self.ranks.thresholds(on_ranks.terms, on_ranks.numbers))
