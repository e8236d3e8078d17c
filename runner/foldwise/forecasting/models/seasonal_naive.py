"""The baseline of a forecast."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.forecasting.models.base import Fit, Fitter, Forecaster, SeriesModel
from foldwise.forecasting.panel import Panel


class SeasonalNaive(SeriesModel):
    """Forecast by repeating each series' last season."""

    name = "seasonal_naive"
    meaning = "the last season, repeated"
    is_baseline = True

    def fit(self, panel: Panel, fitter: Fitter) -> Fit:
        return Fit.of(LastSeason(), panel)


@dataclass(frozen=True)
class LastSeason(Forecaster):
    name = "last_season"

    def forecast(self, panel: Panel) -> Floats:
        return panel.seasonal_naive()
