"""Penalised fits of any family, at one alpha or along a path of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.glm.irls import TOLERANCE, Irls, Penalty
from foldwise.tabular.glm.likelihood import Likelihood
from foldwise.tabular.glm.matrix import StandardMatrix
from foldwise.targets.families import Family, NegativeBinomial, Tweedie

_PATH_TOLERANCE = 1e-6
"""The IRLS tolerance along a path. It is looser than that of a final fit."""
_CELLS = 1 << 16
"""The number of linear predictors that are scored at a time."""


@dataclass(frozen=True)
class PenalisedLikelihood:
    likelihood: Likelihood

    @classmethod
    def of(cls, design: Design, jobs: int = 1, is_rough: bool = False) -> PenalisedLikelihood:
        """The likelihood of `design`. Any dispersion is estimated once, from a light ridge fit.

        `is_rough` allows single precision, which is enough for `path` but not for `solve`.
        """
        plain = cls(Likelihood.of(design, design.target.glm_family(), jobs, is_rough))
        likelihood, family = plain.likelihood, plain.likelihood.family
        if not family.extra_parameters:
            return plain
        [light] = plain.path([Penalty(0, plain.curvature * len(design.terms) / len(design.y))])
        means = family.means(likelihood.eta(light))
        return cls(likelihood.under(family.refitted(likelihood.y, means, likelihood.row_weights)))

    @property
    def total(self) -> float:
        """The sum of the weights."""
        return float(self.likelihood.row_weights.sum())

    @property
    def is_wide(self) -> bool:
        return bool(self.likelihood.matrix.width > self.likelihood.y.shape[1])

    @cached_property
    def curvature(self) -> float:
        """The null model's curvature in an intercept. That in a standardised slope is about the
        same."""
        likelihood = self.likelihood
        return float(likelihood.hessian(likelihood.start, likelihood.intercepts).max())

    @cached_property
    def l1_max(self) -> float:
        """The smallest L1 penalty at which every slope is zero."""
        search = Irls(self.likelihood, self.likelihood.intercepts)
        gradient = self.likelihood.evaluate(search.solve())[1]
        return float(np.abs(self.likelihood.by_output(gradient)[:, 1:]).max(initial=0))

    def solve(self, penalty: Penalty) -> Floats:
        """The coefficients under `penalty`, in the terms' units, with the shape (outputs, 1 +
        terms)."""
        return self.likelihood.original(next(self.path([penalty], TOLERANCE)))

    def path(
        self, penalties: Sequence[Penalty], tolerance: float = _PATH_TOLERANCE
    ) -> Iterator[Floats]:
        """Yield the standardised coefficients under each of the decreasing `penalties`."""
        if self.is_wide and not any(penalty.l1 for penalty in penalties):
            return iter(self._in_row_space(penalties, tolerance))
        search = Irls(self.likelihood, self._free)
        return (search.solve(penalty, tolerance) for penalty in penalties)

    def _in_row_space(self, penalties: Sequence[Penalty], tolerance: float) -> Floats:
        """Solve a wide ridge problem in the row space of the design, with one unknown per row."""
        likelihood = self.likelihood
        X = np.vstack([dense(block.X) for block in likelihood.matrix.blocks], dtype=float)[:, 1:]
        means = X.mean(axis=0)
        X -= means
        values, vectors = np.linalg.eigh(X @ X.T)
        is_kept = values > 1e-12 * values[-1]
        vectors, lengths = vectors[:, is_kept], np.sqrt(values[is_kept])
        narrow = replace(likelihood, matrix=StandardMatrix.of_columns(vectors * lengths))
        path = narrow.by_output(np.array([*PenalisedLikelihood(narrow).path(penalties, tolerance)]))
        slopes = path[..., 1:] / lengths @ vectors.T @ X
        whole = np.concatenate([path[..., :1] - slopes @ means[:, None], slopes], axis=-1)
        return whole.reshape(len(penalties), -1)

    @property
    def _free(self) -> Integers:
        """Every output has slopes, so that the penalty treats all the classes alike."""
        likelihood, width = self.likelihood, self.likelihood.matrix.width
        varying = np.flatnonzero(likelihood.matrix.scales < np.inf) + 1
        slopes = np.arange(0, likelihood.size, width)[:, None] + varying
        return np.union1d(likelihood.intercepts, slopes)


def total_deviances(test: Design, family: Family, coefficients: Floats) -> Floats:
    """The weighted deviance on `test` of each set of `coefficients`, given in the terms' units."""
    family = Tweedie(family.link, 1) if isinstance(family, NegativeBinomial) else family
    y, weights, sums = family.response(test.y), test.row_weights, np.zeros(len(coefficients))
    offset = np.zeros(len(weights)) if test.exposure is None else np.log(test.exposure)
    flat = coefficients.reshape(-1, coefficients.shape[-1])
    step = max(_CELLS // len(flat), 64)
    for outer, products in test.products(np.ascontiguousarray(flat[:, 1:].T)):
        for start in range(0, len(products), step):
            eta = np.add(products[start : start + step].T, flat[:, :1], order="C")
            rows = slice(outer.start + start, outer.start + start + eta.shape[1])
            eta = eta.reshape(len(sums), family.outputs, -1) + offset[rows]
            with np.errstate(all="ignore"):
                # Losses are quicker than deviances, and differ from them by the same in each fit.
                losses = family.losses(y[:, rows], eta)[0][:, 0] @ weights[rows]
                first = family.deviances(y[:, rows], family.means(eta[0])).sum(axis=0)
                sums += 2 * (losses - losses[0]) + first @ weights[rows]
    return np.nan_to_num(sums, nan=1e300, posinf=1e300)
