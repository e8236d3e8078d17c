"""What a run on users and items will cost, and what in the data makes it so."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from foldwise.config.limits import Limits
from foldwise.core.cost import Cost
from foldwise.core.lazy import np
from foldwise.core.wording import counted
from foldwise.ratings.inputs.ids import IdIndex
from foldwise.ratings.inputs.matrix import RatingCounts

_USUAL_OUTER_FITS = 6
_BYTES_AT_START, _BYTES_PER_ROW = 250e6, 70
_HEAVY_RATINGS, _HEAVY_FACTOR = 5000, 50
"""A user or an item is named if it has so many ratings, and so many times the mean."""


@dataclass(frozen=True)
class Planner:
    counts: RatingCounts
    users: IdIndex
    items: IdIndex
    limits: Limits
    folds_take_turns: bool

    def plan(
        self, per_fit: Cost, per_outer_fit: Cost, fits: int, cores: int, remedy: str
    ) -> Mapping[str, str]:
        """The plan's facts. Refuses a run that is over the limits, naming a heavy user or item."""
        at_once = 1 if self.folds_take_turns else min(cores, fits)
        cost = Cost(
            per_fit.seconds * fits + per_outer_fit.seconds * min(fits, _USUAL_OUTER_FITS),
            _BYTES_AT_START
            + _BYTES_PER_ROW * self.counts.size
            + at_once * (per_fit.bytes + per_outer_fit.bytes),
        )
        heavy = self._heaviest()
        cause = (
            f"The most active is {heavy}. Drop such rows with a `keep` rule, or"
            if heavy
            else "To shrink it,"
        )
        cost.check(cores, self.limits.seconds, self.limits.memory_bytes, f"{cause} {remedy}")
        facts = {"Users": f"{len(self.users.ids):,}", "Items": f"{len(self.items.ids):,}"}
        return facts | ({"Most active": heavy} if heavy else {}) | cost.facts(cores)

    def _heaviest(self) -> str | None:
        sides = (
            ("user", self.users, self.counts.user_counts),
            ("item", self.items, self.counts.item_counts),
        )
        for side, index, counts in sides:
            if (most := int(counts.max())) >= max(_HEAVY_RATINGS, _HEAVY_FACTOR * counts.mean()):
                return f"{side} {index.ids[np.argmax(counts)]}, with {counted(most, 'row')}"
        return None
