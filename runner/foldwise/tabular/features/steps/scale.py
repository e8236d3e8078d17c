"""Putting numeric columns on one scale."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.core.sql.values import Sql
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.transform import Transform


class ScaleNumbers(FeatureStep):
    name, position = "scale", 30

    scale: Literal["none", "standard", "minmax"] = "none"
    """Rescale the numeric columns, before any products are formed."""

    def fit(self, training: TrainingSet) -> Iterator[Rescale]:
        for name in () if self.scale == "none" else training.number_columns:
            values = training.numbers(name)
            centre, spread = values.min(), np.ptp(values)
            if self.scale == "standard":
                centre, spread = values.mean(), spread and values.std()
            yield Rescale(name, float(centre), float(spread or 1))

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport:
        return LeaveOneOutSupport(rescales=True)


@dataclass(frozen=True)
class Rescale(Transform):
    name = "rescale"

    centre: float
    spread: float

    def apply(self, values: Floats) -> Floats:
        return (values - self.centre) / self.spread

    def to_sql(self, values: Sql) -> Sql:
        return ((values - self.centre) / self.spread).named(f"{self.column} scaled")
