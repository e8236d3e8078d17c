"""What a subset search needs of the two models that have significance tests."""

from __future__ import annotations

from typing import Literal

from foldwise.tabular.design.base import Design
from foldwise.tabular.design.reference import with_reference
from foldwise.tabular.glm.inference import GlmInference
from foldwise.tabular.linear.inference import Inference
from foldwise.tabular.linear.least_squares import LeastSquares, least_squares
from foldwise.tabular.models.robust_errors import RobustErrors
from foldwise.targets.base import Target
from foldwise.targets.families import Family


class LeastSquaresModel(RobustErrors):
    intercept: bool = True
    """Whether to fit a constant."""
    aliased: Literal["drop", "min_norm"] = "drop"
    """What to do with a term that depends on earlier ones: drop it, or use the pseudo-inverse."""

    @property
    def centres_products(self) -> bool | None:
        return None if self.intercept else False

    def solution(self, design: Design) -> LeastSquares:
        """The solution that predicts. It drops reference levels only if there is no intercept."""
        return least_squares(design if self.intercept else with_reference(design), self.intercept)

    def inference(self, design: Design) -> Inference:
        """The standard errors and tests of the fit to `design`."""
        raise NotImplementedError


class LikelihoodModel(RobustErrors):
    centres_products = None

    def family_for(self, target: Target) -> Family:
        """The family and link with which `target` is fitted."""
        return target.glm_family()

    def inference(self, design: Design) -> GlmInference:
        """The standard errors and tests of the fit to `design`."""
        raise NotImplementedError
