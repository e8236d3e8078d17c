"""Kernel ridge regression by the Nyström method, for smooth interactions that trees miss."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import linalg, np
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.design.matrices import Matrix, dense, row_blocks
from foldwise.tabular.glm.irls import Irls, Penalty
from foldwise.tabular.learners.base import GAUSSIAN, Learner, LearnerResult, Problem

_QUANTILES = 33
"""How many quantiles of each term are stored, to interpolate its ranks."""
_MOST_TERMS = 200
"""Only this many of the most relevant terms enter the kernel."""
_LEAST_VARIANCE = 1e-4
"""Whitening adds this to the variance of each principal axis, so that it does not inflate noise."""
_PENALTIES = (0.0003, 0.003, 0.03, 0.2, 1.0, 5.0)
"""The ridge penalties that the inner folds choose among."""


class KernelRidge(NamedTuple):
    relevance: Floats
    """Each term's importance, from the boosters' gains."""
    landmarks: int
    """How many rows are sampled as centres of the kernel."""
    reach: float
    """The kernel's length scale, in typical distances between rows."""
    sharpness: float
    """Each term is scaled by its relevance to this power."""
    whitens: bool = False
    """Whether to decorrelate the terms, in place of taming their tails."""
    most_rows: int = 30_000

    def learn(self, problem: Problem, jobs: int = 1) -> LearnerResult:
        """Fit by least squares for any family, then calibrate the link on out-of-fold estimates."""
        rows = spread_sample(len(problem.response), self.most_rows)
        machine, roots = self._unfitted(problem, rows), np.sqrt(problem.weights[rows])[:, None]
        K = machine.similarities(problem.X[rows]) * roots
        gram, among = K.T @ K, _matern(machine.landmarks, machine.landmarks)
        among += 1e-6 * np.eye(len(among))

        def residuals(fold: int) -> Floats:
            means = problem.family.means(problem.first_margins(fold)[rows].T)
            return np.asarray((problem.y[:, rows] - means).T * roots)

        held_out = []
        for number, fold in enumerate(problem.folds):
            is_trained = np.isin(rows, fold.train)
            own_gram = gram - (others := K[~is_trained]).T @ others
            products = K.T @ (residuals(number) * is_trained[:, None])
            paths = np.hstack([_solve(own_gram + p * among, products) for p in _PENALTIES])
            held_out.append(
                replace(machine, coefficients=paths).margins(problem.encoded[fold.test])
            )
        by_penalty = np.hsplit(np.concatenate(held_out), len(_PENALTIES))
        fits = {
            p: _calibrate_link(problem, own) for p, own in zip(_PENALTIES, by_penalty, strict=True)
        }
        penalty = min(fits, key=lambda penalty: problem.loss(problem.tested, fits[penalty][1]))
        link, margins = fits[penalty]
        coefficients = _solve(gram + penalty * among, K.T @ residuals(-1)) @ link[:, 1:].T
        start = problem.start + link[:, 0]
        return LearnerResult(replace(machine, coefficients=coefficients, start=start), margins)

    def _unfitted(self, problem: Problem, rows: Integers) -> KernelMachine:
        terms = np.argsort(-self.relevance, kind="stable")[:_MOST_TERMS]
        terms = np.setdiff1d(terms, problem.level_terms)
        X = dense(problem.X[rows][:, terms])
        quantiles = np.quantile(X, np.linspace(0, 1, _QUANTILES), axis=0).T
        is_level = np.array([problem.terms[term].indicator for term in terms])
        empty = np.empty(0)
        machine = KernelMachine(terms, quantiles, np.ones(len(terms)), empty, empty, np.zeros(1))
        if self.whitens:
            machine = WhitenedKernelMachine(**vars(machine), whitening=_whitening(X, is_level))
        Z = machine.coordinates(X)
        # Scale an indicator by its range, and a number by its standard deviation.
        units = np.where(is_level, np.ptp(Z, axis=0), Z.std(axis=0))
        stretches = self.relevance[terms] ** self.sharpness / np.where(units > 0, units, np.inf)
        stretches /= self.reach * np.sqrt(2 * (Z * stretches).var(axis=0).sum()) or 1
        chosen = np.random.RandomState(problem.seed).permutation(len(Z))[: self.landmarks]
        return replace(machine, stretches=stretches, landmarks=Z[chosen] * stretches)


