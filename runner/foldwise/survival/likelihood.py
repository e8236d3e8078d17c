"""Cox's partial likelihood, with Efron's treatment of ties, weights and strata.

A step is a distinct time of an event within a stratum. The `d` events of a step leave its risk set
gradually: the k-th is compared with that set less `k / d` of each of them, under their mean weight.
"""

from __future__ import annotations

from functools import cached_property

from foldwise.parts import Floats, Integers, cluster_sums, np, pd
from foldwise.survival.kaplan_meier import reverse_cumsum

WIDEST_SCORES = 300
"""Scores further apart than this are drawn in to it, so that products of risks stay finite."""


class RiskSets:
    """Which rows are at risk at each step. It depends on the outcome alone."""

    def __init__(self, actual: Floats, weights: Floats, strata: Integers | None = None) -> None:
        self.weights, self.is_event = weights, actual[:, 1]
        times, ranks = np.unique(actual[:, 0], return_inverse=True)
        keys = ranks if strata is None else strata * len(times) + ranks
        events = np.flatnonzero(self.is_event)
        self.events = events[np.argsort(keys[events], kind="stable")]
        """The rows of the events, in the order of their steps."""
        steps, firsts, self.event_steps, sizes = np.unique(
            keys[self.events], return_index=True, return_inverse=True, return_counts=True
        )
        self.count, self.strata, self.times = (
            len(steps),
            steps // len(times),
            times[steps % len(times)],
        )
        self._is_stratified = bool(self.count) and self.strata[0] != self.strata[-1]
        last = steps.searchsorted(keys, "right") - 1
        is_ever_at_risk = np.append(self.strata, -1)[last] == keys // len(times)
        self.last = np.where(is_ever_at_risk, last, self.count)
        """Each row's last step at risk, or `count` if it was censored before the first."""
        self.fractions = (np.arange(len(events)) - firsts[self.event_steps]) / sizes[
            self.event_steps
        ]
        self.has_ties = self.count < len(events)
        self.mean_weights = (self.by_step(weights[self.events]) / sizes)[self.event_steps]

    def by_step(self, values: Floats) -> Floats:
        """Sum a value, or a row of them, per event within each step."""
        return _sums(values, self.event_steps)

    def over_risk_sets(self, values: Floats) -> Floats:
        """For each event, sum `values`, which has a line per row, over its risk set."""
        leaving = _sums(values, self.last)[: self.count]
        sums = self._running(leaving, backwards=True)
        if not self.has_ties:
            return sums
        # `take` gathers rows several times as fast as indexing does.
        gone = self.by_step(values.take(self.events, axis=0)).take(self.event_steps, axis=0)
        gone *= self.fractions.reshape(-1, *[1] * (values.ndim - 1))
        return np.asarray(np.subtract(sums.take(self.event_steps, axis=0), gone, out=gone))

    def while_at_risk(self, values: Floats) -> Floats:
        """For each row, sum `values`, which has a line per event, over those it was at risk of."""
        totals = self.accumulated(values)
        found = np.concatenate([totals, np.zeros((1, *totals.shape[1:]))]).take(self.last, axis=0)
        if self.has_ties:
            found[self.events] -= self.by_step((self.fractions * values.T).T)[self.event_steps]
        return found

    def accumulated(self, values: Floats) -> Floats:
        """For each step, sum `values`, which has a line per event, up to it in its stratum."""
        return self._running(self.by_step(values), backwards=False)

    def _running(self, values: Floats, backwards: bool) -> Floats:
        if not self._is_stratified:
            return reverse_cumsum(values) if backwards else values.cumsum(axis=0)
        # Subtracting the earlier strata from one running sum would lose a small stratum's digits.
        order = slice(None, None, -1 if backwards else 1)
        sums = pd.DataFrame(values[order]).groupby(self.strata[order], sort=False).cumsum()
        return np.asarray(sums.to_numpy().reshape(values.shape)[order])


def _sums(values: Floats, codes: Integers) -> Floats:
    if values.ndim == 1:
        return np.bincount(codes, values).astype(float)
    return np.asarray(cluster_sums(values, codes))


class PartialLikelihood:
    """The likelihood and its derivatives at one log relative hazard, or score, for each row."""

    def __init__(self, sets: RiskSets, scores: Floats) -> None:
        self.sets, self.shift = sets, float(scores.max())
        self._scores = np.maximum(scores - self.shift, -WIDEST_SCORES)
        self._risks = np.exp(self._scores)
        self._totals = sets.over_risk_sets(sets.weights * self._risks)
        self.hazards = sets.mean_weights / self._totals
        """What each event adds to the cumulative hazard of a row whose score is `shift`."""

    @cached_property
    def value(self) -> float:
        """The log-likelihood."""
        sets = self.sets
        own = sets.weights[sets.events] @ self._scores[sets.events]
        return float(own - sets.mean_weights @ np.log(self._totals))

    @cached_property
    def expected(self) -> Floats:
        """Each row's expected number of events."""
        return self._risks * self.sets.while_at_risk(self.hazards)

    @property
    def gradient(self) -> Floats:
        """The derivative of `value` in each score: the weighted martingale residuals."""
        return self.sets.weights * (self.sets.is_event - self.expected)

    def means(self, X: Floats) -> Floats:
        """For each event, the mean of the terms `X` over its risk set, weighted by risk."""
        weighted = X * (self.sets.weights * self._risks)[:, None]
        return self.sets.over_risk_sets(weighted) / self._totals[:, None]

    def information(self, X: Floats, means: Floats, factors: Floats | float = 1) -> Floats:
        """Minus the Hessian in the slopes of `X`, with each event's part times its factor."""
        sets = self.sets
        exposed = sets.weights * self._risks * sets.while_at_risk(self.hazards * factors)
        return np.asarray((X.T * exposed) @ X - (means.T * (sets.mean_weights * factors)) @ means)

    def squared_distances(self, X: Floats, means: Floats, factors: Floats | float) -> Floats:
        """Each row's squared distance from the `means`, times `factors`, summed over its events.

        The events are counted half as observed and half as expected, so that every row that was
        at risk has some. In whitened terms, these are the rows' shares of the information.
        """
        sets, hazards = self.sets, self.hazards * factors**2
        squares = np.einsum("ij,ij->i", X, X) * sets.while_at_risk(hazards)
        squares -= 2 * np.einsum("ij,ij->i", X, sets.while_at_risk(means * hazards[:, None]))
        squares += sets.while_at_risk(np.einsum("ij,ij->i", means, means) * hazards)
        squares *= self._risks
        squares[sets.events] += np.square(X[sets.events] - means).sum(axis=1) * factors**2
        return np.asarray(np.maximum(squares, 0) / 2)

    def score_residuals(self, X: Floats, means: Floats, factors: Floats | float = 1) -> Floats:
        """Each row's part in the gradient of the slopes, before its weight.

        `factors` multiply the terms at each event, as when a term's effect changes with time.
        """
        sets, hazards = self.sets, self.hazards * factors
        residuals = sets.while_at_risk(means * hazards[:, None])
        residuals -= X * sets.while_at_risk(hazards)[:, None]
        residuals *= self._risks[:, None]
        step_means = sets.by_step(means) / np.bincount(sets.event_steps)[:, None]
        residuals[sets.events] += ((X[sets.events] - step_means[sets.event_steps]).T * factors).T
        return residuals
