"""Intervals from test errors, which suit any model of any task."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.error_scale import (
    Bands,
    ErrorFactor,
    Variable,
    design_effect,
    learn_factors,
    scale_of,
)
from foldwise.core.lazy import np
from foldwise.core.messages import Note
from foldwise.core.results import State

STORED_ERRORS = 10_000
_ERRORS_PER_BAND, _MOST_BANDS = 600, 10


@dataclass(frozen=True)
class ConformalInterval:
    """The prediction, give or take a quantile of the scaled test errors, times the row's scale."""

    errors: Floats
    """Absolute, and over their rows' scales: in equal runs, one for each of `centres`."""
    factors: Sequence[ErrorFactor] = ()
    centres: Sequence[float] = (0.0,)
    """The middle prediction of each band of predictions that has a quantile of its own."""
    design_effect: float = 1.0

    @classmethod
    def restore(cls, state: State) -> ConformalInterval:
        stored = cls(**state)
        return replace(stored, factors=[ErrorFactor(**one) for one in state["factors"]])

    def state(self) -> State:
        return vars(self) | {"factors": [vars(factor) for factor in self.factors]}

    def margins(
        self, predicted: Floats, level: float, columns: Mapping[str, Variable] | None = None
    ) -> Floats:
        """How far from each prediction its value may fall, or NaN if the errors are too few."""
        scale = scale_of(self.factors, predicted, columns or {})
        return self.quantiles(predicted, level) * scale

    def quantiles(self, predicted: Floats, level: float) -> Floats:
        """The margins of rows whose scale is 1."""
        bands = np.split(self.errors, len(self.centres))
        own = [self._quantile(errors, level) for errors in bands]
        if math.isnan(own[0]):
            return np.full(len(predicted), self._quantile(self.errors, level))
        return np.asarray(np.interp(predicted, self.centres, own))

    def why_empty(self, rows: Integers, level: float) -> Note:
        """The note for rows whose margin is NaN."""
        template = "no interval: {errors} test errors are too few for a level of {level:g}"
        if not len(self.errors):
            template = "no interval: the run has no test errors, so run it with a split"
        return Note("no_interval", rows, template, errors=len(self.errors), level=level)

    def _quantile(self, errors: Floats, level: float) -> float:
        """The conformal rank counts the new row. With clusters, that is a whole new cluster."""
        count = len(errors)
        if round((count + 1) * level, 9) > count:
            return math.nan
        rank = min(max(math.ceil(round((count + self.design_effect) * level, 9)), 1), count) - 1
        return float(np.partition(errors, rank)[rank])


@dataclass(frozen=True)
class HeldOutErrors:
    """Out-of-fold errors, with all that their size may depend on."""

    predicted: Floats
    errors: Floats
    candidates: Mapping[str | None, Bands] = field(default_factory=dict)
    """The columns, and under None the prediction."""
    clusters: Integers | None = None
    periods: int = 0
    """If the clusters are runs of time, how many test periods they make up."""

    def interval(self) -> ConformalInterval:
        """The interval that all these errors teach."""
        return self._learnt(np.ones(len(self.errors), bool))[0]

    def checked_margins(self, interval: ConformalInterval, level: float) -> Floats:
        """Each row's margin by such an interval as learnt from other rows, and NaN where none is.

        Each half of the rows or clusters is judged by the other. Over time, the later half is
        judged by the earlier.
        """
        used = {factor.column: self.candidates[factor.column] for factor in interval.factors}
        tested, margins = replace(self, candidates=used), np.full(len(self.errors), np.nan)
        units = np.arange(len(margins)) if self.clusters is None else self.clusters
        ranks = np.unique(units, return_inverse=True)[1]
        halves = [ranks < ranks.max() / 2] if self.periods else [ranks % 2 == 0, ranks % 2 == 1]
        for kept in halves:
            if kept.any():
                learnt, scale = tested._learnt(kept)
                margins[~kept] = learnt.quantiles(self.predicted[~kept], level) * scale[~kept]
        return margins

    def _learnt(self, kept: Flags) -> tuple[ConformalInterval, Floats]:
        """The interval from some of the rows, and the scale that it gives to each of them all."""
        if not kept.any():
            return ConformalInterval(np.empty(0)), np.ones(len(kept))
        sizes = np.abs(self.errors)
        factors, scale = learn_factors(sizes, self.candidates, self.clusters, kept)
        ratios, predicted = (sizes / scale)[kept], self.predicted[kept]
        clusters = None if self.clusters is None else self.clusters[kept]
        if clusters is not None and self.periods:
            ratios *= _growth_to_come(ratios, clusters, self.periods)
        effect = design_effect(np.sqrt(ratios), clusters)
        count = min(max(int(len(ratios) / effect / _ERRORS_PER_BAND), 1), _MOST_BANDS)
        if count == 1 or np.ptp(predicted) == 0:
            return ConformalInterval(np.sort(ratios), factors, design_effect=effect), scale
        # Scaling evens out the errors' size but not their shape, which many errors can show too.
        bands = np.argsort(predicted, kind="stable")[len(ratios) % count :].reshape(count, -1)
        centres = predicted[bands[:, bands.shape[1] // 2]].tolist()
        return ConformalInterval(np.sort(ratios[bands]).ravel(), factors, centres, effect), scale


def _growth_to_come(ratios: Floats, times: Integers, periods: int) -> Floats:
    """If errors grew over time, what brings each to its size halfway through the next period."""
    elapsed, roots = times - times.mean(), np.sqrt(ratios)
    slope = elapsed @ roots / (elapsed @ elapsed or 1)
    if not slope > 0:
        return np.ones(len(ratios))
    trend = np.maximum(roots.mean() + slope * elapsed, roots.mean() / 2)
    ahead = elapsed.max() + (np.ptp(times) + 1) / periods / 2
    return np.asarray(((roots.mean() + slope * ahead) / trend) ** 2)
