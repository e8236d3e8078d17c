"""Multiple imputation of a design's terms, by chained regressions that include the target.

The terms are imputed, and not the columns behind them, so a power or a product keeps its own
relation to the target (von Hippel, 2009) and a logarithm is never taken of a drawn value.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers, Rows
from foldwise.core.lazy import linalg, np, pd, sparse
from foldwise.tabular.design.base import Design, level_blocks
from foldwise.tabular.design.matrices import Matrix, StreamedMatrix, dense, row_blocks

_WARM_UP = 3
"""The rounds of chained regressions before the first imputation, if several columns have gaps."""
_MOST_LEVELS = 100
"""A text column with more levels predicts the gaps by its levels' means, as groups do."""
_COLLINEAR = 1e-9
"""A predictor is left out if the others explain all but this share of its sum of squares."""
_FEWEST_DF = 3
"""The residual degrees of freedom that a regression needs, to draw values with a finite spread."""


class Gaps(NamedTuple):
    """Some terms that are unknown in the same rows."""

    terms: Integers
    rows: Integers
    """The positions of those rows in the design."""


class TooFewRowsError(Exception):
    """The rows in which some terms are known are too few to predict them from the other terms."""


def completed_designs(design: Design, gaps: list[Gaps], seed: int) -> Iterator[Design]:
    """Yield copies of `design` without end, each with new draws in place of the values in `gaps`.

    Raises TooFewRowsError if some terms cannot be predicted from the others.
    """
    random, unknown = np.random.default_rng(seed), np.concatenate([own.terms for own in gaps])
    chain = _Chain(design, unknown)
    starts = np.cumsum([0, *(len(own.terms) for own in gaps)])
    for _ in range(_WARM_UP if len(gaps) > 1 else 0):
        for start, own in zip(starts, gaps, strict=False):
            chain.draw(start + np.arange(len(own.terms)), own.rows, random)
    while True:
        for start, own in zip(starts, gaps, strict=False):
            chain.draw(start + np.arange(len(own.terms)), own.rows, random)
        yield replace(design, matrix=chain.matrix(), origin=_Completed(design))


class _Chain:
    """The current values of the unknown terms, beside all that predicts them.

    `values` has the unknown terms first, then the target and the groups' means, and then the other
    terms unless they are sparse. `gram` holds the cross-products of all of them.
    """

    def __init__(self, design: Design, unknown: Integers) -> None:
        self._X, self._unknown = design.X, unknown
        wide = [own for own in design.categorical if len(own.levels) > _MOST_LEVELS]
        is_known = np.array([not term.is_group for term in design.terms])
        is_known[np.concatenate([unknown, *(own.positions for own in wide)])] = False
        is_known[[positions[0] for positions in level_blocks(design.terms).values()]] = False
        groups = [own.codes.astype(np.intp) for own in wide] + _group_codes(design)
        outcomes = _outcomes(design)
        X, known = design.X, np.flatnonzero(is_known)
        self._sparse = None if isinstance(X, np.ndarray) else X[:, known].tocsr()
        parts = [dense(X[:, unknown]), outcomes, *(_others_means(outcomes, g) for g in groups)]
        first = np.concatenate(parts, axis=1)
        # Draws gather rows, which is three times as quick if each row is in one piece.
        width = first.shape[1] + (0 if design.is_sparse else len(known)) + 1
        self._values = values = np.empty((len(first), width))
        values[:, : first.shape[1]], values[:, -1] = first, 1
        for rows, block in () if design.is_sparse else row_blocks(X):
            values[rows, first.shape[1] : -1] = block[:, known]
        self._means = values.mean(axis=0)
        self._means[-1] = 0
        values -= self._means
        self._gram = self._cross_products(values, self._sparse)

    def draw(self, columns: Integers, rows: Integers, random: np.random.Generator) -> None:
        """Redraw `columns` in `rows` from the posterior of their regression on all the others."""
        values, others = self._values[rows], None if self._sparse is None else self._sparse[rows]
        known = self._gram - self._cross_products(values, others)
        predictors, factor = _independent(known, self._gram.diagonal(), columns)
        if (df := len(self._values) - len(rows) - len(predictors)) < _FEWEST_DF:
            raise TooFewRowsError
        slopes = np.zeros((len(known), len(columns)))
        slopes[predictors] = linalg.cho_solve((factor, False), known[np.ix_(predictors, columns)])
        # Resampled residuals keep the noise's shape, and any exact relation among these terms.
        is_donor = np.ones(len(self._values), bool)
        is_donor[rows] = False
        donors = random.choice(np.flatnonzero(is_donor), len(rows) + len(predictors))
        given = self._values[donors]
        noise = given[:, columns] - self._times(given, donors, slopes)
        noise *= np.sqrt((df + len(predictors)) / random.chisquare(df))
        slopes[predictors] += linalg.solve_triangular(factor, noise[len(rows) :])
        values[:, columns] = self._times(values, rows, slopes) + noise[: len(rows)]
        self._values[rows[:, None], columns] = values[:, columns]
        self._gram = known + self._cross_products(values, others)

    def matrix(self) -> Matrix | StreamedMatrix:
        """The design's matrix, with the current draws."""
        drawn = self._values[:, : len(self._unknown)] + self._means[: len(self._unknown)]
        if isinstance(self._X, np.ndarray):

            def encode(consecutive: Rows) -> Floats:
                rows = slice(consecutive[0], consecutive[-1] + 1)
                X = np.array(self._X[rows], order="F")
                X[:, self._unknown] = drawn[rows]
                return X

            return StreamedMatrix(encode, np.arange(len(drawn)), self._X.shape[1])
        order = np.arange(self._X.shape[1])
        order[self._unknown] = len(order) + np.arange(len(self._unknown))
        return sparse.hstack([self._X, sparse.csc_array(drawn)], format="csc")[:, order]

    def _times(self, values: Floats, rows: Integers, slopes: Floats) -> Floats:
        width = values.shape[1]
        product = values @ slopes[:width]
        return product if self._sparse is None else product + self._sparse[rows] @ slopes[width:]

    @staticmethod
    def _cross_products(values: Floats, others: sparse.csr_array | None) -> Floats:
        if others is None:
            return values.T @ values
        mixed = others.T @ values
        return np.block([[values.T @ values, mixed.T], [mixed, dense(others.T @ others)]])


