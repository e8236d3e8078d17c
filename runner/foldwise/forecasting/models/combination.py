"""The default forecast: a weighted mean of unlike methods."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal

from foldwise.config.building import FrozenMap
from foldwise.config.settings import Between
from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.results import Output, State, aggregate_line
from foldwise.forecasting.backtest import rolling_origins
from foldwise.forecasting.models.base import Fit, Fitter, Forecaster, SeriesModel, restored
from foldwise.forecasting.models.exponential_smoothing import ExponentialSmoothing
from foldwise.forecasting.models.regression import TooShortError
from foldwise.forecasting.models.seasonal_naive import SeasonalNaive
from foldwise.forecasting.panel import Panel
from foldwise.tabular.models.gradient_boosting import GradientBoosting
from foldwise.tabular.models.ridge import Ridge
from foldwise.task import Evaluation, Model

_MEMBERS = SeasonalNaive(), ExponentialSmoothing(), Ridge(alpha=500)
_BOOSTING = GradientBoosting(max_iter=30, learning_rate=0.2, max_leaf_nodes=12, min_samples_leaf=50)
_VALUES_FOR_BOOSTING = 10_000
"""On smaller tuning sets boosting added nothing to the others, and took most of the time."""
_OWN_SHARE = 1 / 3
"""How much a series' own inner errors count toward its weights, beside those of all series."""


class Combination(SeriesModel):
    """Forecast by a mean of seasonal naive, exponential smoothing, ridge and boosting, weighted by
    their errors on inner backtests."""

    name = "combination"
    meaning = "several unlike forecasts, averaged by how well each did on earlier periods"
    default_space = FrozenMap({"sharpness": "interval(0, 20)"})

    origins: Annotated[int, Between(0)] = 2
    """How many inner backtests weigh the members. With 0 they count equally."""
    sharpness: Annotated[float, Between(0, 100)] = 9
    """A member's weight is its inner MASE to the power of minus this."""
    boosting: bool | Literal["auto"] = "auto"
    """Whether boosting is a member. Under `auto` it is, once the series have 10,000 values."""

    def fit(self, panel: Panel, fitter: Fitter) -> Fit:
        present = np.flatnonzero(panel.is_seen.any(axis=0))
        origins = rolling_origins(present, panel.horizon, self.origins, keeps_half=True)
        is_large = panel.is_seen.sum() >= _VALUES_FOR_BOOSTING
        boosts = is_large if self.boosting == "auto" else self.boosting
        fits, errors = {}, []
        for model in (*_MEMBERS, _BOOSTING) if boosts else _MEMBERS:
            with suppress(TooShortError):
                own = _inner_errors(model, panel, origins, fitter)
                fits[model.name] = fitter(model, panel)
                errors.append(own)
        totals, counts = np.swapaxes(errors, 0, 1)
        with np.errstate(invalid="ignore"):
            overall, by_series = totals.sum(axis=1) / counts.sum(axis=1), totals / counts
        # The last column is for a series that has not been seen.
        by_series = np.column_stack([np.where(counts > 0, by_series, overall[:, None]), overall])
        losses = overall[:, None] ** (1 - _OWN_SHARE) * by_series**_OWN_SHARE
        losses = np.nan_to_num(losses) + 1e-9
        weights = (losses.min(axis=0) / losses) ** self.sharpness
        members = {name: fit.forecaster for name, fit in fits.items()}
        combined = Combined(members, panel.names, weights / weights.sum(axis=0), overall)
        return Fit(combined, combined.mean([fit.forecast for fit in fits.values()], panel))


def _inner_errors(model: Model, panel: Panel, origins: list[int], fitter: Fitter) -> Floats:
    """For each series, the sum of the scaled errors from these origins, and how many there are."""
    found = np.zeros((2, len(panel.values)))
    for origin in origins:
        earlier = panel.until(origin + 1)
        actual = panel.values[:, earlier.length : earlier.length + panel.horizon]
        scaled = np.abs(actual - fitter(model, earlier).forecast) / earlier.scale[:, None]
        is_tested = earlier.has_begun[:, None] & ~np.isnan(actual)
        found += scaled.sum(axis=1, where=is_tested), is_tested.sum(axis=1)
    return found


@dataclass(frozen=True)
class Combined(Forecaster):
    name = "combined"

    members: dict[str, Forecaster]
    series: list[str]
    weights: Floats
    """A row per member, with a column for each of `series` and then one for any other."""
    errors: Floats
    """Each member's MASE on the inner backtests."""

    def forecast(self, panel: Panel) -> Floats:
        forecasts = [np.maximum(one.forecast(panel), panel.floor) for one in self.members.values()]
        return self.mean(forecasts, panel)

    def mean(self, forecasts: list[Floats], panel: Panel) -> Floats:
        """The weighted mean of the members' `forecasts` from `panel`."""
        weights = self.weights[:, panel.positions_in(self.series), None]
        return np.asarray((weights * forecasts).sum(axis=0))

    @property
    def nbytes(self) -> int:
        return sum(member.nbytes for member in self.members.values())

    def describe(self, evaluation: Evaluation, context: Context) -> Output:
        weights = self.weights[:, :-1].mean(axis=1)
        table = {"member": list(self.members), "weight": weights, "inner_mase": self.errors}
        shares = zip(self.members, weights, strict=True)
        line = ", ".join(f"{name} {weight:.0%}" for name, weight in shares)
        return Output({"combination": table}, summary={"Combination": aggregate_line(line)})

    def state(self) -> State:
        members = {name: member.state() for name, member in self.members.items()}
        return super().state() | {"members": members}

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> Combined:
        members = {name: restored(state, trust) for name, state in fields["members"].items()}
        return cls(members, fields["series"], fields["weights"], fields["errors"])
