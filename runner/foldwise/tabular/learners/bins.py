"""A design's terms as a booster takes them: a column per feature, of small whole numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.core.arrays import Floats, Integers
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Term, level_blocks
from foldwise.tabular.design.matrices import Matrix, dense

_SAMPLE = 100_000


@dataclass(frozen=True)
class Bins:
    """A number becomes its bin, in double precision, or NaN for a gap. Levels become their code."""

    terms: Integers
    """Each column's term, or the first of its levels."""
    levels: Integers
    """How many levels it has, or 0 for a number."""
    gap_terms: Integers
    """The term that flags its gaps, or -1."""
    edges: Floats
    """Columns by edges, padded with infinity."""

    @classmethod
    def of(cls, X: Matrix, terms: Sequence[Term], most: int, offset: float = 0.5) -> Bins:
        """At most `most` bins of equal counts. `offset`, from 0 to 1, slides their edges."""
        blocks = {positions[0]: len(positions) for positions in level_blocks(terms).values()}
        in_block = {first + step for first, count in blocks.items() for step in range(1, count)}
        names = {term.name for term in terms}
        flags = {t.gaps_of: position for position, t in enumerate(terms) if t.gaps_of in names}
        kept = sorted(set(range(len(terms))) - in_block - set(flags.values()))
        gap_terms = np.array([flags.get(terms[position].name, -1) for position in kept])
        edges, sample = np.full((len(kept), most), np.inf), spread_sample(X.shape[0], _SAMPLE)
        for row, position in zip(edges, kept, strict=True):
            if position not in blocks:
                own = _edges(_term(X, position)[sample], most, offset)
                row[: len(own)] = own
        return cls(np.array(kept), np.array([blocks.get(p, 0) for p in kept]), gap_terms, edges)

    @property
    def kinds(self) -> list[str]:
        """XGBoost's names for numbers and for levels."""
        return ["c" if count else "q" for count in self.levels]

    def apply(self, X: Matrix) -> Floats:
        binned = np.empty((X.shape[0], len(self.terms)), np.float32)
        columns = zip(binned.T, self.terms, self.levels, self.gap_terms, self.edges, strict=True)
        for out, term, levels, gap_term, edges in columns:
            if levels:
                # A row of a new level holds shares. `unseen.estimates` replaces its prediction.
                out[:] = np.rint(X[:, term : term + levels] @ np.arange(levels, dtype=float))
            else:
                out[:] = edges.searchsorted(_term(X, term))
            if gap_term >= 0:
                out[_term(X, gap_term) > 0] = np.nan
        return np.asarray(binned)


def _term(X: Matrix, position: int) -> Floats:
    return dense(X[:, position : position + 1])[:, 0]


def _edges(values: Floats, most: int, offset: float) -> Floats:
    distinct, counts = np.unique(values, return_counts=True)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > most:
        shares = (np.arange(most - 1) + offset) / (most - 1)
        # The value that most rows share, such as 0, must not use up the bins of the others.
        counts = np.minimum(counts, 4 * len(values) // most + 1)
        below = np.unique(counts.cumsum().searchsorted(shares * counts.sum()).clip(max=below[-1]))
    # Just off the middle, where a new value often lies and rounding would choose its side.
    return np.asarray(distinct[below] + 0.49 * (distinct[below + 1] - distinct[below]))
