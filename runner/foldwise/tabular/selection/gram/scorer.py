"""Scoring least squares or ridge on any subset from Gram matrices, without refitting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.reference import unpenalised_positions
from foldwise.tabular.selection.gram.elimination import (
    ALIASED,
    TARGET,
    SweptGram,
    cholesky_solve,
    eliminated,
    independent_terms,
)
from foldwise.tabular.selection.space import Move, Subset, toggled


@dataclass(frozen=True)
class GramScorer:
    """The training and test Gram matrices of each fold.

    Each matrix has a row for each term, scaled to unit length, then a blank row, then the
    target's.
    """

    train: Floats
    test: Floats
    """Both are stacks with one matrix per fold. A subset's error is summed over the folds."""
    terms: tuple[list[int], ...]
    """Each feature's rows in the matrices. A feature with no terms has the blank row."""

    @classmethod
    def of(
        cls,
        design: Design,
        pairs: Sequence[tuple[Design, Design]],
        intercept: bool,
        alpha: float = 0,
        divisor: float = 1,
    ) -> GramScorer:
        """Build the matrices from `pairs`, the training and test design of each fold.

        `design` fixes the order of the terms, and a term that a fold lacks is zero there. With
        `intercept` the columns are centred. `alpha` is the ridge penalty, and squared errors are
        divided by `divisor`.
        """

        def in_use(design: Design) -> Integers:
            every = np.arange(len(design.terms))
            return every if alpha else unpenalised_positions(design, intercept)

        listed = [design.terms[position] for position in in_use(design)]
        count, row_of = len(listed), {term.key: row for row, term in enumerate(listed)}
        A, B = np.zeros((2, len(pairs), count + 2, count + 2))
        for a, b, (train, test) in zip(A, B, pairs, strict=True):
            positions = in_use(train)
            both = [part.moments.of_terms(positions) for part in (train, test)]
            centre = both[0].means * intercept
            own, other = (
                m.gram + np.outer(m.total * (m.means - centre), m.means - centre) for m in both
            )
            lengths = np.append(np.sqrt(own.diagonal()[:-1]), 1)
            lengths[lengths == 0] = 1
            scales = np.outer(lengths, lengths)
            rows = [*(row_of[train.terms[position].key] for position in positions), TARGET]
            cells = np.ix_(rows, rows)
            a[cells], b[cells] = own / scales, other / (scales * divisor)
            a[rows[:-1], rows[:-1]] *= 1 + alpha / train.moments.total
        terms: dict[str, list[int]] = {feature: [] for feature in design.features}
        for row, term in enumerate(listed):
            terms[term.feature].append(row)
        return cls(A, B, tuple(rows or [count] for rows in terms.values()))

    @property
    def subset_seconds(self) -> None:
        return None

    def rows(self, features: Sequence[int]) -> Integers:
        """The matrix rows of the terms of `features`."""
        return np.array([row for feature in features for row in self.terms[feature]], np.intp)

    def block(self, features: Sequence[int]) -> tuple[Floats, Floats]:
        """The training and test matrices, restricted to `features` in the given order and the
        target."""
        rows = np.append(self.rows(features), TARGET)
        return self.train.take(rows, 1).take(rows, 2), self.test.take(rows, 1).take(rows, 2)

    def errors(self, subsets: Sequence[Subset]) -> tuple[Floats, Integers]:
        """Each subset's squared error, and its number of independent terms in the last fold."""
        errors, ranks = np.zeros(len(subsets)), np.zeros(len(subsets), np.intp)
        for i, subset in enumerate(subsets):
            for A, B in zip(*self.block(subset), strict=True):
                kept, factor = independent_terms(A)
                residual = np.append(np.zeros(len(kept)), 1)
                residual[:-1][kept] = -cholesky_solve(factor, A[:-1, -1][kept])
                errors[i] += residual @ B @ residual
                ranks[i] = len(factor)
        return errors, ranks

    def moves(
        self, subset: Subset, moves: Sequence[Move], context: Context
    ) -> tuple[Floats, Integers]:
        """The same as `errors` for `subset` after each of `moves`, by updating one swept matrix."""
        errors, ranks = np.zeros(len(moves)), np.zeros(len(moves), np.intp)
        unsure = np.zeros(len(moves), bool)
        adding = np.isin([move[0] for move in moves], subset, invert=True)
        rows = [self.rows(move) for move in moves]
        # Moves of one direction and width are eliminated together, as one stack.
        stacks: dict[tuple[bool, int], list[int]] = {}
        for i, own in enumerate(rows):
            stacks.setdefault((adding[i], len(own)), []).append(i)
        batches = list(stacks.values())
        terms = [np.array([rows[i] for i in batch]) for batch in batches]
        for A, B in zip(self.train, self.test, strict=True):
            fit = SweptGram(A, B, self.rows(subset))
            for batch, own in zip(batches, terms, strict=True):
                pivots = own if adding[batch[0]] else fit.removal_pivots(own)
                _, b, steps = eliminated(*fit.blocks(pivots), pivots.shape[1])
                errors[batch] += b[:, 0, 0]
                ranks[batch] = len(fit.basis) + steps
                # Rescore if an added term is collinear: a fit drops the last in design order.
                unsure[batch] |= adding[batch] & (steps < (A.diagonal()[own] > 0).sum(axis=1))
        again = [toggled(subset, moves[i]) for i in np.flatnonzero(unsure).tolist()]
        errors[unsure], ranks[unsure] = self.errors(again)
        return errors, ranks

    def order_dependent(self) -> Flags:
        """Flag the features whose order of entry can change a score.

        That happens when terms are collinear in a fold's training rows but not in its test rows,
        so that it matters which of them is dropped.
        """
        involved = np.zeros(self.train.shape[1], bool)
        for A, B in zip(self.train, self.test, strict=True):
            fit = SweptGram(A, B, np.arange(len(A) - 2))
            left = fit.blocks(fit.aliased[:, None])[1][:, 0, 0]
            if (left > ALIASED * B.diagonal()[fit.aliased]).any():
                involved[fit.aliased] = True
                involved[fit.basis] |= (np.abs(fit.solved[:, fit.aliased]) > 1e-7).any(axis=1)
        return np.array([involved[rows].any() for rows in self.terms], bool)
