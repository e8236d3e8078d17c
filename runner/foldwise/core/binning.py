"""Reproducible ways to reduce many values: a systematic sample, and histogram bins."""

from __future__ import annotations

import math

from foldwise.core.arrays import Floats, Rows
from foldwise.core.lazy import np


def spread_sample(count: int, most: int) -> Rows:
    """Sample at most `most` of `count` positions: one at random from each equal interval."""
    if count <= most:
        return np.arange(count)
    starts = np.arange(most + 1) * count // most
    # Unlike a Generator, RandomState keeps its stream from one NumPy version to the next.
    offsets = np.random.RandomState(0).random_sample(most) * np.diff(starts)
    return starts[:-1] + offsets.astype(np.intp)


def round_edges(low: float, high: float, most: int, whole: bool = False) -> Floats:
    """Return histogram edges from `low` to `high`, spaced by 1, 2 or 5 times a power of ten.

    Args:
        low: The least value to cover.
        high: The greatest.
        most: About the most bins to make.
        whole: Whether the values are integers. Each bin then holds equally many integers, and a bin
            of width one is centred on its integer.
    """
    if whole and max(-low, high) < 1e12:
        edges = round_edges(low, high + 1, min(most, round(high - low) + 1))
        return edges - 0.5 if edges[1] - edges[0] == 1 else edges
    # Dividing first avoids overflow, and the floor keeps neighbouring edges distinct as floats.
    least = max(high / most - low / most, 1e-12 * max(abs(low), abs(high)))
    least = max(least if high > low else abs(high) / most or 1.0, 1e-300)
    power = math.floor(math.log10(least))
    units = next(units for units in (1, 2, 5, 10) if units * 10.0**power >= least * (1 - 1e-9))
    step = units * 10.0**power
    numbers = range(math.floor(low / step) - 1, math.ceil(high / step) + 2)
    # Parsed from decimals, so that the edge 0.3 equals the value 0.3 in a file.
    edges = np.array([float(f"{number * units}e{power}") for number in numbers])
    first = int(np.searchsorted(edges, low, "right")) - 1
    return edges[first : max(int(np.searchsorted(edges, high)), first + 1) + 1]


def log_edges(high: float) -> Floats:
    """Return the edges 0, 1, 2, 5, 10, 20 and so on up to `high`, for long-tailed values."""
    powers = range(math.ceil(math.log10(max(high, 1))) + 1)
    edges = np.array([0, *(float(f"{units}e{power}") for power in powers for units in (1, 2, 5))])
    return edges[: max(int(np.searchsorted(edges, high)), 1) + 1]
