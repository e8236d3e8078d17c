"""Iteratively reweighted least squares, with or without a penalty, for every family.

Each step minimises a quadratic approximation of the loss. The gradient is always exact. The Hessian
costs many times more, so it is recomputed only when convergence slows.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.errors import FitError
from foldwise.core.lazy import linalg, np
from foldwise.tabular.glm.likelihood import Likelihood
from foldwise.tabular.linear.elastic_path import solve_elastic_net

TOLERANCE = 1e-14
"""A fit has converged when a step would gain less than this share of the null deviance."""

_MOST_STEPS = 300
"""After this many steps the fit is reported as not converged."""
_MOST_HALVINGS = 300
"""The most times that a step is halved. Where an earlier step has thrown a rare level's log odds
out to x, the next is about e^x too long."""
_SLOW = 0.02
"""The Hessian is recomputed if a step gains more than this share of the previous step's gain."""
_DAMPING = 1e-13
"""The first relative damping that is tried when a Hessian is not positive definite."""
_ALL_AT_ONCE = 150
"""Above this many coefficients, a lasso step works on an active set."""
_LIKELY = 0.8
"""A coefficient joins the active set if its gradient exceeds this share of the L1 penalty."""
_DIRECT_SOLVE = 400
"""Above this many slopes, a ridge step tries conjugate gradients before Cholesky."""


class Penalty(NamedTuple):
    """`l1·‖b‖₁ + l2·‖b‖²/2` on the standardised slopes, as it is added to half the deviance."""

    l1: float = 0
    l2: float = 0

    def of(self, slopes: Floats) -> float:
        return float(self.l1 * np.abs(slopes).sum() + self.l2 * slopes @ slopes / 2)


NO_PENALTY = Penalty()


class NotConvergedError(FitError):
    def __init__(self) -> None:
        super().__init__(
            "The fit did not converge. Use the family's usual link, limit extreme values with a "
            "cleaning rule or features.log1p, or use model=ridge with a larger model.alpha."
        )


class Irls:
    """Minimises the loss over the `free` coefficients. Each `solve` warm-starts from the last."""

    def __init__(self, likelihood: Likelihood, free: Integers, start: Floats | None = None) -> None:
        self.likelihood, self._free = likelihood, free
        self.point = likelihood.start if start is None else start
        self.loss, self.gradient = likelihood.evaluate(self.point)
        self._is_slope = np.arange(likelihood.size) % likelihood.matrix.width > 0
        self._model: _Quadratic | None = None

    def solve(self, penalty: Penalty = NO_PENALTY, tolerance: float = TOLERANCE) -> Floats:
        """The coefficients at the minimum. `point` stays one small step short of them."""
        enough, last_gain = tolerance * (self.likelihood.start_deviance or 1), np.inf
        for _ in range(_MOST_STEPS):
            model = self._model
            if model is None or self._has_outgrown(model, penalty):
                model = self._model = self._quadratic(penalty)
            step = np.zeros(len(self.point))
            own = step[model.free] = model.step(self.point, self.gradient, penalty, enough)
            gain = float(own @ model.hessian @ own)
            if gain <= enough:
                return self.point + step
            if gain > _SLOW * last_gain and model.point is not self.point:
                self._model, last_gain = None, np.inf
                continue
            self._advance(step, penalty)
            last_gain = gain
        raise NotConvergedError

    def _advance(self, step: Floats, penalty: Penalty) -> None:
        """Take `step`, halving it until the penalised loss does not rise."""
        before = self.loss + penalty.of(self.point[self._is_slope])
        for _ in range(_MOST_HALVINGS):
            point = self.point + step
            loss, gradient = self.likelihood.evaluate(point)
            after = loss + penalty.of(point[self._is_slope])
            if after <= before + 1e-12 * abs(before) and np.isfinite(gradient).all():
                self.point, self.loss, self.gradient = point, loss, gradient
                return
            step, self._model = step / 2, None
        raise NotConvergedError

    def _quadratic(self, penalty: Penalty) -> _Quadratic:
        """The quadratic approximation at `point`. A wide lasso restricts it to an active set."""
        free = self._free
        if penalty.l1 and len(free) > _ALL_AT_ONCE:
            in_use = (self.point[free] != 0) | ~self._is_slope[free]
            gradient_sizes = np.where(in_use, np.inf, np.abs(self.gradient[free]))
            count = 2 * in_use.sum() + _ALL_AT_ONCE
            strongest = np.argsort(-gradient_sizes, kind="stable")[:count]
            likely = np.sort(free[strongest[gradient_sizes[strongest] > _LIKELY * penalty.l1]])
            # A Hessian of them all lasts much longer, and by now costs only a few times as much.
            width, rows = self.likelihood.matrix.width, self.likelihood.y.shape[1]
            if 3 * len(np.unique(likely % width)) < width or len(free) > rows / 2:
                free = likely
        hessian = self.likelihood.hessian(self.point, free)
        if not np.isfinite(hessian).all():
            raise NotConvergedError
        return _Quadratic(self.point, free, self._is_slope[free], hessian)

    def _has_outgrown(self, model: _Quadratic, penalty: Penalty) -> bool:
        """Whether a coefficient outside the active set violates the lasso's optimality
        condition."""
        if len(model.free) == len(self._free) or model.point is self.point:
            return False
        gradient_sizes = np.abs(self.gradient)
        gradient_sizes[model.free] = 0
        return bool(gradient_sizes[self._free].max() > penalty.l1)


