"""The automatic model."""

from typing import Literal

from foldwise.core.context import Context
from foldwise.core.cost import Cost
from foldwise.tabular.design.base import Design
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.models.flexible import FlexibleModel
from foldwise.tabular.planning.costs import Shape, together


class Auto(FlexibleModel):
    """Unlike models, fitted on inner folds and weighted by how well they predict together."""

    name = "auto"
    meaning = "several unlike models, averaged by how well each predicts"
    memorises = gives_held_out = True

    effort: Literal["quick", "standard", "thorough"] = "standard"
    """How many members it fits, and how long. The clock has no say, so a run replays exactly."""

    def cost(self, shape: Shape) -> Cost:
        """Most of it goes on the trees, whose inner folds become one on long data."""
        share, rows = {"quick": 0.15, "standard": 1, "thorough": 3.5}[self.effort], shape.rows
        cells = (rows if rows > 40_000 else 4 * rows) * (8 + shape.features)
        return together(shape.passes(3), Cost(share * (2 + 1.2e-5 * cells), 5e8 + 50 * cells))

    def learn(self, design: Design, context: Context) -> FittedModel:
        from foldwise.tabular.learners.stacking import stacked

        return stacked(design, self.effort, context)
