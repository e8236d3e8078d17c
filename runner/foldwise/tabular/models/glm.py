"""Generalised linear models by maximum likelihood, with standard errors and tests."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from foldwise.core.arrays import Flags, Floats
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pa, special
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.parallel import run_concurrently
from foldwise.core.results import Output, Table, aggregate_line
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.reference import against_reference, with_reference
from foldwise.tabular.glm import tables
from foldwise.tabular.glm.fitted import FittedGeneralised
from foldwise.tabular.glm.inference import GlmInference
from foldwise.tabular.glm.likelihood import Likelihood
from foldwise.tabular.glm.unpenalised import maximum_likelihood, separated_terms
from foldwise.tabular.linear.coefficients import coefficient_names
from foldwise.tabular.linear.collinearity import aliasing
from foldwise.tabular.linear.sandwich import Dependence
from foldwise.tabular.linear.statistics import fit_summary, fit_table
from foldwise.tabular.models.base import FamilyModel, FittedModel
from foldwise.tabular.models.inferential import LikelihoodModel
from foldwise.tabular.models.ols import Ols
from foldwise.tabular.planning.shape import Shape
from foldwise.tabular.selection.likelihood.setup import DevianceScoring
from foldwise.tabular.selection.scoring import SubsetScoring
from foldwise.targets.base import Target
from foldwise.targets.families import Family
from foldwise.targets.links import LinkName

_SANDWICH = Dependence("robust (HC0)")
_NOTABLE_DISPERSION = 1.1
"""Overdispersion below this ratio is ignored, even where a large table makes it significant."""


class MaximumLikelihood(LikelihoodModel):
    """What `logistic` and `glm` share."""

    def memory(self, shape: Shape) -> float:
        return shape.irls_bytes

    def fit(self, design: Design, context: Context) -> FittedModel:
        family = self.family_for(design.target)
        solution = maximum_likelihood(Likelihood.of(design, family, context.jobs))
        likelihood = solution.likelihood
        coefficients = likelihood.original(solution.coefficients)
        model, separated = self.for_split(context), separated_terms(design, solution)
        return FittedGlm(likelihood.family, coefficients, model, separated)

    def subset_scoring(self, target: Target) -> SubsetScoring:
        return DevianceScoring(self, has_fast_cv=True, is_unpenalised=True, glm=self)

    def inference(self, design: Design, known: Floats | None = None, jobs: int = 1) -> GlmInference:
        """Compute standard errors and tests for the terms in the table of coefficients.

        Args:
            design: The training set.
            known: The fitted coefficients, if available, as a warm start.
            jobs: The threads to use.
        """
        listed, start = with_reference(design), None
        likelihood = Likelihood.of(listed, self.family_for(design.target), jobs)
        is_full_rank = (
            len(likelihood.estimable) == len(likelihood.intercepts) * likelihood.matrix.width
        )
        if known is not None and is_full_rank:
            start = likelihood.matrix.standardised(against_reference(design, known.T).T).ravel()
        design, solution = listed, maximum_likelihood(likelihood, start=start)
        observed = likelihood.under(solution.likelihood.family)
        inference = GlmInference(design, observed, solution, None)
        if self.errors == "classic":
            return inference
        if self.errors != "auto":
            return replace(inference, dependence=self.dependence(design), errors=self.errors)
        if design.structure.is_weighted or is_overdispersed(inference):
            return replace(inference, dependence=_SANDWICH, errors="hc0")
        return inference


class Glm(MaximumLikelihood, FamilyModel):
    """A generalised linear model of counts or amounts, with standard errors and tests."""

    name = "glm"
    is_quick = True
    meaning = "a generalised linear model: a weighted sum of the features, for counts or amounts"
    target_kinds = ("amount", "classes", "successes")
    link: Literal["auto", LinkName] = "auto"
    """From the mean to the linear predictor. `auto` is `logit` for classes, `identity` for
    `gaussian` without an exposure, and else `log`."""

    def family_for(self, target: Target) -> Family:
        return target.glm_family(None if self.link == "auto" else self.link)

    def check_target(self, target: Target) -> None:
        if self.link not in ("auto", *target.links):
            raise InputError(
                f"model.link={self.link} does not suit this target, which is {target.description}. "
                f"Choose from: {', '.join(target.links)}."
            )


def is_overdispersed(inference: GlmInference) -> bool:
    """Whether counts vary clearly more than their family allows, by Pearson's test at 5%."""
    family = inference.observed.family
    if family.has_scale or not family.has_dispersion:
        return False
    p_value = special.chdtrc(inference.df_residual, inference.pearson)
    return bool(inference.dispersion > _NOTABLE_DISPERSION and p_value < 0.05)


