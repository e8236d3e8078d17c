"""Generalised linear models by maximum likelihood, with standard errors and tests."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from foldwise.core.arrays import Flags, Floats
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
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
from foldwise.tabular.inference.estimates import Estimates
from foldwise.tabular.inference.notes import with_errors_noted
from foldwise.tabular.linear.coefficients import coefficient_names
from foldwise.tabular.linear.collinearity import aliasing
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
        return FittedGlm(likelihood.family, coefficients, self, separated_terms(design, solution))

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
        inference, dependence = GlmInference(design, observed, solution), self.dependence(design)
        # The variance of independent classes follows from their mean, so it needs no sandwich.
        is_known = not observed.family.has_dispersion or (
            design.structure.trials is not None and not is_overdispersed(inference)
        )
        is_plain = not (dependence.clusters or design.structure.is_weighted)
        if self.errors == "auto" and is_known and is_plain:
            return inference
        return replace(inference, dependence=dependence)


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
    refits_to_describe = True

    model: MaximumLikelihood
    separated: list[str]
    """The terms that separate the outcomes, whose unpenalised coefficients would be infinite."""
    _inferences: list[tuple[Design, GlmInference]] = field(default_factory=list, init=False)
    """The last inference, which `describe` and `estimates` share."""

    def describe(self, design: Design, context: Context) -> Output:
        inference = self._inference(design, context.jobs)
        design, overdispersed = inference.design, is_overdispersed(inference)
        inference.covariance  # noqa: B018  (Both threads below need it.)

        # A perfect fit leaves many statistics undefined, and those are stored as empty.
        @np.errstate(divide="ignore", invalid="ignore")
        def estimates() -> tuple[dict[str, float], dict[str, Table], list[Finding]]:
            fit = tables.fit_statistics(inference)
            coefficients, findings = self._coefficients(inference)
            found = {"coefficients": coefficients, "fit": fit_table(fit)}
            if design.terms:
                found["marginal_effects"] = tables.effect_table(inference)
            return fit, found, findings

        @np.errstate(divide="ignore", invalid="ignore")
        def tests() -> dict[str, Table]:
            return {"feature_tests": inference.feature_tests()} if design.terms else {}

        estimated, tested = run_concurrently(estimates, tests, context.jobs)
        fit, found, findings = estimated
        findings += [_separation(self.separated)] if self.separated else []
        findings += [_overdispersion(inference)] if overdispersed else []
        described = Output(found | tested, findings, _summary(inference, fit))
        return with_errors_noted(described, inference.dependence)

    def estimates(self, design: Design) -> Estimates:
        inference = self._inference(design)
        values = inference.original_estimates.ravel()
        return Estimates(values, lambda: inference.original_covariance)

    def _inference(self, design: Design, jobs: int = 1) -> GlmInference:
        for known, inference in self._inferences:
            if known is design:
                return inference
        inference = self.model.inference(design, self.coefficients, jobs)
        self._inferences[:] = [(design, inference)]
        return inference

    def _coefficients(self, inference: GlmInference) -> tuple[Table, list[Finding]]:
        design, estimates = inference.design, inference.original_estimates
        tests, spreads = inference.coefficient_tests(), inference.observed.matrix.scales
        parts = tables.coefficient_rows(design, self.family, estimates, tests, spreads)
        notes, findings = self._notes(design, ~np.isnan(estimates[-1]))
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
    return {"Fit": aggregate_line(f"{link}; {fit_summary(fit)}", "fit")}


def _separation(terms: list[str]) -> Finding:
    return AggregateFinding(
        "separation",
        "Separation by {terms}: some training rows' outcomes follow with certainty, so the usual "
        "estimates would be infinite. Those rows are pulled toward the overall mean instead, by "
        "one row's worth per term. Check for a leak, merge rare levels, or use {fix}.",
        fix=Fix.setting("model", "ridge"),
        terms=terms,
    )


def _overdispersion(inference: GlmInference) -> Finding:
    template = "The counts vary {dispersion:.3g} times as much as their family allows, so "
    fixes: dict[str, Any] = {}
    if inference.dependence.errors == "classic":
        template += "these classic standard errors are too small. Set {errors}."
        fixes["errors"] = Fix.setting("model.errors", "auto")
    else:
        template += "the standard errors and tests allow for that."
    if not inference.observed.family.extra_parameters:
        template += " {family} may describe them better."
        fixes["family"] = Fix.setting("model.family", "negative_binomial")
    return AggregateFinding("overdispersion", template, dispersion=inference.dispersion, **fixes)
