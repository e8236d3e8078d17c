"""The Kaplan-Meier estimate with its confidence limits, and the log-rank test."""

from __future__ import annotations

from functools import cached_property

from foldwise.parts import Floats, Integers, np, special

_Z = 1.959963984540054


class KaplanMeier:
    """The survival curve of some rows. At a tied time, events come before censoring."""

    def __init__(self, actual: Floats, weights: Floats | None = None) -> None:
        self.events = actual[:, 1]
        self.weights = np.ones(len(actual)) if weights is None else weights
        self.times, self.places = np.unique(actual[:, 0], return_inverse=True)
        """The distinct times, and the position of each row's time among them."""
        self.leaving = self.by_time(self.weights)
        self.ended = self.by_time(self.weights * self.events)
        self.at_risk = reverse_cumsum(self.leaving)

    def by_time(self, values: Floats) -> Floats:
        """Sum a value per row at each distinct time."""
        return np.bincount(self.places, values, len(self.times)).astype(float)

    @cached_property
    def hazards(self) -> Floats:
        return self.ended / self.at_risk

    def survival(self, times: Floats) -> Floats:
        """The chance of no event up to and including each of `times`."""
        return self._at(np.asarray(np.cumprod(1 - self.hazards)), times, 1)

    def cumulative_hazard(self, times: Floats) -> Floats:
        """The Nelson-Aalen estimate at each of `times`."""
        return self._at(np.cumsum(self.hazards), times, 0)

    def limits(self, times: Floats, units: Integers | None = None) -> tuple[Floats, Floats]:
        """The 95% limits of `survival`, on the log-log scale. They are NaN where it is 0 or 1.

        The variance is Greenwood's, or its generalisation to weights and to the clusters `units`.
        """
        left = self.at_risk - self.ended
        jumps = np.divide(1, left, out=np.zeros(len(left)), where=left > 0)
        greenwood = np.cumsum(self.hazards * jumps)
        variances = self._at(greenwood, times, 0)
        if units is not None or np.ptp(self.weights) > 0:
            own, last = (
                self.events * jumps[self.places],
                self.times.searchsorted(times, "right") - 1,
            )
            for at in np.flatnonzero(last >= 0):
                seen = np.minimum(self.places, last[at])
                parts = self.weights * (own * (seen == self.places) - greenwood[seen])
                variances[at] = np.square(
                    parts if units is None else np.bincount(units, parts)
                ).sum()
        else:
            variances *= self.weights[0]
        survival = self.survival(times)
        survival = np.where((survival > 0) & (survival < 1), survival, np.nan)
        reach = np.exp(np.minimum(_Z * np.sqrt(variances) / -np.log(survival), 700))
        return survival**reach, survival ** (1 / reach)

    def _at(self, steps: Floats, times: Floats, start: float) -> Floats:
        return np.append(float(start), steps)[self.times.searchsorted(times, "right")]


def reverse_cumsum(values: Floats) -> Floats:
    """For each row, the sum of it and all the later ones."""
    return values[::-1].cumsum(axis=0)[::-1]


def log_rank(actual: Floats, groups: Integers) -> float:
    """The p-value of the log-rank test that `groups`, numbered from 0, share one curve."""
    whole, members = KaplanMeier(actual), groups == np.arange(groups.max() + 1)[:, None]
    shares = np.array([reverse_cumsum(whole.by_time(own)) for own in members]) / whole.at_risk
    excess = members @ whole.events - shares @ whole.ended
    spread = whole.ended * (whole.at_risk - whole.ended) / np.maximum(whole.at_risk - 1, 1)
    covariance = np.diag(shares @ spread) - (shares * spread) @ shares.T
    solved, _, rank, _ = np.linalg.lstsq(covariance, excess, 1e-10)
    return float(special.chdtrc(rank, excess @ solved)) if rank else np.nan
