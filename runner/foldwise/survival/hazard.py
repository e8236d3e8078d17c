"""From risk scores to predictions, through a baseline hazard. Boosting fits these scores too."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.parts import Floats, Integers, Objective, Readout, State, np
from foldwise.survival.likelihood import WIDEST_SCORES, PartialLikelihood, RiskSets

_SLICES = 100
"""The mean duration is the area under a row's survival curve, summed over this many slices."""
_ROWS_AT_ONCE = 2048
"""Rows are predicted in batches of this size, whose curves stay in the processor's cache."""


def curve_times(limit: float, horizons: tuple[float, ...]) -> Floats:
    """The times at which a survival curve is needed: the middle of each slice, then `horizons`."""
    return np.append((np.arange(_SLICES) + 0.5) * limit / _SLICES, horizons)


def curve_estimates(survival: Floats, scores: Floats, limit: float) -> Floats:
    """The columns of `Duration`, from each row's `survival` at the `curve_times`."""
    means = survival[:, :_SLICES].mean(axis=1) * limit
    return np.column_stack([means, scores, 1 - survival[:, _SLICES:]])


@dataclass(frozen=True)
class BaselineHazard(Readout):
    """The cumulative hazard at a score of zero, as a step function in each stratum."""

    name = "baseline_hazard"

    strata: Integers
    times: Floats
    cumulative: Floats
    """A value for each step, in the order of the strata and then of the times."""
    limit: float
    horizons: tuple[float, ...]

    @classmethod
    def of(
        cls, likelihood: PartialLikelihood, limit: float, horizons: tuple[float, ...]
    ) -> BaselineHazard:
        """Breslow's estimate, with Efron's correction for ties."""
        sets = likelihood.sets
        cumulative = sets.accumulated(likelihood.hazards) * np.exp(-likelihood.shift)
        return cls(sets.strata, sets.times, cumulative, limit, horizons)

    @property
    def scale(self) -> str:
        return "risk score"

    def state(self) -> State:
        return {key: value for key, value in super().state().items() if key != "_table"}

    def for_target(self, target: object) -> BaselineHazard:
        return replace(self, horizons=vars(target)["horizons"])

    def estimates(self, scores: Floats, strata: Integers | None = None) -> Floats:
        risks = np.exp(np.minimum(scores, WIDEST_SCORES))
        found = np.empty((len(scores), 2 + len(self.horizons)))
        for start in range(0, len(scores), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            own = 0 if strata is None else np.minimum(strata[rows], len(self._table) - 1)
            survival = np.exp(-risks[rows, None] * self._table[own])
            found[rows] = curve_estimates(survival, scores[rows], self.limit)
        return found

    def scores(self, estimates: Floats) -> Floats:
        return estimates[:, 1]

    @cached_property
    def _table(self) -> Floats:
        """Strata by `curve_times`. The last row, all zeros, serves later strata without events."""
        strata = np.arange(self.strata.max(initial=0) + 2)[:, None]
        # Complex numbers sort by their real part first, and so by stratum and then by time.
        wanted = strata + 1j * curve_times(self.limit, self.horizons)
        at = np.searchsorted(self.strata + 1j * self.times, wanted, "right") - 1
        return np.where(
            np.append(self.strata, -1)[at] == strata, np.append(self.cumulative, 0)[at], 0
        )


@dataclass(frozen=True)
class CoxObjective(Objective):
    """Minus the partial likelihood, as a function of the scores themselves."""

    sets: RiskSets
    limit: float
    horizons: tuple[float, ...]

    def loss(self, scores: Floats) -> float:
        return -PartialLikelihood(self.sets, scores).value

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        likelihood = PartialLikelihood(self.sets, scores)
        return -likelihood.gradient, self.sets.weights * likelihood.expected

    def readout(self, scores: Floats) -> BaselineHazard:
        return BaselineHazard.of(PartialLikelihood(self.sets, scores), self.limit, self.horizons)
