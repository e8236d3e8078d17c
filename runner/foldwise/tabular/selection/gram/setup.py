"""Scoring subsets by squared error: from Gram matrices where accurate, and otherwise by
refitting."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

from foldwise.core.arrays import Flags, Floats
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding
from foldwise.core.results import Output
from foldwise.tabular.design.base import Design, term_count
from foldwise.tabular.design.subdesigns import inner_designs
from foldwise.tabular.models.base import FittedModel, TabularModel
from foldwise.tabular.models.inferential import LeastSquaresModel
from foldwise.tabular.selection.criteria import TIED, Criterion, ScoreFormula
from foldwise.tabular.selection.gram.scorer import GramScorer
from foldwise.tabular.selection.problem import Outcome, SubsetProblem
from foldwise.tabular.selection.refits import RefitScorer
from foldwise.tabular.selection.scoring import ALL_CRITERIA, SearchRequest, SubsetScoring
from foldwise.tabular.selection.significance import least_squares_p_values

_PERFECT = 1e-12
"""An RSS below this share of the target's sum of squares is lost in a Gram matrix's rounding."""
_ILL_CONDITIONED, _SINGULAR = 1e7, 1e10
"""The condition numbers at which double precision leaves a Gram matrix nine significant digits,
and six. Above the first, the finalists are rescored by refitting. Above the second, every subset
is refitted if that is affordable."""
_REFIT_WORK = 2e10
"""The most `_refit_work`, about 20 seconds' worth, to spend on refitting every subset."""


@dataclass(frozen=True)
class GramScoring(SubsetScoring):
    """Scores subsets by squared error, from Gram matrices where those are accurate enough."""

    criteria = ALL_CRITERIA
    has_bounds = True

    ols: LeastSquaresModel = field(kw_only=True)
    """The least-squares model behind the in-sample criteria and the p-values. It may be `model`."""

    def alpha(self, tuned: TabularModel) -> float:
        """The ridge penalty of the model, after `tuned_for_selection` has made it `tuned`."""
        return 0

    def subset_seconds(self, design: Design) -> None:
        return None

    def problem(self, request: SearchRequest) -> SubsetProblem:
        return _problem(self, request)

    def branch_and_bound(
        self, problem: SubsetProblem, every_size: bool, time_limit: float, context: Context
    ) -> Outcome:
        from foldwise.tabular.selection.gram.branching import branch_and_bound

        return branch_and_bound(problem, every_size, time_limit, np.inf, context)

    def p_values(self, design: Design, context: Context) -> tuple[Floats, Flags]:
        return least_squares_p_values(self.ols, design)


@dataclass(frozen=True)
class _OlsRefits(RefitScorer):
    """Refits least squares, which can fit an empty subset and knows each subset's rank."""

    model: LeastSquaresModel

    def fit(self, design: Design) -> tuple[FittedModel, int]:
        rank = self.model.solution(design).rank - self.model.intercept
        return self.model.fit(design, self.context), rank


def _problem(scoring: GramScoring, request: SearchRequest) -> SubsetProblem:
    """Choose between Gram matrices and refitting, by the condition number and by the cost."""
    design, context, space, criterion, folds, subsets = request
    model, ols, alpha, output = scoring.model, scoring.ols, 0.0, Output()
    whole = grams = GramScorer.of(design, [(design, design)], ols.intercept)
    exact = _OlsRefits(ols, design.features, [(design, design)], 1, Context())
    refits: RefitScorer = exact
    formula = _score_formula(criterion, design, whole, ols.intercept)
    problem = partial(SubsetProblem, design, space, criterion, formula)
    if criterion == "cv":
        pairs = inner_designs(design, folds, context)
        refits, output = (_OlsRefits if model is ols else RefitScorer).of(
            model, design, pairs, context
        )
        if not scoring.has_fast_cv:
            return problem(refits, whole, output)
        alpha = scoring.alpha(refits.model)
        grams = GramScorer.of(design, pairs, ols.intercept, alpha, refits.divisor)
        if alpha:  # Ridge has a slope for every level.
            terms = Counter(term.feature for term in design.terms)
            space = replace(space, widths=tuple(terms[feature] for feature in design.features))
            problem = partial(SubsetProblem, design, space, criterion, formula)
        if ols.aliased == "min_norm" and _extrapolates(grams):
            return problem(refits, whole, output)
    condition = _condition(design, ols, whole, alpha)
    if condition < _ILL_CONDITIONED:
        return problem(grams, whole, output)
    if condition > _SINGULAR:
        each = len(refits.pairs) * _refit_work(len(design.y), len(design.terms))
        if subsets < _REFIT_WORK / each:
            return problem(refits, exact, output, has_bounds=False)
        finding = AggregateFinding(
            "search_precision",
            "Some terms are all but collinear, so the search may have misjudged subsets that hold "
            "them together. The scores in subsets.csv are from refitting. Set "
            "features.scale=standard, lower features.degree, or drop near-copies of columns.",
        )
        output |= Output(findings=[finding])
    return problem(grams, exact, output, rescorer=refits, is_precise=condition <= _SINGULAR)


