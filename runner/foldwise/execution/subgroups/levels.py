"""Dividing the rows into subgroups by the levels or bands of one column."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np, pd

_MOST_LEVELS = 50
"""The most levels that get a subgroup of their own. The rarer ones share one."""
_MOST_VALUES = 12
"""A column of numbers or dates with more distinct values than this is divided into bands."""
_BANDS, _LEEWAY = 5, 0.04
"""How many bands there are, and how many of the rows an edge may pass to reach a round number."""
_SAMPLED_ROWS = 50_000
"""The most rows from which the edges are found."""


class Levels(NamedTuple):
    """The subgroups of one column."""

    codes: Integers
    """The subgroup of each row, as a position in `labels`."""
    labels: list[str]

    @property
    def nbytes(self) -> int:
        return self.codes.nbytes


def levels_of(column: pd.Series, is_code: bool = False) -> Levels:
    """Divide the rows by a cleaned `column`. `is_code` says that its numbers are only labels."""
    is_known = column.notna().to_numpy()
    codes = np.zeros(len(column), np.int8)
    labels: list[str] = []
    if len(known := column if is_known.all() else column[is_known]):
        sample = known.iloc[spread_sample(len(known), _SAMPLED_ROWS)]
        is_banded = column.dtype.kind in "fiM" and not is_code and _has_many_values(sample)
        codes[is_known], labels = _bands(known, sample) if is_banded else _values(known)
    if not is_known.all():
        codes[~is_known], labels = len(labels), [*labels, "(missing)"]
    return Levels(codes, labels)


def _has_many_values(sample: pd.Series) -> bool:
    # The first rows usually settle it.
    return any(part.nunique() > _MOST_VALUES for part in (sample.iloc[:100], sample))


def _values(column: pd.Series) -> Levels:
    codes, distinct = pd.factorize(column, sort=True)
    kept = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:_MOST_LEVELS])
    numbers = np.full(len(distinct), len(kept))
    numbers[kept] = np.arange(len(kept))
    others = [f"({len(distinct) - len(kept):,} other levels)"] if len(distinct) > len(kept) else []
    return Levels(numbers[codes], [*map(_label, distinct[kept]), *others])


def _bands(column: pd.Series, sample: pd.Series) -> Levels:
    """About equal bands. Each includes its lower edge."""
    if column.dtype.kind == "M":
        epoch = pd.Timestamp("1970-01-01")  # In nanoseconds, dates past 2262 would overflow.
        column, sample = ((days - epoch) / pd.Timedelta(days=1) for days in (column, sample))
        edges = _edges(sample.to_numpy())
        names = [_label(pd.Timestamp(round(edge * 86_400), unit="s")) for edge in edges]
        first, last = "before {}", "{} or later"
    else:
        edges = _edges(sample.to_numpy(float))
        names, first, last = list(map(_label, edges)), "under {}", "{} or more"
    between = (f"{low} to {first.format(high)}" for low, high in pairwise(names))
    labels = [first.format(names[0]), *between, last.format(names[-1])]
    # With so few edges, comparing is several times as fast as a binary search.
    passed = np.array(edges)[:, None] <= column.to_numpy(float)
    return Levels(passed.sum(axis=0, dtype=np.int8), labels)


def _edges(values: Floats) -> list[float]:
    """A round number near each quintile, and above the least value so that no band is empty."""
    ordered = np.sort(values)
    edges: list[float] = []
    floor = ordered[0]
    for share in np.arange(1, _BANDS) / _BANDS:
        low, high = (ordered[int((share + side * _LEEWAY) * len(ordered))] for side in (-1, 1))
        # A value that many rows share, such as 0, gets a band of its own.
        if (start := np.searchsorted(ordered, floor, "right")) == len(ordered):
            break
        if high > floor or not edges:
            edges.append(_roundest(*np.maximum([low, high], ordered[start]).tolist()))
            floor = ordered[np.searchsorted(ordered, edges[-1])]
    return edges


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    middle = low / 2 + high / 2
    start = -math.ceil(math.log10(max(abs(low), abs(high)) or 1))
    rounded = (round(middle, places) for places in range(start - 1, start + 16))
    return next((number for number in rounded if low <= number <= high), high)


def _label(value: object) -> str:
    if isinstance(value, float):
        return repr(float(value) + 0.0).removesuffix(".0")
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)
