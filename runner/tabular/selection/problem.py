"""One search on one training set: how its subsets are scored, and how its result is told."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from runner.core.arrays import Arrays, Floats
from runner.core.context import Context
from runner.core.lazy import np
from runner.core.messages import Finding
from runner.core.results import Output
from runner.core.wording import listed
from runner.tabular.design import Design
from runner.tabular.linear.factor import factorise
from runner.tabular.models.base import TabularModel
from runner.tabular.models.ols import Ols
from runner.tabular.models.penalised import FittedPath
from runner.tabular.models.ridge import Ridge
from runner.tabular.selection.base import Selected
from runner.tabular.selection.criteria import LABELS, Criterion, Formula, formula_of, shown
from runner.tabular.selection.grams import Grams, Subset, toggled
from runner.tabular.selection.refits import Refits, fit_seconds
from runner.tabular.selection.scope import Scope
from runner.tabular.subdesigns import inner_designs, term_positions

LEADERS = 100

_DELICATE, _SINGULAR = 1e7, 1e10
"""Condition numbers from which a Gram matrix keeps under nine digits, and under six."""
_PATIENCE = 20
"""The seconds that refitting may take where Gram matrices would be quicker but unsound."""


@dataclass(frozen=True)
class Problem:
    design: Design
    scope: Scope
    criterion: Criterion
    formula: Formula
    scorer: Grams | Refits
    whole: Grams | Refits
    """Gives the RSS on all of the design's rows."""
    check: Refits | None
    """Scores the finalists again, if the scorer may have lost digits."""
    output: Output

    def scores(self, subsets: Sequence[Subset]) -> Floats:
        return self.formula.scores(*self.scorer.errors(subsets))

    def moves(self, subset: Subset, features: Sequence[int], context: Context) -> Floats:
        """The score of the subset with each feature in turn added or removed."""
        if isinstance(self.scorer, Grams):
            return self.formula.scores(*self.scorer.moves(subset, features))
        items = [toggled(subset, feature) for feature in features]
        results = context.map("subset", _refitted, (self.scorer, self.formula), items)
        return np.concatenate([result["score"] for result in results])

    def names(self, subset: Subset) -> list[str]:
        return [self.design.features[feature] for feature in subset]

    def ranked(self, scores: Mapping[Subset, float]) -> list[Subset]:
        """Best first. Ties go to the smaller subset, and then to the earlier features."""
        tiers, limit = {}, -np.inf
        for subset in sorted(scores, key=scores.__getitem__):
            if scores[subset] > limit:
                limit = scores[subset] + self.formula.margin(scores[subset])
            tiers[subset] = limit, len(subset), subset
        return sorted(tiers, key=tiers.__getitem__)

    def leaders(self, scores: Mapping[Subset, float]) -> list[Subset]:
        """The best overall and the best of each size, best first."""
        ranked = self.ranked(scores)
        by_size = {len(subset): subset for subset in reversed(ranked)}
        return ranked[:LEADERS] + [s for s in ranked[LEADERS:] if by_size[len(s)] == s]

    def conclude(self, scores: Mapping[Subset, float], how: str, output: Output) -> Selected:
        """Choose among the finalists. `how` says what the chosen one is the best of."""
        if self.check is not None:
            again = self.formula.scores(*self.check.errors(list(scores)))
            scores = dict(zip(scores, again.tolist(), strict=True))
        ranked = self.ranked(scores)
        values = shown(self.criterion, np.array([scores[subset] for subset in ranked]))
        table = {
            "rank": np.arange(1, len(ranked) + 1),
            "size": [len(subset) for subset in ranked],
            "terms": [sum(self.scope.widths[f] for f in subset) for subset in ranked],
            "score": values,
            "rss": np.maximum(self.whole.errors(ranked)[0], 0),
            "features": ["|".join(self.names(subset)) for subset in ranked],
            "chosen": np.arange(len(ranked)) == 0,
        }
        chosen, count = self.names(ranked[0]), len(self.design.features)
        summary = {
            "Selected": f"{len(chosen):,} of {count:,} features: {listed(chosen, 20) or 'none'}",
            "Search score": f"{LABELS[self.criterion]} {values[0]:.6g} on the fitted scale, {how}. "
            "It is optimistic, since the same rows chose the subset.",
        }
        own = Output({"subsets": table}, list(self.scope.findings), summary)
        return Selected(term_positions(self.design, chosen), own | self.output | output)


