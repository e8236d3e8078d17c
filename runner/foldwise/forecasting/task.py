"""The forecast task: predict the coming periods of many series from their past."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, cast

from foldwise.config.limits import Limits
from foldwise.config.settings import Columns
from foldwise.core.arrays import Arrays, Floats, Rows
from foldwise.core.context import Context
from foldwise.core.estimates import PROGRAM_BYTES, check_memory
from foldwise.core.heap import release_free_memory
from foldwise.core.lazy import np
from foldwise.core.memo import Memo
from foldwise.core.results import Output, State
from foldwise.data.cleaned import Cleaned
from foldwise.forecasting.findings import checked
from foldwise.forecasting.intervals import Widths
from foldwise.forecasting.models.base import Fit, SeriesModel
from foldwise.forecasting.models.regression import LagRegression
from foldwise.forecasting.observations import Observations
from foldwise.forecasting.panel import Panel
from foldwise.forecasting.recipe import ForecastRecipe, observations
from foldwise.forecasting.saved import SavedForecast
from foldwise.forecasting.tables import backtest_errors, described
from foldwise.tabular.models.base import TabularModel
from foldwise.targets.base import Target
from foldwise.targets.series import Series
from foldwise.task import Evaluation, Model, Plan

_BYTES_PER_CELL, _BYTES_PER_COLUMN = 200, 40
"""What one fit holds for each series and period, and for each other column of it. Measured."""


class ForecastTask:
    """Implements `Task` for the series of one table."""

    scores_train: ClassVar[bool] = False
    extra_files: Sequence[State] = ()

    def __init__(self, data: Cleaned, target: Target, limits: Limits, reserved: Columns) -> None:
        self.target: Target = target
        self.weights, self.structure = data.weights, data.structure
        self.actual = target.read_actual(data.frame, str(data.dataset.target))
        self._series, self._data, self._limits = cast(Series, target), data, limits
        self._seen = observations(data, self._series.step)
        self._memo = Memo(128 << 20)

    def plan(self, recipe: ForecastRecipe, rows: Rows, fits: int, context: Context) -> Plan:
        columns = sum(map(len, recipe.other_columns(self._data)))
        series, periods = len(self._seen.keys), int(self._seen.periods.max()) + 1
        cells, cores = series * (periods + self._series.horizon), min(context.jobs, fits)
        needed = PROGRAM_BYTES + cores * cells * (_BYTES_PER_CELL + _BYTES_PER_COLUMN * columns)
        advice = (
            f"There are {series:,} series over {periods:,} periods. Keep only the recent rows, "
            "lower forecast.horizon, use a longer forecast.step"
        )
        facts = {
            "Series": f"{series:,}",
            "Step": self._seen.layout.calendar.step_name,
            "Season": f"{self._series.season:,}",
            "Estimated memory": check_memory(needed, self._limits.memory_bytes, advice),
            "Estimated time": "not measured for a forecast",
        }
        return Plan(facts, recipe, fits, cores, 0, advice)

    def parallel_inside(self, recipe: ForecastRecipe) -> bool:
        return recipe.selection.parallel_inside()

    def is_tiny(self, recipe: ForecastRecipe) -> bool:
        return False

    def fit(self, recipe: ForecastRecipe, rows: Rows, context: Context) -> ForecastPipeline:
        lagged, known = recipe.other_columns(self._data)
        panel = Panel.of(self._seen, rows, lagged, known, self._series.horizon, self._series.season)
        fit = self._fit(recipe, context, recipe.model, panel)
        release_free_memory()  # For 10,000 series, the fits had left 900 MB of it.
        settings = recipe.forecast
        saved = SavedForecast(
            fit.forecaster,
            None,
            self._seen,
            self._series,
            lagged,
            known,
            settings.duplicates,
            "zero" if settings.fills_zeros else "unknown",
            self._data.state.get("period_span"),
        )
        return ForecastPipeline(saved, panel, fit.forecast)

    def _fit(self, recipe: ForecastRecipe, context: Context, model: Model, panel: Panel) -> Fit:
        """Fit one model. Inner backtests use the origins of earlier folds, so fits are shared."""

        def make() -> Fit:
            if isinstance(model, SeriesModel):
                forecaster, forecast = model.fit(panel, partial(self._fit, recipe, context))
            else:
                others = self._data.frame.columns.drop(list(panel.labels))
                tabular = recipe.tabular(cast(TabularModel, model), others)
                inner = context.within(f"origin {panel.length}")
                forecaster, forecast = LagRegression.fit(
                    tabular, recipe.forecast.lags, panel, self._limits, inner
                )
            return Fit(forecaster, np.maximum(forecast, panel.floor))

        return self._memo.get((repr(replace(recipe, model=model)), context.seed, panel.key), make)

    def baseline(self, train: Rows, rows: Rows) -> Arrays:
        panel = Panel.of(self._seen, train, (), (), self._series.horizon, self._series.season)
        return _prediction(panel.seasonal_naive(), panel, self._seen, rows)

    def leave_one_out(self, recipe: ForecastRecipe, context: Context) -> None:
        return None

    @staticmethod
    def restore(state: State, target: Target, trust: bool) -> SavedForecast:
        return SavedForecast.restore(state, cast(Series, target), trust)


@dataclass(frozen=True)
class ForecastPipeline:
    """Implements `FittedPipeline`: the forecasts from one origin."""

    saved: SavedForecast
    """It has no intervals yet, since those come from the backtest."""
    panel: Panel
    forecast: Floats

    def predict(self, rows: Rows) -> Arrays:
        return _prediction(self.forecast, self.panel, self.saved.history, rows)

    def fold_diagnostics(self, test: Rows) -> Arrays:
        return {"chosen": np.array(self.saved.forecaster.chosen, dtype=str)}

    def describe(self, evaluation: Evaluation, context: Context) -> Output:
        own = described(self._calibrated(evaluation), self.panel, self.forecast, evaluation)
        return (
            own
            | checked(self.panel, evaluation)
            | self.saved.forecaster.describe(evaluation, context)
        )

    def state(self, evaluation: Evaluation) -> State:
        return self._calibrated(evaluation).state()

    def _calibrated(self, evaluation: Evaluation) -> SavedForecast:
        if not evaluation.folds:
            return self.saved
        errors = backtest_errors(self.saved, evaluation)
        return replace(self.saved, widths=Widths.of(errors, self.panel.names, self.panel.horizon))


def _prediction(forecast: Floats, panel: Panel, seen: Observations, rows: Rows) -> Arrays:
    """Look up `rows`, which must lie within the horizon, in a `forecast` from `panel`."""
    series, ahead = seen.series[rows], seen.periods[rows] - panel.length + 1
    if not ((ahead >= 1) & (ahead <= panel.horizon)).all():
        raise ValueError("Only the periods of the horizon can be forecast.")
    return {
        "predicted": forecast[series, ahead - 1],
        "scale": panel.scale[series],
        "horizon": ahead,
    }