class _Quadratic:
    """The Hessian of some coefficients at one point, with its cached factorisations."""

    def __init__(self, point: Floats, free: Integers, is_slope: Flags, hessian: Floats) -> None:
        self.point, self.free, self.hessian = point, free, hessian
        self._slopes, self._intercepts = np.flatnonzero(is_slope), np.flatnonzero(~is_slope)

    def step(self, point: Floats, gradient: Floats, penalty: Penalty, enough: float) -> Floats:
        """The step to the penalised minimum, solved to a loss well below the tolerance `enough`."""
        point, gradient = point[self.free], gradient[self.free]
        if not any(penalty):
            return -np.asarray(linalg.cho_solve(self._factor, gradient, check_finite=False))
        slopes, intercepts = self._slopes, self._intercepts
        inverse, follows, C, unit = self._without_intercepts
        c = C @ point[slopes] - (gradient[slopes] - gradient[intercepts] @ follows) / unit
        if penalty.l1:
            tolerance = max(1e-2 * (enough / unit) ** 0.5, 1e-11)
            l1, l2 = penalty.l1 / unit, penalty.l2 / unit
            best = solve_elastic_net(C, c, point[slopes], l1, l2, tolerance, 10 * tolerance)
        else:
            best = _ridge(C, c, point[slopes], penalty.l2 / unit)
        step = np.empty(len(point))
        step[slopes] = best - point[slopes]
        step[intercepts] = -inverse @ gradient[intercepts] - follows @ step[slopes]
        return step

    @cached_property
    def _factor(self) -> tuple[Floats, bool]:
        return cholesky(self.hessian), True

    @cached_property
    def _without_intercepts(self) -> tuple[Floats, Floats, Floats, float]:
        """Eliminate the intercepts, which are not penalised.

        Returns the inverse of their Hessian, their regression on the slopes, the slopes' Schur
        complement divided by a unit, and that unit.
        """
        own, shared = (
            self.hessian[self._intercepts][:, at] for at in (self._intercepts, self._slopes)
        )
        inverse, unit = np.asarray(np.linalg.inv(own), float), float(own.diagonal().max())
        follows = inverse @ shared
        C = (self.hessian[self._slopes][:, self._slopes] - shared.T @ follows) / unit
        return inverse, follows, np.ascontiguousarray(C), unit


def cholesky(hessian: Floats) -> Floats:
    """The lower Cholesky factor of `hessian`, with just enough damping for it to exist."""
    damping = 0.0
    while damping < 1:
        damped = hessian + np.diag(damping * (hessian.diagonal() + 1e-3 * hessian[0, 0]))
        factor, failed = linalg.lapack.dpotrf(damped.T, lower=True, overwrite_a=True)
        if not failed:
            return np.asarray(factor)
        damping = 100 * damping or _DAMPING
    raise NotConvergedError


def _ridge(C: Floats, c: Floats, start: Floats, shift: float) -> Floats:
    """Solve `(C + shift·I)·b = c`. An iterative solver begins at `start`."""
    shifted = C + shift * np.eye(len(c))
    if len(c) > _DIRECT_SOLVE:
        from scipy.sparse.linalg import cg

        step, unfinished = cg(shifted, c - shifted @ start, rtol=1e-4, maxiter=len(c) // 8)
        if not unfinished:
            return np.asarray(start + step)
    return np.asarray(linalg.cho_solve((cholesky(shifted), True), c)) if len(c) else c
