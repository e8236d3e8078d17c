"""Asking a model how to score its subsets, with a default for one that does not say."""

from __future__ import annotations

from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.models.glm import Glm
from foldwise.tabular.models.ols import Ols
from foldwise.tabular.selection.gram.setup import GramScoring
from foldwise.tabular.selection.likelihood.setup import DevianceScoring
from foldwise.tabular.selection.scoring import SubsetScoring
from foldwise.targets.base import Target


def scoring_for(model: TabularModel, target: Target) -> SubsetScoring:
    """Return the model's own scoring, or else one that refits the model under `criterion=cv`.

    The default takes in-sample criteria and p-values from the target's linear or generalised
    linear model. A target that has neither can only be cross-validated.
    """
    if isinstance(own := model.subset_scoring(target), SubsetScoring):
        return own
    if target.is_least_squares:
        return GramScoring(model, ols=Ols())
    return DevianceScoring(model, glm=Glm()) if target.links else SubsetScoring(model)
