"""Scoring subsets by the deviance of a generalised linear model."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial

from foldwise.core.arrays import Flags, Floats
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.results import Output
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.subdesigns import inner_designs
from foldwise.tabular.glm.inference import GlmInference
from foldwise.tabular.glm.path import PenalisedLikelihood
from foldwise.tabular.glm.unpenalised import maximum_likelihood
from foldwise.tabular.models.inferential import LikelihoodModel
from foldwise.tabular.selection.criteria import Criterion, ScoreFormula
from foldwise.tabular.selection.likelihood.branching import bound_deviance
from foldwise.tabular.selection.likelihood.scorer import (
    DevianceScorer,
    HeldOutScorer,
    batch_seconds,
)
from foldwise.tabular.selection.problem import Outcome, SubsetProblem
from foldwise.tabular.selection.refits import RefitScorer
from foldwise.tabular.selection.scoring import ALL_CRITERIA, SearchRequest, SubsetScoring
from foldwise.tabular.selection.significance import wald_p_values

_RESOLUTION = 1e-7
"""The relative uncertainty of a score, which comes from the fits' convergence tolerance."""


@dataclass(frozen=True)
class DevianceScoring(SubsetScoring):
    """Scores subsets by the deviance of generalised linear fits, which are made in batches."""

    criteria = ALL_CRITERIA
    has_bounds = True

    glm: LikelihoodModel = field(kw_only=True)
    """The model behind the in-sample criteria and the p-values. It may be `model`."""

    def subset_seconds(self, design: Design) -> float:
        return batch_seconds(design)

    def problem(self, request: SearchRequest) -> SubsetProblem:
        design, context, space, criterion, folds, _ = request
        family = self.glm.family_for(design.target)
        if family.extra_parameters:  # Such as a dispersion. It is estimated once, on all features.
            family = replace(PenalisedLikelihood.of(design).likelihood.family, link=family.link)
        whole = DevianceScorer.of(design, design.features, family)
        formula = _score_formula(criterion, whole)
        problem = partial(SubsetProblem, design, space, criterion, formula, error_name="deviance")
        if criterion != "cv":
            return problem(whole, whole, Output())
        pairs = inner_designs(design, folds, context)
        if self.has_fast_cv:
            own = [(DevianceScorer.of(rows, design.features, family), test) for rows, test in pairs]
            return problem(HeldOutScorer(own), whole, Output())
        refits, output = RefitScorer.of(self.model, design, pairs, context)
        return problem(refits, whole, output)

    def branch_and_bound(
        self, problem: SubsetProblem, every_size: bool, time_limit: float, context: Context
    ) -> Outcome:
        return bound_deviance(problem, every_size, time_limit, context)

    def p_values(self, design: Design, context: Context) -> tuple[Floats, Flags]:
        return wald_p_values(self.glm, design)


def _score_formula(criterion: Criterion, whole: DevianceScorer) -> ScoreFormula:
    """Write `criterion` as a function of the deviance and the number of coefficients.

    AIC and BIC include the same constants as those that the fitted model reports.
    """
    likelihood, rows = whole.likelihood, len(whole.design.y)
    family, [null], [intercepts] = likelihood.family, *whole.errors([()])
    if criterion == "cv":
        return ScoreFormula(np.empty(0), np.empty(0), False, 0.0, _RESOLUTION * null / rows)
    counts, values = np.arange(likelihood.size + 1.0), rows * intercepts
    if criterion == "adj_r2":
        slopes = (values - intercepts) / null / np.maximum(values - counts, 0.5)
        return ScoreFormula(np.full(len(counts), -1.0), slopes, False, 0.0, _RESOLUTION)
    scale = _scale(whole) if family.has_scale else 1.0
    offsets = 2 * counts - values
    if criterion != "cp":
        means, weights = family.means(likelihood.eta(likelihood.start)), likelihood.row_weights
        start = -2 * family.log_likelihoods(likelihood.y, means, weights, scale).sum()
        penalties = (np.log(rows) if criterion == "bic" else 2) * (counts + family.extra_parameters)
        offsets = start - likelihood.start_deviance / scale + penalties
    slopes = np.full(len(counts), 1 / scale)
    return ScoreFormula(offsets, slopes, False, 0.0, 1e-2 * _RESOLUTION * null / scale)


def _scale(whole: DevianceScorer) -> float:
    """Estimate the dispersion from the model with all features."""
    solution = maximum_likelihood(whole.likelihood)
    scale = GlmInference(whole.design, whole.likelihood, solution).dispersion
    if not scale > 0:
        fix = Fix.setting("selection", "forward") + Fix.setting("selection.criterion", "cv")
        raise InputError(
            "Under this family the criterion needs the dispersion of the full model, but that fits "
            f"the training rows exactly. Use {fix}.",
            fix,
        )
    return scale
