"""Random effects for text columns with too many levels for a term each.

Such a column reaches a learner as one term that holds the level's number. The effects of a column
share a normal prior, whose variance is estimated from the data, so a level with few rows is shrunk
toward zero and an unseen level has no effect.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql, total
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.design.matrices import Matrix, column_of
from foldwise.tabular.learners.base import GAUSSIAN, Learner, Problem
from foldwise.tabular.sql.terms import SqlRows

_FIRST_VARIANCE = 0.2
"""Where the estimate of a column's variance starts, as a multiple of the dispersion."""
_MOST_SWEEPS = 30
SETTLED = 2e-3
"""A fit has converged when a sweep moves the margins by a root mean square below this."""
_LONGEST_STEP = 1
"""The most that one Newton step may change an effect on a log or logit scale."""
_MOST_SLOPES, _LEAST_Z = 4, 3
"""The most random slopes, and the least z-score of the test that admits one."""
_MOST_TESTED = 200
"""Only the first so many terms are tested for a random slope."""
_FARTHEST = 3
"""A term with a random slope is clipped at this many standard deviations from its mean."""


class Block(NamedTuple):
    """One effect for each level of a column: a random intercept, or a random slope."""

    term: int
    """The term that holds the level numbers."""
    slope_of: int = -1
    """The term that the effect is multiplied by once it is standardised, or -1."""
    centre: float = 0
    unit: float = 1

    def codes(self, X: Matrix) -> Integers:
        """Each row's level, counted from 1. An unseen level is 0."""
        return column_of(X, self.term).astype(np.intp) + 1

    def factors(self, X: Matrix) -> Floats:
        """What each row's effect is multiplied by."""
        if self.slope_of < 0:
            return np.ones(X.shape[0])
        return ((column_of(X, self.slope_of) - self.centre) / self.unit).clip(-_FARTHEST, _FARTHEST)


@dataclass(frozen=True)
class LevelEffects(Learner):
    name = "level_effects"

    blocks: Floats
    """A row for each `Block`, with its fields."""
    ends: Integers
    """Where each block's levels end in `effects`."""
    effects: Floats
    """Levels by outputs. Each block's levels follow one row of zeros, for an unseen level."""
    variances: Floats
    """The variance of each block's effects in the population of levels."""

    def margins(self, rows: EncodedRows) -> Floats:
        sums = np.zeros((len(rows), self.effects.shape[1]))
        for block, effects in self._by_block():
            sums += effects[block.codes(rows.X)] * block.factors(rows.X)[:, None]
        return sums

    def new_level_variance(self, X: Matrix) -> Floats:
        pairs = zip(self._by_block(), self.variances, strict=True)
        parts = [(b.codes(X) == 0) * b.factors(X) ** 2 * variance for (b, _), variance in pairs]
        return np.asarray(np.sum(parts, axis=0))

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        parts = []
        for block, effects in self._by_block():
            level = rows.terms[block.term].named("level")
            own = [rows.query.case(enumerate(one), 0.0, level) for one in effects[1:].T.tolist()]
            if block.slope_of >= 0:
                factor = (rows.terms[block.slope_of] - block.centre) / block.unit
                own = [one * maths.clipped(factor, -_FARTHEST, _FARTHEST) for one in own]
            parts.append(own)
        return [total(rows.query, own, "effects") for own in zip(*parts, strict=True)]

    def _by_block(self) -> Iterator[tuple[Block, Floats]]:
        pairs = zip(self.blocks.tolist(), np.split(self.effects, self.ends[:-1]), strict=True)
        for (term, slope_of, centre, unit), effects in pairs:
            yield Block(int(term), int(slope_of), centre, unit), effects


class LevelFits(NamedTuple):
    """The effects as fitted to each inner fold in turn, and then to all the rows."""

    effects: list[LevelEffects]
    """Empty if no column has many levels."""
    freedom: Mapping[Block, float]

    @classmethod
    def of(
        cls, problem: Problem, others: list[Floats], variances: Mapping[Block, float]
    ) -> LevelFits:
        """Fit the blocks of `variances` beside `others`, the margins of the rest of each fit."""
        *by_fold, last = others
        whole = Backfitting(problem, np.arange(len(last)), variances).settle(last.T)
        fits = [
            Backfitting(problem, fold.train, whole.variances).settle(own[fold.train].T, False)
            for fold, own in zip(problem.folds, by_fold, strict=True)
        ]
        return cls([own.learner for own in (*fits, whole)], whole.freedom)

    def remainder(self, problem: Problem) -> Problem:
        """The problem of learning what these effects leave."""
        if not self.effects:
            return problem
        offsets = tuple(own.margins(problem.encoded) for own in self.effects)
        return replace(problem, base=self.effects[-1], offsets=offsets)


def random_intercepts(problem: Problem) -> dict[Block, float]:
    """A block for each column with many levels, and the first estimate of its variance."""
    return dict.fromkeys(map(Block, problem.level_terms.tolist()), _FIRST_VARIANCE)


