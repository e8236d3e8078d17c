"""The maximum-likelihood fit. Under separation, a weak prior keeps the estimates finite."""

from __future__ import annotations

from dataclasses import dataclass, replace

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import linalg, np
from foldwise.tabular.design.base import Design, level_blocks
from foldwise.tabular.glm.irls import Irls, NotConvergedError, cholesky
from foldwise.tabular.glm.likelihood import Likelihood
from foldwise.tabular.linear.leverage import squared_lengths
from foldwise.targets.families import Binomial, Multinomial

_MOST_ROUNDS = 50
"""The most times to alternate between the coefficients and the family's own parameters."""
_EXTREME = 1e-6
"""A fitted mean below this share of the overall mean suggests separation."""
_RUNAWAY_STEP = 0.02
"""A row is separated if one more Newton step would move its linear predictor by more than this."""


@dataclass(frozen=True)
class Solution:
    likelihood: Likelihood
    """What was maximised: with the family's own parameters fitted, and any prior as extra rows."""
    coefficients: Floats
    free: Integers
    runaway: Floats | None = None
    """Under separation, the direction in which the likelihood increases without a maximum."""


def maximum_likelihood(
    likelihood: Likelihood,
    free: Integers | None = None,
    keeps_family: bool = False,
    start: Floats | None = None,
) -> Solution:
    """Maximise `likelihood` over the `free` coefficients, by default all the estimable ones.

    The search begins at `start`. Any parameter of the family is fitted too, unless `keeps_family`.
    """
    free = likelihood.estimable if free is None else free
    fit = _with_own_parameters if likelihood.family.extra_parameters and not keeps_family else _fit
    runaway = _along_pure_levels(likelihood, free)
    if runaway is None:
        solution = fit(likelihood, free, start)
        _check_inside(solution)
        if (runaway := _runaway(solution)) is None:
            return solution
    # Only the separated rows get the prior, so that the other terms keep their estimates.
    rows = separated_rows(likelihood, runaway)
    solution = fit(_with_prior(likelihood, free, rows), free, start)
    if (further := _runaway(solution)) is not None:
        runaway = runaway + further
        solution = fit(_with_prior(likelihood, free, np.ones_like(rows)), free, start)
    return replace(solution, runaway=runaway)


def separated_rows(likelihood: Likelihood, runaway: Floats) -> Flags:
    """Which rows' linear predictors diverge along the direction `runaway`."""
    moves = likelihood.matrix.times(likelihood.by_output(runaway))
    return np.asarray(np.abs(moves).max(axis=0) > _RUNAWAY_STEP)


def separated_terms(design: Design, solution: Solution) -> list[str]:
    """The names of the terms whose coefficients diverge fastest, per standard deviation."""
    if solution.runaway is None:
        return []
    likelihood = solution.likelihood
    speeds = likelihood.by_output(solution.runaway)[:, 1:].copy()
    for terms in level_blocks(design.terms).values():
        # Any level may be the one that is held at 0, so each is set against the commonest.
        shifts = speeds[:, terms] / likelihood.matrix.scales[terms]
        speeds[:, terms] = shifts - shifts[:, [likelihood.matrix.means[terms].argmax()]]
    speed = np.abs(speeds).max(axis=0, initial=0)
    fastest = np.flatnonzero(speed > speed.max(initial=0) / 4)
    return [design.terms[term].name for term in fastest] or ["intercept"]


def _fit(likelihood: Likelihood, free: Integers, start: Floats | None) -> Solution:
    return Solution(likelihood, Irls(likelihood, free, start).solve(), free)


