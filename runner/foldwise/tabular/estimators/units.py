"""Standardising the target for trees, so that their splits do not depend on its units."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np

_GRID = 2.0**-24
"""Standardised values are rounded to multiples of this, so that their sums are exact."""


@dataclass(frozen=True)
class TargetUnits:
    """A robust centre and scale: the median, and the median of the nonzero distances from it."""

    centre: float
    scale: float

    @classmethod
    def of(cls, y: Floats) -> TargetUnits:
        centre = float(np.quantile(y, 0.5, method="lower"))
        distances = np.abs(y[y != centre] - centre)
        return cls(centre, float(np.median(distances)) if distances.size else 1.0)

    def remove(self, y: Floats) -> Floats:
        """Standardise `y`, and round it to a fine grid so that equally good splits tie exactly."""
        return np.round((y - self.centre) / (self.scale * _GRID)) * _GRID

    def restore(self, values: Floats) -> Floats:
        return self.centre + self.scale * values
