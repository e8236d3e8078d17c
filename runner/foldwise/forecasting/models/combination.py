"""The default forecast: a weighted mean of unlike methods."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from foldwise.config.building import FrozenMap
from foldwise.config.settings import Between, NonNegative
from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.results import Output, State, aggregate_line
from foldwise.forecasting.backtest import rolling_origins
from foldwise.forecasting.models.base import Fitter, Forecaster, SeriesModel, restored
from foldwise.forecasting.models.exponential_smoothing import ExponentialSmoothing
from foldwise.forecasting.models.regression import TooShortError
from foldwise.forecasting.models.seasonal_naive import SeasonalNaive
from foldwise.forecasting.panel import Panel
from foldwise.tabular.models.gradient_boosting import GradientBoosting
from foldwise.tabular.models.ridge import Ridge
from foldwise.task import Evaluation, Model

MEMBERS = (
    SeasonalNaive(),
    ExponentialSmoothing(),
    Ridge(alpha=100),
    GradientBoosting(max_iter=60, learning_rate=0.1, max_leaf_nodes=15, min_samples_leaf=50),
)


class Combination(SeriesModel):
    """Forecast by a mean of seasonal naive, exponential smoothing, ridge and boosting, weighted by
    their errors on inner backtests."""

    name = "combination"
    meaning = "several unlike forecasts, averaged by how well each did on earlier periods"
    default_space = FrozenMap({"sharpness": "interval(0, 16)"})

    origins: Annotated[int, Between(0)] = 2
    """How many inner backtests weigh the members. With 0 they count equally."""
    sharpness: NonNegative = 6
    """A member's weight is its inner MASE to the power of minus this."""

    def fit(self, panel: Panel, fitter: Fitter) -> Forecaster:
        present = np.flatnonzero(panel.is_seen.any(axis=0))
        origins = rolling_origins(present, panel.horizon, self.origins, keeps_half=True)
        members, errors = {}, []
        for model in MEMBERS:
            try:
                own = _inner_mase(model, panel, origins, fitter)
                members[model.name] = fitter(model, panel).forecaster
            except TooShortError:
                continue
            errors.append(own)
        relative = (np.array(errors) + 1e-9) / (min(errors) + 1e-9)
        weights = np.nan_to_num(relative**-self.sharpness, nan=1)
        return Combined(members, (weights / weights.sum()).tolist(), errors)


def _inner_mase(model: Model, panel: Panel, origins: list[int], fitter: Fitter) -> float:
    """The MASE of `model` from these origins, or NaN if nothing could be tested."""
    errors = [np.empty(0)]
    for origin in origins:
        earlier = panel.until(origin + 1)
        actual = panel.values[:, earlier.length : earlier.length + panel.horizon]
        scaled = np.abs(actual - fitter(model, earlier).forecast) / earlier.scale[:, None]
        errors.append(scaled[earlier.has_begun[:, None] & ~np.isnan(actual)])
    pooled = np.concatenate(errors)
    return float(pooled.mean()) if pooled.size else np.nan


@dataclass(frozen=True)
class Combined(Forecaster):
    name = "combined"

    members: dict[str, Forecaster]
    weights: list[float]
    errors: list[float]
    """Each member's MASE on the inner backtests."""

    def forecast(self, panel: Panel) -> Floats:
        forecasts = [np.maximum(one.forecast(panel), panel.floor) for one in self.members.values()]
        return np.asarray(np.average(forecasts, axis=0, weights=self.weights))

    def describe(self, evaluation: Evaluation, context: Context) -> Output:
        table = {"member": list(self.members), "weight": self.weights, "inner_mase": self.errors}
        shares = zip(self.members, self.weights, strict=True)
        line = ", ".join(f"{name} {weight:.0%}" for name, weight in shares)
        return Output({"combination": table}, summary={"Combination": aggregate_line(line)})

    def state(self) -> State:
        members = {name: member.state() for name, member in self.members.items()}
        return super().state() | {"members": members}

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> Combined:
        members = {name: restored(state, trust) for name, state in fields["members"].items()}
        return cls(members, fields["weights"], fields["errors"])
