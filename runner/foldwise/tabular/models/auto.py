"""The automatic model."""

from typing import Literal

from foldwise.core.context import Context
from foldwise.tabular.design.base import Design
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.models.flexible import FlexibleModel
from foldwise.tabular.planning.shape import Shape


class Auto(FlexibleModel):
    """An ensemble of different models, weighted by their error on inner folds."""

    name = "auto"
    meaning = "several unlike models, averaged by how well each predicts"
    memorises = gives_held_out = True

    effort: Literal["quick", "standard", "thorough"] = "standard"
    """How many members to fit, and for how long. It sets no time limit, so a run replays exactly.
    """

    def memory(self, shape: Shape) -> float:
        # A member holds about four copies of the rows for its inner folds, or one if long.
        rows = shape.rows if shape.rows > 40_000 else 4 * shape.rows
        return shape.design_bytes + 5e8 + 50 * rows * (8 + shape.features)

    def learn(self, design: Design, context: Context) -> FittedModel:
        from foldwise.tabular.learners.stacking import stacked

        return stacked(design, self.effort, context)
