"""Which columns and predictions have moved since training, and how far."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, pd
from foldwise.core.wording import shown
from foldwise.execution.monitoring.bins import GAPS, OTHER_LEVELS, Bins, NumberBins, bin_count
from foldwise.execution.monitoring.dependence import cluster_size, effective_rows
from foldwise.execution.monitoring.distance import distance, is_beyond_chance
from foldwise.execution.monitoring.reference import (
    Distribution,
    Reference,
    column_values,
    predicted_values,
)
from foldwise.report.wording import percent, shortened
from foldwise.tabular.features.columns import Input
from foldwise.targets.base import Target

TOLERANCE = 0.1
"""The least distance that counts as drift. A normal column moves this far when its mean shifts by
a quarter of a standard deviation."""
ALPHA = 0.01
"""The share of unchanged batches in which anything may seem to drift. The checks of the outcomes
take another 0.012. The rest of 5% is left for what the tests only approximate, such as clusters."""
FEWEST_ROWS = 10
"""Fewer rows are single cases, which a prediction's note describes better."""
_FEWEST_FOR_MEAN = 30
"""The test of a mean relies on the normal approximation."""
_CLEAR_PART = 0.8
"""A change is described in the simplest way that accounts for this much of its distance."""


class Drift(NamedTuple):
    """How one column, or the prediction, compares with training."""

    column: str
    distance: float
    drifted: bool
    verdict: str
    change: str
    """The largest change, in words."""
    bins: Bins
    training: Floats
    new: Floats
    """The share of rows in each bin."""
    is_prediction: bool = False

    @property
    def label(self) -> str:
        """Its name in the tables, where a column of the input never passes for the prediction."""
        is_namesake = self.column == "predicted" and not self.is_prediction
        return f"{self.column}_input" if is_namesake else self.column


class NewSample(NamedTuple):
    """How many rows each new row stands for, and how many share a group or a block of time."""

    counts: Floats
    cluster_sizes: list[float]

    def effective_rows(self, trained: Distribution) -> float:
        return effective_rows(float(self.counts.sum()), self.cluster_sizes, trained.correlations)


def compare(
    reference: Reference,
    target: Target,
    inputs: pd.DataFrame,
    predictions: pd.DataFrame,
    tolerance: float = TOLERANCE,
) -> list[Drift]:
    """Compare the `predictions`, and then each column of `inputs`, with those of training."""
    if not len(inputs):
        return []
    roles, counts = reference.roles, np.ones(len(inputs))
    if roles.frequency in inputs and (inputs[roles.frequency] > 0).any():
        counts = inputs[roles.frequency].fillna(1).clip(lower=0).to_numpy(float)
    # The clusters are taken to be as large as in training, unless the rows name their groups.
    sizes = [min(size, float(counts.sum())) for size in reference.cluster_sizes]
    if (groups := roles.groups(inputs)) is not None:
        sizes[0] = cluster_size(pd.factorize(groups)[0]) * counts.mean()
    names = [name for name in reference.columns if name in inputs]
    sample, alpha = NewSample(counts, sizes), ALPHA / (len(names) + 2)
    lines = []
    if (trained := reference.predicted) is not None:
        values = predicted_values(target, {n: c.to_numpy(float) for n, c in predictions.items()})
        line = drift_of("predicted", trained, values, sample, tolerance, alpha)
        if trained.moments:
            line = _with_mean(line, trained, np.asarray(values), sample, tolerance, alpha)
        lines.append(line._replace(is_prediction=True))
    for name in names:
        values = column_values(inputs, name, reference.kinds[name])
        lines.append(drift_of(name, reference.columns[name], values, sample, tolerance, alpha))
    return lines


