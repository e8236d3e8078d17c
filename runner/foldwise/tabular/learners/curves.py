"""A fitted additive model: a line for each term, and a cubic spline for each number."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.design.matrices import dense, row_blocks
from foldwise.tabular.learners.base import Learner, Problem
from foldwise.tabular.sql.terms import Indicator, SqlRows

if TYPE_CHECKING:
    from scipy.interpolate import CubicSpline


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
    def over(cls, X: Floats, most_knots: int, reach: float, tails: float) -> Curves:
        """Choose the scaling and the knots for the rows `X`. The result has no coefficients yet.

        The other arguments are the settings of `Additive`.
        """
        low, high = np.quantile(X, [tails, 1 - tails], axis=0, method="nearest")
        X = np.where(low < high, X.clip(low, high), X)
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

    def freedom_by_term(self) -> Floats:
        """The effective degrees of freedom of each term's line and curve together."""
        owners = np.concatenate([np.arange(len(self.centres)), self.curved.repeat(self.sizes)])
        return np.asarray(np.bincount(owners, self.freedom[1:]))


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