class Backfitting:
    """Estimates the effects on some rows, one block at a time, given the rest of the model.

    Margins here have the shape (outputs, rows).
    """

    def __init__(self, problem: Problem, rows: Integers, variances: Mapping[Block, float]) -> None:
        self._problem, self._rows, self.variances = problem, rows, dict(variances)
        X, outputs = problem.X, problem.family.outputs
        self._y, self._weights = problem.y[:, rows], problem.weights[rows]
        self._columns = {own: (own.codes(X)[rows], own.factors(X)[rows]) for own in variances}
        self._effects = {
            own: np.zeros((outputs, problem.terms[own.term].levels + 1)) for own in variances
        }
        self.margins = np.zeros(self._y.shape)
        self.freedom = dict.fromkeys(variances, 0.0)
        """The effective degrees of freedom that each block uses."""

    @classmethod
    def fitted(cls, problem: Problem, rows: Integers, others: Floats, slopes: bool) -> Backfitting:
        """Fit an intercept per level beside `others`, and any `slopes` that the rows call for."""
        fit = cls(problem, rows, random_intercepts(problem)).settle(others)
        if slopes and (found := fit._varying_slopes(others)):
            variances = fit.variances | dict.fromkeys(found, _FIRST_VARIANCE / 4)
            return cls(problem, rows, variances).settle(others)
        return fit

    def settle(self, others: Floats, estimates_variances: bool = True) -> Backfitting:
        """Fit the effects beside `others`, the margins of the rest of the model."""
        for _ in range(_MOST_SWEEPS):
            if self.sweep(others, estimates_variances) < SETTLED:
                break
        return self

    def sweep(self, others: Floats, estimates_variances: bool) -> float:
        """Take one Newton step for each block, and one MacKay update of its variance.

        Returns how far the margins moved.
        """
        family, before = self._problem.family, self.margins
        for block, (codes, factors) in self._columns.items():
            effects, precision = self._effects[block], 1 / self.variances[block]
            eta, weights = others + self.margins, self._weights * factors
            gradients, curvatures = (
                np.array([np.bincount(codes, row, effects.shape[1]) for row in by_row])
                for by_row in (
                    family.losses(self._y, eta)[1] * weights,
                    family.curvatures(self._y, eta).diagonal().T * weights * factors,
                )
            )
            steps = -(gradients + precision * effects) / (curvatures + precision)
            if family != GAUSSIAN:
                # The classes' effects all move at once, and each pushes the others down.
                steps = (steps / min(family.outputs, 2)).clip(-_LONGEST_STEP, _LONGEST_STEP)
            effects += steps
            self.margins = self.margins + steps.take(codes, axis=1) * factors
            self.freedom[block] = float((curvatures / (curvatures + precision)).sum())
        if estimates_variances:
            dispersion = 1.0
            if family.has_scale:
                spare = max(len(self._rows) - sum(self.freedom.values()), 1)
                dispersion = self._problem.pearson(self._rows, others + self.margins) / spare
            for block, effects in self._effects.items():
                variance = (effects**2).sum() / (dispersion * self.freedom[block] + 1e-12)
                self.variances[block] = float(np.clip(variance, 1e-9, 1e6))
        return float(np.sqrt(np.mean((self.margins - before) ** 2)))

    @property
    def learner(self) -> LevelEffects:
        effects = list(self._effects.values())
        ends = np.cumsum([own.shape[1] for own in effects])
        squares = np.array([(own**2).sum() for own in effects])
        variances = squares / np.maximum(list(self.freedom.values()), 1e-12)
        blocks = np.array(list(self._effects), float)
        return LevelEffects(blocks, ends, np.hstack(effects).T, variances)

    def _varying_slopes(self, others: Floats) -> list[Block]:
        """Find the terms whose slopes differ most between levels, by a score test.

        If a slope varies, the products of residual and term agree in sign within a level.
        """
        problem, scores = self._problem, {}
        residuals = problem.family.losses(self._y, others + self.margins)[1] * self._weights
        tested = [at for at, t in enumerate(problem.terms) if not (t.levels or t.is_reference)]
        for position in tested[:_MOST_TESTED]:
            values = column_of(problem.X, position)[self._rows]
            for block, (codes, _) in self._columns.items() if np.ptp(values) else ():
                slope = Block(block.term, position, float(values.mean()), float(values.std()))
                agreement = variance = 0
                for own in residuals * slope.factors(problem.X)[self._rows]:
                    squares = own * own
                    agreement += (np.bincount(codes, own) ** 2).sum() - squares.sum()
                    variance += 2 * ((np.bincount(codes, squares) ** 2).sum() - squares @ squares)
                scores[slope] = agreement / np.sqrt(max(variance, 1e-300))
        best = sorted(scores, key=scores.__getitem__, reverse=True)[:_MOST_SLOPES]
        return [slope for slope in best if scores[slope] > _LEAST_Z]
