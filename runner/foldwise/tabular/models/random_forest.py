"""Breiman's random forest."""

from __future__ import annotations

import math
from typing import Annotated, Literal

from foldwise.config.building import FrozenMap
from foldwise.config.settings import Between, Count
from foldwise.core.context import Context
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.subdesigns import as_rates
from foldwise.tabular.estimators.forest import grow_forest
from foldwise.tabular.models.base import FamilyModel, FittedModel
from foldwise.tabular.models.mean import Mean
from foldwise.tabular.planning.shape import Shape


class RandomForest(FamilyModel):
    """The average of many deep trees, each grown on a resample of the rows."""

    name = "random_forest"
    meaning = "the average of many decision trees"
    memorises = True
    always_explained = True
    extrapolates = False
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

    def memory(self, shape: Shape) -> float:
        leaves = min(shape.rows / self.min_samples_leaf, 2.0 ** min(self.max_depth or 60, 60))
        return shape.design_bytes + 100 * self.n_estimators * leaves

    def fit(self, design: Design, context: Context) -> FittedModel:
        from foldwise.tabular.kernels.deep_trees import Growth

        target, count, rows = design.target, len(design.terms), len(design.y)
        if not count or design.y.min() == design.y.max():
            return Mean().fit(design, context)
        if self.max_features == "auto":
            tried = math.isqrt(count) if target.class_values else count
        else:
            tried = max(int(self.max_features * count), 1)
        growth = Growth(
            max_depth=min(self.max_depth or rows, rows),
            min_leaf=min(self.min_samples_leaf, rows),
            terms_tried=tried,
            is_poisson=target.variance_power > 0,
        )
        return grow_forest(as_rates(design), self.n_estimators, growth, context)
