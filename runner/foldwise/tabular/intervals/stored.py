"""The intervals that a saved model can give, and the one that it gives by default."""

from __future__ import annotations

from dataclasses import dataclass, replace

from foldwise.core.arrays import Floats, Integers
from foldwise.core.conformal import ConformalInterval
from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.core.messages import Note
from foldwise.core.results import State
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.features.columns import Inputs
from foldwise.tabular.intervals.exact import ExactInterval

NO_EXACT_INTERVAL = (
    "This run has no exact interval, which needs model=ols with classic errors, no weights and "
    "more rows than terms. Leave --interval at auto."
)


def family_spreads(means: Floats, power: float) -> Floats:
    """The relative standard deviation at each mean, if the variance grows as this power of it."""
    return np.asarray(np.abs(means) ** (power / 2))


@dataclass(frozen=True)
class Intervals:
    """Margins are on the scale that the model was fitted on."""

    kind: str
    """The one in use: `exact` or `conformal`."""
    exact: ExactInterval | None
    conformal: ConformalInterval | None
    floor: float | None = None
    """The least that a bound may be, in the target's units."""
    power: float = 0
    """The family's variance grows as the mean to this power. `conformal` is of Pearson's errors."""

    @classmethod
    def restore(cls, state: State) -> Intervals:
        exact, conformal = state["exact"], state["conformal"]
        return replace(
            cls(**state),
            exact=exact and ExactInterval(**exact),
            conformal=conformal and ConformalInterval.restore(conformal),
        )

    def state(self) -> State:
        exact, conformal = self.exact, self.conformal
        return vars(self) | {
            "exact": exact and vars(exact),
            "conformal": conformal and conformal.state(),
        }

    def using(self, kind: str) -> Intervals:
        """With the user's choice of `exact` or `conformal`."""
        if kind == "exact" and self.exact is None:
            raise InputError(NO_EXACT_INTERVAL)
        if kind == "conformal" and self.conformal is None:
            raise InputError(
                "This run is from an earlier release, and stored only the exact interval. Run the "
                "experiment again."
            )
        return replace(self, kind=kind)

    def margins(
        self, X: Matrix, estimates: Floats, inputs: Inputs, extra_variance: Floats, level: float
    ) -> Floats:
        """`extra_variance` is what a row's new levels add."""
        from statistics import NormalDist

        if self.kind == "exact" and self.exact:
            margins = self.exact.margins(X, level)
        else:
            margins = self._conformal.margins(estimates, level, inputs)
            margins *= family_spreads(estimates, self.power)
        extra = NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(extra_variance)
        return np.hypot(margins, extra)

    def why_empty(self, rows: Integers, level: float) -> Note:
        """The note for rows whose margin is NaN."""
        in_use = self.exact if self.kind == "exact" and self.exact else self._conformal
        return in_use.why_empty(rows, level)

    def floored(self, bounds: Floats) -> Floats:
        """Bounds in the target's units, with none below the floor."""
        return bounds if self.floor is None else np.maximum(bounds, self.floor)

    @property
    def _conformal(self) -> ConformalInterval:
        return self.conformal or ConformalInterval(np.empty(0))
