"""The error of least squares or ridge on any subset, from Gram matrices alone.

A fold is a training matrix A and a test matrix B of the terms and the target, both centred on the
training means. Adding term j residualises the others on it: with c = A[j] / A[j,j],

    A' = A - c A[j]ᵀ        B' = B - c B[j]ᵀ - B[j] cᵀ + B[j,j] c cᵀ

and the target's entry of B is then the test error. With B = A it is the RSS.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

from runner.core.arrays import Flags, Floats, Integers
from runner.core.lazy import linalg, np
from runner.tabular.design import Design
from runner.tabular.linear.factor import ordered_cholesky

Subset: TypeAlias = tuple[int, ...]
"""Positions in `Design.features`, ascending."""

ALIASED = 1e-10
"""A term is dropped if the earlier ones leave less than this share of its sum of squares."""

_BLANK, _TARGET = -2, -1
_PANEL = 96


@dataclass(frozen=True)
class Grams:
    """Each matrix has a row per term, scaled to length 1, then a blank row, then the target's."""

    train: Floats
    test: Floats
    """Folds by rows by rows. A subset's error is the sum over the folds."""
    terms: tuple[list[int], ...]
    """The rows of each feature: the blank one if it has no term."""

    @classmethod
    def of(
        cls,
        design: Design,
        pairs: Sequence[tuple[Design, Design]],
        intercept: bool,
        alpha: float = 0,
        divisor: float = 1,
    ) -> Grams:
        """`pairs` may lack some of the design's terms, which are then zero."""
        count, row_of = len(design.terms), {term: row for row, term in enumerate(design.terms)}
        A, B = np.zeros((2, len(pairs), count + 2, count + 2))
        for a, b, (train, test) in zip(A, B, pairs, strict=True):
            centre = train.moments.means * intercept
            own, other = (
                m.gram + np.outer(m.total * (m.means - centre), m.means - centre)
                for m in (train.moments, test.moments)
            )
            lengths = np.append(np.sqrt(own.diagonal()[:-1]), 1)
            lengths[lengths == 0] = 1
            scales = np.outer(lengths, lengths)
            rows = [*(row_of[term] for term in train.terms), _TARGET]
            cells = np.ix_(rows, rows)
            a[cells], b[cells] = own / scales, other / (scales * divisor)
            a[rows[:-1], rows[:-1]] *= 1 + alpha / train.moments.total
        terms: dict[str, list[int]] = {feature: [] for feature in design.features}
        for row, term in enumerate(design.terms):
            terms[term.feature].append(row)
        return cls(A, B, tuple(rows or [count] for rows in terms.values()))

    def rows(self, features: Sequence[int]) -> Integers:
        return np.array([row for feature in features for row in self.terms[feature]], np.intp)

    def block(self, features: Sequence[int]) -> tuple[Floats, Floats]:
        """A and B for these features' terms, in the order given, and the target."""
        rows = np.append(self.rows(features), _TARGET)
        return self.train.take(rows, 1).take(rows, 2), self.test.take(rows, 1).take(rows, 2)

    def errors(self, subsets: Sequence[Subset]) -> tuple[Floats, Integers]:
        """Each subset's error, and its number of terms that are not aliased (in the last fold)."""
        errors, ranks = np.zeros(len(subsets)), np.zeros(len(subsets), np.intp)
        for at, subset in enumerate(subsets):
            for A, B in zip(*self.block(subset), strict=True):
                kept, factor = _basis(A)
                residual = np.append(np.zeros(len(kept)), 1)
                residual[:-1][kept] = -_solved(factor, A[:-1, -1][kept])
                errors[at] += residual @ B @ residual
                ranks[at] = len(factor)
        return errors, ranks

    def moves(self, subset: Subset, features: Sequence[int]) -> tuple[Floats, Integers]:
        """What `errors` gives for the subset with each feature in turn added or removed."""
        errors, ranks = np.zeros(len(features)), np.zeros(len(features), np.intp)
        unsure = np.zeros(len(features), bool)
        adding = np.isin(features, subset, invert=True)
        widths = [len(self.terms[feature]) for feature in features]
        kinds = sorted(range(len(features)), key=lambda at: (adding[at], widths[at]))
        batches = [list(ats) for _, ats in groupby(kinds, lambda at: (adding[at], widths[at]))]
        terms = [np.array([self.terms[features[at]] for at in ats]) for ats in batches]
        for A, B in zip(self.train, self.test, strict=True):
            fit = Tableau(A, B, self.rows(subset))
            for ats, own in zip(batches, terms, strict=True):
                pivots = own if adding[ats[0]] else fit.exchanges(own)
                _, b, steps = eliminated(*fit.blocks(pivots), pivots.shape[1])
                errors[ats] += b[:, 0, 0]
                ranks[ats] = len(fit.basis) + steps
                # Which of some dependent terms is dropped goes by their order, not by their turn.
                unsure[ats] |= adding[ats] & (steps < (A.diagonal()[own] > 0).sum(axis=1))
        again = [toggled(subset, features[at]) for at in np.flatnonzero(unsure).tolist()]
        errors[unsure], ranks[unsure] = self.errors(again)
        return errors, ranks

    def entangled(self) -> Flags:
        """The features whose order may change a score.

        It does when terms depend on each other in a fold's training rows and not in its test rows.
        """
        involved = np.zeros(self.train.shape[1], bool)
        for A, B in zip(self.train, self.test, strict=True):
            fit = Tableau(A, B, np.arange(len(A) - 2))
            left = fit.blocks(fit.aliased[:, None])[1][:, 0, 0]
            if (left > ALIASED * B.diagonal()[fit.aliased]).any():
                involved[fit.aliased] = True
                involved[fit.basis] |= (np.abs(fit.solved[:, fit.aliased]) > 1e-7).any(axis=1)
        return np.array([involved[rows].any() for rows in self.terms], bool)


