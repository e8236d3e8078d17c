"""Trying every combination."""

from __future__ import annotations

import math
from itertools import product
from typing import Annotated

from foldwise.config.settings import Between
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.execution.search.base import Tunable
from foldwise.execution.search.space import Space
from foldwise.execution.search.tuning import Proposals, Tuning


class Grid(Tuning):
    """Try every combination, in order."""

    name = "grid"
    points: Annotated[int, Between(2, 10_000)] = 10
    """How many evenly spaced values stand for an interval."""

    def planned(self, space: Space) -> int:
        size = math.prod(len(dimension.grid(self.points)) for dimension in space.values())
        return min(size, self.trials or size)

    def check_space(self, experiment: Tunable) -> None:
        size, limit = self.fits(experiment) // self.folds, experiment.limits.sweep_jobs
        if size > limit:
            fix = Fix.setting("search", "tpe")
            raise InputError(
                f"The grid has {size:,} points, over the limit of {limit:,}. "
                f"Use {fix}, or raise limits.sweep_jobs.",
                fix,
            )

    def proposals(self, space: Space, seed: int) -> Proposals:
        for values in product(*(dimension.grid(self.points) for dimension in space.values())):
            yield dict(zip(space, values, strict=True))
