"""Logistic regression."""

from foldwise.tabular.models.glm import MaximumLikelihood
from foldwise.targets.base import Target


class Logistic(MaximumLikelihood):
    """Logistic regression for two classes or more, with standard errors, odds ratios and tests."""

    name = "logistic"
    meaning = "logistic regression, in which each feature scales the odds of a class"
    target_kinds = ("classes",)

    @classmethod
    def can_predict(cls, target: Target) -> bool:
        return "logit" in target.links
