"""A generalised additive model, with the smoothness of each curve estimated from the data.

A numeric term gets a line and a cubic spline, and a text column an effect per level. Each group of
coefficients has a normal prior, whose variance maximises the marginal likelihood by MacKay's
updates. That is the REML fit of a penalised spline.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import linalg, np
from foldwise.core.results import Output
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.design.matrices import dense, row_blocks
from foldwise.tabular.glm.irls import Irls, Penalty, cholesky
from foldwise.tabular.glm.likelihood import Likelihood
from foldwise.tabular.learners.base import GAUSSIAN, Learner, LearnerResult, Problem
from foldwise.tabular.sql.terms import Indicator, SqlRows

if TYPE_CHECKING:
    from scipy.interpolate import CubicSpline

_UPDATES = 6
"""Sets the number of MacKay updates: twice this for a Gaussian target, and otherwise half of it in
each round."""
_ROUNDS = 3
"""For other families, how often the quadratic approximation of the loss is rebuilt."""
_VARIANCE_SHRINKAGE = 0.1
"""The degrees of freedom with which each group's variance is shrunk toward their geometric mean."""


class Additive(NamedTuple):
    """The settings of an additive model."""

    knots: int = 10
    """The most knots of a curve. With none, every effect is a line."""
    most_rows: int | None = None
    """With more rows than this, a sample of them is fitted."""
    reach: float = 0.5
    """How far a line is extrapolated past the training values, as a share of their range."""

    def learn(self, problem: Problem, jobs: int = 1) -> LearnerResult:
        rows = spread_sample(len(problem.response), self.most_rows or len(problem.response))
        X = dense(problem.X[rows])
        basis = Curves.over(X, self.knots, self.reach)
        B, groups = basis.columns(X), basis.groups(problem)
        likelihood, spreads, point = _empirical_bayes(problem, rows, B, groups)
        free = _free(likelihood)
        curvature, gradient = likelihood.hessian(point, free), likelihood.evaluate(point)[1]
        penalty = np.diag((free % B.shape[1] > 0) + 1e-9)

        def fitted(point: Floats) -> Curves:
            return replace(basis, coefficients=likelihood.by_output(point) * spreads)

        held_out = [np.empty((0, problem.family.outputs))]
        for fold in problem.folds:
            # One Newton step from the full fit removes the held-out rows (exact if Gaussian).
            is_other = np.isin(rows, fold.train, invert=True)
            others = problem.likelihood(rows[is_other], B[is_other] * spreads)
            fold_gradient = (gradient - others.evaluate(point)[1])[free] + penalty @ point[free]
            left = curvature - others.hessian(point, free) + penalty
            moved = point.copy()
            moved[free] -= np.linalg.solve(left, fold_gradient)
            held_out.append(fitted(moved).margins(problem.encoded[fold.test]))
        shrunk = np.linalg.inv(curvature + penalty).diagonal() * penalty.diagonal()
        freedom = np.bincount(free % B.shape[1], 1 - shrunk).astype(np.float64)
        return LearnerResult(replace(fitted(point), freedom=freedom), np.concatenate(held_out))


