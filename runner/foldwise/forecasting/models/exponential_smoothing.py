"""Exponential smoothing of many series at once, as a linear filter."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.forecasting.history import RECENCY, History, Scaling, recursive_filter
from foldwise.forecasting.models.base import Fit, Fitter, Forecaster, SeriesModel
from foldwise.forecasting.panel import Panel

_ALPHAS = (0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 1.0)
_TRENDS = ((0.03, 0.98), (0.15, 0.95), (0.6, 0.85))
"""From a steady trend to a fleeting one: beta as a share of alpha, and the damping."""


class ExponentialSmoothing(SeriesModel):
    """Forecast each series from its own smoothed level, trend and season."""

    name = "exponential_smoothing"
    meaning = "each series' own level, trend and season, with recent values counting most"

    def fit(self, panel: Panel, fitter: Fitter) -> Fit:
        return Fit.of(Smoother(), panel)


@dataclass(frozen=True)
class Smoother(Forecaster):
    """The mean of simple smoothing, with or without drift, and of a damped trend.

    Both run on the seasonally adjusted series. Nothing is stored, because each is averaged over a
    fixed grid of parameters, by how well they have forecast the series one step ahead.
    """

    name = "smoother"

    def forecast(self, panel: Panel) -> Floats:
        scaling, horizon = Scaling.of(panel, power=0), panel.horizon
        history, seasonal = History(scaling.apply(panel.filled), panel.starts), np.zeros(horizon)
        for season in panel.seasons:
            profile = history.final_profile(season, horizon)
            history = history.less(profile[:, :-horizon])
            seasonal = seasonal + profile[:, -horizon:]
        counts = panel.length - panel.starts
        damped = (
            damped_trend(history.values, alpha, alpha * share, phi, horizon)
            for alpha, (share, phi) in product(_ALPHAS, _TRENDS)
        )
        level = (_averaged(_with_drift(history, horizon), counts) + _averaged(damped, counts)) / 2
        return scaling.invert(level + seasonal)


def damped_trend(
    values: Floats, alpha: float, beta: float, phi: float, horizon: int
) -> tuple[Floats, Floats]:
    """The forecasts and one-step errors of ETS(A,Ad,N) for each row, from its first value.

    The model is an ARIMA(1,1,2), so its errors are a linear filter of the values.
    """
    changes = np.diff(values, axis=1, prepend=values[:, :1])
    changes[:, 1:] -= phi * changes[:, :-1]
    errors = recursive_filter(changes, [alpha + phi * beta - 1 - phi, (1 - alpha) * phi])
    level = values[:, -1] - (1 - alpha) * errors[:, -1]
    trend = beta * (errors @ phi ** np.arange(values.shape[1])[::-1])
    return level[:, None] + trend[:, None] * np.cumsum(phi ** np.arange(1, horizon + 1)), errors


def _with_drift(history: History, horizon: int) -> Iterator[tuple[Floats, Floats]]:
    """Simple smoothing at each alpha, of the series and of the series less its straight line."""
    ages = np.maximum(history.ages, 0)
    weights = (history.ages >= 0) * np.exp(RECENCY * ages / (ages[:, -1:] + 1))
    centred = ages - np.average(ages, axis=1, weights=weights, keepdims=True)
    products, squares = ((weights * centred * own).sum(axis=1) for own in (history.values, centred))
    for slope in np.zeros(1), products / np.maximum(squares, 1e-9):
        rest = history.values - slope[:, None] * ages
        line = slope[:, None] * (ages[:, -1:] + np.arange(1, horizon + 1))
        for alpha in _ALPHAS:
            forecast, errors = damped_trend(rest, alpha, 0, 0, horizon)
            yield forecast + line, errors


def _averaged(candidates: Iterator[tuple[Floats, Floats]], counts: np.ndarray) -> Floats:
    """Weigh forecasts by the square root of the Laplace likelihood of their `counts` errors."""
    scored = [(forecast, np.abs(errors).sum(axis=1) + 1e-9) for forecast, errors in candidates]
    forecasts, losses = (np.array(own) for own in zip(*scored, strict=True))
    weights = (losses.min(axis=0) / losses) ** (counts / 2)
    return np.asarray(np.einsum("ks,ksh->sh", weights / weights.sum(axis=0), forecasts))
