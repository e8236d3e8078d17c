"""Intervals from test errors, which suit any model of any task."""

from __future__ import annotations

import math
from dataclasses import dataclass

from runner.core.arrays import Floats, Integers
from runner.core.lazy import np
from runner.core.messages import Note

_STORED_ERRORS = 10_000


@dataclass(frozen=True)
class ConformalInterval:
    """The prediction, give or take a quantile of the out-of-fold errors."""

    errors: Floats
    """Absolute, and ascending."""

    @classmethod
    def of(cls, errors: Floats, repeats: int) -> ConformalInterval:
        """Keeps the largest of each run of errors, which can only widen an interval."""
        run = max(repeats, math.ceil(len(errors) / _STORED_ERRORS))
        return cls(np.sort(np.abs(errors))[::-run][::-1].copy())

    def margins(self, X: Floats, level: float) -> Floats:
        """One margin for each row of `X`, all alike."""
        rank = math.ceil(round((len(self.errors) + 1) * level, 9))
        return np.full(X.shape[0], np.append(self.errors, np.nan)[max(rank, 1) - 1])

    def why_empty(self, rows: Integers, level: float) -> Note:
        """The note for rows whose margin is NaN."""
        template = "no interval: {errors} test errors are too few for a level of {level:g}"
        if not len(self.errors):
            template = "no interval: the run has no test errors, so run it with a split"
        return Note("no_interval", rows, template, errors=len(self.errors), level=level)
