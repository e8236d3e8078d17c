"""Predicting for a level that training lacked: the average over the levels, and their spread.

Such a row holds the levels' training shares in place of a single 1.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import np, sparse
from foldwise.tabular.design.base import Term, level_blocks
from foldwise.tabular.design.matrices import Matrix, dense

if TYPE_CHECKING:
    from foldwise.tabular.models.base import FittedModel

_MOST_STAND_INS = 256
"""With more combinations of levels than this, an even sample of them is averaged."""
_CELLS_AT_ONCE = 1 << 22


class _StandIns(NamedTuple):
    """The known levels that are tried in turn, for rows that are new in the same columns."""

    rows: Integers
    terms: Integers
    """Stand-ins by columns: the term that is set to 1."""
    weights: Floats
    is_kept: Flags
    """Which terms belong to other columns."""
    concentration: float
    """The chance that two training rows agree in these columns."""


def estimates(fitted: FittedModel, X: Matrix, terms: Sequence[Term]) -> Floats:
    """The model's predictions, averaged over the known levels for a row that has a new one."""
    predicted = fitted.predict(X)
    if not fitted.is_linear:
        for stand_ins in _stand_ins(X, terms):
            tried = _predictions(fitted, X, stand_ins.rows, stand_ins)
            predicted[stand_ins.rows] = np.average(tried, axis=1, weights=stand_ins.weights)
    return predicted


def level_variance(fitted: FittedModel, X: Matrix, terms: Sequence[Term]) -> Floats:
    """How much each row's error variance rises because its level is new, on the fitted scale.

    A new level is taken as one more draw from the population that gave the known ones.
    """
    variances = fitted.new_group_variance(X)
    for stand_ins in _stand_ins(X, terms):
        # In a linear model the levels differ by the same amounts in every row.
        rows = stand_ins.rows[:1] if fitted.is_linear else stand_ins.rows
        tried, weights = _predictions(fitted, X, rows, stand_ins), stand_ins.weights
        spread = (tried - (tried @ weights)[:, None]) ** 2 @ weights
        # With k equal levels this factor is (k + 1) / (k - 1): their mean is an estimate too.
        factor = (1 + stand_ins.concentration) / (1 - stand_ins.concentration)
        variances[stand_ins.rows] += spread * factor
    return variances


def _stand_ins(X: Matrix, terms: Sequence[Term]) -> Iterator[_StandIns]:
    blocks = list(level_blocks(terms).values())
    # A share lies strictly between 0 and 1, so one term of each column tells.
    probes = dense(X[:, [positions[0] for positions in blocks]])
    is_new = (probes > 0) & (probes < 1)
    rows = np.flatnonzero(is_new.any(axis=1))
    if not len(rows):
        return
    patterns, pattern_of = np.unique(is_new[rows], axis=0, return_inverse=True)
    for number, pattern in enumerate(patterns):
        alike = rows[pattern_of == number]
        columns = [blocks[column] for column in np.flatnonzero(pattern)]
        first = dense(X[alike[:1]])[0]
        shares = [first[positions] for positions in columns]
        levels, weights = _combinations(shares)
        chosen = [positions[own] for positions, own in zip(columns, levels, strict=True)]
        is_kept = np.isin(np.arange(len(terms)), np.concatenate(columns), invert=True)
        concentration = math.prod(float(own @ own) for own in shares)
        yield _StandIns(alike, np.column_stack(chosen), weights, is_kept, concentration)


def _combinations(shares: list[Floats]) -> tuple[list[Integers], Floats]:
    """A level of each column for each stand-in, and the stand-ins' weights."""
    sizes = [len(own) for own in shares]
    if math.prod(sizes) <= _MOST_STAND_INS:
        levels: list[Integers] = list(np.indices(sizes).reshape(len(sizes), -1))
        return levels, np.prod([own[at] for own, at in zip(shares, levels, strict=True)], axis=0)
    quantiles, random = (
        (np.arange(_MOST_STAND_INS) + 0.5) / _MOST_STAND_INS,
        np.random.default_rng(0),
    )
    levels = [random.permutation(np.searchsorted(own.cumsum(), quantiles)) for own in shares]
    return levels, np.full(_MOST_STAND_INS, 1 / _MOST_STAND_INS)


def _predictions(fitted: FittedModel, X: Matrix, rows: Integers, stand_ins: _StandIns) -> Floats:
    """Rows by stand-ins, and by outputs if the model has several."""
    count = len(stand_ins.terms)
    step, parts = max(_CELLS_AT_ONCE // (count * X.shape[1]), 1), []
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        predicted = fitted.predict(_with_each(X[some], stand_ins))
        parts.append(predicted.reshape(len(some), count, *predicted.shape[1:]))
    return np.concatenate(parts)


def _with_each(X: Matrix, stand_ins: _StandIns) -> Matrix:
    """Each row once for each stand-in."""
    copies = np.arange(X.shape[0]).repeat(len(stand_ins.terms))
    terms = np.tile(stand_ins.terms, (X.shape[0], 1))
    ones = np.arange(len(terms)).repeat(terms.shape[1]), terms.ravel()
    if isinstance(X, np.ndarray):
        tried = np.where(stand_ins.is_kept, X, 0).T.take(copies, axis=1).T
        tried[ones] = 1
        return tried
    others = (X.tocsr() @ sparse.diags_array(stand_ins.is_kept.astype(float)))[copies]
    return (others + sparse.csr_array((np.ones(terms.size), ones), others.shape)).tocsc()
