"""Model how the size of the residuals varies between rows, as a product of a few factors."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import np

_MOST_BANDS = 15
"""The most bins that a numeric variable is cut into."""
_MOST_FACTORS = 4
"""The most variables that the scale may depend on."""
_FALSE_ALARMS = 0.01
"""The chance of adding a factor when the residuals have constant variance."""
_LEAST_FACTOR = 0.05
"""The floor on a band's multiplier, so that no interval shrinks to nothing."""


class CodedText(Protocol):
    """A text column, as each row's position in `labels`."""

    @property
    def codes(self) -> Integers: ...
    @property
    def labels(self) -> list[str]: ...


Variable: TypeAlias = "Floats | CodedText"


class Bands(NamedTuple):
    """A variable on the test rows, cut into quantile bins, or into its levels if it is text."""

    codes: Integers
    """Each row's band. Missing numbers have the code after the last band."""
    centres: list[float] | list[str]
    """Each band's mean value, or its level."""
    variable: Variable

    @classmethod
    def of(cls, variable: Variable) -> Bands:
        if not isinstance(variable, np.ndarray):
            return cls(variable.codes, variable.labels, variable)
        is_known = ~np.isnan(variable)
        known = np.sort(variable[is_known])
        count = min(max(math.isqrt(len(known)) // 4 + 1, 3), _MOST_BANDS)
        # Each band starts at a value that occurs, and a value that is common has one to itself.
        starts = np.unique(known[np.arange(min(count, len(known))) * len(known) // count])
        if len(starts) < count and len(known) and known[-1] > starts[-1]:
            starts = np.append(starts, known[np.searchsorted(known, starts[-1], "right")])
        codes = np.where(is_known, np.searchsorted(starts, variable, "right") - 1, len(starts))
        centres = np.bincount(codes[is_known], variable[is_known]) / np.bincount(codes[is_known])
        return cls(codes, centres.tolist(), variable)


@dataclass(frozen=True)
class ErrorFactor:
    """How one variable multiplies the size of an error. Its fields are JSON values."""

    column: str | None
    """None for the prediction itself."""
    centres: list[float] | list[str]
    multipliers: list[float]

    def of(self, variable: Variable) -> Floats:
        """Return each row's multiplier, which is 1 for a missing value or an unseen level."""
        if not isinstance(variable, np.ndarray):
            known = dict(zip(self.centres, self.multipliers, strict=True))
            return np.array([known.get(label, 1.0) for label in variable.labels])[variable.codes]
        x, y = np.array(self.centres, float), self.multipliers
        found: Floats = np.interp(variable, x, y)
        # Extrapolate a rising trend without limit, but a falling one for only half a band.
        for end, inner in ((0, 1), (-1, -2)) if len(x) > 1 else ():
            beyond = np.maximum((variable - x[end]) / (x[end] - x[inner]), 0)
            if (ratio := y[end] / y[inner]) > 1:
                found += (y[end] - y[inner]) * beyond
            else:
                found *= ratio ** np.minimum(beyond, 0.5)
        return np.where(np.isnan(found), 1, found)


def learn_factors(
    sizes: Floats, candidates: Mapping[str | None, Bands], clusters: Integers | None, kept: Flags
) -> tuple[list[ErrorFactor], Floats]:
    """Select the variables that the size of the residuals depends on, by forward selection.

    Returns the factors, and each row's scale. A kept row's scale leaves out its own residual, as a
    new row's would.

    Args:
        sizes: The absolute residuals.
        candidates: The variables to test, by column name, with None for the prediction.
        clusters: A label per row for rows that are not independent, or None.
        kept: The rows to learn from.
    """
    factors: list[ErrorFactor] = []
    scale, units = np.ones(len(sizes)), None if clusters is None else clusters[kept]
    rows = slice(None) if kept.all() else np.flatnonzero(kept)
    codes = {name: bands.codes[rows] for name, bands in candidates.items()}
    counts = {name: np.bincount(own) for name, own in codes.items()}
    # The columns are corrected for multiple testing. The prediction, the likeliest cause, is not.
    needed = {name: _critical_z(1 if name is None else len(codes)) for name in codes}
    while codes and len(factors) < _MOST_FACTORS:
        # Square roots of absolute residuals are near normal, so one outlier cannot add a factor.
        roots = np.sqrt(sizes[rows] / scale[rows])
        if not roots.var() > 0:
            break
        views = _test_data(roots / roots.mean(), units)
        tests = {
            name: max(view.test(codes[name], counts[name]) for view in views) for name in codes
        }
        codes = {name: own for name, own in codes.items() if tests[name][0] > needed[name]}
        if codes:
            name = max(codes, key=tests.__getitem__)
            bands = candidates[name]
            multipliers, left_out = _multipliers(
                roots, codes[name], len(bands.centres), tests[name][1]
            )
            factors.append(ErrorFactor(name, bands.centres, multipliers))
            scale *= factors[-1].of(bands.variable)
            scale[kept] *= left_out
    return factors, scale


def scale_of(
    factors: Sequence[ErrorFactor], predicted: Floats, columns: Mapping[str, Variable]
) -> Floats:
    """Return each row's expected size of error, relative to the average."""
    scale = np.ones(len(predicted))
    for factor in factors:
        scale *= factor.of(predicted if factor.column is None else columns[factor.column])
    return scale


def design_effect(values: Floats, clusters: Integers | None) -> float:
    """Return Kish's design effect: how many clustered rows are worth one independent row."""
    if clusters is None or not values.var() > 0:
        return 1.0
    centred = values - values.mean()
    totals = np.bincount(clusters, centred)
    return max(float(totals @ totals / (centred @ centred)), 1)


class _TestData(NamedTuple):
    """Centred values, and the variance that a test should allow each of them."""

    values: Floats
    variance: float

    def test(self, codes: Integers, counts: Integers) -> tuple[float, float]:
        """Test whether the bands' means differ. Returns a z score, and the ratio of variances."""
        sums = np.bincount(codes, self.values)
        if (df := np.count_nonzero(counts) - 1) < 1 or not self.variance > 0:
            return 0.0, 1.0
        ratio = float(sums @ (sums / np.maximum(counts, 1))) / self.variance / df
        # Wilson and Hilferty's cube root makes a chi-squared statistic normal.
        return (math.cbrt(ratio) - 1 + 2 / (9 * df)) / math.sqrt(2 / (9 * df)), ratio


def _test_data(roots: Floats, clusters: Integers | None) -> list[_TestData]:
    """Return the values to test: overall, allowing for clusters, and also within the clusters."""
    views = [_TestData(roots - 1, float(roots.var()) * design_effect(roots, clusters))]
    if clusters is not None:
        counts = np.bincount(clusters)
        within = roots - (np.bincount(clusters, roots) / np.maximum(counts, 1))[clusters]
        df = max(len(roots) - int(np.count_nonzero(counts)), 1)
        views.append(_TestData(within, float(within @ within) / df))
    return views


def _multipliers(
    roots: Floats, codes: Integers, count: int, ratio: float
) -> tuple[list[float], Floats]:
    """Return each band's relative error, shrunk toward 1 by empirical Bayes.

    Also returns, for each row, the factor by which its band's multiplier changes without that row.
    """
    relative = roots / roots.mean()
    counts = np.bincount(codes, minlength=count)
    sums = np.bincount(codes, relative, count).astype(float)
    prior_sample_size = len(roots) / int(np.count_nonzero(counts[:count])) / (ratio - 1)

    def shrunk(sums: Floats, counts: Integers) -> Floats:
        means = sums / np.maximum(counts, 1)
        return np.asarray(
            np.maximum(means**2, _LEAST_FACTOR) ** (counts / (counts + prior_sample_size))
        )

    by_band = shrunk(sums, counts)
    left_out = shrunk(sums[codes] - relative, counts[codes] - 1) / by_band[codes]
    return by_band[:count].tolist(), np.where(codes < count, left_out, 1)


def _critical_z(tests: int) -> float:
    """Approximate the critical z score for so many tests, with Bonferroni's correction."""
    return math.sqrt(2 * math.log(tests / _FALSE_ALARMS)) - 0.7
