"""The meat of a sandwich covariance, for rows that are independent, clustered or in time order."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, pd, sparse
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.tabular.design.matrices import Matrix, dense

_ENOUGH_CLUSTERS = 20
"""With fewer clusters or periods, a finding warns that the standard errors tend to be too small."""


@dataclass(frozen=True)
class Dependence:
    """The assumed correlation among the rows' errors. By default they are independent."""

    label: str
    """The kind of standard errors, as a table's footer gives it."""
    clusters: tuple[Integers, ...] = ()
    """Each row's cluster in one or two columns, numbered from 0; or its period, in time order."""
    count: int = 0
    """The number of clusters or periods. With two cluster columns, the smaller number."""
    lags: int | None = None
    """If the clusters are periods, how many apart they may still be correlated."""

    @property
    def df(self) -> int | None:
        """The degrees of freedom of tests, if the number of clusters sets them."""
        return max(self.count - 1, 0) if self.clusters else None

    @property
    def findings(self) -> list[Finding]:
        """A warning if there are too few clusters for the errors to be trusted."""
        if not self.clusters or self.count >= _ENOUGH_CLUSTERS:
            return []
        template = (
            "With only {count:cluster}, clustered standard errors tend to be too small. Treat "
            "p-values near the threshold with doubt, or gather more clusters."
            if self.lags is None
            else "With only {count:period}, errors that allow for serial correlation tend to be "
            "too small. Treat p-values near the threshold with doubt, or gather more periods."
        )
        return [AggregateFinding("few_clusters", template, count=self.count)]

    def meat(self, scores: Matrix, root: Floats | None = None) -> Floats:
        """The covariance of the sum of the rows of `scores`, or of `scores @ root`.

        It includes the factor `G / (G - 1)` for `G` clusters, but none for the coefficients.
        """
        if not self.clusters:
            return _outer_products(scores, root)
        sums = [_cluster_sums(scores, codes) for codes in self.clusters]
        meat = np.sum([_outer_products(own, root, self.lags or 0) for own in sums], axis=0)
        if len(self.clusters) == 2:
            # Cameron, Gelbach and Miller (2011): rows that share both clusters were counted twice.
            first, second = self.clusters
            both = pd.factorize(first.astype(np.int64) * (second.max() + 1) + second)[0]
            meat -= _outer_products(_cluster_sums(scores, both), root)
        return np.asarray(meat * self.count / (self.df or np.nan))


def _cluster_sums(scores: Matrix, codes: Integers) -> Matrix:
    if isinstance(scores, np.ndarray):
        return np.column_stack([np.bincount(codes, column) for column in scores.T])
    count = len(codes)
    return sparse.csc_array((np.ones(count), codes, np.arange(count + 1))) @ scores


def _outer_products(sums: Matrix, root: Floats | None, lags: int = 0) -> Floats:
    """Sum the rows' outer products, with Bartlett-weighted ones of rows up to `lags` apart."""
    if root is not None and isinstance(sums, np.ndarray):
        # Changing basis before squaring keeps the digits of an ill-conditioned design.
        sums, root = sums @ root, None
    total = dense(sums.T @ sums)
    for lag in range(1, min(lags + 1, sums.shape[0])):
        products = dense(sums[lag:].T @ sums[:-lag])
        total += (1 - lag / (lags + 1)) * (products + products.T)
    return total if root is None else root.T @ total @ root
