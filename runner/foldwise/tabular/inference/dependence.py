"""Which rows may be correlated, and the meat of the sandwich covariance that allows for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from foldwise.core.arrays import Floats, Integers
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd, sparse
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.tabular.design.matrices import Matrix, dense

Errors = Literal["auto", "classic", "hc1", "hc3", "cluster", "newey_west"]

_ENOUGH_CLUSTERS = 20
"""With fewer clusters or periods, the uncorrected formulas give errors that are too small."""
FEWEST_BLOCKS = 6
"""A short series still gets this many blocks, since fewer leave almost no degrees of freedom."""
_BLOCKS_PER_ROOT = 0.6
"""T periods make this many times √T blocks. More blocks give more power, but ignore more of the
correlation. This value keeps the size of a test where both term and noise are AR(1) with 0.7."""


@dataclass(frozen=True)
class Dependence:
    """The kind of standard errors, with the rows that they allow to be correlated."""

    errors: Errors
    label: str
    """The kind of standard errors, as a table's footer gives it."""
    clusters: tuple[Integers, ...] = ()
    """Each row's cluster in one or two columns, numbered from 0; or its period, in time order."""
    count: int = 0
    """The number of clusters or periods. With two cluster columns, the smaller number."""
    lags: int | None = None
    """If the clusters are periods, how many apart they may still be correlated."""
    unit: str = "row"
    """What a message calls the independent unit, such as `cluster of state`."""
    time: str | None = None
    """If the clusters are periods, their column."""
    by_time: Dependence | None = None
    """If the clusters are groups that are followed over time, the periods that they share."""

    @property
    def df(self) -> int | None:
        """The most degrees of freedom that a test can have, if the number of clusters sets it."""
        return max(self.count - 1, 0) if self.clusters else None

    @property
    def findings(self) -> list[Finding]:
        """A warning if there are too few clusters for an uncorrected formula to be trusted."""
        if self.errors == "auto" or not self.clusters or self.count >= _ENOUGH_CLUSTERS:
            return []
        counted = "{count:cluster}" if self.lags is None else "{count:period}"
        template = (
            f"With only {counted}, model.errors={self.errors} tends to give errors that are too "
            "small. The default corrects for that: use {fix}."
        )
        fix = Fix.setting("model.errors", "auto")
        return [AggregateFinding("few_clusters", template, count=self.count, fix=fix)]

    def meat(self, scores: Matrix, root: Floats) -> Floats:
        """The covariance of the sum of the rows of `scores @ root`, with no small-sample factor."""
        if not self.clusters:
            return outer_products(scores, root)
        sums = [cluster_sums(scores, codes) for codes in self.clusters]
        meat = np.sum([outer_products(own, root, self.lags or 0) for own in sums], axis=0)
        if len(self.clusters) == 2:
            # Cameron, Gelbach and Miller (2011): rows that share both clusters were counted twice.
            first, second = self.clusters
            both = pd.factorize(first.astype(np.int64) * (second.max() + 1) + second)[0]
            meat -= outer_products(cluster_sums(scores, both), root)
        return np.asarray(meat)


CLASSIC = Dependence("classic", "classic")


def time_blocks(periods: Integers) -> Integers:
    """Join consecutive `periods`, numbered from 0, into blocks that are nearly independent.

    Clustering by a few long blocks allows for serial correlation of any form, and gives t tests
    that hold in short series (Bester, Conley and Hansen, 2011).
    """
    count = int(periods.max()) + 1
    blocks = min(max(round(_BLOCKS_PER_ROOT * count**0.5), FEWEST_BLOCKS), count)
    return np.asarray(periods.astype(np.int64) * blocks // count)


def cluster_sums(values: Matrix, codes: Integers) -> Matrix:
    """Sum the rows of `values` within each cluster."""
    if isinstance(values, np.ndarray) and values.flags.f_contiguous and values.size:
        return np.column_stack([np.bincount(codes, column) for column in values.T])
    count = len(codes)
    shape = int(codes.max(initial=0)) + 1, count
    return sparse.csc_array((np.ones(count), codes, np.arange(count + 1)), shape) @ values


def outer_products(sums: Matrix, root: Floats, lags: int = 0) -> Floats:
    """Sum the outer products of the rows of `sums @ root`.

    With `lags`, add the Bartlett-weighted products of rows that are up to so many apart.
    """
    is_dense = isinstance(sums, np.ndarray)
    if is_dense:  # Changing basis before squaring keeps the digits of an ill-conditioned design.
        sums = sums @ root
    total = dense(sums.T @ sums)
    for lag in range(1, min(lags + 1, sums.shape[0])):
        products = dense(sums[lag:].T @ sums[:-lag])
        total += (1 - lag / (lags + 1)) * (products + products.T)
    return total if is_dense else root.T @ total @ root
