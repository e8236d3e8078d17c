"""Sandwich covariances of a linearised fit, for independent rows, clusters and periods.

The default is HC2 for rows and its generalisation CR2 for clusters (Bell and McCaffrey, 2002).
Both undo the way that a fit shrinks the residuals of the units that it leans on most.
"""

from __future__ import annotations

from collections.abc import Iterator

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import np
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.inference.covariance import Covariance, InfluentialUnits
from foldwise.tabular.inference.dependence import Dependence, cluster_sums, outer_products
from foldwise.tabular.inference.linearised import LinearisedFit, scaled_rows, stacked
from foldwise.tabular.linear.leverage import FULL_LEVERAGE

_INFLUENTIAL = 0.005
"""Units with less leverage than this are taken to cost no degrees of freedom. All of them together
could raise a critical value by 0.6% at most, and leaving them out makes a long table quick."""
_MOST_WORK = 1e10
"""The most operations to spend on decomposing clusters, about two seconds' worth."""


def sandwich(fit: LinearisedFit, dependence: Dependence) -> Covariance:
    """Estimate the covariance of a fit's parameters, allowing for `dependence` among its rows.

    Args:
        fit: The fit's working design and residuals.
        dependence: What `RobustErrors.dependence` returned. Classic errors assume one variance
            for all the working residuals.
    """
    df = float(fit.df_residual if dependence.df is None else dependence.df)
    left = fit.df_residual or np.nan
    variance = float(fit.residuals @ fit.residuals) / left
    if dependence.errors == "classic":
        return Covariance(fit.root, variance, df)
    if dependence.errors == "hc1":
        return Covariance(fit.root, _row_meat(fit, fit.residuals) * fit.row_count / left, df)
    if dependence.errors == "hc3":
        # A row of leverage 1 has a residual of 0, so it is given the average variance.
        is_free = fit.leverages < FULL_LEVERAGE
        residuals = np.where(is_free, fit.residuals * _inflation(fit.leverages, 1), variance**0.5)
        return Covariance(fit.root, _row_meat(fit, residuals), df)
    if dependence.errors == "auto":
        clusters = dependence.clusters
        if fit.lines_per_row > 1:
            [codes] = clusters or [np.arange(fit.row_count)]
            clusters = (np.tile(codes, fit.lines_per_row),)
        meat, units = _cr2(fit, _whole(fit), *clusters) if clusters else _hc2(fit)
        meat = meat / (1 - fit.absorbed_share or np.nan)
        by_time = sandwich(fit, dependence.by_time) if dependence.by_time else None
        return Covariance(fit.root, meat, df, (units,), True, by_time)
    Z = _whole(fit)
    meat = dependence.meat(scaled_rows(Z, fit.residuals), fit.whiten)
    factor = dependence.count / (df or np.nan) * (fit.row_count - 1) / left
    guards = tuple(_cr2(fit, Z, codes)[1] for codes in dependence.clusters)
    return Covariance(fit.root, meat * factor, df, guards)


def _whole(fit: LinearisedFit) -> Matrix:
    return stacked([Z for _, Z in fit.blocks()])


def _row_meat(fit: LinearisedFit, residuals: Floats) -> Floats:
    parts = (scaled_rows(Z, residuals[rows]) for rows, Z in fit.blocks())
    return np.asarray(sum(outer_products(scores, fit.whiten) for scores in parts))


def _inflation(leverages: Floats, power: float = 0.5) -> Floats:
    """`(1 - leverage) ** -power`, or 0 where the fit leaves no residual to inflate."""
    is_free = leverages < FULL_LEVERAGE
    return np.asarray(is_free / np.where(is_free, 1 - leverages, 1) ** power)


def _influential(leverages: Floats, weighted: Floats) -> tuple[Flags, Floats]:
    """Flag the influential units, and give their working variances relative to the others'.

    `weighted` is each unit's leverage, summed with its rows' sampling weights.
    """
    is_chosen = np.maximum(leverages, weighted * leverages.sum() / weighted.sum()) > _INFLUENTIAL
    others = ~is_chosen if leverages[~is_chosen].sum() > 0 else is_chosen
    usual = weighted[others].sum() / leverages[others].sum()
    return is_chosen, weighted / np.where(leverages > 0, leverages, 1) / usual


def _weighted_leverages(fit: LinearisedFit) -> Floats:
    return fit.leverages if fit.weights is None else fit.leverages * fit.weights


