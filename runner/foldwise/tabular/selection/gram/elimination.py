"""Gaussian elimination on Gram matrices, which adds a term to a fit or takes one out.

A fold is a training matrix A and a test matrix B of the terms and the target, both centred on the
training means. Adding term j residualises the others on it: with c = A[j] / A[j,j],

    A' = A - c A[j]ᵀ        B' = B - c B[j]ᵀ - B[j] cᵀ + B[j,j] c cᵀ

and the target's entry of B is then the test error. With B = A it is the RSS.
"""

from __future__ import annotations

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import linalg, np
from foldwise.tabular.linear.factor import ordered_cholesky

ALIASED = 1e-10
"""A term is aliased, and is dropped, if the earlier terms leave less than this share of its sum
of squares unexplained."""

BLANK, TARGET = -2, -1
"""The last two rows of a Gram matrix. The blank row is all zeros, and pads index lists of
unequal length."""
_PANEL = 96
"""How many pivots are eliminated in one block. It affects only speed and rounding."""


class SweptGram:
    """One fold's matrices after sweeping the terms in `rows` into the fit.

    This is the sweep operator on A, with B updated to match. A fitted term has a negative
    diagonal entry, and pivoting on it again removes it from the fit.
    """

    def __init__(self, A: Floats, B: Floats, rows: Integers) -> None:
        both = np.append(rows, TARGET)
        kept, factor = independent_terms(A[both[:, None], both])
        self.basis = basis = rows[kept]
        self.aliased = rows[~kept & (A.diagonal()[rows] > 0)]
        self._A, self._B, self._outside = A, B, np.ones(len(A))
        self._outside[basis] = 0
        self._train_rows = A[basis]
        self._train_rows[:, basis] = -np.eye(len(basis))
        self.solved = cholesky_solve(factor, self._train_rows)
        """The coefficients from regressing each row's term on the fitted terms."""
        self._test_rows = B[basis] * self._outside - B[basis[:, None], basis] @ self.solved / 2

    def blocks(self, rows: Integers) -> tuple[Floats, Floats]:
        """For each list of terms in `rows`, the swept A and B restricted to them and the target."""
        rows = np.column_stack([rows, np.full(len(rows), TARGET)])
        cells, outside = (rows[:, :, None], rows[:, None, :]), self._outside[rows]
        mask, solved = outside[:, :, None] * outside[:, None, :], self.solved.T[rows]
        cross = solved @ self._test_rows.T[rows].mT
        return (
            self._A[cells] * mask - solved @ self._train_rows.T[rows].mT,
            self._B[cells] * mask - cross - cross.mT,
        )

    def removal_pivots(self, own: Integers) -> Integers:
        """For each list of terms in `own`, the pivots that remove them and let aliased terms
        enter."""
        others = np.where((self.aliased == own[:, :, None]).any(axis=1), BLANK, self.aliased)
        return np.hstack([np.where(self._outside[own], BLANK, own), others])


def eliminated(A: Floats, B: Floats, count: int) -> tuple[Floats, Floats, Integers]:
    """Eliminate the first `count` rows from stacks of A and B.

    Returns the remaining blocks of A and of B, and the change in each fit's rank.
    """
    steps = np.zeros(A.shape[:-2], np.intp)
    for done in range(0, count, _PANEL):
        # Eliminate a block of pivots at once, so that a wide text column uses matrix products.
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
    """Pivot on each row in turn, giving 1 if it enters the fit, -1 if it leaves, and 0 if
    aliased."""
    signs = np.zeros(A.shape[:-1], np.intp)
    for row in range(A.shape[-1]):
        pivot, a = A[..., :1, :1], A[..., :1, 1:]
        sound = np.abs(pivot) > ALIASED
        signs[..., row] = (np.sign(pivot) * sound)[..., 0, 0]
        A = A[..., 1:, 1:] - (a * (sound / np.where(sound, pivot, 1))).mT * a
    return signs


def independent_terms(A: Floats) -> tuple[Flags, Floats]:
    """Flag the terms that are linearly independent of earlier ones, and give their Cholesky
    factor."""
    kept = A.diagonal()[:-1] > 0
    factor, failed = linalg.lapack.dpotrf(A[:-1, :-1][kept][:, kept])
    if not failed and factor.diagonal().min(initial=1) ** 2 > ALIASED:
        return kept, factor
    R, kept = ordered_cholesky(A)
    return kept, R[:, :-1][:, kept]


def cholesky_inverse(factor: Floats) -> Floats:
    """Invert a matrix, given its upper Cholesky factor."""
    inverse = np.asarray(linalg.lapack.dpotri(factor)[0]) if len(factor) else factor.copy()
    inverse += inverse.T
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse


def cholesky_solve(factor: Floats, right: Floats) -> Floats:
    """Solve a system, given its matrix's upper Cholesky factor. The system may be empty."""
    return np.asarray(linalg.lapack.dpotrs(factor, right)[0]) if len(factor) else right