def _empirical_bayes(
    problem: Problem, rows: Integers, B: Floats, groups: Integers
) -> tuple[Likelihood, Floats, Floats]:
    """Estimate the prior standard deviation of each column.

    Returns the likelihood with the columns scaled by those, the scales, and the posterior mode.
    """
    family, y, weights = problem.family, problem.y[:, rows], problem.weights[rows]
    plain = problem.likelihood(rows, B)
    free, point = _free(plain), plain.start
    columns = free % B.shape[1]
    is_slope, members = columns > 0, groups[columns]
    variances = np.full(groups.max() + 1, 0.2 if family == GAUSSIAN else 0.1)
    for _ in range(1 if family == GAUSSIAN else _ROUNDS):
        # Update the variances on a quadratic approximation, which needs no pass over the rows.
        H, gradient = plain.hessian(point, free), plain.evaluate(point)[1][free]
        means = family.means(plain.eta(point))
        pearson = float(
            ((y - means) ** 2 / np.maximum(family.variance(means), 1e-12)).sum(0) @ weights
        )
        for _ in range(2 * _UPDATES if family == GAUSSIAN else _UPDATES // 2):
            precisions = is_slope / variances[members] + 1e-9
            inverse = linalg.cho_solve((cholesky(H + np.diag(precisions)), True), np.eye(len(H)))
            b = inverse @ (H @ point[free] - gradient)
            freedom, step = 1 - inverse.diagonal() * precisions, b - point[free]
            left = max(pearson + 2 * gradient @ step + step @ H @ step, 1e-6 * pearson, 1e-12)
            dispersion = left / max(len(rows) - freedom.sum(), 1) if family.has_scale else 1
            squares = np.bincount(members, is_slope * b * b / dispersion, len(variances))
            counts = np.bincount(members, is_slope * freedom, len(variances))
            # Shrink each variance a little toward the groups' geometric mean.
            typical = np.exp(np.log(variances).mean())
            variances = (
                (squares + _VARIANCE_SHRINKAGE * typical) / (counts + _VARIANCE_SHRINKAGE)
            ).clip(1e-9, 1e6)
        spreads = np.append(1, np.sqrt(variances[groups[1:]]))
        likelihood = problem.likelihood(rows, B * spreads)
        start = (plain.by_output(point) / spreads).ravel()
        best = Irls(likelihood, free, start).solve(Penalty(l2=1), 1e-8)
        point = (plain.by_output(best) * spreads).ravel()
    return likelihood, spreads, best


def _free(likelihood: Likelihood) -> Integers:
    """List the coefficients to estimate: every slope, and the intercepts that are not fixed."""
    slopes = np.flatnonzero(np.arange(likelihood.size) % likelihood.matrix.width)
    return np.union1d(slopes, likelihood.intercepts)


@dataclass(frozen=True)
class Curves(Learner):
    """A fitted additive model. Its basis is a constant, each term, and each curve's splines."""

    name = "curves"

    centres: Floats
    units: Floats
    limits: Floats
    """The least and greatest standardised value of each term. Values beyond are clipped."""
    curved: Integers
    """The terms that have a curve."""
    knots: Floats
    """By curve, in the term's units, padded with NaN."""
    coefficients: Floats
    """Outputs by columns."""
    freedom: Floats
    """The effective degrees of freedom that each column uses."""

    @classmethod
    def over(cls, X: Floats, most_knots: int, reach: float) -> Curves:
        """Choose the scaling and the knots for the rows `X`. The result has no coefficients yet."""
        centres, spreads = X.mean(axis=0), X.std(axis=0)
        is_flag = np.isin(X, (0, 1)).all(axis=0)
        units = np.where(is_flag, 1, np.where(np.ptp(X, axis=0) > 0, spreads, np.inf))
        Z, knots = (X - centres) / units, {}
        for term in np.flatnonzero(~is_flag) if most_knots else ():
            distinct = np.unique(Z[:, term])
            # Average the quantiles of the rows and of the distinct values, to cover a long tail.
            shares = np.linspace(0, 1, min(most_knots, len(distinct)))
            own = (np.quantile(Z[:, term], shares) + np.quantile(distinct, shares)) / 2
            if len(own) > 2:
                knots[term] = np.pad(own, (0, most_knots - len(own)), constant_values=np.nan)
        beyond = reach * np.ptp(Z, axis=0)
        limits = np.array([Z.min(axis=0) - beyond, Z.max(axis=0) + beyond])
        table = np.reshape(list(knots.values()), (len(knots), most_knots))
        return cls(
            centres, units, limits, np.array(list(knots), int), table, np.empty(0), np.empty(0)
        )

    def groups(self, problem: Problem) -> Integers:
        """Number each basis column by the group whose prior variance it shares."""
        _, features = np.unique([term.feature for term in problem.terms], return_inverse=True)
        curves = features.max() + 1 + np.arange(len(self.curved))
        return np.concatenate([features[:1], features, curves.repeat(self.sizes)])

    @property
    def sizes(self) -> Integers:
        """How many columns each curve has."""
        return np.asarray(np.isfinite(self.knots).sum(axis=1) - 2)

    def columns(self, X: Floats) -> Floats:
        Z = ((X - self.centres) / self.units).clip(*self.limits)
        splines = [_spline_basis(tuple(knots[np.isfinite(knots)])) for knots in self.knots]
        spline_columns = [
            spline(Z[:, term].clip(spline.x[0], spline.x[-1]))
            for term, spline in zip(self.curved, splines, strict=True)
        ]
        return np.column_stack([np.ones(len(Z)), Z, *spline_columns])

    def margins(self, rows: EncodedRows) -> Floats:
        blocks = [
            self.columns(dense(block)) @ self.coefficients.T for _, block in row_blocks(rows.X)
        ]
        return np.concatenate([np.empty((0, len(self.coefficients))), *blocks])

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        # A level's term is never clipped, so it keeps its place in one lookup for its column.
        ends = (np.array([[0], [1]]) - self.centres) / self.units
        is_plain = (ends[0] >= self.limits[0]) & (ends[1] <= self.limits[1])
        is_plain &= [isinstance(term, Indicator) for term in rows.terms]
        is_plain |= np.isinf(self.units)
        scaled = {
            at: maths.clipped((term - self.centres[at]) / self.units[at], *self.limits[:, at])
            for at, term in enumerate(rows.terms)
            if not is_plain[at]
        }
        scaled = {at: own.named(f"{min(own.inputs, default='')} z") for at, own in scaled.items()}
        margins = []
        for own in self.coefficients:
            [intercept], slopes, *bends = np.split(
                own, np.cumsum([1, len(rows.terms), *self.sizes])
            )
            curves = []
            for term, knots, weights in zip(self.curved, self.knots, bends, strict=False):
                spline = _spline_basis(tuple(knots[np.isfinite(knots)]))
                curves.append(maths.piecewise(scaled[term], spline.x, spline.c @ weights))
            slopes = np.where(is_plain, slopes / self.units, slopes)
            intercept -= slopes[is_plain] @ self.centres[is_plain]
            margins.append(rows.with_terms(scaled).linear(np.r_[intercept, slopes], curves))
        return margins

    def describe(self, problem: Problem) -> Output:
        features = [term.feature for term in problem.terms]
        owners = np.array([*features, *np.array(features)[self.curved.repeat(self.sizes)]])
        names = list(dict.fromkeys(features))
        freedom = [
            self.freedom[1:][owners == name].sum() / max(len(self.coefficients) - 1, 1)
            for name in names
        ]
        return Output({"smoothness": {"feature": names, "degrees_of_freedom": freedom}})


@lru_cache(1000)
def _spline_basis(knots: tuple[float, ...]) -> CubicSpline:
    """Natural cubic splines, scaled so that their coefficients' squares sum to their roughness.

    The roughness is that of the values at the knots, as if those were evenly spaced.
    """
    from scipy.interpolate import CubicSpline

    count = len(knots)
    at_knots = np.linalg.pinv(np.diff(np.eye(count), 2, axis=0))
    at_knots /= np.sqrt((at_knots**2).sum() / count)
    return CubicSpline(knots, at_knots, bc_type="natural")