def _hc2(fit: LinearisedFit) -> tuple[Floats, InfluentialUnits]:
    leverages, meat, parts = fit.leverages, np.zeros((fit.whiten.shape[1],) * 2), []
    residuals = fit.residuals * _inflation(leverages)
    is_chosen, variances = _influential(leverages, _weighted_leverages(fit))
    for rows, Z in fit.blocks():
        meat += outer_products(scaled_rows(Z, residuals[rows]), fit.whiten)
        parts.append(Z[np.flatnonzero(is_chosen[rows])])
    Z, overlaps = stacked(parts), None
    if is_chosen.all() and len(leverages) * _INFLUENTIAL <= 1:
        Q = Z @ fit.whiten
        overlaps = (Q @ Q.T) ** 2
        np.fill_diagonal(overlaps, (1 - leverages) ** 2)
    chosen = leverages[is_chosen], None, variances[is_chosen], overlaps
    return meat, InfluentialUnits(Z, fit.whiten, *chosen, _steadiness(fit))


def _steadiness(fit: LinearisedFit) -> float:
    """The factor on independent rows' degrees of freedom, for the kurtosis of their residuals.

    Skewed amounts give a noisier variance than normal residuals would, and two classes a steadier
    one. The formula for unweighted rows is exact and is only lowered. That for weighted rows is
    cautious already, and is only raised.
    """
    least, most = (0.5, 1.0) if fit.weights is None else (1.0, 2.0)
    return min(max(2 / max(fit.kurtosis - 1, 1), least), most)


def _cr2(fit: LinearisedFit, Z: Matrix, codes: Integers) -> tuple[Floats, InfluentialUnits]:
    sizes, rank = np.bincount(codes), fit.whiten.shape[1]
    leverages, weighted = (
        np.asarray(np.bincount(codes, own), float)
        for own in (fit.leverages, _weighted_leverages(fit))
    )
    is_chosen, variances = _influential(leverages, weighted)
    rows, widths = np.flatnonzero(is_chosen[codes]), np.minimum(sizes[is_chosen], rank)
    if (sizes[is_chosen] * float(rank) + 10.0 * widths**2) @ widths > _MOST_WORK:
        # Correct for each row's own leverage, and for that of an average cluster.
        count = np.count_nonzero(sizes)
        own = fit.residuals * _inflation(fit.leverages)
        meat = outer_products(cluster_sums(scaled_rows(Z, own), codes), fit.whiten)
        shrunk = 1 - (1 - fit.leverages[rows]) * (1 - 1 / count)
        units = InfluentialUnits(Z[rows], fit.whiten, shrunk, codes[rows], variances[codes[rows]])
        return meat * count / ((count - 1) or np.nan), units
    # In a cluster of little leverage, correcting by its average is as good as the exact formula.
    factors = np.where(is_chosen, 0, _inflation(leverages / rank))
    meat = np.zeros((rank, rank))
    if len(rows) < len(codes):
        scores = scaled_rows(Z, fit.residuals * factors[codes])
        meat += outer_products(cluster_sums(scores, codes), fit.whiten)
    found: list[tuple[Floats, Floats, Integers]] = [
        (np.empty((0, rank)), np.empty(0), np.empty(0, np.intp))
    ]
    rows = rows[np.argsort(codes[rows], kind="stable")]
    for members in _equal_sized(rows, sizes[is_chosen]):
        Q = (Z[members.ravel()] @ fit.whiten).reshape(*members.shape, rank)
        values, directions, scores = _decomposed(Q, fit.residuals[members])
        meat += scores.T @ scores
        clusters = codes[members[:, 0]].repeat(values.shape[1])
        found.append((directions.reshape(-1, rank), values.ravel(), clusters))
    directions, values, clusters = map(np.concatenate, zip(*found, strict=True))
    numbers = (np.cumsum(is_chosen) - 1)[clusters]
    return meat, InfluentialUnits(directions, np.eye(rank), values, numbers, variances[clusters])


def _equal_sized(rows: Integers, sizes: Integers) -> Iterator[Integers]:
    """Batch `rows`, which are sorted by cluster, as arrays of clusters by their members."""
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes):
        yield rows[starts[sizes == size, None] + np.arange(size)]


def _decomposed(Q: Floats, residuals: Floats) -> tuple[Floats, Floats, Floats]:
    """For a batch of clusters: their directions' leverages, the directions, and corrected scores.

    A cluster's score is `Qᵀ (I - QQᵀ)^-½ r`. `QQᵀ` and `QᵀQ` have the same eigenvalues, so the
    smaller of the two is decomposed.
    """
    if Q.shape[1] <= Q.shape[2]:
        values, vectors = np.linalg.eigh(Q @ Q.mT)
        directions = vectors.mT @ Q
        along = np.vecmat(residuals, vectors)
        return values, directions, np.vecmat(along * _inflation(values), directions)
    values, vectors = np.linalg.eigh(Q.mT @ Q)
    values = np.maximum(values, 0)
    along = np.vecmat(np.vecmat(residuals, Q), vectors)
    scores = np.matvec(vectors, along * _inflation(values))
    return values, np.sqrt(values)[..., None] * vectors.mT, scores