@dataclass(frozen=True)
class FittedGlm(FittedGeneralised):
    model: MaximumLikelihood
    separated: list[str]
    """The terms that separate the outcomes, whose unpenalised coefficients would be infinite."""

    def describe(self, design: Design, context: Context) -> Output:
        inference = self.model.inference(design, self.coefficients, context.jobs)
        design, overdispersed = inference.design, is_overdispersed(inference)
        test_scale = inference.dispersion if overdispersed else inference.scale

        # A perfect fit leaves many statistics undefined, and those are stored as empty.
        @np.errstate(divide="ignore", invalid="ignore")
        def estimates() -> tuple[dict[str, float], dict[str, Table], list[Finding]]:
            fit = tables.fit_statistics(inference, test_scale)
            coefficients, findings = self._coefficients(inference)
            found = {"coefficients": coefficients, "fit": fit_table(fit)}
            # A marginal effect holds the other terms fixed, which powers and products rule out.
            if design.terms and not any(term.product for term in design.terms):
                found["marginal_effects"] = tables.effect_table(inference)
            return fit, found, findings

        @np.errstate(divide="ignore", invalid="ignore")
        def tests() -> dict[str, Table]:
            return {"feature_tests": inference.feature_tests(test_scale)} if design.terms else {}

        estimated, tested = run_concurrently(estimates, tests, context.jobs)
        fit, found, findings = estimated
        findings += [_separation(self.separated)] if self.separated else []
        findings += [_overdispersion(inference)] if overdispersed else []
        findings += inference.dependence.findings if inference.dependence else []
        described = Output(found | tested, findings, _summary(inference, fit))
        return self.model.without_unidentified_tests(described, design)

    def _coefficients(self, inference: GlmInference) -> tuple[Table, list[Finding]]:
        design, likelihood, solution = inference.design, inference.observed, inference.solution
        is_free = np.isin(np.arange(likelihood.size), solution.free).reshape(
            self.family.outputs, -1
        )
        estimates = np.where(is_free, likelihood.original(solution.coefficients), np.nan)
        errors, spreads = inference.original_std_errors, likelihood.matrix.scales
        parts = tables.coefficient_rows(design, self.family, estimates, errors, spreads)
        notes, findings = self._notes(design, is_free[-1])
        # With several classes, the first is the reference and has no coefficients.
        parts = parts[1:] or parts
        return {
            **tables.by_class(design, parts),
            "note": pa.array(notes * len(parts), "string"),
        }, findings

    def _notes(self, design: Design, is_free: Flags) -> tuple[list[str | None], list[Finding]]:
        names = coefficient_names(design)
        notes: list[str | None] = [None] * len(names)
        findings: list[Finding] = []
        if not is_free.all():
            notes, findings = aliasing(Ols().inference(design))
        for position, name in enumerate(names):
            if name in self.separated:
                notes[position] = "separates the outcomes, so its size rests on the penalty"
            elif not is_free[position] and notes[position] is None:
                notes[position] = "cannot be estimated: it all but depends on earlier terms"
        return notes, findings


def _summary(inference: GlmInference, fit: dict[str, float]) -> dict[str, str]:
    link, target = f"{inference.observed.family.link} link", inference.design.target
    if target.output_labels:
        link += f", each class against {target.output_labels[0]}"
    return {
        "Fit": aggregate_line(f"{link}; {fit_summary(fit)}", "fit"),
        "Standard errors": aggregate_line(
            inference.dependence.label if inference.dependence else "classic", "standard_errors"
        ),
    }


def _separation(terms: list[str]) -> Finding:
    return AggregateFinding(
        "separation",
        "Separation by {terms}: some training rows' outcomes follow with certainty, so the usual "
        "estimates would be infinite. The fit is penalised instead, by one row's worth of the "
        "overall mean per term. Check for a leak, merge rare levels, or use model=ridge.",
        terms=terms,
    )


def _overdispersion(inference: GlmInference) -> Finding:
    template = "The counts vary {dispersion:.3g} times as much as their family allows, so "
    if inference.dependence is None:
        template += "these classic standard errors are too small. Set model.errors=auto."
    else:
        template += "the standard errors are robust ones, and the likelihood ratios are scaled."
    if not inference.observed.family.extra_parameters:
        template += " model.family=negative_binomial may describe them better."
    return AggregateFinding("overdispersion", template, dispersion=inference.dispersion)
