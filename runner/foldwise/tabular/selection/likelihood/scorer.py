"""The deviance of a generalised linear model on any subset, from fits made in batches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.parallel import in_threads
from foldwise.tabular.design.base import Design, redundant_terms
from foldwise.tabular.design.subdesigns import term_positions
from foldwise.tabular.glm.batches import Expansion, Fits, fit_each, fit_together
from foldwise.tabular.glm.irls import Irls
from foldwise.tabular.glm.likelihood import Likelihood, independent
from foldwise.tabular.glm.path import total_deviances
from foldwise.tabular.glm.unpenalised import maximum_likelihood
from foldwise.tabular.selection.likelihood.additions import Additions
from foldwise.tabular.selection.space import Move, Subset, toggled
from foldwise.targets.families import Family

_ROWS_PER_COEFFICIENT = 4
"""The fewest rows per coefficient at which a larger model's fit is a good warm start. With
fewer, its coefficients are too extreme. It affects only speed."""
_THREADED_CELLS = 250_000
"""The number of moves times rows above which folds are fitted in threads. Below it, contention
for the GIL costs more than threads gain."""


def batch_seconds(design: Design) -> float:
    """Estimate the time to fit one subset of `design`, as part of a batch."""
    outputs = len(design.target.columns) - 1 if len(design.target.columns) > 3 else 1
    return 1e-4 + outputs * len(design.y) * (4e-8 + 4e-10 * len(design.terms))


@dataclass(frozen=True)
class DevianceScorer:
    """Scores a subset by the deviance of its maximum-likelihood fit, on the training rows."""

    design: Design
    features: tuple[str, ...]
    likelihood: Likelihood

    @classmethod
    def of(cls, design: Design, features: tuple[str, ...], family: Family) -> DevianceScorer:
        return cls(design, features, Likelihood.of(design, family))

    @property
    def subset_seconds(self) -> float:
        return batch_seconds(self.design)

    def errors(self, subsets: Sequence[Subset]) -> tuple[Floats, Integers]:
        """Each subset's deviance, and its number of coefficients."""
        return self._scored(self.enclosing(subsets), subsets)

    def moves(
        self, subset: Subset, moves: Sequence[Move], context: Context
    ) -> tuple[Floats, Integers]:
        coefficients, deviances = self.quick_fits(subset, moves), np.empty(len(moves))
        ranks, is_left = (
            np.full(len(moves), len(self.free(subset)) + 1),
            _is_unfitted(coefficients),
        )
        if not is_left.all():
            losses = self.likelihood.evaluate(coefficients[~is_left])[0]
            deviances[~is_left] = self.likelihood.deviance(losses)
        if left := [toggled(subset, move) for move in compress(moves, is_left)]:
            deviances[is_left], ranks[is_left] = self._scored(subset, left)
        return deviances, ranks

    def quick_fits(self, subset: Subset, moves: Sequence[Move]) -> Floats:
        """The coefficients after each of `moves`, or NaN for a move that `Additions` cannot fit."""
        coefficients = np.full((len(moves), self.likelihood.size), np.nan)
        columns = [[column for f in move for column in self.columns[f]] for move in moves]
        single = [i for i, own in enumerate(columns) if len(own) == 1 and moves[i][0] not in subset]
        if not single or not Additions.suits(self.likelihood):
            return coefficients
        free, start = self.free(subset), self._last_fits.get(subset)
        if start is None:
            solution = maximum_likelihood(self.likelihood, free, keeps_family=True)
            if solution.runaway is not None:
                return coefficients
            start = solution.coefficients
        added = np.array([columns[i][0] for i in single])
        coefficients[single] = self._additions.fits(start, free, added)
        self._last_fits.clear()
        for i in np.flatnonzero(~_is_unfitted(coefficients)).tolist():
            self._last_fits[toggled(subset, moves[i])] = coefficients[i]
        return coefficients

    @cached_property
    def _additions(self) -> Additions:
        return Additions(self.likelihood)

    @cached_property
    def _last_fits(self) -> dict[Subset, Floats]:
        """The coefficients from a greedy search's last step, one of which warm-starts the next
        step."""
        return {}

    @cached_property
    def columns(self) -> list[list[int]]:
        """Each feature's columns in the likelihood's matrix, without a text column's redundant
        level."""
        is_used = ~redundant_terms(self.design.terms) & (self.likelihood.matrix.scales < np.inf)
        positions = (term_positions(self.design, [feature]) for feature in self.features)
        return [(own[is_used[own]] + 1).tolist() for own in positions]

    @cached_property
    def has_collinear_features(self) -> bool:
        """Whether some features are collinear, so that a subset may have fewer coefficients than
        columns."""
        columns = [0, *(column for own in self.columns for column in own)]
        if len(columns) > len(self.design.y):
            return True
        return not independent(self.likelihood.gram[np.ix_(columns, columns)]).all()

    def free(self, subset: Subset) -> Integers:
        """The positions of the coefficients that `subset` can estimate."""
        columns = np.array([0, *(column for feature in subset for column in self.columns[feature])])
        if self.has_collinear_features:
            columns = columns[independent(self.likelihood.gram[np.ix_(columns, columns)])]
        return np.asarray((self.likelihood.intercepts[:, None] + columns).ravel())

    def enclosing(self, subsets: Sequence[Subset]) -> Subset:
        """A subset whose fit is a good warm start for all of `subsets`: their union, if small
        enough."""
        union = tuple(sorted({feature for subset in subsets for feature in subset}))
        size = sum(len(self.columns[feature]) for feature in union)
        return union if _ROWS_PER_COEFFICIENT * size < len(self.design.y) else ()

    def near(self, subset: Subset) -> Expansion:
        """Fit `subset`, and return the quadratic expansion of the likelihood around that fit."""
        return Expansion.at(self.likelihood, Irls(self.likelihood, self.free(subset)).solve())

    def fits(self, near: Expansion, subsets: Sequence[Subset]) -> tuple[Fits, Integers]:
        """Fit each of `subsets`, starting from `near`. Also return their numbers of
        coefficients."""
        frees = list(map(self.free, subsets))
        return fit_each(self.likelihood, near, frees), np.array(list(map(len, frees)))

    def _scored(self, start: Subset, subsets: Sequence[Subset]) -> tuple[Floats, Integers]:
        fits, ranks = self.fits(self.near(start), subsets)
        return fits.deviances, ranks


