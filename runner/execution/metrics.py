"""The metrics, and how sure one can be of them."""

from __future__ import annotations

from typing import NamedTuple

from runner.core.arrays import Floats, Integers
from runner.core.lazy import np

METRICS = ("rmse", "mse", "mae", "r2", "explained_variance", "mape", "mpe")


def scores(actual: Floats, predicted: Floats, starts: Integers | None = None) -> Floats:
    """Every metric, along the last axis, for each run of rows that begins at one of `starts`.

    One that is undefined is NaN: R² for a constant target, percentages for a target with a zero.
    """
    starts = np.zeros(1, np.intp) if starts is None else starts
    sizes = np.diff(starts, append=len(actual))

    def mean(values: Floats) -> Floats:
        return np.add.reduceat(values, starts) / sizes

    def variance(values: Floats) -> Floats:
        centre = mean(values)
        centred = values - (centre if len(starts) == 1 else np.repeat(centre, sizes))
        return mean(np.square(centred, out=centred))

    with np.errstate(all="ignore"):
        error = actual - predicted
        varies = np.maximum.reduceat(actual, starts) > np.minimum.reduceat(actual, starts)
        spread = np.where(varies, variance(actual), np.nan)
        mse, relative = mean(error * error), error / actual
        percent = 100 * np.array([mean(np.abs(relative)), mean(relative)])
        percent[~np.isfinite(percent)] = np.nan
        fit = 1 - np.array([mse, variance(error)]) / spread
        fit[np.abs(fit) < 1e-13] = 0  # The mean explains 0, not -2e-16.
    return np.column_stack([np.sqrt(mse), mse, mean(np.abs(error)), *fit, *percent])


def influence(metric: str, actual: Floats, predicted: Floats) -> Floats:
    """Each row's part in a metric, which to first order is their mean plus a constant."""
    error = actual - predicted
    with np.errstate(all="ignore"):
        if metric in ("r2", "explained_variance"):
            loss = (error if metric == "r2" else error - error.mean()) ** 2
            spread = (actual - actual.mean()) ** 2
            return (loss.mean() / spread.mean() * spread - loss) / spread.mean()
        if metric in ("mape", "mpe"):
            return 100 * (np.abs(error / actual) if metric == "mape" else error / actual)
        if metric == "mae":
            return np.abs(error)
        loss = error * error
        return loss / (2 * np.sqrt(loss.mean()) or 1) if metric == "rmse" else loss


class Sampling(NamedTuple):
    """How a set of test predictions depend on one another."""

    units: Integers
    """Per prediction, its independent unit, numbered from 0: its row, group or run of times."""
    sizes: Integers
    """How many predictions each unit has."""
    overlap: float
    """Distinct test rows over the rows of one training set."""

    @classmethod
    def of(cls, rows: Integers, clusters: Integers | None, train_size: float) -> Sampling:
        labels = rows if clusters is None else clusters
        sizes = np.bincount(labels)
        units = (np.cumsum(sizes > 0) - 1)[labels]
        return cls(units, sizes[sizes > 0], np.count_nonzero(np.bincount(rows)) / train_size)

    def std_error(self, influence: Floats) -> float:
        """The cluster-robust standard error of a mean, widened for the training sets.

        Nadeau and Bengio (2003) multiply the variance of one fold's score by 1/K + n_test/n_train.
        With that variance taken from the rows, s²/n_test, this is s²(1/n_tested + 1/n_train), which
        a holdout has too. Repeats fall in their row's unit, so they add no false certainty.
        """
        count = len(self.sizes)
        if count < 2:
            return np.nan
        with np.errstate(all="ignore"):
            totals = influence - influence.mean()
            if count < len(totals):
                totals = np.bincount(self.units, totals)
            variance = totals @ totals * count / (count - 1) / len(influence) ** 2
        return float(np.sqrt(variance * (1 + self.overlap)))
