"""Fitting a generalised additive model, with the smoothness of each curve estimated from the data.

A numeric term gets a line and a cubic spline, and a text column an effect per level. Each group of
coefficients has a normal prior, whose variance maximises the marginal likelihood by MacKay's
updates. That is the REML fit of a penalised spline.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import linalg, np
from foldwise.core.results import Output
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.glm.irls import Irls, Penalty, cholesky
from foldwise.tabular.glm.likelihood import Likelihood
from foldwise.tabular.learners.base import GAUSSIAN, Learner, LearnerResult, Problem, Sum
from foldwise.tabular.learners.curves import Curves
from foldwise.tabular.learners.levels import SETTLED, Backfitting, LevelFits, random_intercepts

SAMPLE = 40_000
"""Curves that only serve other learners are fitted to at most this many rows."""
_UPDATES = 6
"""Sets the number of MacKay updates: twice this for a Gaussian target, and otherwise half of it in
each round."""
_ROUNDS = 3
"""For other families, how often the quadratic approximation of the loss is rebuilt."""
_VARIANCE_SHRINKAGE = 0.1
"""The degrees of freedom with which each group's variance is shrunk toward their geometric mean."""
_MOST_ALTERNATIONS = 100
"""How often the curves and the effects of many levels may be refitted in turn."""
_MOST_COEFFICIENTS = 1500
"""The size limit of `Additive.fit_if_quick`. The time is cubic in it."""


class AdditiveFit(NamedTuple):
    """An additive model as fitted to each inner fold in turn, and then to all the rows."""

    problem: Problem
    curves: list[Curves]
    levels: LevelFits

    def learner(self, number: int = -1) -> Learner:
        curves, effects = self.curves[number], self.levels.effects
        return Sum(curves, effects[number]) if effects else curves

    def result(self) -> LearnerResult:
        rows, folds = self.problem.encoded, self.problem.folds
        held_out = [self.learner(at).margins(rows[fold.test]) for at, fold in enumerate(folds)]
        return LearnerResult(self.learner(), np.concatenate(held_out))

    def remainder(self) -> Problem:
        """The problem of learning what the whole additive model leaves."""
        problem, curves = self.levels.remainder(self.problem), self.curves[-1]
        coefficients = curves.coefficients.copy()
        coefficients[:, 0] -= problem.start
        base = problem.with_base(replace(curves, coefficients=coefficients))
        pairs = zip_longest(_margins(self.curves, problem), problem.offsets, fillvalue=0)
        offsets = tuple(np.asarray(own + levels - problem.start) for own, levels in pairs)
        return replace(problem, base=base, offsets=offsets)

    def describe(self) -> Output:
        freedom = self.curves[-1].freedom_by_term()
        for block, own in self.levels.freedom.items():
            freedom[block.term] += own
        by_feature: dict[str, float] = {}
        for term, own in zip(self.problem.terms, freedom, strict=True):
            by_feature[term.feature] = by_feature.get(term.feature, 0) + own
        per_output = np.array(list(by_feature.values())) / max(self.problem.family.outputs - 1, 1)
        table = {"feature": list(by_feature), "degrees_of_freedom": per_output}
        return Output({"smoothness": table})


