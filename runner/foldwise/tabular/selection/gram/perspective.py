"""The perspective bound: a lower bound on the RSS of every subset, separable over the terms.

Let G be the terms' Gram matrix, c their products with the target, and D a positive diagonal that
leaves Q = G - D positive definite. Completing the square in Q and then in D gives, for any vector u
and every subset S,

    RSS(S) ≥ yᵀy - (c - u)ᵀ Q⁻¹ (c - u) - Σ u[j]² / D[j] over the terms j of S.

The first two parts are the `base`, and each part of the sum is a term's `gain`. So no subset of k
terms does better than the base less the k greatest gains. This is the dual of the perspective
relaxation. Newton's method looks for the u and D that make it tightest, but the bound holds
wherever that search stops.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import linalg, np
from foldwise.tabular.selection.gram.elimination import (
    cholesky_inverse,
    cholesky_solve,
    independent_terms,
)

_SMOOTHING, _BARRIER = 0.6, 0.5
"""The width over which each maximum is smoothed, and the weight of the log barrier that keeps Q
positive definite. Both are multiples of `Bound.unit`. They affect how fast the bound tightens,
and never whether it is valid."""
_MOST_HALVINGS = 20
"""The most backtracking steps in a line search."""


def even_share(inverse: Floats) -> float:
    """Measure how far the terms are from collinear, given the inverse of their Gram matrix G.

    The result is the largest s for which D = s / diag(G⁻¹) keeps G - D positive semidefinite. It
    is 1 for orthogonal terms, where the bound is exact, and falls towards 0 with collinearity.
    """
    lengths = np.sqrt(inverse.diagonal())
    return float(1 / np.linalg.eigvalsh(inverse / np.outer(lengths, lengths)).max(initial=1))


class Dual(NamedTuple):
    """A point of the dual problem: the vector u, the diagonal of D, and the price."""

    u: Floats
    diagonal: Floats
    price: float
    """The Lagrange multiplier of the number of terms: the gain that a term needs to be included."""


@dataclass(frozen=True)
class Relaxation:
    """The perspective relaxation at one node, which asks if any subset can beat its rank's
    threshold."""

    gram: Floats
    """The Gram matrix of linearly independent terms, with the target last."""
    owners: Integers
    """Each term's feature, numbered from 0."""
    ranks: Integers
    """The numbers of terms that are not yet ruled out, ascending."""
    thresholds: Floats
    """The RSS to beat for each of `ranks`."""
    least_price: float
    """The approximate fall in the threshold for each added term."""

    @cached_property
    def widths(self) -> Integers:
        """Each feature's number of terms."""
        return np.bincount(self.owners)

    def start(self) -> Dual:
        """A feasible starting point, with D at half the size that `even_share` allows."""
        inverse = cholesky_inverse(independent_terms(self.gram)[1])
        diagonal = even_share(inverse) / inverse.diagonal() / 2
        return Dual(diagonal * (inverse @ self.gram[-1, :-1]), diagonal, self.least_price)

    def bound(self, dual: Dual) -> Bound | None:
        """Evaluate the bound at `dual`. Return None if D or G - D is not positive definite."""
        if not dual.diagonal.min() > 0:
            return None
        Q = self.gram[:-1, :-1].copy()
        Q.flat[:: len(Q) + 1] -= dual.diagonal
        factor, failed = linalg.lapack.dpotrf(Q.T, overwrite_a=True)
        if failed:
            return None
        rest = self.gram[-1, :-1] - dual.u
        slopes = cholesky_solve(factor, rest)
        gains = np.bincount(self.owners, dual.u**2 / dual.diagonal) / self.widths
        return Bound(self, dual, factor, slopes, self.gram[-1, -1] - rest @ slopes, gains)