def _with_own_parameters(likelihood: Likelihood, free: Integers, start: Floats | None) -> Solution:
    """Alternate between fitting the coefficients and the family's own parameters."""
    coefficients = Irls(likelihood, free, start).solve()
    for _ in range(_MOST_ROUNDS):
        means = likelihood.family.means(likelihood.eta(coefficients))
        family = likelihood.family.refitted(likelihood.y, means, likelihood.row_weights)
        likelihood = likelihood.under(family)
        coefficients = Irls(likelihood, free, coefficients).solve()
        if np.abs(family.means(likelihood.eta(coefficients)) - means).max() < 1e-7 * means.max():
            return Solution(likelihood, coefficients, free)
    raise NotConvergedError


def _along_pure_levels(likelihood: Likelihood, free: Integers) -> Floats | None:
    """The direction of separation due to levels that lack an outcome. It needs no fit."""
    matrix, family = likelihood.matrix, likelihood.family
    # A level counts even if it is the one of its column that is held at 0.
    is_level = np.isin(
        matrix.level_columns, matrix.level_columns[free[free % matrix.width > 0] % matrix.width - 1]
    )
    is_level &= (matrix.level_columns >= 0) & (matrix.scales < np.inf)
    if not is_level.any() or family.link in ("identity", "inverse"):
        return None
    lacks = is_level & (likelihood.level_shares < 1e-10)
    signs = lacks[:1] * 1.0 - lacks[1:] if isinstance(family, Binomial) else -1.0 * lacks
    if not signs.any():
        return None
    return np.asarray(
        np.c_[signs @ matrix.shifts, signs * np.where(is_level, matrix.scales, 0)].ravel()
    )


def _check_inside(solution: Solution) -> None:
    """Raise if, under the identity link, the fit stopped at the boundary where a mean is 0."""
    likelihood, family = solution.likelihood, solution.likelihood.family
    if family.link == "identity" and not family.is_canonical:
        means = likelihood.eta(solution.coefficients)[likelihood.y == 0]
        if (means < _EXTREME * likelihood.overall_means).any():
            raise NotConvergedError


def _runaway(solution: Solution) -> Floats | None:
    """The next Newton step, if it shows separation. At a true maximum that step vanishes."""
    likelihood, coefficients, free = solution.likelihood, solution.coefficients, solution.free
    family = likelihood.family
    if family.link in ("identity", "inverse"):
        return None
    means = family.means(likelihood.matrix.times(likelihood.by_output(coefficients)))
    is_certain = isinstance(family, Binomial) and means.max() > 1 - _EXTREME
    if not (is_certain or (means < _EXTREME * likelihood.overall_means).any()):
        return None
    step = np.zeros(len(coefficients))
    factor = cholesky(likelihood.hessian(coefficients, free))
    step[free] = -linalg.cho_solve((factor, True), likelihood.evaluate(coefficients)[1][free])
    return step if separated_rows(likelihood, step).any() else None


def _with_prior(likelihood: Likelihood, free: Integers, rows: Flags) -> Likelihood:
    """Add the overall means to each of `rows`, with its leverage as their weight.

    This is a conjugate prior, worth about one row for each term that only these rows determine. It
    is much like Firth's penalty, which adds the same weight to every row at even odds, and like
    that one it does not depend on how the terms are coded or scaled.
    """
    columns, weights = np.unique(free % likelihood.matrix.width), likelihood.row_weights
    factor = cholesky(likelihood.gram[np.ix_(columns, columns)])
    root = np.zeros((likelihood.matrix.width, len(columns)))
    root[columns] = linalg.lapack.dtrtri(factor, lower=True)[0].T
    blocks, centre = likelihood.matrix.blocks, np.zeros(len(root))
    leverages = weights * np.concatenate([squared_lengths(b.X, centre, root) for b in blocks])
    family, prior = likelihood.family, likelihood.overall_means
    if isinstance(family, Multinomial):
        leverages *= family.classes - 1
    if likelihood.offset is not None:
        prior = prior * np.exp(likelihood.offset)
    extra = rows * leverages * weights.mean()
    y = (weights * likelihood.y + extra * prior) / (weights + extra)
    return replace(likelihood, y=y, weights=weights + extra)
