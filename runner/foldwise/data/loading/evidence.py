"""What only a whole file of new rows can decide, for a file that is read in batches.

Training settles how each column is read, but for three things: a decimal mark or an order of day
and month that the new file proves for itself, which extreme values are codes for a gap, and whether
most of a column is unreadable. Each batch reports its evidence on these. If the whole file then
overturns the reading of any batch, the file is read again.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.data.values.conventions import MARKS, ORDERS
from foldwise.data.values.missing_codes import find_missing_codes, holds_one_of

_RIVALS = dict([MARKS, MARKS[::-1], ORDERS, ORDERS[::-1]])


@dataclass
class Evidence:
    """What one batch showed, and how it was read."""

    rows: int
    proven: set[str] = field(default_factory=set)
    guessed: set[str] = field(default_factory=set)
    """The conventions under which an ambiguous value was read, or might have been."""
    outliers: dict[str, np.ndarray] = field(default_factory=dict)
    """For each column, the most extreme of its values beyond the training range."""
    codes: dict[str, list[str]] = field(default_factory=dict)
    """For each column, the values that were taken as codes for a gap."""
    unreadable: list[tuple[tuple[str, ...], int, InputError]] = field(default_factory=list)
    """For each problem with a needed column: a key, how many rows have it, and its error."""


@dataclass(frozen=True)
class Settled:
    """What earlier passes over the file have shown. Before the first, nothing."""

    seen: frozenset[str] = frozenset()
    """The conventions that some batch proved."""
    codes: Mapping[str, list[str]] | None = None

    @property
    def proven(self) -> set[str]:
        """The conventions that the file proves, and nowhere contradicts."""
        return {name for name in self.seen if _RIVALS.get(name) not in self.seen}

    def revised(
        self,
        batches: Sequence[Evidence],
        ranges: Mapping[str, list[float]] | None,
        not_missing: Collection[str],
    ) -> Settled | None:
        """What to read the file with next, or None if these `batches` were read rightly."""
        found = Settled(self.seen.union(*(batch.proven for batch in batches)))
        overturned = {_RIVALS.get(name) for name in found.proven - self.proven}
        if self.proven - found.proven or any(batch.guessed & overturned for batch in batches):
            return found
        codes, agrees = {}, True
        for name in dict.fromkeys(name for batch in batches for name in batch.outliers):
            trained = (ranges or {}).get(name)
            own = [batch for batch in batches if name in batch.outliers]
            whole = np.concatenate([batch.outliers[name] for batch in own])
            codes[name] = find_missing_codes(with_range(whole, trained), not_missing)
            for batch in own:
                values = with_range(batch.outliers[name], trained)
                then, now = (holds_one_of(values, used[name]) for used in (batch.codes, codes))
                agrees &= np.array_equal(then, now)
        return None if agrees else Settled(found.seen, codes)


def with_range(outliers: np.ndarray, trained: list[float] | None) -> np.ndarray:
    """The values from which codes for a gap are told: those outside a range, and its ends."""
    return np.append(outliers, trained) if trained else outliers


def refuse_unreadable(batches: Sequence[Evidence]) -> None:
    """With most of a column unread, predictions from its gaps would be worthless."""
    problems = [problem for batch in batches for problem in batch.unreadable]
    totals: Counter[tuple[str, ...]] = Counter()
    for key, count, _ in problems:
        totals[key] += count
    for key, count, error in problems:
        if 2 * totals[key] > sum(batch.rows for batch in batches):
            counts = (f"({rows:,} rows in all)" for rows in (count, totals[key]))
            raise InputError(str(error).replace(next(counts), next(counts)), *error.fixes)
