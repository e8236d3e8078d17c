"""The restricted likelihood of a linear mixed model, worked out for all its groups at once.

statsmodels loops over the groups in Python at each step of its search. `fit_reml` gives that
search the same likelihood and its exact gradient, from sums that are taken once.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, sparse

_EM_STEPS = 8
_NEGLIGIBLE = 1e-12
"""A group does not vary along an axis of Z with less than this share of its longest's square."""


def group_products(left: Floats, right: Floats, groups: Integers) -> Floats:
    """`leftᵀ right` within each group."""
    places = groups, np.arange(len(groups))
    return np.stack([sparse.csr_array((column, places)) @ right for column in left.T], axis=1)


class Profile(NamedTuple):
    """The best fixed effects and residual variance for one covariance of the random effects."""

    relative: Floats
    """G, that covariance over the residual variance."""
    coefficients: Floats
    variance: float
    log_likelihood: float
    gradient: Floats
    """Of the log-likelihood, with respect to each cell of G."""


@dataclass(frozen=True)
class GroupSums:
    """`[X y]` in two parts: what each group's own least squares on Z explains, and the rest.

    With a group's Z = QR, its covariance is `I + R G Rᵀ` along Q, and `I` elsewhere, in units of
    the residual variance. Adding the two parts loses no digits, however large G is.
    """

    rows: int
    R: Floats
    between: Floats
    """`Qᵀ[X y]` for each group."""
    within: Floats
    """The cross-products of the rest."""

    @classmethod
    def of(cls, values: Floats, Z: Floats, groups: Integers) -> GroupSums:
        squares, axes = np.linalg.eigh(group_products(Z, Z, groups))
        is_real = squares > _NEGLIGIBLE * squares[:, -1:]
        lengths = np.sqrt(np.where(is_real, squares, 1))[:, None]
        Q = np.einsum("ij,ijk->ik", Z, (axes * is_real[:, None] / lengths)[groups])
        between = group_products(Q, values, groups)
        rest = values - np.einsum("ij,ijk->ik", Q, between[groups])
        return cls(len(Z), (axes * is_real[:, None] * lengths).mT, between, rest.T @ rest)

    def profile(self, relative: Floats) -> Profile:
        """The fit if G is `relative`."""
        R, width = self.R, len(self.within)
        covariances = np.eye(len(relative)) + R @ relative @ R.mT
        inverses = np.linalg.inv(covariances)
        weighted = inverses @ self.between
        sums = self.within + self.between.reshape(-1, width).T @ weighted.reshape(-1, width)
        spread = np.zeros_like(sums)
        spread[:-1, :-1] = np.linalg.inv(sums[:-1, :-1])
        to_residual = np.eye(width)[-1] - spread @ sums[-1]
        df = self.rows - width + 1
        variance = float(to_residual @ sums @ to_residual) / df
        volume = np.linalg.slogdet(covariances)[1].sum() + np.linalg.slogdet(sums[:-1, :-1])[1]
        likelihood = -(volume + df * (1 + np.log(2 * np.pi * variance))) / 2
        moved, spread = R.mT @ weighted, spread + np.outer(to_residual, to_residual) / variance
        gradient = (moved @ spread @ moved.mT - R.mT @ inverses @ R).sum(axis=0) / 2
        return Profile(relative, -to_residual[:-1], variance, float(likelihood), gradient)

    def rough_root(self) -> Floats:
        """A triangular root of a guess at G, by a few steps of EM."""
        relative = np.eye(self.R.shape[1])
        for _ in range(_EM_STEPS):
            relative += 2 * relative @ self.profile(relative).gradient @ relative / len(self.R)
        return np.asarray(np.linalg.cholesky(relative))


def fit_reml(y: Floats, X: Floats, Z: Floats, groups: Integers) -> tuple[Profile, bool]:
    """The maximum of the restricted likelihood, and whether statsmodels' search converged."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    sums, identity = GroupSums.of(np.column_stack([X, y]), Z, groups), np.eye(Z.shape[1])
    # The parameters are a triangular root of G, in units that give the likelihood per row a
    # curvature near 1. In plain units it is so flat at a large G that the search stops short.
    stretch, lower = (len(y) / len(sums.R)) ** 0.5, np.tril_indices(len(identity))
    units = sums.rough_root() * stretch

    def root_of(parameters: Floats) -> Floats:
        root = np.zeros_like(identity)
        root[lower] = parameters
        return root

    def profile(covariance: Floats) -> Profile:
        return sums.profile(units @ covariance @ units.T)

    def score(parameters: Floats) -> Floats:
        root = root_of(parameters)
        return np.asarray(2 * units.T @ profile(root @ root.T).gradient @ units @ root)[lower]

    model = MixedLM(y, X, groups, Z)
    model.loglike = lambda values: profile(root_of(values) @ root_of(values).T).log_likelihood
    model.score = score
    model.get_fe_params = lambda covariance, _: (profile(covariance).coefficients, False)
    model.get_scale = lambda _, covariance, __: profile(covariance).variance
    # The true Hessian is singular where a variance is zero, and no standard error here uses it.
    model.hessian = lambda _: (-np.eye(X.shape[1] + len(lower[0])), False)
    result = model.fit(identity[lower] / stretch, method=["bfgs", "powell"])
    return profile(result.cov_re_unscaled), result.converged
