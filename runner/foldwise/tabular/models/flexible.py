"""What the models that find curves and interactions by themselves have in common."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from foldwise.core.context import Context
from foldwise.tabular.design.base import Design
from foldwise.tabular.features.settings import Features
from foldwise.tabular.models.base import FamilyModel, FittedModel
from foldwise.tabular.models.mean import Mean

_SUITED: Mapping[str, Any] = {"gap_flags": True, "most_levels": 100}
"""Defaults for `features`: trees need to see missing values, and cope with many levels."""


class FlexibleModel(FamilyModel):
    always_explained = fits_many_levels = True
    extrapolates = False

    def suited(self, features: Features) -> Features:
        """With the values that suit these models, for the keys that were left empty."""
        return replace(
            features, **{k: v for k, v in _SUITED.items() if getattr(features, k) is None}
        )

    def fit(self, design: Design, context: Context) -> FittedModel:
        if not design.terms or design.y.min() == design.y.max():
            return Mean().fit(design, context)
        return self.learn(design, context)

    def learn(self, design: Design, context: Context) -> FittedModel:
        """Fit to a design that has some terms, and a target that varies."""
        raise NotImplementedError
