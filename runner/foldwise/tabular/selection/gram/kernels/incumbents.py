"""The best subsets that a branch and bound has met, and the RSS that others must beat."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.compiling import subroutine
from foldwise.tabular.selection.gram.scorer import GramScorer
from foldwise.tabular.selection.space import Subset


class Objective(NamedTuple):
    """What makes one subset better than another."""

    widths: Integers
    """The number of terms of each feature."""
    sizes: int
    """One more than the greatest size."""
    floor: float
    """The RSS below which fits are all perfect."""
    offsets: Floats
    slopes: Floats
    """A fit of rank k is as good as another if `offsets[k] + slopes[k] * rss` is equal.

    With empty arrays, a fit is only known to beat those with no less RSS and no less rank.
    """
    needs: Integers
    """Pairs of a power or interaction and one of its parts, without which it is not allowed."""


class Incumbents(NamedTuple):
    """The best subsets so far: a slot for each size, and then one for each rank."""

    thresholds: Floats
    """The RSS to beat: minus infinity in a slot that is not wanted."""
    members: Flags
    """Slots by features: the subset that set each threshold."""


def offer(subset: Subset, grams: GramScorer, objective: Objective, best: Incumbents) -> None:
    """Score a subset, and make it the incumbent wherever it is better."""
    [rss], [rank], size = *grams.errors([subset]), len(subset)
    if size < objective.sizes and rss < best.thresholds[[size, objective.sizes + rank]].max():
        members = np.isin(np.arange(len(grams.terms)), subset)
        update_incumbents(objective, best, members, size, rank, max(rss, objective.floor))


@subroutine
def update_incumbents(
    objective: Objective, incumbents: Incumbents, members: Flags, size: int, rank: int, rss: float
) -> None:
    """Put a subset in each slot whose incumbent it beats."""
    if size >= objective.sizes:
        return
    for pair in range(len(objective.needs)):
        if members[objective.needs[pair, 0]] and not members[objective.needs[pair, 1]]:
            return
    for slot in range(len(incumbents.thresholds)):
        other = slot - objective.sizes
        if other < 0:
            threshold = rss if slot == size else np.inf
        elif other == rank or not len(objective.offsets):
            threshold = rss if other >= rank else np.inf
        else:
            worth = (
                objective.offsets[rank] - objective.offsets[other] + objective.slopes[rank] * rss
            )
            threshold = worth / objective.slopes[other]
        if threshold < incumbents.thresholds[slot]:
            incumbents.thresholds[slot] = threshold
            for feature in range(len(members)):
                incumbents.members[slot, feature] = members[feature]