def _whitening(X: Floats, is_level: Flags) -> Floats:
    """The matrix that decorrelates the numbers, and keeps each as close to itself as it can (ZCA).

    Among nearly collinear terms, such as those of a spectrum, the small differences often matter.
    """
    numbers = np.flatnonzero(~is_level & (np.ptp(X, axis=0) > 0))
    Z, spreads = X[:, numbers] - X[:, numbers].mean(axis=0), X[:, numbers].std(axis=0)
    variances, axes = np.linalg.eigh(Z.T @ Z / np.outer(spreads, spreads) / len(Z))
    whitening = np.diag(is_level.astype(float))
    inverse_root = axes / np.sqrt(variances + _LEAST_VARIANCE) @ axes.T
    whitening[np.ix_(numbers, numbers)] = inverse_root / spreads[:, None]
    return whitening


def _calibrate_link(problem: Problem, estimates: Floats) -> tuple[Floats, Floats]:
    """Calibrate least-squares estimates of the residuals to margins by a GLM.

    Returns its coefficients, as outputs by intercept and slopes, and the calibrated margins.
    """
    rows, family, first = problem.tested, problem.family, problem.first_held_out
    B, outputs = np.column_stack([np.ones(len(rows)), estimates]), family.outputs
    if family == GAUSSIAN:
        link = np.array([[0.0, 1]])
    else:
        likelihood = problem.likelihood(rows, B, first.T)
        slopes = [
            output * (outputs + 1) + 1 + own for output, own in product(range(outputs), repeat=2)
        ]
        fit = Irls(likelihood, np.union1d(likelihood.intercepts, slopes), np.zeros(likelihood.size))
        link = likelihood.by_output(fit.solve(Penalty(l2=0.03), 1e-7))
    return link, first + B @ link.T


def _solve(matrix: Floats, right: Floats) -> Floats:
    factor = linalg.cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.cho_solve(factor, right, check_finite=False))


def _matern(rows: Floats, landmarks: Floats) -> Floats:
    """Matérn's kernel of order 3/2, which is once differentiable."""
    squares = rows @ (-6 * landmarks.T)
    squares += 3 * (rows**2).sum(axis=1)[:, None]
    squares += 3 * (landmarks**2).sum(axis=1)
    distances = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
    return np.asarray(np.exp(-distances) * (distances + 1))


@dataclass(frozen=True)
class KernelMachine(Learner):
    name = "kernel_machine"

    terms: Integers
    quantiles: Floats
    """The training quantiles of each of `terms`."""
    stretches: Floats
    landmarks: Floats
    coefficients: Floats
    """Landmarks by outputs."""
    start: Floats

    def coordinates(self, X: Floats) -> Floats:
        """Map each term to the sum of its scaled value and its rank, which tames long tails."""
        Z = np.empty(X.shape)
        for out, values, positions in zip(Z.T, X.T, self._positions, strict=True):
            out[:] = np.interp(values, *positions)
        return Z * self.stretches

    @cached_property
    def _positions(self) -> list[tuple[Floats, Floats]]:
        """For each term, its distinct quantiles and their coordinates."""
        positions, ranks = [], np.linspace(0, 1, _QUANTILES)
        for quantiles in self.quantiles:
            distinct, which = np.unique(quantiles, return_inverse=True)
            mean_ranks = np.bincount(which, ranks) / np.bincount(which)
            places = (distinct - distinct[0]) / (np.ptp(distinct) or 1)
            positions.append((distinct, mean_ranks + places))
        return positions

    def similarities(self, X: Matrix) -> Floats:
        Z = self.coordinates(dense(X[:, self.terms]))
        return np.concatenate([_matern(part, self.landmarks) for _, part in row_blocks(Z)])

    def margins(self, rows: EncodedRows) -> Floats:
        blocks = row_blocks(rows.X, 8192)
        parts = [self.similarities(block) @ self.coefficients for _, block in blocks]
        return np.asarray(np.concatenate(parts) + self.start)


@dataclass(frozen=True)
class WhitenedKernelMachine(KernelMachine):
    name = "whitened_kernel_machine"

    whitening: Floats
    """Terms by coordinates."""

    def coordinates(self, X: Floats) -> Floats:
        return np.asarray(
            (X - self.quantiles[:, _QUANTILES // 2]) @ self.whitening * self.stretches
        )
