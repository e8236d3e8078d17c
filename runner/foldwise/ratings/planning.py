"""Estimating the memory of a run on users and items, and naming what makes it large."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.config.limits import Limits
from foldwise.core.estimates import PROGRAM_BYTES, check_memory
from foldwise.core.lazy import np
from foldwise.core.wording import counted
from foldwise.ratings.inputs.ids import IdIndex
from foldwise.ratings.inputs.matrix import RatingCounts
from foldwise.task import Plan, Recipe

_BYTES_PER_ROW = 70
"""What the cleaned table and its indexed copy hold for each rating."""
_HEAVY_RATINGS, _HEAVY_FACTOR = 5000, 50
"""A user or an item is pointed out if it has this many ratings, and this multiple of the mean."""


@dataclass(frozen=True)
class Planner:
    counts: RatingCounts
    users: IdIndex
    items: IdIndex
    limits: Limits
    sequential_folds: bool

    def plan(
        self, recipe: Recipe, bytes_per_fit: float, fits: int, cores: int, remedy: str
    ) -> Plan:
        """Size up a run. Refuses one that is over the memory limit, naming a heavy user or item."""
        at_once = 1 if self.sequential_folds else min(cores, fits)
        needed = PROGRAM_BYTES + _BYTES_PER_ROW * self.counts.size + at_once * bytes_per_fit
        facts = {"Users": f"{len(self.users.ids):,}", "Items": f"{len(self.items.ids):,}"}
        advice = f"To shrink it, {remedy}"
        if heavy := self._most_active():
            facts["Most active"] = heavy
            advice = f"The most active is {heavy}. Drop such rows with a `keep` rule, or {remedy}"
        facts["Estimated memory"] = check_memory(needed, self.limits.memory_bytes, advice)
        # A row is a user, an item and a rating.
        return Plan(facts, recipe, fits, cores, values_per_row=3, advice=advice)

    def _most_active(self) -> str | None:
        """Describe the user or item with an outlying number of ratings, if there is one."""
        sides = (
            ("user", self.users, self.counts.user_counts),
            ("item", self.items, self.counts.item_counts),
        )
        for side, index, counts in sides:
            if (most := int(counts.max())) >= max(_HEAVY_RATINGS, _HEAVY_FACTOR * counts.mean()):
                return f"{side} {index.ids[np.argmax(counts)]}, with {counted(most, 'row')}"
        return None
