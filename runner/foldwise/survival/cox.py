"""Cox's proportional hazards model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import cast

from foldwise.parts import (
    CLASSIC,
    AggregateFinding,
    Columns,
    Context,
    Design,
    Estimates,
    Finding,
    FittedModel,
    Fix,
    Floats,
    FrozenMap,
    Integers,
    Matrix,
    NonNegative,
    Output,
    RobustErrors,
    Shape,
    Sql,
    SqlRows,
    State,
    SubsetScoring,
    Table,
    Target,
    dense,
    for_every_level,
    group_codes,
    no_sql,
    np,
    with_group_zeros,
    without_groups,
)
from foldwise.survival.duration import Duration
from foldwise.survival.fitting import Solution, StandardTerms, maximise, strata_of
from foldwise.survival.groups import MOST_LEVELS
from foldwise.survival.hazard import BaselineHazard
from foldwise.survival.inference import ALL_TERMS, CoxInference
from foldwise.survival.likelihood import PartialLikelihood, RiskSets
from foldwise.survival.subsets import PartialScoring


class Cox(RobustErrors):
    """Cox's proportional hazards, for a duration with `dataset.event`. Ties are Efron's."""

    name = "cox"
    meaning = "proportional hazards: each feature multiplies the rate of the event at every time"
    target_kinds = ("duration",)
    is_quick = True
    has_group_effects = False
    default_space = FrozenMap({"alpha": "tag(log, interval(0.01, 1000))"})

    strata: Columns = ()
    """Columns whose levels each get a baseline hazard of their own, in place of a hazard ratio."""
    alpha: NonNegative = 0.0
    """A ridge penalty on the standardised slopes. With one, there are no tests.
    """

    @property
    def groups(self) -> Mapping[str, Columns]:
        return {"strata": self.strata} if self.strata else {}

    @property
    def standard_errors(self) -> str | None:  # type: ignore[override]
        return None if self.alpha else self.errors

    @property
    def centres_products(self) -> bool | None:
        return True if self.alpha else None

    def memory(self, shape: Shape) -> float:
        return 5 * shape.dense_bytes

    def subset_scoring(self, target: Target) -> SubsetScoring:
        return PartialScoring(self, is_unpenalised=not self.alpha)

    def fit(self, design: Design, context: Context) -> FittedModel:
        terms, target = StandardTerms.of(design), cast("Duration", design.target)
        solution, likelihood = maximise(terms.X, terms.sets, self.alpha)
        slopes = terms.in_own_units(solution.slopes)
        listed = np.append(-terms.centres @ slopes, slopes)
        coefficients = with_group_zeros(design, for_every_level(without_groups(design), listed))
        likelihoods = [likelihood]
        if strata := strata_of(design):
            pooled = RiskSets(design.y, design.row_weights)
            likelihoods.insert(0, PartialLikelihood(pooled, terms.X @ solution.slopes))
        hazards = [BaselineHazard.of(own, target.limit, target.horizons) for own in likelihoods]
        positions = np.array(list(group_codes(design)), np.intp)
        known = strata[0] if strata else np.empty((0, 0), np.intp)
        return _DescribedCox(coefficients, positions, known, hazards, self, solution)

    def inference(self, design: Design, solution: Solution) -> CoxInference:
        """The standard errors and tests of `solution`, the fit to `design`."""
        dependence = self.dependence(design)
        # For independent rows of equal weight, the likelihood's own variance is the right one.
        if self.errors == "auto" and not dependence.clusters and design.weights is None:
            dependence = CLASSIC
        terms = StandardTerms.of(design)
        return CoxInference(terms, solution, None if self.alpha else dependence, bool(self.strata))


@dataclass(frozen=True)
class FittedCox(FittedModel):
    name = "cox"

    coefficients: Floats
    """An intercept that makes the mean training score 0, then a slope per term."""
    positions: Integers
    """The terms that hold the group numbers of the strata."""
    strata: Integers
    """Each stratum's group numbers, in sorted order."""
    hazards: list[BaselineHazard]
    """That of all the rows, which also serves an unseen stratum, and then that of any strata."""

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> FittedModel:
        restored: State = {"hazards": list(map(BaselineHazard.restore, fields["hazards"]))}
        return cls(**fields | restored)

    def state(self) -> State:
        stored = {name: getattr(self, name) for name in ("coefficients", "positions", "strata")}
        return {"kind": self.name, **stored, "hazards": [own.state() for own in self.hazards]}

    @property
    def link(self) -> str:
        return self.hazards[0].scale

    def on_link_scale(self, estimates: Floats) -> Floats:
        return self.hazards[0].scores(estimates)[:, None]

    @property
    def linear_coefficients(self) -> Floats:
        return self.coefficients[None]

    def for_target(self, target: Target) -> FittedModel:
        return replace(self, hazards=[own.for_target(target) for own in self.hazards])

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        raise no_sql("A survival curve", "Score new rows with `foldwise predict`.")

    def predict(self, X: Matrix) -> Floats:
        scores = np.asarray(X @ self.coefficients[1:] + self.coefficients[0])
        if not len(self.positions):
            return self.hazards[0].estimates(scores)
        # An unseen level is numbered -1.
        groups, sizes = dense(X[:, self.positions]).astype(np.intp) + 1, self.strata.max(axis=0) + 3
        known, keys = (
            np.ravel_multi_index(tuple(own.T), sizes, "clip") for own in (self.strata + 1, groups)
        )
        strata = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        found, is_new = self.hazards[1].estimates(scores, strata), known[strata] != keys
        found[is_new] = self.hazards[0].estimates(scores[is_new])
        return found


@dataclass(frozen=True)
class _DescribedCox(FittedCox):
    model: Cox
    solution: Solution
    _inferences: list[CoxInference] = field(default_factory=list, init=False)

    def estimates(self, design: Design) -> Estimates:
        return self._inference(design).estimates

    def describe(self, design: Design, context: Context) -> Output:
        described = self._inference(design).describe()
        if (tests := described.tables.get("proportional_hazards")) is None:
            return described
        return described | Output(findings=_changing_effects(tests, design))

    def _inference(self, design: Design) -> CoxInference:
        if not self._inferences:
            self._inferences.append(self.model.inference(design, self.solution))
        return self._inferences[0]


def _changing_effects(tests: Table, design: Design) -> list[Finding]:
    """A finding for the features whose hazard ratios change with time, by Bonferroni's rule."""
    p_values = dict(zip(tests["feature"], tests["p_value"], strict=True))
    p_values.pop(ALL_TERMS, None)
    changing = sorted(
        (n for n, p in p_values.items() if p * len(p_values) < 0.05), key=p_values.__getitem__
    )
    if not changing:
        return []
    template = (
        "The hazards are not proportional for {features} (p = {p_value:.2g}). An effect that "
        "changes over time has a hazard ratio that is only an average over the follow-up."
    )
    fields: State = {"features": changing, "p_value": p_values[changing[0]]}
    frame, factors = design.origin.frame, {f.feature for term in design.terms for f in term.factors}
    for name in changing:
        if name in frame and name not in factors and frame[name].nunique() <= MOST_LEVELS:
            template += " If you need no hazard ratio for {column}, use {fix}."
            fields |= {"column": name, "fix": Fix.adding("model.strata", [name])}
            break
    return [AggregateFinding("non_proportional_hazards", template, **fields)]
