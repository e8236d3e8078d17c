"""The grid on which a feature's accumulated local effect is measured."""

from __future__ import annotations

from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers, Rows
from foldwise.core.lazy import np
from foldwise.tabular.features.columns import Input, Levels

_TAIL = 0.01
"""The share of rows at each end that a curve leaves out, so that outliers do not stretch it."""
_FEWEST_OF_A_LEVEL = 3
"""A level with fewer rows in the sample gets no point."""


class EffectGrid(NamedTuple):
    """Grid points, and each row's step: the pair of neighbouring points that it is moved to."""

    values: list[float] | list[str]
    steps: Integers
    """For each row, the index of the point that starts its step, or -1 if it is off the grid."""
    ends: tuple[Input, Input]
    """The column with each row at the start of its step, and at the end."""
    shares: Floats
    """The share of the rows that each point represents."""

    @property
    def has_levels(self) -> bool:
        return isinstance(self.ends[0], Levels)

    @classmethod
    def of(
        cls, column: Input, rows: Rows, actual: Floats, weights: Floats, most: int
    ) -> EffectGrid | None:
        """Build a grid of at most `most` points, or return None if the column has only one.

        `actual` and `weights` are those of `rows`.
        """
        if isinstance(column, Levels):
            return _of_levels(column, rows, actual, weights, most)
        return _of_numbers(column[rows], weights, most)


def _of_numbers(x: Floats, weights: Floats, most: int) -> EffectGrid | None:
    """Use every distinct value if there are few, and otherwise quantiles without the tails."""
    known = np.sort(x[~np.isnan(x)])
    points = np.unique(known)
    if len(points) > most:
        inner = np.unique(
            known[np.rint(np.linspace(_TAIL, 1 - _TAIL, most) * (len(known) - 1)).astype(int)]
        )
        points = inner if len(inner) > 1 else points[[0, -1]]
    if len(points) < 2:
        return None
    is_inside = (x >= points[0]) & (x <= points[-1])
    starts = np.clip(np.searchsorted(points, x) - 1, 0, len(points) - 2)
    low, high = points[starts], points[starts + 1]
    along = np.where(is_inside, (x - low) / (high - low), 0)
    parts = weights * is_inside * np.array([1 - along, along])
    shares = np.bincount(np.append(starts, starts + 1), parts.ravel(), len(points))
    steps = np.where(is_inside, starts, -1)
    return EffectGrid(points.tolist(), steps, (low, high), shares / shares.sum())


def _of_levels(
    column: Levels, rows: Rows, actual: Floats, weights: Floats, most: int
) -> EffectGrid | None:
    """Use the commonest levels, ordered by mean target so that neighbours are similar."""
    codes = column.codes[rows]
    counts, totals = np.bincount(codes), np.bincount(codes, weights)
    common = np.argsort(-counts, kind="stable")[:most]
    common = common[counts[common] >= _FEWEST_OF_A_LEVEL]
    if len(common) < 2:
        return None
    means = np.bincount(codes, actual * weights)[common] / totals[common]
    points = common[np.argsort(means, kind="stable")]
    places = np.full(len(counts), -1)
    places[points] = np.arange(len(points))
    # Alternate rows of a level measure the step before it and the step after it.
    turns = np.argsort(np.argsort(codes, kind="stable")) % 2
    starts = np.clip(places[codes] - turns, 0, len(points) - 2)
    low, high = (column._replace(codes=points[starts + end]) for end in (0, 1))
    labels = [column.labels[code] for code in points]
    steps = np.where(places[codes] < 0, -1, starts)
    return EffectGrid(labels, steps, (low, high), totals[points] / totals[points].sum())
