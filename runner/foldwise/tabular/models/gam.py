"""The generalised additive model."""

from typing import Annotated

from foldwise.config.settings import Between
from foldwise.core.context import Context
from foldwise.tabular.design.base import Design
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.models.flexible import FlexibleModel
from foldwise.tabular.planning.shape import Shape


class Gam(FlexibleModel):
    """A smooth curve for each number and an effect for each level, with automatic smoothing."""

    name = "gam"
    meaning = "a smooth curve for each feature, added up"

    knots: Annotated[int, Between(3, 50)] = 12
    """The most knots of a curve. It caps the curve's flexibility, and the data decides how much is
    used."""

    def memory(self, shape: Shape) -> float:
        splines = shape._replace(terms=shape.terms + self.knots * shape.features)
        return splines.dense_bytes + splines.gram_bytes

    def learn(self, design: Design, context: Context) -> FittedModel:
        from foldwise.tabular.estimators.ensemble import Ensemble, Member
        from foldwise.tabular.learners.additive import Additive
        from foldwise.tabular.learners.base import Problem

        problem = Problem.of(design, context)
        fit = Additive(self.knots).fit(problem)
        return Ensemble([Member(1, problem.scale, fit.learner())], description=fit.describe())
