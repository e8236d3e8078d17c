"""Scoring subsets of a Cox model's terms by AIC or BIC, which need only the partial likelihood."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.parts import (
    Context,
    Floats,
    Integers,
    Move,
    ScoreFormula,
    SearchRequest,
    Subset,
    SubsetProblem,
    SubsetScoring,
    np,
    term_positions,
    toggled,
)
from foldwise.survival.fitting import StandardTerms, maximise


@dataclass(frozen=True)
class PartialScoring(SubsetScoring):
    criteria = ("cv", "aic", "bic")

    def problem(self, request: SearchRequest) -> SubsetProblem:
        design, _, space, criterion, *_ = request
        if criterion == "cv":
            return super().problem(request)
        scorer = _Deviances(StandardTerms.of(design), design.features)
        # The information in censored rows grows with the events, so BIC counts those.
        penalty = 2 if criterion == "aic" else np.log(len(scorer.terms.sets.events))
        counts = np.arange(len(design.terms) + 1.0)
        formula = ScoreFormula(penalty * counts, np.ones(len(counts)), False, -np.inf, 1e-8)
        return SubsetProblem(
            design, space, criterion, formula, scorer, scorer, error_name="deviance"
        )


@dataclass(frozen=True)
class _Deviances:
    """A `Scorer` whose error is minus twice the partial log-likelihood, with no penalty."""

    terms: StandardTerms
    features: tuple[str, ...]

    @property
    def subset_seconds(self) -> float:
        return 1e-3 + 1e-7 * self.terms.X.size

    def errors(self, subsets: Sequence[Subset]) -> tuple[Floats, Integers]:
        errors, ranks = np.zeros(len(subsets)), np.zeros(len(subsets), np.intp)
        for at, subset in enumerate(subsets):
            positions = term_positions(self.terms.listed, [self.features[f] for f in subset])
            solution, _ = maximise(self.terms.X.take(positions.astype(np.intp), 1), self.terms.sets)
            errors[at], ranks[at] = -2 * solution.log_likelihood, solution.is_free.sum()
        return errors, ranks

    def moves(
        self, subset: Subset, moves: Sequence[Move], context: Context
    ) -> tuple[Floats, Integers]:
        return self.errors([toggled(subset, move) for move in moves])
