"""The bins into which a column's values are sorted, for comparing two sets of rows."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, TypeAlias

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.core.results import State
from foldwise.core.wording import shown
from foldwise.report.view import SMALLEST_GROUP
from foldwise.tabular.features.columns import GAP_LEVEL, Input, Levels

_BINS = 20
"""Numbers get about this many bins of equal share, and text at most this many named levels."""
_COMMON_ROWS = 25
"""Of many levels, one needs this many rows and a full bin's share to be named. Naming the levels
that were merely lucky in training would make every later batch look short of them."""
_BUCKETS = 10
"""The other levels are spread over this many bins by their hashes."""
_TYPICAL = 50
"""How many values stand for a column's whole distribution."""
GAPS, OTHER_LEVELS, NEW_LEVELS = "gaps", "other levels", "new or very rare levels"


@dataclass(frozen=True)
class NumberBins:
    """The ranges between `edges`, those beyond them, and the gaps."""

    is_ordered: ClassVar[bool] = True
    edges: list[float]

    @classmethod
    def learn(cls, values: Floats) -> NumberBins:
        """Edges lie halfway between values, so that rounding moves no value across one."""
        distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
        if not len(distinct):
            return cls([])
        shares = counts / counts.sum()
        is_cut = np.diff(np.floor(shares.cumsum() * _BINS + 1e-9), prepend=0) > 0
        # A common value has a bin to itself.
        is_cut = is_cut[:-1] | (shares[1:] >= 1 / _BINS)
        low, high = float(distinct[0]), float(distinct[-1])
        margin = 1e-6 * max(abs(low), abs(high))
        is_cut &= np.diff(distinct) > 1e-12 * np.abs(distinct[1:])
        middles = (distinct[:-1] / 2 + distinct[1:] / 2)[is_cut]
        return cls([low - margin - 1e-300, *middles.tolist(), high + margin])

    def of(self, values: Input) -> Integers:
        numbers = np.asarray(values)
        return np.where(
            np.isnan(numbers), len(self.edges) + 1, np.searchsorted(self.edges, numbers)
        )

    @property
    def labels(self) -> list[str]:
        if not (ends := list(map(shown, self.edges))):
            return ["any value", GAPS]
        between = (f"{low} to {high}" for low, high in pairwise(ends))
        return [f"below {ends[0]}", *between, f"above {ends[-1]}", GAPS]

    def typical(self, values: Input) -> list[float | None]:
        """The mean of each of some equal slices of the sorted values. None stands for gaps."""
        ordered = np.sort(np.asarray(values))
        filled = ordered[: np.count_nonzero(~np.isnan(ordered))]
        count = round(_TYPICAL * len(filled) / len(ordered))
        if not count:
            return [None] * _TYPICAL
        filled = np.repeat(filled, _TYPICAL) if len(filled) < _TYPICAL else filled
        starts = np.arange(count) * len(filled) // count
        means = np.add.reduceat(filled, starts) / np.diff(starts, append=len(filled))
        return [*means.tolist(), *[None] * (_TYPICAL - count)]


@dataclass(frozen=True)
class LevelBins:
    """The `named` levels, buckets of the other known ones, the unknown ones, and the gaps."""

    is_ordered: ClassVar[bool] = False
    named: list[str]
    others: list[int]
    """The hashes of the other levels, since a rare level may be somebody's name."""

    @classmethod
    def learn(cls, values: Levels) -> LevelBins:
        counts = np.bincount(values.codes, minlength=len(values.labels))[:-1]
        is_few = np.count_nonzero(counts) <= _BINS
        least = SMALLEST_GROUP if is_few else max(_COMMON_ROWS, len(values.codes) / _BINS)
        named = [
            values.labels[at] for at in np.argsort(-counts, kind="stable") if counts[at] >= least
        ]
        others = {
            _hash(values.labels[at]) for at in np.flatnonzero((counts > 0) & (counts < least))
        }
        return cls(named, sorted(others))

    @property
    def new(self) -> int:
        """The bin of the levels that training lacked."""
        return len(self.named) + (_BUCKETS if self.others else 0)

    def of(self, values: Input) -> Integers:
        assert isinstance(values, Levels)
        # As in a prediction, a level in another letter case is not new.
        places = {label.casefold(): at for at, label in enumerate(self.named)}
        places |= {label: at for at, label in enumerate(self.named)} | {GAP_LEVEL: self.new + 1}
        others = set(self.others)

        def place(label: str) -> int:
            if (at := places.get(label, places.get(label.casefold()))) is not None:
                return at
            code = _hash(label)
            return len(self.named) + code % _BUCKETS if code in others else self.new

        return np.array(list(map(place, values.labels)), np.intp)[values.codes]

    @property
    def labels(self) -> list[str]:
        buckets = [OTHER_LEVELS] * (self.new - len(self.named))
        return [*(f"“{label}”" for label in self.named), *buckets, NEW_LEVELS, GAPS]

    def typical(self, values: Input) -> list[str | None]:
        """Evenly spread levels, in the order of the bins. One that is not named stands as new."""
        bins = np.sort(self.of(values))
        labels = [*self.named, *[NEW_LEVELS] * (self.new + 1 - len(self.named)), None]
        return [
            labels[at] for at in bins[(2 * np.arange(_TYPICAL) + 1) * len(bins) // (2 * _TYPICAL)]
        ]


Bins: TypeAlias = NumberBins | LevelBins


def learn_bins(values: Input) -> Bins:
    return LevelBins.learn(values) if isinstance(values, Levels) else NumberBins.learn(values)


def restore_bins(state: State) -> Bins:
    return NumberBins(**state) if "edges" in state else LevelBins(**state)


def bin_count(bins: Bins) -> int:
    return len(bins.edges) + 2 if isinstance(bins, NumberBins) else bins.new + 2


def _hash(label: str) -> int:
    return zlib.crc32(label.casefold().encode(errors="replace"))
