"""Fixed effects that are taken out of the rows, and never become a term per level.

By the Frisch-Waugh-Lovell theorem, least squares on what is left of the terms and the target gives
the slopes and the residuals of the regression with a dummy for every level.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.errors import FitError
from foldwise.core.lazy import np, sparse

_TOLERANCE = 1e-12
"""The share of a column's length that the effects may still explain when the iterations stop."""


@dataclass(frozen=True)
class FixedEffects:
    codes: tuple[Integers, ...]
    """For each absorbed column, each row's level, numbered from 0 without gaps."""
    weights: Floats | None

    def fit(self, values: Floats) -> list[Floats]:
        """The least-squares effect of each level on some centred values, column by column."""
        weighted = values if self.weights is None else values * self.weights
        sums = [np.bincount(codes, weighted) for codes in self.codes]
        widest, totals = self._widest, self._totals[self._widest]
        own = sums.pop(widest) / totals
        if not sums:
            return [own]
        # Given the others' effects, the widest column's are means. That leaves a smaller system.
        right = np.concatenate(sums) - self._links.T @ own
        others = self._solve(right, _TOLERANCE * float(weighted @ values) ** 0.5)
        effects = np.split(others, np.cumsum([len(part) for part in sums])[:-1])
        effects.insert(widest, own - self._links @ others / totals)
        # Any constant could move between the columns. With mean zero, 0 is the average level.
        return [e - np.average(e, weights=t) for e, t in zip(effects, self._totals, strict=True)]

    @cached_property
    def informative(self) -> Flags:
        """The rows that are not singletons: alone in a level, or so once other singletons go."""
        kept = np.ones(len(self.codes[0]), bool)
        while True:
            counts = (np.bincount(codes, kept) for codes in self.codes)
            alone = [(own == 1)[c] for own, c in zip(counts, self.codes, strict=True)]
            if not (singletons := np.any(alone, axis=0) & kept).any():
                return kept
            kept &= ~singletons

    def rank(self, clusters: tuple[Integers, ...] = ()) -> int:
        """The degrees of freedom that they cost the informative rows, as fixest counts them.

        Beside the intercept, that is all levels but one of each column not nested in `clusters`.
        """
        counted = (c for c in self.codes if not any(_is_nested(c, own) for own in clusters))
        levels = (int(np.count_nonzero(np.bincount(c, self.informative))) for c in counted)
        return sum(max(count - 1, 0) for count in levels)

    @property
    def leverages(self) -> Floats:
        """What one column adds to each row's leverage, per unit weight. Two have no formula."""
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
    def _links(self) -> sparse.csr_array:
        """The weight that each level of the widest column shares with each level of the others."""
        tables = [self._crossed(self._widest, other) for other in self._others]
        return tables[0] if len(tables) == 1 else sparse.hstack(tables, format="csr")

    @cached_property
    def _other_gram(self) -> sparse.csr_array:
        tables = [[self._crossed(one, other) for other in self._others] for one in self._others]
        return sparse.block_array(tables, format="csr")

    def _crossed(self, one: int, other: int) -> sparse.csr_array:
        if one == other:
            return sparse.diags_array(self._totals[one])
        weights = np.ones(len(self.codes[one])) if self.weights is None else self.weights
        return sparse.csr_array((weights, (self.codes[one], self.codes[other])))

    def _solve(self, right: Floats, tolerance: float) -> Floats:
        """The other columns' effects, by conjugate gradients with the levels scaled to length 1."""
        from scipy.sparse.linalg import LinearOperator, cg

        links, totals, gram = self._links, self._totals[self._widest], self._other_gram
        lengths = np.sqrt(gram.diagonal())

        def times(scaled: Floats) -> Floats:
            effects = scaled / lengths
            return np.asarray((gram @ effects - links.T @ (links @ effects / totals)) / lengths)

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