def drift_of(
    name: str, trained: Distribution, values: Input, new: NewSample, tolerance: float, alpha: float
) -> Drift:
    """A column has drifted if its distance is at least `tolerance`, and is beyond chance."""
    bins, rows = trained.bins, float(new.counts.sum())
    shares = np.bincount(bins.of(values), new.counts, bin_count(bins)) / rows
    mixtures = np.linspace(trained.shares[0], trained.shares[-1], 11)
    distances = distance(shares - mixtures, bins.is_ordered)
    nearest, moved = mixtures[distances.argmin()], float(distances.min())
    sizes = trained.rows, new.effective_rows(trained)
    if moved < tolerance:
        verdict = "small"
    elif rows >= FEWEST_ROWS and is_beyond_chance(nearest, shares, sizes, bins.is_ordered, alpha):
        verdict = "drifted"
    else:
        verdict = "within chance"
    change = _change(bins, nearest, shares) if moved > 1e-9 else ""
    return Drift(name, moved, verdict == "drifted", verdict, change, bins, nearest, shares)


def _with_mean(
    line: Drift,
    trained: Distribution,
    values: Floats,
    new: NewSample,
    tolerance: float,
    alpha: float,
) -> Drift:
    """A few extreme rows can double the mean prediction, and hardly move any share of rows."""
    means, spreads = np.array(trained.moments).T
    mean = float(np.average(values, weights=new.counts))
    before = float(np.clip(mean, means.min(), means.max()))
    shift = abs(mean - before)
    rows = new.effective_rows(trained)
    # Whichever sample has met the larger values knows the spread better.
    error = max(spreads.max(), values.std()) * math.sqrt(1 / rows + 1 / trained.rows)
    normal = NormalDist()
    trivial = 2 * normal.inv_cdf((1 + tolerance) / 2) * spreads.max() + 1e-9 * abs(before)
    if shift <= trivial:
        return line
    line = line._replace(
        change=f"the mean is {shown(mean, 3)}, and was {shown(float(means[0]), 3)}"
    )
    is_clear = (
        min(rows, trained.rows) >= _FEWEST_FOR_MEAN and shift > -normal.inv_cdf(alpha / 2) * error
    )
    return line._replace(drifted=True, verdict="drifted") if is_clear else line


def merged_levels(bins: Bins, shares: Floats) -> dict[str, float]:
    """The shares by label, with all the buckets of other levels as one."""
    merged = dict.fromkeys(bins.labels, 0.0)
    for label, share in zip(bins.labels, shares.tolist(), strict=True):
        merged[label] += share
    return merged


def _change(bins: Bins, before: Floats, after: Floats) -> str:
    """Name the set of values whose share of the rows has changed most."""
    difference = after - before
    clear = _CLEAR_PART * float(distance(difference, bins.is_ordered))
    if abs(difference[-1]) >= clear:
        what, shares = GAPS, (before[-1], after[-1])
    elif isinstance(bins, NumberBins):
        what, at = _range(bins.edges, difference[:-1], clear)
        shares = before[at].sum(), after[at].sum()
    else:
        old, new = merged_levels(bins, before), merged_levels(bins, after)
        what = max(old, key=lambda label: (round(abs(new[label] - old[label]), 9), new[label]))
        if abs(new[what] - old[what]) < np.abs(difference).max() - 1e-9 and OTHER_LEVELS in old:
            return "the mix of the rarer levels is different"
        what, shares = shortened(what), (old[what], new[what])
    was, now = (percent(float(np.clip(round(share, 9), 0, 1))) for share in shares)
    return f"{what}: {now} of rows, and {was} in training"


def _range(edges: list[float], difference: Floats, clear: float) -> tuple[str, Integers]:
    """The range of values that has changed most, in words and as positions among the bins."""
    sums, at = difference.cumsum()[:-1], np.arange(len(difference))
    cut = int(np.abs(sums).argmax())
    if abs(sums[cut]) >= clear or sums.argmin() == sums.argmax():
        side, own = ("below", at[: cut + 1]) if sums[cut] > 0 else ("above", at[cut + 1 :])
        return f"{side} {shown(edges[cut])}", own
    low, high = sorted([int(sums.argmin()), int(sums.argmax())])
    return f"from {shown(edges[low])} to {shown(edges[high])}", at[low + 1 : high + 1]