def _independent(gram: Floats, squares: Floats, excluded: Integers) -> tuple[Integers, Floats]:
    """Choose linearly independent predictors, and return them with their upper Cholesky factor."""
    lengths = np.sqrt(np.where(squares > 0, squares, np.inf))
    lengths[excluded] = np.inf
    factor, order, rank, _ = linalg.lapack.dpstrf(gram / np.outer(lengths, lengths), _COLLINEAR)
    chosen = order[:rank] - 1
    return chosen, np.triu(factor[:rank, :rank]) * lengths[chosen]


def _outcomes(design: Design) -> Floats:
    """The target as predictors: an indicator for each class, or else its values.

    Sampling weights and exposures join them, since a fit that uses those assumes their relations.
    """
    y, classes = design.y, len(design.target.class_values)
    parts = [y[:, None] == np.arange(1, classes) if classes else design.target.response_matrix(y)]
    if design.exposure is not None:
        parts.append(design.exposure[:, None])
    if design.weights is not None:
        parts.append(design.weights[:, None])
    return np.concatenate(parts, axis=1, dtype=float)


def _group_codes(design: Design) -> list[Integers]:
    positions = [at for at, term in enumerate(design.terms) if term.is_group]
    codes = list(dense(design.X[:, positions]).T.astype(np.intp))
    return codes if design.structure.groups is None else [*codes, design.structure.groups]


def _others_means(values: Floats, codes: Integers) -> Floats:
    """For each row, the mean of the centred `values` over the other rows of its group."""
    centred, others = values - values.mean(axis=0), np.bincount(codes)[codes, None] - 1
    sums = np.column_stack([np.bincount(codes, column)[codes] for column in centred.T])
    return np.asarray((sums - centred) / np.maximum(others, 1))


@dataclass(frozen=True)
class _Completed:
    """The `DesignSource` of a completed design."""

    parent: Design

    @property
    def frame(self) -> pd.DataFrame:
        return self.parent.origin.frame

    def split(self, train: Rows, test: Rows) -> tuple[Design, Design]:
        raise NotImplementedError("The draws use the target, so they must never be scored.")

    def moments(self, rows: Rows) -> None:
        return None
