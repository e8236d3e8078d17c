"""Summaries of events over windows of time, from one pass over the events in any order.

The ends of all the windows cut each key's time line into segments. An event updates the one segment
that it falls in, and a window is then a run of segments. So the work grows with the events plus the
rows, and never with their product, and memory does not grow with the events at all.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, pd

_BLOCK_EVENTS = 1 << 16
"""How many events are placed at a time, so that the working arrays stay in the cache."""


class Span(NamedTuple):
    """For each row, the segments from `first` up to, but not including, `first + length`."""

    first: Integers
    length: Integers


class Timeline:
    """The segments of some rows' keys, with what the events so far add up to in each."""

    def __init__(self, keys: Integers, edges: Sequence[Floats], columns: int) -> None:
        """Cut the segments.

        Args:
            keys: Each row's key, numbered from 0.
            edges: For each end that a window may have, its time in each row. None is NaN.
            columns: How many values each event has.
        """
        count = int(keys.max()) + 1
        ranks, times = pd.factorize(np.append(edges, np.inf), sort=True)
        own = keys * len(times) + ranks[:-1].reshape(len(edges), -1)
        last = np.arange(1, count + 1) * len(times) - 1
        cuts, places = np.unique(np.append(own, last), return_inverse=True)
        self._ends: Floats = times[cuts % len(times)]
        """The time at which each segment ends. It starts where the key's previous one ends."""
        self._edges = places[:-count].reshape(own.shape)
        self._lasts = places[-count:]
        self._firsts = np.append(0, self._lasts[:-1] + 1)
        self._steps = int((self._lasts - self._firsts).max()).bit_length()

        def filled(value: float, arrays: int = columns) -> Floats:
            return np.full((arrays, len(cuts)), value)

        [self._events], [self._latest] = filled(0.0, 1), filled(-np.inf, 1)
        self._gaps, self._sums = filled(0.0), filled(0.0)
        self._minima, self._maxima = filled(np.inf), filled(-np.inf)

    def add(self, keys: Integers, times: Floats, columns: Sequence[Floats]) -> None:
        """Take in some events. Only `columns` may have gaps."""
        for start in range(0, len(keys), _BLOCK_EVENTS):
            block = slice(start, start + _BLOCK_EVENTS)
            segments = self._segments(keys[block], times[block])
            np.add.at(self._events, segments, 1.0)
            np.maximum.at(self._latest, segments, times[block])
            for number, column in enumerate(columns):
                places, values = segments, column[block]
                if (is_gap := np.isnan(values)).any():
                    np.add.at(self._gaps[number], segments[is_gap], 1.0)
                    places, values = segments[~is_gap], values[~is_gap]
                np.add.at(self._sums[number], places, values)
                np.minimum.at(self._minima[number], places, values)
                np.maximum.at(self._maxima[number], places, values)

    def _segments(self, keys: Integers, times: Floats) -> Integers:
        """Find each event's segment by a binary search among those of its key."""
        places, lasts = self._firsts[keys], self._lasts[keys]
        for step in reversed(range(self._steps)):
            places += (self._ends[np.minimum(places + ((1 << step) - 1), lasts)] <= times) << step
        return places

    def span(self, start: int, end: int) -> Span:
        """The windows from `edges[start]` up to, but not including, `edges[end]`."""
        return Span(self._edges[start] + 1, self._edges[end] - self._edges[start])

    def count(self, span: Span) -> Floats:
        return _reduce(np.add, self._events, span, 0)

    def latest(self, span: Span) -> Floats:
        """The time of the last event in each window, or NaN."""
        return _finite(_reduce(np.maximum, self._latest, span, -np.inf))

    def summaries(self, span: Span, column: int) -> dict[str, Floats]:
        """The sum, mean and extremes of a column. With no value the sum is 0 and the rest NaN."""
        total = _reduce(np.add, self._sums[column], span, 0)
        values = _reduce(np.add, self._events - self._gaps[column], span, 0)
        return {
            "sum": total,
            "mean": total / np.where(values > 0, values, np.nan),
            "min": _finite(_reduce(np.minimum, self._minima[column], span, np.inf)),
            "max": _finite(_reduce(np.maximum, self._maxima[column], span, -np.inf)),
        }


def _reduce(combine: np.ufunc, values: Floats, span: Span, empty: float) -> Floats:
    """Combine the `values` of each span, in runs whose lengths are powers of two.

    A difference of running totals would be simpler, but its rounding would depend on the events
    outside the window.
    """
    result, places = np.full(len(span.first), float(empty)), span.first.copy()
    for run in (1 << bit for bit in range(int(span.length.max()).bit_length())):
        rows = np.flatnonzero(span.length & run)
        result[rows] = combine(result[rows], values[places[rows]])
        places[rows] += run
        values = combine(values[:-run], values[run:])
    return result


def _finite(values: Floats) -> Floats:
    return np.where(np.isinf(values), np.nan, values)