@dataclass(frozen=True)
class HeldOutScorer:
    """Scores a subset by the target's loss on the test rows, pooled over the inner folds."""

    folds: list[tuple[DevianceScorer, Design]]
    """For each fold, a scorer of its training rows and the design of its test rows."""

    @property
    def subset_seconds(self) -> float:
        return sum(train.subset_seconds for train, _ in self.folds)

    def errors(self, subsets: Sequence[Subset]) -> tuple[Floats, Integers]:
        start = self.folds[0][0].enclosing(subsets)
        return self._scored(lambda train: _finite_fits(train, start, subsets), 1)

    def moves(
        self, subset: Subset, moves: Sequence[Move], context: Context
    ) -> tuple[Floats, Integers]:
        def fits(train: DevianceScorer) -> Floats:
            coefficients = train.quick_fits(subset, moves)
            is_left = _is_unfitted(coefficients)
            if left := [toggled(subset, move) for move in compress(moves, is_left)]:
                coefficients[is_left] = _finite_fits(train, subset, left)
            return coefficients

        cells = len(moves) * len(self.folds[0][0].design.y)
        return self._scored(fits, context.jobs if cells > _THREADED_CELLS else 1)

    def _scored(
        self, fits: Callable[[DevianceScorer], Floats], jobs: int
    ) -> tuple[Floats, Integers]:
        def deviances(fold: tuple[DevianceScorer, Design]) -> Floats:
            train, test = fold
            coefficients = train.likelihood.original(fits(train))
            return total_deviances(test, train.likelihood.family, coefficients)

        total = np.sum(list(in_threads(deviances, self.folds, jobs)), axis=0)
        weight = sum(test.row_weights.sum() for _, test in self.folds)
        divisor = self.folds[0][1].target.deviance_per_loss * weight
        return total / divisor, np.zeros(len(total), np.intp)


def _is_unfitted(coefficients: Floats) -> Flags:
    return np.asarray(np.isnan(coefficients[:, 0]))


def _finite_fits(train: DevianceScorer, start: Subset, subsets: Sequence[Subset]) -> Floats:
    """Fit each subset as the model would, which adds a weak prior if the classes are separated.

    If `start` is separated then so is every subset that contains it, and those reuse its prior.
    """
    solution = maximum_likelihood(train.likelihood, train.free(start), keeps_family=True)
    is_separated, frees = solution.runaway is not None, list(map(train.free, subsets))
    holds = np.array([is_separated and set(start) <= set(subset) for subset in subsets])
    coefficients = np.empty((len(subsets), train.likelihood.size))
    for likelihood, is_own in (solution.likelihood, holds), (train.likelihood, ~holds):
        if own := np.flatnonzero(is_own).tolist():
            near = Expansion.at(likelihood, solution.coefficients)
            coefficients[own], losses = fit_together(likelihood, near, [frees[at] for at in own])
            for at in compress(own, np.isnan(losses)):
                alone = maximum_likelihood(train.likelihood, frees[at], keeps_family=True)
                coefficients[at] = alone.coefficients
    return coefficients
