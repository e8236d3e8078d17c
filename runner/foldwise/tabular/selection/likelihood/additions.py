"""Fitting all the one-term extensions of a logistic or Poisson model at once.

This is the inner loop of forward search. Every fit takes quasi-Newton steps with the Hessian of
the current model, bordered by its own term, so they all share one small inverse. The passes over
the rows use single precision. That leaves errors of about 1e-7 in the coefficients, which is
within the convergence tolerance as long as no term is nearly collinear with the others.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.tabular.glm.batches import TOLERANCE
from foldwise.tabular.glm.likelihood import Likelihood

_MOST_INFLATION = 1000
"""A fit with a variance inflation factor this large is left to the double-precision method."""
_MOST_STEPS = 10
"""A fit that has not converged after this many steps is also left to that method."""
_CELLS, _LEAST_ROWS = 1 << 17, 256
"""The size of a block of rows, as fits times rows, and its fewest rows. At 512 kB an array, a
block stays in the processor's cache."""


class _Inverses(NamedTuple):
    """Each fit's inverse Hessian, as the shared inverse plus the outer product of a direction."""

    shared: Floats
    directions: Floats
    """One row per fit, or NaN for a fit that needs double precision."""

    def steps(self, gradients: Floats, fits: Integers) -> Floats:
        """The Newton step of each of `fits`, given its gradient."""
        own = self.directions[fits]
        return np.asarray(-gradients @ self.shared - own * np.vecdot(own, gradients)[:, None])


class Additions:
    """Fits one-term extensions. In coefficients and gradients, the added term comes last."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood, self._is_logistic = likelihood, likelihood.family.link == "logit"
        blocks = [np.asarray(block.X).T for block in likelihood.matrix.blocks]
        self._X: Floats = np.concatenate(blocks, axis=1, dtype=np.float32)
        """Columns by rows."""
        # A probability is (1 + tanh(eta / 2)) / 2, which is NumPy's quickest way to it. So a
        # logistic model takes half of eta, and classes of -1 and 1, which doubles its residuals.
        self._scale = 0.5 if self._is_logistic else 1.0
        y = 2 * likelihood.y[0] - 1 if self._is_logistic else likelihood.y[0]
        self._y, self._weights = y.astype(np.float32), likelihood.row_weights.astype(np.float32)

    @staticmethod
    def suits(likelihood: Likelihood) -> bool:
        """Whether `likelihood` is dense, has one output, and has a canonical logit or log link."""
        family, is_dense = likelihood.family, isinstance(likelihood.matrix.blocks[0].X, np.ndarray)
        has_plain_residuals = family.is_canonical and family.link in ("logit", "log")
        return is_dense and has_plain_residuals and family.outputs == 1

    def fits(self, start: Floats, free: Integers, added: Integers) -> Floats:
        """Fit the current model plus each column in `added`, and return a row of coefficients
        for each.

        `start` holds the current model's coefficients, and `free` its columns. A fit that needs
        double precision comes back as NaN.
        """
        with np.errstate(all="ignore"):
            found = self._converged(start[free], free, added)
        fitted = np.zeros((len(added), len(start)))
        fitted[:, free], fitted[np.arange(len(added)), added] = found[:, :-1], found[:, -1]
        return fitted

    def _converged(self, start: Floats, free: Integers, added: Integers) -> Floats:
        """Iterate each fit to convergence, leaving NaN for those that do not get there."""
        found, shared = np.full((len(added), len(free) + 1), np.nan), self._X[free]
        enough = TOLERANCE * self._likelihood.start_deviance
        gradients, inverses = self._expansion(start, shared, free, added)
        fits = np.flatnonzero(np.isfinite(inverses.directions[:, -1]))
        before = inverses.steps(gradients[fits], fits)
        points = reached = np.append(start, 0) + before
        for _ in range(_MOST_STEPS):
            if not len(fits):
                break
            gradients = self._gradients(points, shared, added[fits])
            steps = inverses.steps(gradients, fits)
            # Anderson acceleration: mix this step with the last to minimise the remaining step.
            ahead, change = points + steps, steps - before
            mix = np.vecdot(steps, change) / np.vecdot(change, change)
            mixed = ahead - mix[:, None] * (ahead - reached)
            # Check both steps: under separation the plain one shrinks, but the mixed one does not.
            gains = np.abs(np.vecdot([steps, mixed - points], gradients)).max(axis=0)
            is_done, going = gains <= enough, gains > enough
            found[fits[is_done]] = mixed[is_done]
            fits, points, before, reached = fits[going], mixed[going], steps[going], ahead[going]
        return found

    def _expansion(
        self, start: Floats, shared: Floats, free: Integers, added: Integers
    ) -> tuple[Floats, _Inverses]:
        """Each fit's gradient and inverse Hessian, evaluated at the current model."""
        sums, squares = np.zeros((len(free) + 1, len(self._X))), np.zeros(len(self._X))
        for rows in self._row_blocks(len(free)):
            X, eta = self._X[:, rows], (self._scale * start).astype(np.float32) @ shared[:, rows]
            means = self._means(eta, rows)
            variances = (1 - means**2) / 4 if self._is_logistic else means
            curvatures, residuals = self._weights[rows] * [variances, means - self._y[rows]]
            sums[:-1] += (shared[:, rows] * curvatures) @ X.T
            sums[-1] += X @ residuals
            squares += np.square(X) @ curvatures
        hessian, borders = sums[:-1, free], sums[:-1, added].T
        inverse = np.zeros((len(free) + 1,) * 2)
        inverse[:-1, :-1] = np.linalg.inv(hessian + np.diag(1e-9 * hessian.diagonal()))
        directions, gradients = np.ones((2, len(added), len(inverse)))
        directions[:, :-1] = -borders @ inverse[:-1, :-1]
        unexplained = squares[added] + np.vecdot(directions[:, :-1], borders)
        inflation = np.abs(inverse.diagonal()[:-1] * hessian.diagonal()).max()
        is_sound = np.maximum(inflation, squares[added] / unexplained) < _MOST_INFLATION
        directions /= np.sqrt(np.where(is_sound, unexplained, np.nan))[:, None]
        gradients[:, :-1], gradients[:, -1] = sums[-1, free], sums[-1, added]
        return self._scale * gradients, _Inverses(inverse, directions)

    def _gradients(self, points: Floats, shared: Floats, added: Integers) -> Floats:
        gradients, scaled = np.zeros(points.shape), (self._scale * points).astype(np.float32)
        for rows in self._row_blocks(len(added)):
            own = self._X[added, rows]
            eta = scaled[:, :-1] @ shared[:, rows]
            eta += scaled[:, -1:] * own
            residuals = self._means(eta, rows)
            residuals -= self._y[rows]
            if self._likelihood.weights is not None:
                residuals *= self._weights[rows]
            gradients[:, :-1] += residuals @ shared[:, rows].T
            gradients[:, -1] += np.vecdot(residuals, own)
        return self._scale * gradients

    def _means(self, eta: Floats, rows: slice) -> Floats:
        """Overwrite `eta` with the means, on the same scale as `_y`."""
        if self._likelihood.offset is not None:
            eta += self._scale * self._likelihood.offset[rows]
        return np.asarray((np.tanh if self._is_logistic else np.exp)(eta, out=eta))

    def _row_blocks(self, fits: int) -> Iterator[slice]:
        """Split the rows into blocks that stay in the cache for this many fits."""
        step = max(_CELLS // fits, _LEAST_ROWS)
        return (slice(start, start + step) for start in range(0, len(self._y), step))
