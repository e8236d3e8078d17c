"""Standard errors and intervals from each row's influence, allowing for dependent rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, special
from foldwise.metrics.base import Metric, Predictions

_MOST_SKEW = 0.6
"""The limit on skewness times the critical value. Hall's transformation is flat near 1, where one
outlier would triple the interval's reach. This limit keeps the reach under 1.5 times Student's."""


@dataclass(frozen=True)
class Sampling:
    """The dependence and weights of a set of test predictions, as standard errors need them."""

    units: Integers | None
    """The independent sampling unit of each prediction, numbered from 0: its row, group or block
    of time. None if every prediction is its own unit."""
    weights: Floats
    """The weight of each prediction. They sum to 1."""
    overlap: float
    """What the training sets add to a score's variance, as a share of what the test rows cause. It
    starts at Nadeau and Bengio's value: the distinct test rows over a training set's size."""

    @classmethod
    def of(
        cls,
        rows: Integers,
        clusters: Integers | None,
        train_size: float,
        weights: Floats | None = None,
    ) -> Sampling:
        """Describe a set of test predictions.

        Args:
            rows: The table row of each prediction. Repeated splits test a row more than once.
            clusters: The cluster of each prediction, if the rows are not independent.
            train_size: The number of rows in an average training set.
            weights: The weight of each prediction, on any scale.
        """
        labels = rows if clusters is None else clusters
        sizes = np.bincount(labels)
        return cls(
            (np.cumsum(sizes > 0) - 1)[labels] if sizes.max() > 1 else None,
            np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum(),
            np.count_nonzero(np.bincount(rows)) / train_size,
        )

    @cached_property
    def shares(self) -> Floats:
        """Each unit's share of the weight."""
        return self._by_unit(self.weights)

    @cached_property
    def df(self) -> float:
        """Degrees of freedom. Unequal units count as fewer, by Kish's effective sample size."""
        return max(float(1 / (self.shares @ self.shares)) - 1, 1)

    @cached_property
    def critical_value(self) -> float:
        """The critical value of Student's t for a two-sided 5% test."""
        return _critical_t(self.df)

    def with_instability(self, instability: float) -> Sampling:
        """A copy that uses a measured `instability` as its `overlap`, if that is smaller."""
        return replace(self, overlap=instability) if instability < self.overlap else self

    def totals(self, influence: Floats) -> Floats:
        """Each unit's contribution to the weighted mean of `influence`, centred to sum to 0."""
        centred = influence - influence @ self.weights
        centred *= self.weights
        return self._by_unit(centred)

    def std_error(self, influence: Floats) -> float:
        """The cluster-robust standard error of a mean, widened for the training sets.

        Nadeau and Bengio (2003) multiply the variance of one fold's score by 1/K + n_test/n_train.
        With that variance taken from the rows, s²/n_test, this is s²(1/n_tested + 1/n_train), which
        a holdout has too. Repeats fall in their row's unit, so they add no false certainty.
        """
        return self.uncertainty(influence)[0]

    def interval(
        self, metric: Metric, predictions: Predictions, score: float
    ) -> tuple[float, float, float]:
        """The standard error of the `score` of `predictions`, and the ends of its 95% interval."""
        with np.errstate(all="ignore"):
            influence = metric.influence(predictions)
        std_error, *offsets = (
            self.share_uncertainty(influence, score)
            if metric.is_share
            else self.uncertainty(influence)
        )
        lower, upper = np.clip(np.add(score, offsets), *metric.bounds).tolist()
        return std_error, lower, upper

    def uncertainty(self, influence: Floats) -> tuple[float, float, float]:
        """The standard error, and the ends of a 95% interval as offsets from the score.

        A sample of skewed losses usually lacks its share of large ones, and then has both a low
        mean and a low standard error. Hall's (1992) cubic transformation of the t statistic
        stretches the interval toward the long tail to allow for that.
        """
        std_error, t, skew = self._spread(influence)
        skew = min(max(skew, -_MOST_SKEW / t), _MOST_SKEW / t)
        below, above = (-std_error * _hall_inverse(x, skew) for x in (t, -t))
        return std_error, below, above

    def share_uncertainty(self, influence: Floats, share: float) -> tuple[float, float, float]:
        """Like `uncertainty`, for a score that is a `share` between 0 and 1, such as AUC.

        This is Wilson's interval, for the number of trials that would give the same standard error.
        """
        std_error, t, _ = self._spread(influence)
        variance = share * (1 - share)
        # A perfect score has no spread to measure, so each unit counts as one trial.
        trials = variance / std_error**2 if min(variance, std_error) > 1e-12 else self.df + 1
        if std_error <= 1e-12 < variance:  # The score is fixed, as a baseline's AUC is.
            return std_error, 0, 0
        z = t * t / trials
        shift, reach = z * (0.5 - share), math.sqrt(z * max(variance, 0) + z * z / 4)
        return std_error, (shift - reach) / (1 + z), (shift + reach) / (1 + z)

    def _spread(self, influence: Floats) -> tuple[float, float, float]:
        """The standard error of the mean, the critical value of t, and the mean's skewness."""
        with np.errstate(all="ignore"):
            totals = self.totals(influence)
            count, length = len(totals), math.sqrt(totals @ totals)
            if count < 2 or not math.isfinite(length):
                return math.nan, math.nan, math.nan
            totals /= length or 1
        squares = totals * totals
        # Satterthwaite's rule: a variance that rests on a few units has few degrees of freedom.
        df = min(self.df, 2 / max(float(squares @ squares) - 1 / count, 1e-12))
        std_error = length * math.sqrt(count / (count - 1) * (1 + self.overlap))
        return std_error, _critical_t(df), float(squares @ totals)

    def _by_unit(self, values: Floats) -> Floats:
        return values if self.units is None else np.bincount(self.units, values).astype(float)


def _critical_t(df: float) -> float:
    # The series is good to three digits, and spares a small run the import of SciPy.
    if df >= 2:
        return 1.95996 + (2.3723 + (2.8225 + (2.5558 + (1.5895 + 0.98 / df) / df) / df) / df) / df
    return float(special.stdtrit(df, 0.975))


def _hall_inverse(x: float, skew: float) -> float:
    """The t at which t + skew·t²/3 + skew²·t³/27 + skew/6 is `x`. `skew` is that of the mean."""
    return x if abs(skew) < 1e-6 else 3 / skew * (math.cbrt(1 + skew * (x - skew / 6)) - 1)
