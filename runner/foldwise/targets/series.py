"""The coming values of series in time."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.lazy import np
from foldwise.metrics.base import Metric
from foldwise.metrics.percentages import MeanAbsolutePercentageError
from foldwise.metrics.scaled import MeanAbsoluteScaledError
from foldwise.targets.base import Target


@dataclass(frozen=True)
class Series(Target):
    """The target under `forecast.horizon`. A prediction carries the `scale` that MASE needs."""

    name = "series"
    description = "a series to forecast"
    main_metric = "mase"
    default_model = "combination"
    modelled_as = "number"
    borrows_metrics_of = ("number",)
    has_intervals = True
    names_groups = True

    horizon: int = 1
    season: int = 1
    step: str = "auto"
    """The value of `forecast.step`."""
    is_short: bool = False
    """Whether an origin of the backtest may have less than a season before it."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ("predicted", "scale")

    def prediction(self, estimates: Floats) -> Arrays:
        return {"predicted": estimates[:, 0], "scale": estimates[:, 1]}

    def estimates(self, prediction: Arrays) -> Floats:
        return np.column_stack([prediction[name] for name in self.columns])

    def baseline(
        self, train_actual: Floats, train_weights: Floats | None, row_count: int
    ) -> Arrays:
        """The mean, scaled by its own error. A run's baseline is the task's seasonal naive."""
        mean = train_actual.mean()
        return self.prediction(np.tile([mean, np.abs(train_actual - mean).mean()], (row_count, 1)))

    @property
    def metrics(self) -> list[Metric]:
        """R² and the like are left out: they would mostly reward telling the series apart."""
        kept = (self.main_metric, "mae", "rmse", "mse", "mape", "mpe")
        return [m for m in super().metrics if m.name in kept or not m.is_built_in]

    def configured(self, metric: Metric) -> Metric:
        if metric.name == "mase":
            return MeanAbsoluteScaledError(self.season)
        return MeanAbsolutePercentageError(expects_zeros=True) if metric.name == "mape" else metric

    def residuals(self, actual: Floats, prediction: Arrays) -> Floats:
        return np.asarray(actual - prediction["predicted"])

    @property
    def baseline_description(self) -> str:
        if self.season == 1:
            return "repeating the last value"
        if self.is_short:
            return f"repeating the last value, or the last {self.season:,} once there are that many"
        return f"repeating the last season of {self.season:,} periods"