def _refit_work(rows: int, terms: int) -> float:
    """The work of one least-squares fit, in units of roughly a nanosecond.

    It decides how subsets are scored, so it is a formula and not a timing: the result must be the
    same on every machine.
    """
    encoding = 3e5 + 4e3 * terms + 13 * rows * (terms + 2)
    return encoding + terms**2 * (40 + 0.03 * rows + 0.02 * terms)


def _score_formula(
    criterion: Criterion, design: Design, whole: GramScorer, intercept: bool
) -> ScoreFormula:
    """Write `criterion` as a function of the RSS. `whole` scores the design's own rows.

    AIC and BIC include the same constants as those that `model=ols` reports.
    """
    n, total = len(design.y), max(float(whole.train[0, -1, -1]), 1e-200)
    floor = _PERFECT * total
    if criterion == "cv":
        return ScoreFormula(np.empty(0), np.empty(0), False, 0.0, floor / design.moments.total)
    k = np.arange(len(design.terms) + 2.0) + intercept
    if criterion == "adj_r2":
        slopes = (n - intercept) / total / np.maximum(n - k, 0.5)
        return ScoreFormula(np.full(len(k), -1.0), slopes, False, floor, _PERFECT)
    if criterion == "cp":
        [rss], [rank] = whole.errors([tuple(range(len(design.features)))])
        if rank + intercept >= n:
            raise InputError(
                f"selection.criterion=cp needs the error variance of the full model, but its "
                f"{term_count(design.terms):,} terms fit the {n:,} rows exactly. Use bic or aic."
            )
        slopes = np.full(len(k), (n - rank - intercept) / max(rss, floor))
        return ScoreFormula(2 * k - n, slopes, False, floor, TIED * n)
    constant = n * (np.log(2 * np.pi / n) + 1)
    if design.weights is not None:
        constant -= np.log(design.weights).sum()
    penalty = np.log(n) if criterion == "bic" else 2
    return ScoreFormula(constant + penalty * k, np.full(len(k), float(n)), True, floor, TIED * n)


def _extrapolates(grams: GramScorer) -> bool:
    """Whether a training fold is rank-deficient in a way that makes its test predictions
    ambiguous."""
    train, test = (matrices.diagonal(axis1=1, axis2=2) for matrices in (grams.train, grams.test))
    return bool(((train == 0) & (test > 0)).any() or grams.order_dependent().any())


def _condition(design: Design, ols: LeastSquaresModel, whole: GramScorer, alpha: float) -> float:
    """Estimate how much rounding error is amplified, by collinear terms or by a nearly perfect
    fit."""
    if term_count(design.terms) + 2 > len(design.y):
        return 1  # The full model is singular, which says nothing about the smaller subsets.
    factor, total = ols.solution(design).factor, whole.train[0, -1, -1]
    perfect = total - (factor.R[:, -1] ** 2).sum() <= total / _ILL_CONDITIONED
    penalised = len(design.terms) * design.moments.total / alpha if alpha else np.inf
    return max(min(factor.subset_condition, penalised), _ILL_CONDITIONED if perfect else 0)
