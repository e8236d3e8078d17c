"""The prediction intervals that are stored with a model."""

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
    """The standard deviation at each mean, up to a constant, if the variance is `mean ** power`."""
    return np.asarray(np.abs(means) ** (power / 2))


@dataclass(frozen=True)
class Intervals:
    """Both kinds of interval. A margin is a half-width, on the scale that the model was fitted
    on."""

    kind: str
    """The one in use: `exact` or `conformal`."""
    exact: ExactInterval | None
    conformal: ConformalInterval | None
    floor: float | None = None
    """The lowest allowed bound, in the target's units."""
    power: float = 0
    """The family's variance power. If it is not 0, `conformal` is calibrated on Pearson
    residuals."""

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
        """A copy that uses `kind`, which is `exact` or `conformal`. Raises InputError if absent."""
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
        """The half-width of each row's interval at `level`.

        The exact kind reads `X`, and the conformal kind reads `estimates` and `inputs`.
        `extra_variance` is what each row's unseen levels add.
        """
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
        """Raise any of `bounds` that lies below `floor` to it."""
        return bounds if self.floor is None else np.maximum(bounds, self.floor)

    @property
    def _conformal(self) -> ConformalInterval:
        return self.conformal or ConformalInterval(np.empty(0))
