"""A count or an amount for each row, whose spread grows with its expected size."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.lazy import pd
from foldwise.metrics.base import Metric
from foldwise.metrics.deviance import Deviance
from foldwise.metrics.percentages import MeanAbsolutePercentageError
from foldwise.targets.number import Number


@dataclass(frozen=True)
class Amount(Number):
    """A number under a family. A model estimates its mean per unit of any exposure."""

    name = "amount"
    description = "a count or an amount under a family or an exposure"
    main_metric = "deviance"
    borrows_metrics_of: ClassVar[tuple[str, ...]] = ("number",)

    family: str
    power: float
    """The power of the mean that the scored deviance takes the variance to grow with."""
    exposure: str | None = None
    """The column that multiplies the mean."""

    @property
    def further_columns(self) -> tuple[str, ...]:
        return () if self.exposure is None else (self.exposure,)

    @property
    def likelihood_measure(self) -> str:
        if self.family in ("poisson", "negative_binomial"):
            return "probability"
        return "density, with a probability of 0" if self.family == "tweedie" else "density"

    def exposures(self, frame: pd.DataFrame) -> Floats | None:
        return None if self.exposure is None else frame[self.exposure].to_numpy(float)

    def leave_one_out_baseline(self, actual: Floats, weights: Floats | None) -> Arrays | None:
        return None  # No model of a family has a closed form.

    def configured(self, metric: Metric) -> Metric:
        if isinstance(metric, MeanAbsolutePercentageError):
            return replace(metric, expects_zeros=self.power > 0)
        return replace(metric, power=self.power) if isinstance(metric, Deviance) else metric