@dataclass(frozen=True)
class Bound:
    """The lower bound at one dual point, in the notation of the module's docstring."""

    relaxation: Relaxation
    dual: Dual
    factor: Floats
    """Q's upper Cholesky factor."""
    slopes: Floats
    """Q⁻¹ (c - u): at the optimum, the coefficients of the relaxed fit."""
    base: float
    gains: Floats
    """For each feature, the mean gain of its terms."""

    @cached_property
    def margins(self) -> Floats:
        """The bound minus the threshold, for each rank. A margin of 0 or more rules the rank
        out."""
        greatest = np.append(0, self._sorted_gains.cumsum())
        least = self.base - greatest[self.relaxation.ranks]
        return np.asarray(least - self.relaxation.thresholds)

    def forced_margins(self) -> tuple[Floats, Floats]:
        """For each feature, the smallest margin if it is forced in, and if it is forced out."""
        ranks, widths = self.relaxation.ranks, self.relaxation.widths[:, None]
        gains, ordered = self.gains[:, None], np.r_[np.inf, self._sorted_gains, -np.inf]
        # Forced in, its terms displace the smallest counted gains. Forced out, the next ones enter.
        inside = self.margins + widths * np.maximum(ordered[ranks] - gains, 0)
        outside = self.margins + widths * np.maximum(gains - ordered[ranks + 1], 0)
        return inside.min(axis=1), outside.min(axis=1)

    @property
    def shares(self) -> Floats:
        """Each feature's inclusion weight in the relaxed fit, from 0 to 1."""
        return _Smoothed.of(self, self.unit).shares

    @property
    def gap(self) -> float:
        """How far the bound must rise to rule out every rank."""
        return float(-self.margins.min())

    @property
    def unit(self) -> float:
        """The scale of the smoothing: the larger of the gap and one term's price, per term.

        Smoothing loosens the bound by about this much per term, but speeds up Newton's method.
        """
        return max(self.gap, self.relaxation.least_price) / len(self.slopes)

    def tightened(self) -> tuple[Bound, float]:
        """Take one Newton step with backtracking.

        Returns the new bound and the squared Newton decrement, which estimates how much
        improvement was available before the step.
        """
        smoothed = _Smoothed.of(self, self.unit)
        gradient, curvature = self._derivatives(smoothed)
        _, step, failed = linalg.lapack.dposv(curvature, gradient, lower=True, overwrite_a=True)
        (u, diagonal, price), decrement, count = self.dual, step @ gradient, len(self.slopes)
        for _ in range(0 if failed else _MOST_HALVINGS):
            dual = Dual(u + step[:count], diagonal + step[count:-1], price + step[-1])
            moved, enough = self.relaxation.bound(dual), smoothed.value + step @ gradient / 5
            if moved and _Smoothed.of(moved, self.unit).value > enough:
                return moved, decrement
            step /= 2
        return self, 0.0

    @cached_property
    def _sorted_gains(self) -> Floats:
        return np.sort(self.gains[self.relaxation.owners])[::-1]

    def _derivatives(self, smoothed: _Smoothed) -> tuple[Floats, Floats]:
        """The gradient and the lower triangle of the negative Hessian, in u, D and the price."""
        (u, diagonal, _), slopes, owners = self.dual, self.slopes, self.relaxation.owners
        count, barrier, ratios = len(u), _BARRIER * self.unit, u / diagonal
        shares, curvatures = smoothed.shares[owners], smoothed.curvatures[owners]
        inverse = cholesky_inverse(self.factor)
        gradient = np.r_[
            2 * (slopes - shares * ratios),
            shares * ratios**2 - slopes**2 + barrier * (1 / diagonal - inverse.diagonal()),
            shares.sum() - smoothed.rank,
        ]
        curvature = np.zeros((2 * count + 1,) * 2, order="F")
        uu, du, dd = curvature[:count, :count], *np.hsplit(curvature[count:-1, :-1], 2)
        uu[:], du[:] = 2 * inverse, -2 * slopes[:, None] * inverse
        dd[:] = inverse * (2 * np.outer(slopes, slopes).T + barrier * inverse)
        # Each gain is convex in its own u and D.
        each, own = np.arange(count), 2 * shares / diagonal
        uu[each, each] += own
        du[each, each] -= own * ratios
        dd[each, each] += own * ratios**2 + barrier / diagonal**2
        # A feature's share moves with the gains of all its terms, and against the price.
        (i, j), by_u, by_d = np.nonzero(owners[:, None] == owners), 2 * ratios, -(ratios**2)
        uu[i, j] += curvatures[i] * by_u[i] * by_u[j]
        du[i, j] += curvatures[i] * by_d[i] * by_u[j]
        dd[i, j] += curvatures[i] * by_d[i] * by_d[j]
        by_price = -curvatures * self.relaxation.widths[owners]
        curvature[-1] = np.r_[
            by_price * by_u, by_price * by_d, smoothed.rank_curvature - by_price.sum()
        ]
        return gradient, curvature


class _Smoothed(NamedTuple):
    """The objective of Newton's method: the smallest margin, with each maximum in it smoothed.

    That margin is `base - Σ max(gain - price, 0) - max(price * rank + threshold)`.
    """

    value: float
    shares: Floats
    curvatures: Floats
    """`shares` and these are the first and second derivatives of each feature's smoothed
    maximum."""
    rank: float
    rank_curvature: float
    """`rank` and this are the first and second derivatives of the smoothed maximum over ranks."""

    @classmethod
    def of(cls, bound: Bound, unit: float) -> _Smoothed:
        relaxation, (_, diagonal, price), width = bound.relaxation, bound.dual, _SMOOTHING * unit
        half = relaxation.widths * (bound.gains - price) / 2
        radius = np.hypot(half, width)
        surplus = (half + radius - width * np.log(radius + width)).sum()
        shares, curvatures = (
            (1 + half / (radius + width)) / 2,
            width / (4 * radius * (radius + width)),
        )
        costs = price * relaxation.ranks + relaxation.thresholds
        odds = np.exp((costs - costs.max()) / width)
        cost, chances = costs.max() + width * np.log(odds.sum()), odds / odds.sum()
        rank = chances @ relaxation.ranks
        barrier = _BARRIER * unit * np.log(bound.factor.diagonal() ** 2 * diagonal).sum()
        value = bound.base - surplus - cost + barrier
        return cls(
            value, shares, curvatures, rank, chances @ (relaxation.ranks - rank) ** 2 / width
        )
