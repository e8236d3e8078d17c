"""Kernel ridge regression by the Nyström method, for smooth interactions that trees miss."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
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
_PENALTIES = (0.003, 0.03, 0.2, 1.0, 5.0)
"""The ridge penalties that the inner folds choose among."""


class KernelRidge(NamedTuple):
    relevance: Floats
    """Each term's importance, from the boosters' gains."""
    landmarks: int
    """How many rows are sampled as centres of the kernel."""
    reach: float = 1.5
    """The kernel's length scale, in typical distances between rows."""
    sharpness: float = 0.25
    """Each term is scaled by its relevance to this power."""
    most_rows: int = 30_000

    def learn(self, problem: Problem, jobs: int = 1) -> LearnerResult:
        """Fit by least squares for any family, then calibrate the link on out-of-fold estimates."""
        rows = spread_sample(len(problem.response), self.most_rows)
        machine = self._unfitted(problem, rows)
        roots, means = (
            np.sqrt(problem.weights[rows])[:, None],
            problem.family.means(problem.start[:, None]),
        )
        K, Y = machine.similarities(problem.X[rows]) * roots, (problem.y[:, rows] - means).T * roots
        among = _matern(machine.landmarks, machine.landmarks) + 1e-6 * np.eye(
            len(machine.landmarks)
        )
        gram, products = K.T @ K, K.T @ Y
        held_out = []
        for fold in problem.folds:
            others = np.isin(rows, fold.train, invert=True)
            part = K[others]
            own_gram, own_products = gram - part.T @ part, products - part.T @ Y[others]
            paths = np.hstack([_solve(own_gram + p * among, own_products) for p in _PENALTIES])
            held_out.append(
                replace(machine, coefficients=paths).margins(problem.encoded[fold.test])
            )
        by_penalty = np.hsplit(np.concatenate(held_out), len(_PENALTIES))
        fits = {
            p: _calibrate_link(problem, own) for p, own in zip(_PENALTIES, by_penalty, strict=True)
        }
        penalty = min(fits, key=lambda penalty: problem.loss(problem.tested, fits[penalty][1]))
        link, margins = fits[penalty]
        coefficients = _solve(gram + penalty * among, products) @ link[:, 1:].T
        return LearnerResult(replace(machine, coefficients=coefficients, start=link[:, 0]), margins)

    def _unfitted(self, problem: Problem, rows: Integers) -> KernelMachine:
        terms = np.sort(np.argsort(-self.relevance, kind="stable")[:_MOST_TERMS])
        X = dense(problem.X[rows][:, terms])
        quantiles = np.quantile(X, np.linspace(0, 1, _QUANTILES), axis=0).T
        is_level = np.array([problem.terms[term].indicator for term in terms])
        empty = np.empty(0)
        machine = KernelMachine(terms, quantiles, np.ones(len(terms)), empty, empty, np.zeros(1))
        Z = machine.coordinates(X)
        # Scale an indicator by its range, and a number by its standard deviation.
        units = np.where(is_level, np.ptp(Z, axis=0), Z.std(axis=0))
        stretches = self.relevance[terms] ** self.sharpness / np.where(units > 0, units, np.inf)
        stretches /= self.reach * np.sqrt(2 * (Z * stretches).var(axis=0).sum()) or 1
        chosen = np.random.RandomState(problem.seed).permutation(len(Z))[: self.landmarks]
        return replace(machine, stretches=stretches, landmarks=Z[chosen] * stretches)


def _calibrate_link(problem: Problem, estimates: Floats) -> tuple[Floats, Floats]:
    """Calibrate least-squares estimates to margins by a GLM.

    Returns its coefficients, as outputs by intercept and slopes, and the calibrated margins.
    """
    rows, family = problem.tested, problem.family
    B, outputs = np.column_stack([np.ones(len(rows)), estimates]), family.outputs
    if family == GAUSSIAN:
        link = np.array([[problem.start[0], 1]])
    else:
        likelihood = problem.likelihood(rows, B)
        slopes = [
            output * (outputs + 1) + 1 + own for output, own in product(range(outputs), repeat=2)
        ]
        free = np.union1d(likelihood.intercepts, slopes)
        link = likelihood.by_output(Irls(likelihood, free).solve(Penalty(l2=0.03), 1e-7))
    return link, B @ link.T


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