def has_fast_path(criterion: Criterion, model: TabularModel) -> bool:
    return criterion != "cv" or isinstance(model, Ols | Ridge)


def pose(
    design: Design,
    model: TabularModel,
    context: Context,
    scope: Scope,
    criterion: Criterion,
    folds: int,
    subsets: float,
) -> Problem:
    """`subsets` is about how many will be scored, which tells whether refitting is affordable."""
    ols, output = model if isinstance(model, Ols) else Ols(), Output()
    quiet = Context(context.seed, splitter=context.splitter)
    whole = scorer = Grams.of(design, [(design, design)], ols.intercept)
    exact = refits = Refits(ols, design.features, [(design, design)], 1, quiet)
    formula = formula_of(criterion, design, whole, ols.intercept)
    if criterion == "cv":
        if isinstance(model, Ridge) and isinstance(fit := model.fit(design, quiet), FittedPath):
            model = replace(model, alpha=float(fit.alphas[fit.chosen]))
            output = Output(summary={"Search alpha": f"{model.alpha:.4g}, tuned on all features"})
        pairs = inner_designs(design, folds, context)
        weight = sum(test.moments.total for _, test in pairs)
        refits = Refits(model, design.features, pairs, weight, quiet)
        if not has_fast_path(criterion, model):
            return Problem(design, scope, criterion, formula, refits, whole, None, output)
        alpha = float(model.alpha) if isinstance(model, Ridge) else 0
        scorer = Grams.of(design, pairs, ols.intercept, alpha, weight)
        if ols.aliased == "min_norm" and _extrapolates(scorer):
            return Problem(design, scope, criterion, formula, refits, whole, None, output)
    condition = _condition(design, ols.intercept, whole, getattr(refits.model, "alpha", 0))
    if condition < _DELICATE:
        return Problem(design, scope, criterion, formula, scorer, whole, None, output)
    if condition > _SINGULAR:
        each = len(refits.pairs) * fit_seconds(ols, len(design.y), len(design.terms))
        if subsets < _PATIENCE / each:
            return Problem(design, scope, criterion, formula, refits, exact, None, output)
        message = (
            "Some terms are all but collinear, so the search may have misjudged subsets that hold "
            "them together. The scores in subsets.csv are from refitting. Set "
            "features.scale=standard, lower features.degree, or drop near-copies of columns."
        )
        output |= Output(findings=[Finding("search_precision", "{text}", text=message)])
    return Problem(design, scope, criterion, formula, scorer, exact, refits, output)


def _extrapolates(grams: Grams) -> bool:
    """Whether test predictions depend on which of many least-squares solutions is taken."""
    train, test = (matrices.diagonal(axis1=1, axis2=2) for matrices in (grams.train, grams.test))
    return bool(((train == 0) & (test > 0)).any() or grams.entangled().any())


def _condition(design: Design, intercept: bool, whole: Grams, alpha: float) -> float:
    """How far rounding is magnified: by nearly collinear terms, or by a nearly perfect fit."""
    if len(design.terms) + 2 > len(design.y):
        return 1  # The full set says nothing of the small subsets that can be chosen.
    factor, total = factorise(design, intercept), whole.train[0, -1, -1]
    perfect = total - (factor.R[:, -1] ** 2).sum() <= total / _DELICATE
    penalised = len(design.terms) * design.moments.total / alpha if alpha else np.inf
    return max(min(factor.condition, penalised), perfect * _DELICATE)


def _refitted(shared: tuple[Refits, Formula], subset: Subset) -> Arrays:
    refits, formula = shared
    return {"score": formula.scores(*refits.errors([subset]))}
