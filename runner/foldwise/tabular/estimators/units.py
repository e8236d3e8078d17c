"""A target in units that do not depend on those that it came in, for trees."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np

_GRID = 2.0**-24


@dataclass(frozen=True)
class TargetUnits:
    """A centre and a scale that a few wild values do not move."""

    centre: float
    scale: float

    @classmethod
    def of(cls, y: Floats) -> TargetUnits:
        centre = float(np.quantile(y, 0.5, method="lower"))
        distances = np.abs(y[y != centre] - centre)
        return cls(centre, float(np.median(distances)) if distances.size else 1.0)

    def remove(self, y: Floats) -> Floats:
        """Rounded so finely that only sums notice: they are exact, so equal splits tie exactly."""
        return np.round((y - self.centre) / (self.scale * _GRID)) * _GRID

    def restore(self, values: Floats) -> Floats:
        return self.centre + self.scale * values
