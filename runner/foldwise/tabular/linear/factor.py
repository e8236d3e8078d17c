"""The triangular (QR or Cholesky) factor of a design, without its linearly dependent terms."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from foldwise.core.arrays import Flags, Floats
from foldwise.core.lazy import linalg, np
from foldwise.tabular.design.base import Design, redundant_terms, term_count
from foldwise.tabular.design.matrices import dense, row_blocks

_MAX_GRAM_CONDITION = 1e10
"""The largest condition number of a scaled Gram matrix that is used. It leaves the standard errors
six digits at worst, and lets each step of refinement add as many to the coefficients."""
_PANEL = 64
"""The block size of the Cholesky factorisation. It affects only speed."""
_CHECKED_CELLS = 1 << 21
"""Limits the memory used to confirm dependent terms, here to 16 MB."""


@dataclass(frozen=True)
class TriangularFactor:
    """`R` of `√w·([X, y] - centre) = QR`, with a row for each kept term."""

    R: Floats
    kept: Flags
    centre: Floats
    """The means of the terms and the target, or zeros in a model without an intercept."""

    @cached_property
    def triangle(self) -> Floats:
        return self.R[:, np.flatnonzero(self.kept)]

    @cached_property
    def lengths(self) -> Floats:
        """The Euclidean norm of each centred term."""
        return np.asarray(np.sqrt(np.einsum("ij,ij->j", self.R, self.R))[:-1])

    @cached_property
    def condition(self) -> float:
        """Estimate the condition number of the kept terms' Gram matrix, scaled to unit diagonal."""
        if not self.kept.any():
            return 1.0
        scaled = self.triangle / self.lengths[self.kept]
        inverse_norm = 1 / max(linalg.lapack.dpocon(scaled, 1.0)[0], 1e-290)
        size = np.abs(scaled, out=scaled)
        return float((size.sum(axis=1) @ size).max() * inverse_norm)

    @cached_property
    def subset_condition(self) -> float:
        """Estimate the worst condition number of any subset of the terms, dependent ones included.

        If c = a + b / 10⁶ exactly, then a and b may be unrelated, but a and c are nearly equal.
        """
        weights = np.abs(self.null_vectors) * self.lengths[:, None]
        weights /= np.maximum(weights.max(axis=0, initial=0), np.finfo(float).tiny)
        rounding = 1e3 * np.finfo(float).eps * self.condition
        return float(max(self.condition, weights[weights > rounding].min(initial=1) ** -2))

    @cached_property
    def null_vectors(self) -> Floats:
        """A basis of the centred terms' null space, with a column for each dependent term."""
        dropped = np.flatnonzero(~self.kept)
        vectors = np.zeros((len(self.kept), len(dropped)))
        vectors[self.kept] = -self.solve(self.R[:, dropped])
        vectors[dropped, np.arange(len(dropped))] = 1
        return vectors

    def solve(self, right: Floats, transposed: bool = False) -> Floats:
        """Solve `R·x = right`, or `Rᵀ·x = right`, over the kept terms."""
        trans = "T" if transposed else "N"
        solved = linalg.solve_triangular(self.triangle, right, trans=trans, check_finite=False)
        return np.asarray(solved)


def factorise(design: Design, intercept: bool) -> TriangularFactor:
    """Factorise by Cholesky where the Gram matrix is well conditioned, and otherwise by QR."""
    return design.cached(("factor", intercept), lambda: _factorise(design, intercept))


def has_precise_subsets(design: Design) -> bool:
    """Whether every subset of the terms is known to have a well-conditioned Gram matrix.

    That is not known of a wide design: all its terms together are singular, which hides any few
    that are nearly so.
    """
    is_wide = term_count(design.terms) + 2 > len(design.y)
    return not is_wide and factorise(design, True).subset_condition <= _MAX_GRAM_CONDITION


