"""The objective that `model=gradient_descent` minimises for a family: half the mean deviance."""

from __future__ import annotations

from collections.abc import Callable

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, sparse
from foldwise.tabular.design.base import Design
from foldwise.tabular.glm.fitted import FittedGeneralised
from foldwise.tabular.glm.likelihood import Likelihood
from foldwise.tabular.glm.unpenalised import maximum_likelihood
from foldwise.tabular.linear.spectrum import spectral_norm
from foldwise.targets.families import NegativeBinomial, Tweedie


class DevianceObjective:
    """Under separation it includes the prior that `logistic` adds, so that a minimum exists."""

    def __init__(self, design: Design) -> None:
        solution = maximum_likelihood(Likelihood.of(design, design.target.glm_family()))
        likelihood = self._likelihood = solution.likelihood
        self._total, self.start = float(likelihood.row_weights.sum()), likelihood.start
        # Descent never moves along a direction in which the loss is flat.
        hessian = likelihood.hessian(self.start, np.arange(likelihood.size))
        values, vectors = np.linalg.eigh(hessian)
        flat = vectors[:, values < 1e-10 * values[-1]]
        self.exact = solution.coefficients - flat @ (flat.T @ (solution.coefficients - self.start))
        self.least = self.evaluate(self.exact)[0]

    def evaluate(self, b: Floats) -> tuple[float, Floats]:
        """The loss and its gradient at the standardised coefficients `b`."""
        loss, gradient = self._likelihood.evaluate(b)
        return float(self._likelihood.deviance(loss)) / (2 * self._total), gradient / self._total

    def curvatures(self, with_rows: bool) -> tuple[float, float]:
        """Bounds on the curvature of the whole loss and of one row's loss, which set the step
        size."""
        likelihood, family = self._likelihood, self._likelihood.family
        if family.link == "logit":
            bounds = np.full(len(likelihood.row_weights), 0.25 if family.outputs == 1 else 0.5)
        else:
            # A log link has no bound, so this allows for twice the larger of the two ends.
            ends = (
                family.curvatures(likelihood.y, likelihood.eta(b)) for b in (self.start, self.exact)
            )
            bounds = 2 * np.maximum(*ends)[0, 0]
        bounds *= likelihood.row_weights / self._total
        lengths = np.concatenate([(block.X**2).sum(axis=1) for block in likelihood.matrix.blocks])
        return spectral_norm(likelihood.matrix.gram(bounds)), float(
            (bounds * lengths).max() * len(bounds)
        )

    def small_batches(self, size: int, seed: int) -> Callable[[Floats, float], None]:
        """A function that runs one epoch of mini-batches of `size` rows, updating `b` in place."""
        from foldwise.tabular.kernels.family_steps import family_epoch

        likelihood, family = self._likelihood, self._likelihood.family
        X = sparse.vstack([sparse.csr_array(block.X) for block in likelihood.matrix.blocks], "csr")
        count, random = X.shape[0], np.random.default_rng(seed)
        offset = np.zeros(count) if likelihood.offset is None else likelihood.offset
        variance = (float(family.power), 0.0) if isinstance(family, Tweedie) else (-1.0, 0.0)
        variance = (1.0, family.dispersion) if isinstance(family, NegativeBinomial) else variance
        rows = np.array(likelihood.y), likelihood.row_weights * (count / self._total), offset

        def advance(b: Floats, step: float) -> None:
            order, own = random.permutation(count), likelihood.by_output(b)
            family_epoch(X.indptr, X.indices, X.data, *rows, *variance, order, size, step, own)

        return advance

    def fitted(self, b: Floats) -> FittedGeneralised:
        return FittedGeneralised(self._likelihood.family, self._likelihood.original(b))
