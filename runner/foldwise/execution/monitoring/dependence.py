"""How many independent rows a sample is worth, when its rows are grouped or follow in time.

Each kind of cluster adds (size - 1) * correlation to Kish's design effect.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from foldwise.core.arrays import Integers
from foldwise.core.lazy import np
from foldwise.data.structure import periods

_FEWEST_TIMES = 25
"""Fewer distinct times would make under five blocks, so each is a block of its own."""


class Clusters(NamedTuple):
    """Each row's group and block of time, numbered from 0, if the dataset declares them."""

    groups: Integers | None = None
    blocks: Integers | None = None

    def take(self, rows: Integers) -> Clusters:
        """Those of some rows, numbered afresh in the same order."""
        return Clusters(
            *(own if own is None else np.unique(own[rows], return_inverse=True)[1] for own in self)
        )

    @property
    def sizes(self) -> list[float]:
        return [cluster_size(own) for own in self]

    def correlations(self, bins: Integers, is_ordered: bool) -> list[float]:
        """How alike the rows of a cluster are in their bin, or in their side of each edge."""
        return [
            _correlation(bins, self.groups, is_ordered, is_series=False),
            _correlation(bins, self.blocks, is_ordered, is_series=True),
        ]


def time_blocks(times: Integers | None) -> Integers | None:
    """Join the ranks of `times` into blocks that are long enough to be nearly independent."""
    return times if times is None or times.max() + 1 < _FEWEST_TIMES else periods(times)


def cluster_size(clusters: Integers | None) -> float:
    """The size of the average row's cluster."""
    if clusters is None or not len(clusters):
        return 1
    sizes = np.bincount(clusters)
    return float(sizes @ sizes / len(clusters))


def effective_rows(rows: float, sizes: Sequence[float], correlations: Sequence[float]) -> float:
    """How many independent rows would say as much as these, whose clusters have these `sizes`."""
    return rows / (1 + sum((size - 1) * own for size, own in zip(sizes, correlations, strict=True)))


def _correlation(
    bins: Integers, clusters: Integers | None, is_ordered: bool, is_series: bool
) -> float:
    if clusters is None or (size := cluster_size(clusters)) in (1, len(bins)):
        return 0
    width = int(bins.max()) + 1
    counts = np.bincount(clusters * width + bins, minlength=(clusters.max() + 1) * width)
    counts = counts.reshape(-1, width)
    sizes = counts.sum(axis=1, keepdims=True)
    counts = counts.cumsum(axis=1) if is_ordered else counts
    shares = counts.sum(axis=0) / len(bins)
    if not (independent := len(bins) * float(shares @ (1 - shares))):
        return 0
    excess = counts - sizes * shares
    # A trend is drift and not chance, so blocks of time are compared only with their neighbours.
    squares = (np.diff(excess, axis=0) ** 2).sum() / 2 if is_series else (excess**2).sum()
    # Either way, one cluster's part of the spread goes unseen.
    spread = float(squares) / (1 - size / len(bins))
    return float(np.clip((spread / independent - 1) / (size - 1), 0, 1))