def _factorise(design: Design, intercept: bool) -> TriangularFactor:
    moments, most = design.moments, len(design.y) - intercept
    centre = moments.means * intercept
    lengths = np.sqrt(moments.gram.diagonal() + moments.total * moments.means**2)[:-1]
    floors = design.precision * lengths
    # The last level of a text column is known to depend on the others, with no need of a test.
    floors[redundant := redundant_terms(design.terms) & intercept] = np.inf
    if np.count_nonzero(~redundant) <= most:
        gram = moments.gram
        if not intercept:
            gram = gram + moments.total * np.outer(moments.means, moments.means)
        factor = TriangularFactor(*ordered_cholesky(gram, redundant), centre)
        if factor.condition <= _MAX_GRAM_CONDITION and _dependence_is_exact(design, factor, floors):
            return factor
    return TriangularFactor(*_echelon(_tall_qr(design, centre), floors, most), centre)


def ordered_cholesky(gram: Floats, skipped: Flags | bool = False) -> tuple[Floats, Flags]:
    """Blocked Cholesky factorisation without pivoting, which skips nearly zero pivots."""
    count = len(gram) - 1
    R, kept = np.zeros((count, count + 1)), np.zeros(count, dtype=bool)
    floors = np.where(skipped, np.inf, gram.diagonal()[:-1] / _MAX_GRAM_CONDITION)
    for start in range(0, count, _PANEL):
        stop = min(start + _PANEL, count)
        panel = gram[start:stop, start:] - R[:start, start:stop].T @ R[:start, start:]
        for i, term in enumerate(range(start, stop)):
            row = panel[i, i:] - R[start:term, term] @ R[start:term, term:]
            if row[0] > floors[term]:
                R[term, term:], kept[term] = row / row[0] ** 0.5, True
    return R[kept], kept


def _dependence_is_exact(design: Design, factor: TriangularFactor, floors: Floats) -> bool:
    """Confirm on the rows that the skipped terms are exactly dependent, and not just nearly."""
    floors = floors[~factor.kept]
    if not (in_doubt := np.isfinite(floors)).any():
        return True
    vectors, floors = factor.null_vectors[:, in_doubt], floors[in_doubt]
    step = max(_CHECKED_CELLS // len(design.y), 1)
    for start in range(0, len(floors), step):
        some = vectors[:, start : start + step]
        left = design.X @ some - factor.centre[:-1] @ some
        if (design.weighted(left.T**2).sum(axis=1) > floors[start : start + step] ** 2).any():
            return False
    return True


def _tall_qr(design: Design, centre: Floats) -> Floats:
    """Householder QR, updated with one block of rows at a time."""
    R = np.empty((0, len(centre)))
    for rows, X in row_blocks(design.X, least=4 * len(centre)):
        block = np.column_stack([dense(X), design.y[rows]]) - centre
        if design.weights is not None:
            block *= np.sqrt(design.weights[rows])[:, None]
        R = np.asarray(np.linalg.qr(np.vstack([R, block]), mode="r"))
    return R


def _echelon(full: Floats, floors: Floats, most: int) -> tuple[Floats, Flags]:
    """Retriangularise without the dependent terms, by Gram-Schmidt with reorthogonalisation."""
    pivots = np.abs(full.diagonal())[: min(len(floors), most)]
    independent = int(np.cumprod(pivots > floors[: len(pivots)]).sum())
    kept, rest = np.arange(len(floors)) < independent, full[independent:]
    basis, found = np.empty((len(rest), len(rest))), 0
    for term in range(independent, len(floors)):
        if independent + found == most:
            break
        column = rest[:, term]
        for _ in range(2):
            column = column - (basis[:found] @ column) @ basis[:found]
        if (length := np.linalg.norm(column)) > floors[term]:
            basis[found], kept[term] = column / length, True
            found += 1
    R = np.vstack([full[:independent], basis[:found] @ rest])
    R[np.arange(R.shape[1]) < np.flatnonzero(kept)[:, None]] = 0
    return R, kept
