"""What every forecasting method provides."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar, NamedTuple

from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.registry import Storable, fields_of
from foldwise.core.results import Output, State
from foldwise.forecasting.panel import Panel
from foldwise.task import Evaluation, Model


class Forecaster(Storable):
    """A fitted method. It forecasts from the panel that it was fitted to, or from a longer one."""

    packages = ("foldwise.forecasting.models",)

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> Forecaster:
        """Rebuild a stored forecaster. `trust` says whether code that it names may be imported."""
        return cls(**fields)

    def forecast(self, panel: Panel) -> Floats:
        """Forecast from the panel's origin, as series by periods ahead."""
        raise NotImplementedError

    @property
    def nbytes(self) -> int:
        """About how much memory it holds, for the cache of fits."""
        return 0

    @property
    def chosen(self) -> tuple[str, ...]:
        """The features that a selection kept. Empty if there was none."""
        return ()

    def describe(self, evaluation: Evaluation, context: Context) -> Output:
        """Tables and summary lines. It is called only for the saved model."""
        return Output()


def restored(state: State, trust: bool) -> Forecaster:
    """The forecaster whose `state` this is."""
    return Forecaster.named(state["kind"]).from_fields(fields_of(state), trust)


class Fit(NamedTuple):
    """A model fitted to a panel, with its forecast from that panel's origin."""

    forecaster: Forecaster
    forecast: Floats

    @classmethod
    def of(cls, forecaster: Forecaster, panel: Panel) -> Fit:
        return cls(forecaster, forecaster.forecast(panel))

    @property
    def nbytes(self) -> int:
        return self.forecast.nbytes + self.forecaster.nbytes


Fitter = Callable[[Model, Panel], Fit]
"""Fits any model, a tabular one too. Folds share the fits that they have in common."""


class SeriesModel(Model):
    """A model that reads the series themselves, and not a table of their lags."""

    task = "forecast"
    target_kinds: ClassVar[tuple[str, ...]] = ("series",)

    def fit(self, panel: Panel, fitter: Fitter) -> Fit:
        """Fit to the history in `panel`. `fitter` fits any other model that this one builds on."""
        raise NotImplementedError