class Tableau:
    """One fold with some terms fitted, as a swept A and a B to match.

    A fitted term has a negative diagonal, and eliminating it takes it out of the fit again.
    """

    def __init__(self, A: Floats, B: Floats, rows: Integers) -> None:
        both = np.append(rows, _TARGET)
        kept, factor = _basis(A[both[:, None], both])
        self.basis = basis = rows[kept]
        self.aliased = rows[~kept & (A.diagonal()[rows] > 0)]
        self._A, self._B, self._outside = A, B, np.ones(len(A))
        self._outside[basis] = 0
        self._train_rows = A[basis]
        self._train_rows[:, basis] = -np.eye(len(basis))
        self.solved = _solved(factor, self._train_rows)
        """Fitted terms by rows: the coefficients of each row on the fitted terms."""
        self._test_rows = B[basis] * self._outside - B[basis[:, None], basis] @ self.solved / 2

    def blocks(self, rows: Integers) -> tuple[Floats, Floats]:
        """Both matrices for each line of `rows` and the target."""
        rows = np.column_stack([rows, np.full(len(rows), _TARGET)])
        cells, outside = (rows[:, :, None], rows[:, None, :]), self._outside[rows]
        mask, solved = outside[:, :, None] * outside[:, None, :], self.solved.T[rows]
        cross = solved @ self._test_rows.T[rows].mT
        return (
            self._A[cells] * mask - solved @ self._train_rows.T[rows].mT,
            self._B[cells] * mask - cross - cross.mT,
        )

    def exchanges(self, own: Integers) -> Integers:
        """The pivots that remove each line of terms: they go, and aliased terms may then enter."""
        others = np.where((self.aliased == own[:, :, None]).any(axis=1), _BLANK, self.aliased)
        return np.hstack([np.where(self._outside[own], _BLANK, own), others])


def eliminated(A: Floats, B: Floats, count: int) -> tuple[Floats, Floats, Integers]:
    """Stacks of A and B without their first rows, and how many more terms are then in the fit."""
    steps = np.zeros(A.shape[:-2], np.intp)
    for done in range(0, count, _PANEL):
        # A panel of pivots at once, so that a wide text column costs matrix products.
        own, rest = slice(width := min(count - done, _PANEL)), slice(width, None)
        signs = _pivot_signs(A[..., own, own])
        sound = signs[..., None] != 0
        head = np.where(sound & sound.mT, A[..., own, own], np.eye(width))
        a, b = A[..., own, rest] * sound, B[..., own, rest]
        c = a / head if width == 1 else np.linalg.solve(head, a)
        A, B = (
            A[..., rest, rest] - c.mT @ a,
            B[..., rest, rest] - c.mT @ b - (b - B[..., own, own] @ c).mT @ c,
        )
        steps += signs.sum(axis=-1)
    return A, B, steps


def _pivot_signs(A: Floats) -> Integers:
    """For each row in turn: 1 if it enters the fit, -1 if it leaves, and 0 if it is aliased."""
    signs = np.zeros(A.shape[:-1], np.intp)
    for row in range(A.shape[-1]):
        pivot, a = A[..., :1, :1], A[..., :1, 1:]
        sound = np.abs(pivot) > ALIASED
        signs[..., row] = (np.sign(pivot) * sound)[..., 0, 0]
        A = A[..., 1:, 1:] - (a * (sound / np.where(sound, pivot, 1))).mT * a
    return signs


def subset_of(members: Flags) -> Subset:
    return tuple(np.flatnonzero(members).tolist())


def toggled(subset: Subset, feature: int) -> Subset:
    return tuple(sorted({*subset} ^ {feature}))


def _basis(A: Floats) -> tuple[Flags, Floats]:
    """The terms that do not depend on earlier ones, and their Cholesky factor."""
    kept = A.diagonal()[:-1] > 0
    factor, failed = linalg.lapack.dpotrf(A[:-1, :-1][kept][:, kept])
    if not failed and factor.diagonal().min(initial=1) ** 2 > ALIASED:
        return kept, factor
    R, kept = ordered_cholesky(A)
    return kept, R[:, :-1][:, kept]


def _solved(factor: Floats, right: Floats) -> Floats:
    return linalg.lapack.dpotrs(factor, right)[0] if len(factor) else right
