"""Quantile regression: a number for each row, of which a quantile is predicted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric
from foldwise.metrics.pinball import Pinball
from foldwise.targets.number import Number


@dataclass(frozen=True)
class QuantileOfNumber(Number):
    name = "quantile"
    description = "a number whose quantile is predicted"
    main_metric = "pinball"
    has_intervals = False  # A quantile is itself a bound.
    predicts_mean = False
    borrows_metrics_of: ClassVar[tuple[str, ...]] = ("number",)

    quantile: float

    @property
    def baseline_description(self) -> str:
        return "always guessing the same value"

    def configured(self, metric: Metric) -> Metric:
        return replace(metric, quantile=self.quantile) if isinstance(metric, Pinball) else metric

    def baseline(
        self, train_actual: Floats, train_weights: Floats | None, row_count: int
    ) -> Arrays:
        best = np.quantile(
            train_actual, self.quantile, method="inverted_cdf", weights=train_weights
        )
        return {"predicted": np.full(row_count, best)}

    def leave_one_out_baseline(self, actual: Floats, weights: Floats | None) -> None:
        return None
