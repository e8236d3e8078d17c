"""The incumbents of a branch and bound: the best subsets so far, and the RSS needed to beat
them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.compiling import subroutine
from foldwise.tabular.selection.gram.scorer import GramScorer
from foldwise.tabular.selection.space import Subset


class Objective(NamedTuple):
    """The criterion and constraints of a search, as arrays that compiled code can read."""

    widths: Integers
    """The number of terms of each feature."""
    sizes: int
    """The number of possible subset sizes, which is the size limit plus one."""
    floor: float
    """Any RSS below this counts as a perfect fit."""
    offsets: Floats
    slopes: Floats
    """A fit of rank k scores `offsets[k] + slopes[k] * rss`. With empty arrays there is no
    criterion, and a fit only beats those whose RSS and rank are both at least as large."""
    needs: Integers
    """The hierarchy, as pairs of a power or interaction and a part that it requires."""


class Incumbents(NamedTuple):
    """The best subsets so far: a slot for each size, and then one for each rank."""

    thresholds: Floats
    """The RSS to beat in each slot. A slot that is not in use holds minus infinity."""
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
