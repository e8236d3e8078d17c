"""Binning a design for the boosters: one column of small whole numbers for each feature."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.core.arrays import Floats, Integers
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Term
from foldwise.tabular.design.encoded import UNSEEN, CategoricalColumn, EncodedRows
from foldwise.tabular.design.matrices import column_of

_SAMPLE = 100_000
"""The most rows that bin edges are estimated from: about 400 for each of 255 bins."""
_MOST_LEVELS = 100
"""Trees tell apart this many levels of a column, the most common. The others share the code 0 with
unseen levels. Five times as many took longer and predicted no better."""


@dataclass(frozen=True)
class Bins:
    """Maps a number to its bin, or to NaN if it is missing, and a text column to its level code.

    Numbers are compared with the edges in double precision, which XGBoost itself would not do.
    """

    terms: Integers
    """For each binned column, the position of its term, or of its first level's term."""
    levels: Integers
    """For each binned column, its number of levels, or 0 if it is numeric."""
    gap_terms: Integers
    """For each binned column, the position of its missing-value indicator, or -1."""
    edges: Floats
    """Binned columns by bin edges, padded with infinity."""

    @classmethod
    def of(cls, rows: EncodedRows, terms: Sequence[Term], most: int, offset: float = 0.5) -> Bins:
        """Find up to `most` quantile bins per term. `offset`, from 0 to 1, shifts the quantiles."""
        X, blocks = rows.X, {own.positions[0]: len(own.levels) for own in rows.categorical}
        in_block = {first + step for first, count in blocks.items() for step in range(1, count)}
        blocks |= {at: min(t.levels, _MOST_LEVELS) + 1 for at, t in enumerate(terms) if t.levels}
        names = {term.name for term in terms}
        flags = {t.gaps_of: position for position, t in enumerate(terms) if t.gaps_of in names}
        kept = sorted(set(range(len(terms))) - in_block - set(flags.values()))
        gap_terms = np.array([flags.get(terms[position].name, -1) for position in kept])
        edges, sample = np.full((len(kept), most), np.inf), spread_sample(X.shape[0], _SAMPLE)
        for row, position in zip(edges, kept, strict=True):
            if position not in blocks:
                own = _edges(column_of(X, position)[sample], most, offset)
                row[: len(own)] = own
        return cls(np.array(kept), np.array([blocks.get(p, 0) for p in kept]), gap_terms, edges)

    @property
    def kinds(self) -> list[str]:
        """XGBoost's feature types: `c` for a categorical column and `q` for a numeric one."""
        return ["c" if count else "q" for count in self.levels]

    def apply(self, rows: EncodedRows) -> Floats:
        """Bin `rows`, giving a matrix of rows by binned columns."""
        X, categorical = rows.X, {column.positions[0]: column for column in rows.categorical}
        binned = np.empty((X.shape[0], len(self.terms)), np.float32)
        columns = zip(binned.T, self.terms, self.levels, self.gap_terms, self.edges, strict=True)
        for out, term, levels, gap_term, edges in columns:
            if term in categorical:
                out[:] = _known_codes(categorical[term])
            elif levels:
                codes = column_of(X, term) + 1
                out[:] = np.where(codes < levels, codes, 0)
            else:
                out[:] = edges.searchsorted(column_of(X, term))
            if gap_term >= 0:
                out[column_of(X, gap_term) > 0] = np.nan
        return np.asarray(binned)


def _known_codes(column: CategoricalColumn) -> Floats:
    """The column's codes, with the mean training code in place of an unseen level.

    Only explanations use that placeholder: `unseen.estimates` replaces the row's prediction.
    """
    placeholder = np.rint(column.shares @ np.arange(len(column.levels), dtype=float))
    return np.where(column.codes == UNSEEN, placeholder, column.codes)


def _edges(values: Floats, most: int, offset: float) -> Floats:
    distinct, counts = np.unique(values, return_counts=True)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > most:
        shares = (np.arange(most - 1) + offset) / (most - 1)
        # Cap each count, so that one common value, such as 0, cannot use up most of the bins.
        counts = np.minimum(counts, 4 * len(values) // most + 1)
        below = np.unique(counts.cumsum().searchsorted(shares * counts.sum()).clip(max=below[-1]))
    # Avoid the exact midpoint: new values often fall on it, and rounding would decide their bin.
    return np.asarray(distinct[below] + 0.49 * (distinct[below + 1] - distinct[below]))
