"""A fit's coefficients with their covariance, and Rubin's rules for those of several fits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.lazy import np
from foldwise.core.results import Table
from foldwise.tabular.inference.covariance import Covariance
from foldwise.tabular.linear.coefficients import t_tests


@dataclass(frozen=True)
class Estimates:
    """What is needed to test any smooth function of a fit's coefficients."""

    values: Floats
    """The intercept and slopes of each output in turn, with NaN for an aliased term. They end
    with the lines of the table of coefficients, which may leave out some at the start."""
    covariance: Callable[[], Covariance] | None
    """Computes their covariance. It is None if the fit supports no tests."""
    deviations: Floats | None = None
    """If `values` is a mean over imputations, how far each one's values lie from it."""

    def tests(self, values: Floats, gradients: Floats) -> Arrays:
        """Test the quantities `values` by the delta method, given a row of `gradients` for each.

        Returns the columns that a table of coefficients has for its tests.
        """
        if self.covariance is None:
            return t_tests(values, np.full(len(values), np.nan), np.inf)
        covariance = self.covariance()
        tests = covariance.tests(values, gradients @ covariance.root)
        if self.deviations is None:
            return tests
        return pooled_tests(values, tests, np.nan_to_num(self.deviations) @ gradients.T)


def between_variances(deviations: Floats) -> Floats:
    """What the gaps add to the variance of a mean over imputations, from their `deviations`."""
    count = len(deviations)
    return np.asarray((deviations**2).sum(axis=0) / (count - 1) * (1 + 1 / count))


def pooled_tests(means: Floats, complete: Table, deviations: Floats) -> Arrays:
    """Test `means` by Rubin's rules, with Satterthwaite's degrees of freedom.

    Args:
        means: The estimates, averaged over the imputations.
        complete: Their `std_error` and `df` in one completed table.
        deviations: Imputations by estimates: how far each lies from the mean.
    """
    between = between_variances(deviations)
    total = complete["std_error"] ** 2 + between
    missing, within_df = between / total, np.nan_to_num(complete["df"], nan=np.inf)
    with np.errstate(divide="ignore"):
        df = 1 / (missing**2 / (len(deviations) - 1) + (1 - missing) ** 2 / within_df)
    return t_tests(means, np.sqrt(total), np.minimum(df, within_df))
