"""Exponential smoothing of many series at once, through SciPy's linear filter."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.forecasting.history import History, Scaling
from foldwise.forecasting.models.base import Fitter, Forecaster, SeriesModel
from foldwise.forecasting.panel import Panel

_ALPHAS = (0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 1.0)
P = {"drift": 0.5, "trends": ((0.05, 0.95), (0.2, 0.9), (0.5, 0.85)), "temper": 1.0, "share": 0.5}


class ExponentialSmoothing(SeriesModel):
    """Forecast each series from its own smoothed level, trend and season."""

    name = "exponential_smoothing"
    meaning = "each series' own level, trend and season, with recent values counting most"

    def fit(self, panel: Panel, fitter: Fitter) -> Forecaster:
        return Smoother()


@dataclass(frozen=True)
class Smoother(Forecaster):
    """It stores nothing, since it weighs a fixed grid of parameters by their one-step errors."""

    name = "smoother"

    def forecast(self, panel: Panel) -> Floats:
        scaling = Scaling.of(panel)
        history = History(scaling.apply(panel.filled), panel.starts)
        seasonal = history.seasonal_pattern(panel.season, panel.horizon)
        is_counted = np.arange(panel.length) > panel.starts[:, None]
        adjusted = history.values - seasonal[:, : panel.length]
        first = adjusted[np.arange(len(adjusted)), panel.starts][:, None]
        adjusted = np.where(is_counted, adjusted, first)
        age = np.maximum(np.arange(panel.length + panel.horizon) - panel.starts[:, None], 0)
        past = age[:, : panel.length]
        n = past[:, -1:] + 1
        centred = np.where(np.arange(panel.length) >= panel.starts[:, None], past - (n - 1) / 2, 0)
        slope = (centred * adjusted).sum(axis=1, keepdims=True) / np.maximum(
            (centred**2).sum(axis=1, keepdims=True), 1
        )
        drift = P["drift"] * slope * age
        counts = is_counted.sum(axis=1)
        theta = _averaged(adjusted - drift[:, : panel.length], counts, ((0, 1),), panel.horizon)
        damped = _averaged(adjusted, counts, P["trends"], panel.horizon)
        level = P["share"] * (theta + drift[:, panel.length :]) + (1 - P["share"]) * damped
        return scaling.invert(level + seasonal[:, panel.length :])


def _averaged(values, counts, trends, horizon):
    forecasts, losses = [], []
    for alpha in _ALPHAS:
        for beta, phi in trends:
            forecast, errors = damped_trend(values, alpha, alpha * beta, phi, horizon)
            forecasts.append(forecast)
            losses.append(np.abs(errors).sum(axis=1))
    losses = np.array(losses) + 1e-12
    weights = (losses.min(axis=0) / losses) ** (counts * P["temper"])
    return np.einsum("ks,ksh->sh", weights / weights.sum(axis=0), np.array(forecasts))


def damped_trend(
    values: Floats, alpha: float, beta: float, phi: float, horizon: int
) -> tuple[Floats, Floats]:
    """The forecasts and one-step errors of ETS(A,Ad,N) for each row, from its first value.

    The model is an ARIMA(1,1,2), so its errors are a linear filter of the values.
    """
    from scipy.signal import lfilter

    moving_average = [1, alpha + phi * beta - 1 - phi, (1 - alpha) * phi]
    errors = lfilter([1, -1 - phi, phi], moving_average, values - values[:, :1])
    level = values[:, -1] - (1 - alpha) * errors[:, -1]
    trend = beta * (errors * phi ** np.arange(values.shape[1])[::-1]).sum(axis=1)
    return level[:, None] + trend[:, None] * np.cumsum(phi ** np.arange(1, horizon + 1)), errors
