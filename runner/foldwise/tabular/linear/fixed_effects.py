"""Absorbed fixed effects, which are partialled out without a dummy term for each level.

By the Frisch-Waugh-Lovell theorem, least squares on the residualised terms and target gives the
slopes and the residuals of the regression with all the dummies.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.errors import FitError
from foldwise.core.lazy import np, sparse

_TOLERANCE = 1e-12
"""The tolerance of conjugate gradients, relative to the norm of the column being absorbed."""


@dataclass(frozen=True)
class FixedEffects:
    codes: tuple[Integers, ...]
    """For each absorbed column, each row's level, numbered from 0 without gaps."""
    weights: Floats | None

    def fit(self, values: Floats) -> list[Floats]:
        """Regress centred `values` on the fixed effects. Return each absorbed column's effects."""
        weighted = values if self.weights is None else values * self.weights
        sums = [np.bincount(codes, weighted) for codes in self.codes]
        widest, totals = self._widest, self._totals[self._widest]
        own = sums.pop(widest) / totals
        if not sums:
            return [own]
        # Eliminate the column with most levels, whose effects are group means (Schur complement).
        right = np.concatenate(sums) - self._cross_weights.T @ own
        others = self._solve(right, _TOLERANCE * float(weighted @ values) ** 0.5)
        effects = np.split(others, np.cumsum([len(part) for part in sums])[:-1])
        effects.insert(widest, own - self._cross_weights @ others / totals)
        # Effects are identified only up to a constant. Centre them, so that 0 is the average level.
        return [e - np.average(e, weights=t) for e, t in zip(effects, self._totals, strict=True)]

    @cached_property
    def informative(self) -> Flags:
        """Flag the rows that remain once singletons (rows alone in a level) are all removed."""
        kept = np.ones(len(self.codes[0]), bool)
        while True:
            counts = (np.bincount(codes, kept) for codes in self.codes)
            alone = [(own == 1)[c] for own, c in zip(counts, self.codes, strict=True)]
            if not (singletons := np.any(alone, axis=0) & kept).any():
                return kept
            kept &= ~singletons

    def rank(self, clusters: tuple[Integers, ...] = ()) -> int:
        """The degrees of freedom that the effects use, counted as fixest counts them.

        That is one fewer than the number of levels, for each column that is not nested in
        `clusters`.
        """
        counted = (c for c in self.codes if not any(_is_nested(c, own) for own in clusters))
        levels = (int(np.count_nonzero(np.bincount(c, self.informative))) for c in counted)
        return sum(max(count - 1, 0) for count in levels)

    @property
    def leverages(self) -> Floats:
        """What a single absorbed column adds to each row's leverage, per unit of weight."""
        [codes], [totals] = self.codes, self._totals
        return np.asarray((1 / totals - 1 / totals.sum())[codes])

    @cached_property
    def _totals(self) -> list[Floats]:
        return [np.bincount(codes, self.weights).astype(float) for codes in self.codes]

    @cached_property
    def _widest(self) -> int:
        return int(np.argmax([len(totals) for totals in self._totals]))

    @cached_property
    def _others(self) -> list[int]:
        return [column for column in range(len(self.codes)) if column != self._widest]

    @cached_property
    def _cross_weights(self) -> sparse.csr_array:
        """The weighted cross-tabulation of the column with most levels against the others."""
        tables = [self._cross_table(self._widest, other) for other in self._others]
        return tables[0] if len(tables) == 1 else sparse.hstack(tables, format="csr")

    @cached_property
    def _other_gram(self) -> sparse.csr_array:
        tables = [[self._cross_table(one, other) for other in self._others] for one in self._others]
        return sparse.block_array(tables, format="csr")

    def _cross_table(self, one: int, other: int) -> sparse.csr_array:
        if one == other:
            return sparse.diags_array(self._totals[one])
        weights = np.ones(len(self.codes[one])) if self.weights is None else self.weights
        return sparse.csr_array((weights, (self.codes[one], self.codes[other])))

    def _solve(self, right: Floats, tolerance: float) -> Floats:
        """Solve for the other columns' effects by conjugate gradients, with Jacobi scaling."""
        from scipy.sparse.linalg import LinearOperator, cg

        cross, totals, gram = self._cross_weights, self._totals[self._widest], self._other_gram
        lengths = np.sqrt(gram.diagonal())

        def times(scaled: Floats) -> Floats:
            effects = scaled / lengths
            return np.asarray((gram @ effects - cross.T @ (cross @ effects / totals)) / lengths)

        system = LinearOperator(gram.shape, times, dtype=float)
        scaled, failed = cg(system, right / lengths, rtol=0, atol=tolerance)
        if failed:
            raise FitError(
                "The absorbed effects did not converge, since few rows link their levels. Name "
                "fewer columns in model.absorb."
            )
        return np.asarray(scaled / lengths)


def _is_nested(codes: Integers, clusters: Integers) -> bool:
    """Whether all the rows of each level lie in one cluster."""
    cluster_of = np.empty(codes.max() + 1, clusters.dtype)
    cluster_of[codes] = clusters
    return bool((cluster_of[codes] == clusters).all())
