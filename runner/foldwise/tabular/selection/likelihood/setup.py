"""Setting up a search by deviance."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.core.results import Output
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.subdesigns import inner_designs
from foldwise.tabular.glm.inference import GlmInference
from foldwise.tabular.glm.path import PenalisedLikelihood
from foldwise.tabular.glm.unpenalised import maximum_likelihood
from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.models.glm import MaximumLikelihood
from foldwise.tabular.selection.criteria import Criterion, ScoreFormula
from foldwise.tabular.selection.likelihood.scorer import DevianceScorer, HeldOutScorer
from foldwise.tabular.selection.problem import SubsetProblem
from foldwise.tabular.selection.refits import RefitScorer
from foldwise.tabular.selection.space import SearchSpace

_RESOLUTION = 1e-7
"""The share of a score that the fits' tolerance leaves in doubt."""


def needs_likelihood(design: Design, model: TabularModel) -> bool:
    """Whether subsets are judged by deviance, and not by squared error."""
    return isinstance(model, MaximumLikelihood) or not design.target.is_least_squares


def has_batches(criterion: Criterion, model: TabularModel) -> bool:
    """Whether subsets can be fitted many at a time, and not by the model one by one."""
    return criterion != "cv" or isinstance(model, MaximumLikelihood)


def likelihood_problem(
    design: Design,
    model: TabularModel,
    context: Context,
    space: SearchSpace,
    criterion: Criterion,
    folds: int = 1,
) -> SubsetProblem:
    """A family's own parameters are estimated once, with all the features."""
    is_glm, target = isinstance(model, MaximumLikelihood), design.target
    if criterion == "cv" and not target.links:
        return _refit_problem(design, model, context, space, folds)
    family = (
        model.family_for(target) if isinstance(model, MaximumLikelihood) else target.glm_family()
    )
    if family.extra_parameters:
        family = replace(PenalisedLikelihood.of(design).likelihood.family, link=family.link)
    whole, output = DevianceScorer.of(design, design.features, family), Output()
    formula = _score_formula(criterion, whole)
    problem = partial(SubsetProblem, design, space, criterion, formula, error_name="deviance")
    if criterion != "cv":
        return problem(whole, whole, output)
    pairs = inner_designs(design, folds, context)
    if is_glm:
        own = [(DevianceScorer.of(train, design.features, family), test) for train, test in pairs]
        return problem(HeldOutScorer(own), whole, output)
    refits, output = RefitScorer.of(model, design, pairs, context)
    return problem(refits, whole, output)


def _refit_problem(
    design: Design, model: TabularModel, context: Context, space: SearchSpace, folds: int
) -> SubsetProblem:
    """For a target with no family: refit the model to each subset, and use the target's loss."""
    refits, output = RefitScorer.of(model, design, inner_designs(design, folds, context), context)
    in_sample = replace(refits, pairs=[(design, design)], divisor=1)
    [null_loss], _ = refits.errors([()])
    formula = ScoreFormula(np.empty(0), np.empty(0), False, 0.0, _RESOLUTION * abs(null_loss))
    return SubsetProblem(design, space, "cv", formula, refits, in_sample, output, error_name="loss")


def _score_formula(criterion: Criterion, whole: DevianceScorer) -> ScoreFormula:
    """By the number of coefficients. AIC and BIC have the constants of the model's own."""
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
    solution = maximum_likelihood(whole.likelihood)
    scale = GlmInference(whole.design, whole.likelihood, solution, None).dispersion
    if not scale > 0:
        raise InputError(
            "Under this family the criterion needs the dispersion of the full model, but that fits "
            "the training rows exactly. Use selection=forward with selection.criterion=cv."
        )
    return scale
