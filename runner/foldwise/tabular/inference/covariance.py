"""The covariance of a fit's parameters, and the t and F tests that follow from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from foldwise.core.arrays import Arrays, Floats, Integers
from foldwise.core.lazy import linalg, np, special
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.inference.dependence import cluster_sums
from foldwise.tabular.linear.coefficients import std_errors_of, t_tests
from foldwise.tabular.linear.leverage import FULL_LEVERAGE

_FEWEST_DF = 1.5
"""An estimate that rests on two rows or clusters has about 1 degree of freedom, which is too few
for a test, and one that rests on three has about 2."""
_MOST_UNSEEN = 0.01
"""The largest share of a contrast's variance that may lie in what the fit reproduces exactly."""
_CHUNK_CELLS = 1 << 21
"""Limits the memory for the shares of many contrasts, here to 16 MB."""


class JointTest(NamedTuple):
    """A test that several contrasts are all zero."""

    df: int
    """How many independent contrasts were tested."""
    statistic: float
    """The F statistic. Times `df`, it is on the scale of a chi-square."""
    p_value: float


@dataclass(frozen=True)
class InfluentialUnits:
    """The rows or clusters with so much leverage that they limit the degrees of freedom.

    Each is held as one or more orthogonal directions, the rows of `Z @ whiten`.
    """

    Z: Matrix
    whiten: Floats
    leverages: Floats
    """The leverage of each direction. At 1 it has no residual, so its variance cannot be seen."""
    clusters: Integers | None
    """The cluster of each direction, or None if each is a row of its own."""
    variances: Floats
    """The working variance of each direction, relative to that of all the other rows."""
    overlaps: Floats | None = None
    """For a few independent rows, the squares of `I - H`, which give exact degrees of freedom."""
    steadiness: float = 1
    """The variance of a squared normal residual over that of these units' squared residuals."""

    def df(self, contrasts: Floats, jointly: bool = False) -> Floats:
        """The degrees of freedom of each row of `contrasts`, or of all of them together.

        This is `1 / Σ share² / (1 - leverage)`, where a unit's share is its part of the variance.
        It is a lower bound on Bell and McCaffrey's (2002) value, and exact for a group's mean.
        With `overlaps` it is their value itself.
        A contrast whose variance cannot be seen gets 0.
        """
        is_unseen = self.leverages > FULL_LEVERAGE
        room = np.where(is_unseen, np.inf, 1 - np.minimum(self.leverages, FULL_LEVERAGE))
        # The more closely a unit is fitted, the more of its residual comes from the other rows.
        variances = 1 + (self.variances - 1) * (1 - self.leverages)
        step = max(_CHUNK_CELLS // max(len(room), 1), 1)
        lengths = np.einsum("ij,ij->i", contrasts, contrasts)
        chunks = (
            ((self.Z @ (self.whiten @ contrasts[at : at + step].T)) ** 2, lengths[at : at + step])
            for at in range(0, len(contrasts), step)
        )

        def of_chunk(squares: Floats, lengths: Floats) -> Floats:
            totals = lengths + (variances - 1) @ squares
            shares = squares * variances[:, None] / np.where(totals > 0, totals, np.inf)
            unseen, inflated = is_unseen @ shares, shares / room[:, None]
            if self.clusters is not None:
                shares, inflated = (cluster_sums(own, self.clusters) for own in (shares, inflated))
            concentration = np.einsum("ij,ij->j", shares, inflated)
            if self.overlaps is not None:
                concentration = np.einsum("ij,ij->j", self.overlaps @ inflated, inflated)
            df = self.steadiness / np.maximum(concentration, 1e-300)
            return np.where(unseen > _MOST_UNSEEN, 0, df)

        if jointly:
            summed = np.sum([squares.sum(axis=1) for squares, _ in chunks], axis=0)
            return of_chunk(summed[:, None], lengths.sum(keepdims=True))
        return np.concatenate([np.empty(0), *(of_chunk(*chunk) for chunk in chunks)])

    def visible(self, contrasts: Floats) -> Floats:
        """The combinations of orthonormal `contrasts` whose variance the residuals can show."""
        unseen = self.Z[np.flatnonzero(self.leverages > FULL_LEVERAGE)]
        if not unseen.shape[0]:
            return np.eye(len(contrasts))
        parts = unseen @ (self.whiten @ contrasts.T)
        shares, combinations = np.linalg.eigh(parts.T @ parts)
        return np.asarray(combinations[:, shares <= _MOST_UNSEEN].T)


@dataclass(frozen=True)
class Covariance:
    """The covariance `root @ meat @ rootᵀ` of some parameters.

    A contrast is a row `gradient @ root`, for the gradient of any function of the parameters.
    """

    root: Floats
    meat: Floats | float
    """A matrix, or the multiple of the identity that classic errors assume."""
    df: float
    """The degrees of freedom of the tests, or their upper limit. Infinity gives z tests."""
    units: tuple[InfluentialUnits, ...] = ()
    """For each way of clustering, the units that decide whether a contrast can be tested."""
    has_own_df: bool = False
    """Whether `units` also gives each test its degrees of freedom."""
    by_time: Covariance | None = None
    """For groups that are followed over time, the same clustered by periods. Each test uses it if
    it gives the larger variance. The usual two-way sum can be negative, and has no known df."""

    @property
    def meats(self) -> Floats:
        """`meat`, and that of any `by_time`, along a first axis."""
        return np.array([own.meat for own in (self, self.by_time) if own])

    def with_meats(self, meats: Floats) -> Covariance:
        """A copy with other `meats`."""
        by_time = self.by_time and replace(self.by_time, meat=meats[1])
        return replace(self, meat=meats[0], by_time=by_time)

    def tests(self, estimates: Floats, contrasts: Floats | None = None) -> Arrays:
        """Test `estimates`: the parameters, or else the quantities with these `contrasts`.

        Returns the columns of a table of coefficients, blank where no valid test exists.
        """
        contrasts = self.root if contrasts is None else contrasts
        variances = np.einsum("ij,ij->i", np.dot(contrasts, self.meat), contrasts)
        df = np.broadcast_to(self._df(contrasts), len(estimates))
        std_errors = std_errors_of(np.where(np.isnan(df + estimates), np.nan, variances))
        tests = t_tests(estimates, std_errors, df)
        if self.by_time is None:
            return tests
        other = self.by_time.tests(estimates, contrasts)
        is_larger = other["std_error"] > std_errors
        return {name: np.where(is_larger, other[name], own) for name, own in tests.items()}

    def joint_test(self, values: Floats, contrasts: Floats) -> JointTest:
        """Test that `values`, the estimates of linearly independent `contrasts`, are all zero."""
        untestable = JointTest(len(values), np.nan, np.nan)
        if not len(values):
            return untestable
        try:
            values, contrasts = _orthonormal(values, contrasts)
            for units in self.units:
                visible = units.visible(contrasts)
                values, contrasts = visible @ values, visible @ contrasts
            if not len(values):
                return untestable
            if self.has_own_df or np.isscalar(self.meat):
                return self._rao_scott(float(values @ values), contrasts)
            if len(values) > (self.df if self.units else np.inf):  # The clusters limit the rank.
                return untestable
            factor = linalg.cho_factor(contrasts @ self.meat @ contrasts.T)
        except ValueError:  # The covariance is singular or undefined.
            return untestable
        statistic = float(values @ linalg.cho_solve(factor, values)) / len(values)
        return JointTest(len(values), statistic, f_p_value(statistic, len(values), self.df))

    def likelihood_ratio_test(self, ratio: float, contrasts: Floats, classic: Floats) -> JointTest:
        """Test `contrasts` by `ratio`, the deviance that is gained by estimating them.

        `classic @ classicᵀ` is their covariance by the likelihood alone.
        """
        if not len(contrasts):
            return JointTest(0, np.nan, np.nan)
        return self._rao_scott(ratio, _orthonormal(contrasts, classic)[0])

    def _rao_scott(self, chi_square: float, contrasts: Floats) -> JointTest:
        """Refer a classic statistic to its distribution under this covariance, by two moments.

        Unlike Wald's test, this inverts no estimated covariance, so it keeps its size when there
        are many contrasts and few rows or clusters (Rao and Scott, 1984).
        """
        count, [df] = len(contrasts), self._df(contrasts, jointly=True)
        if np.isscalar(self.meat):
            total, effective = count * np.float64(self.meat), float(count)  # type: ignore[arg-type]
        else:
            effects = contrasts @ self.meat @ contrasts.T
            total = np.trace(effects)
            # The estimate's own noise adds about 1 / df to the spread of its eigenvalues.
            spread = ((effects**2).sum() / (total**2 or np.nan) - 1 / df) / (1 - 1 / max(df, 2))
            effective = 1 / np.clip(spread, 1 / count, 1)
        statistic = chi_square / total if total > 0 and df > 0 else np.nan
        if self.by_time:
            other = self.by_time._rao_scott(chi_square, contrasts)
            if other.statistic < statistic:
                return other
        return JointTest(count, float(statistic), f_p_value(statistic, effective, df))

    def _df(self, contrasts: Floats, jointly: bool = False) -> Floats:
        if not self.units:
            return np.array([self.df or np.nan])
        own = np.min([units.df(contrasts, jointly) for units in self.units], axis=0)
        df = np.minimum(own, self.df) if self.has_own_df else self.df
        return np.where(np.minimum(own, self.df) >= _FEWEST_DF, df, np.nan)


def f_p_value(statistic: float, count: float, df: float) -> float:
    """The upper tail of F with `count` and `df` degrees of freedom, where `df` may be infinite."""
    if np.isinf(df):
        return float(special.chdtrc(count, count * statistic))
    return float(special.fdtrc(count, df, statistic))


def _orthonormal(values: Floats, contrasts: Floats) -> tuple[Floats, Floats]:
    """Recombine `contrasts` into orthonormal rows, and their `values` in the same way."""
    Q, R = linalg.qr(contrasts.T, mode="economic")
    return linalg.solve_triangular(R, values, trans="T"), Q.T