class Additive(NamedTuple):
    """The settings of an additive model."""

    knots: int = 10
    """The most knots of a curve. With none, every effect is a line."""
    most_rows: int | None = None
    """With more rows than this, the curves are fitted to a sample of them."""
    reach: float = 0.5
    """How far a line is extrapolated past the training values, as a share of their range."""
    tails: float = 0
    """The share of the values at each end of a term that are clipped."""
    random_slopes: bool = False
    """Whether a term's slope may differ between the levels of a column that has many."""

    def fit_if_quick(self, problem: Problem) -> AdditiveFit | None:
        """Fit with the knots that `_MOST_COEFFICIENTS` allows. None if the terms exceed it."""
        numbers = sum(not term.indicator for term in problem.terms)
        room = _MOST_COEFFICIENTS // problem.family.outputs - len(problem.terms)
        knots = min(room // max(numbers, 1) + 2, self.knots)
        return self._replace(knots=knots if knots > 2 else 0).fit(problem) if room > 0 else None

    def fit(self, problem: Problem) -> AdditiveFit:
        rows = spread_sample(len(problem.response), self.most_rows or len(problem.response))
        X = dense(problem.X[rows])
        X[:, problem.level_terms] = 0  # A level's number is no quantity, so it gets no curve.
        basis = Curves.over(X, self.knots, self.reach, self.tails)
        B, groups = basis.columns(X), basis.groups(problem)
        likelihood, spreads, point = _empirical_bayes(problem, rows, B, groups)
        if problem.level_terms.size:
            levels = Backfitting.fitted(problem, rows, likelihood.eta(point), self.random_slopes)
            # The levels explain much of what looked like noise, so the curves may bend more.
            likelihood, spreads, point = _empirical_bayes(problem, rows, B, groups, levels)
            likelihood, point = _joint_mode(likelihood, point, levels)
        points, freedom = _without_each_fold(problem, rows, B * spreads, likelihood, point)
        curves = [
            replace(basis, coefficients=likelihood.by_output(own) * spreads, freedom=freedom)
            for own in (*points, point)
        ]
        if not problem.level_terms.size:
            return AdditiveFit(problem, curves, LevelFits([], {}))
        others = _margins(curves, problem)
        return AdditiveFit(problem, curves, LevelFits.of(problem, others, levels.variances))


def around_levels(problem: Problem, fit: AdditiveFit | None) -> Problem:
    """The problem of learning what the effects of many levels leave.

    They are those of an additive `fit`. Without one, they are fitted beside a constant.
    """
    if fit is None and problem.level_terms.size:
        constant = [problem.first_margins(0)] * (len(problem.folds) + 1)
        return LevelFits.of(problem, constant, random_intercepts(problem)).remainder(problem)
    return fit.levels.remainder(problem) if fit else problem


def _without_each_fold(
    problem: Problem, rows: Integers, B: Floats, likelihood: Likelihood, point: Floats
) -> tuple[list[Floats], Floats]:
    """The coefficients of each fold, and each column's degrees of freedom in the fit to all `rows`.

    One Newton step from that fit removes a fold's held-out rows. It is exact if Gaussian.
    """
    free, penalty, known = _free(likelihood), _penalty(likelihood), likelihood.known
    curvature = likelihood.hessian(point, free) + penalty
    gradient = likelihood.evaluate(point)[1][free] + penalty @ point[free]
    points = []
    for fold in problem.folds:
        out = np.isin(rows, fold.train, invert=True)
        others = problem.likelihood(rows[out], B[out], None if known is None else known[:, out])
        points.append(point.copy())
        points[-1][free] -= np.linalg.solve(
            curvature - others.hessian(point, free), gradient - others.evaluate(point)[1][free]
        )
    shrunk = np.linalg.inv(curvature).diagonal() * penalty.diagonal()
    return points, np.bincount(free % B.shape[1], 1 - shrunk).astype(np.float64)


def _margins(curves: list[Curves], problem: Problem) -> list[Floats]:
    """The margins of every row under each of some fits that share a basis."""
    together = replace(curves[0], coefficients=np.vstack([own.coefficients for own in curves]))
    return np.hsplit(together.margins(problem.encoded), len(curves))


def _joint_mode(
    likelihood: Likelihood, point: Floats, levels: Backfitting
) -> tuple[Likelihood, Floats]:
    """Refit the curves and the levels in turn, since a feature may differ between the levels."""
    free, penalty, point = _free(likelihood), _penalty(likelihood), point.copy()
    factor = cholesky(likelihood.hessian(point, free) + penalty), True
    curves_alone = replace(likelihood, known=None)
    for _ in range(_MOST_ALTERNATIONS):
        moved = levels.sweep(curves_alone.eta(point), estimates_variances=True)
        likelihood = replace(likelihood, known=levels.margins)
        gradient = likelihood.evaluate(point)[1][free] + penalty @ point[free]
        point[free] -= linalg.cho_solve(factor, gradient)
        if moved < SETTLED / 4:
            break
    return likelihood, point


def _penalty(likelihood: Likelihood) -> Floats:
    """The prior precision of the free coefficients, once the columns are scaled by their priors."""
    return np.diag((_free(likelihood) % likelihood.matrix.width > 0) + 1e-9)


def _empirical_bayes(
    problem: Problem, rows: Integers, B: Floats, groups: Integers, levels: Backfitting | None = None
) -> tuple[Likelihood, Floats, Floats]:
    """Estimate the prior standard deviation of each column.

    Returns the likelihood with the columns scaled by those, the scales, and the posterior mode.
    """
    family, known = problem.family, levels.margins if levels else None
    plain = problem.likelihood(rows, B, known)
    spare = len(rows) - (sum(levels.freedom.values()) if levels else 0)
    free, point = _free(plain), plain.start
    columns = free % B.shape[1]
    is_slope, members = columns > 0, groups[columns]
    variances = np.full(groups.max() + 1, 0.2 if family == GAUSSIAN else 0.1)
    for _ in range(1 if family == GAUSSIAN else _ROUNDS):
        # Update the variances on a quadratic approximation, which needs no pass over the rows.
        H, gradient = plain.hessian(point, free), plain.evaluate(point)[1][free]
        pearson = problem.pearson(rows, plain.eta(point))
        for _ in range(2 * _UPDATES if family == GAUSSIAN else _UPDATES // 2):
            precisions = is_slope / variances[members] + 1e-9
            inverse = linalg.cho_solve((cholesky(H + np.diag(precisions)), True), np.eye(len(H)))
            b = inverse @ (H @ point[free] - gradient)
            freedom, step = 1 - inverse.diagonal() * precisions, b - point[free]
            left = max(pearson + 2 * gradient @ step + step @ H @ step, 1e-6 * pearson, 1e-12)
            dispersion = left / max(spare - freedom.sum(), 1) if family.has_scale else 1
            squares = np.bincount(members, is_slope * b * b / dispersion, len(variances))
            counts = np.bincount(members, is_slope * freedom, len(variances))
            # Shrink each variance a little toward the groups' geometric mean.
            typical = np.exp(np.log(variances).mean())
            variances = (
                (squares + _VARIANCE_SHRINKAGE * typical) / (counts + _VARIANCE_SHRINKAGE)
            ).clip(1e-9, 1e6)
        spreads = np.append(1, np.sqrt(variances[groups[1:]]))
        likelihood = problem.likelihood(rows, B * spreads, known)
        start = (plain.by_output(point) / spreads).ravel()
        best = Irls(likelihood, free, start).solve(Penalty(l2=1), 1e-8)
        point = (plain.by_output(best) * spreads).ravel()
    return likelihood, spreads, best


def _free(likelihood: Likelihood) -> Integers:
    """List the coefficients to estimate: every slope, and the intercepts that are not fixed."""
    slopes = np.flatnonzero(np.arange(likelihood.size) % likelihood.matrix.width)
    return np.union1d(slopes, likelihood.intercepts)
