"""Gradient-boosted trees."""

from typing import Annotated

from foldwise.config.building import FrozenMap
from foldwise.config.settings import Between, Count, NonNegative, Positive
from foldwise.core.context import Context
from foldwise.tabular.design.base import Design
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.models.flexible import FlexibleModel
from foldwise.tabular.planning.shape import Shape
from foldwise.targets.base import Target


class GradientBoosting(FlexibleModel):
    """A sum of small trees, each fitted to what the earlier ones got wrong."""

    name = "gradient_boosting"
    meaning = "many small decision trees, each correcting the ones before"
    default_space = FrozenMap(
        {
            "learning_rate": "tag(log, interval(0.03, 0.5))",
            "max_leaf_nodes": "tag(log, interval(2, 128))",
            "min_samples_leaf": "tag(log, interval(1, 100))",
        }
    )

    max_iter: Count = 2000
    """The most trees. An inner fold, which follows the split, decides how many are kept."""
    learning_rate: Positive = 0.1
    """What each tree is multiplied by."""
    max_leaf_nodes: Annotated[int, Between(2)] = 31
    """The most leaves in a tree."""
    max_depth: Count | None = None
    """The most splits from root to leaf. By default, no limit."""
    min_samples_leaf: Count = 20
    """The fewest rows in a leaf, counted by their weight in the loss."""
    l2_regularization: NonNegative = 0.0
    """The penalty on the squares of the leaves' values."""
    max_features: Annotated[float, Between(0, 1)] = 0.5
    """The share of the columns that each split may choose from; always at least one."""

    @classmethod
    def can_predict(cls, target: Target) -> bool:
        return target.has_objective or super().can_predict(target)

    def memory(self, shape: Shape) -> float:
        return shape.design_bytes + 40 * shape.rows * shape.features

    def learn(self, design: Design, context: Context) -> FittedModel:
        from foldwise.tabular.estimators.ensemble import Ensemble, Member
        from foldwise.tabular.estimators.scored import Scored
        from foldwise.tabular.learners.additive import SAMPLE, Additive, around_levels
        from foldwise.tabular.learners.base import Problem
        from foldwise.tabular.learners.boosting import Boosting
        from foldwise.tabular.learners.own_loss import OwnLossProblem
        from foldwise.tabular.learners.stopping import Schedule

        kind = OwnLossProblem if design.target.has_objective else Problem
        problem = kind.with_folds(design, context, most=1)
        if problem.level_terms.size:
            problem = around_levels(problem, Additive(most_rows=SAMPLE).fit_if_quick(problem))
        trees = Boosting(
            Schedule(self.max_iter, self.learning_rate),
            self.max_leaf_nodes,
            self.max_depth,
            self.min_samples_leaf,
            self.l2_regularization,
            column_share=max(self.max_features, 1e-6),
        )
        learner, held_out = trees.learn(problem, context.jobs)
        if design.target.has_objective:
            return Scored.of(learner, design, learner.describe(problem))
        member = Member(1, problem.scale.balanced(problem, held_out), problem.with_base(learner))
        return Ensemble([member], description=learner.describe(problem))
