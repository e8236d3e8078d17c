"""Predicting for a level that training lacked: the average over the levels, and their spread.

Such a row holds the levels' training shares in place of a single 1.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, sparse
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.encoded import CategoricalColumn, EncodedRows, select_rows

if TYPE_CHECKING:
    from foldwise.tabular.models.base import FittedModel

_MOST_STAND_INS = 256
"""With more combinations of levels than this, an even sample of them is averaged."""
_CELLS_AT_ONCE = 1 << 22


class _StandIns(NamedTuple):
    """The known levels that are tried in turn, for rows that are new in the same columns."""

    rows: Integers
    columns: list[CategoricalColumn]
    """The columns in which those rows are new, with one code for each stand-in."""
    weights: Floats
    concentration: float
    """The chance that two training rows agree in these columns."""


def estimates(fitted: FittedModel, encoded: EncodedRows) -> Floats:
    """The model's predictions, averaged over the known levels for a row that has a new one."""
    predicted = fitted.predict_encoded(encoded)
    if not fitted.is_linear:
        for stand_ins in _stand_ins(encoded):
            tried = _predictions(fitted, encoded, stand_ins.rows, stand_ins)
            predicted[stand_ins.rows] = np.average(tried, axis=1, weights=stand_ins.weights)
    return predicted


def design_estimates(fitted: FittedModel, design: Design, terms: Integers | None = None) -> Floats:
    """`estimates` for every row of `design`, a block at a time so that a long one is never whole.

    `terms` are the positions of the terms that the model was fitted to, if it did not get them all.
    """
    categorical, parts = () if fitted.is_linear else design.categorical, []
    for rows, X in design.blocks():
        block = EncodedRows(X, select_rows(categorical, rows))
        parts.append(estimates(fitted, block if terms is None else block.with_terms(terms)))
    return np.concatenate(parts)


def level_variance(fitted: FittedModel, encoded: EncodedRows) -> Floats:
    """How much each row's error variance rises because its level is new, on the fitted scale.

    A new level is taken as one more draw from the population that gave the known ones.
    """
    variances = fitted.new_group_variance(encoded.X)
    for stand_ins in _stand_ins(encoded):
        # In a linear model the levels differ by the same amounts in every row.
        rows = stand_ins.rows[:1] if fitted.is_linear else stand_ins.rows
        tried, weights = _predictions(fitted, encoded, rows, stand_ins), stand_ins.weights
        spread = (tried - (tried @ weights)[:, None]) ** 2 @ weights
        # With k equal levels this factor is (k + 1) / (k - 1): their mean is an estimate too.
        factor = (1 + stand_ins.concentration) / (1 - stand_ins.concentration)
        variances[stand_ins.rows] += spread * factor
    return variances


def _stand_ins(encoded: EncodedRows) -> Iterator[_StandIns]:
    is_new = encoded.is_unseen()
    rows = np.flatnonzero(is_new.any(axis=1))
    if not len(rows):
        return
    patterns, pattern_of = np.unique(is_new[rows], axis=0, return_inverse=True)
    for number, pattern in enumerate(patterns):
        columns = [encoded.categorical[column] for column in np.flatnonzero(pattern)]
        levels, weights = _combinations([column.shares for column in columns])
        tried = [column._replace(codes=own) for column, own in zip(columns, levels, strict=True)]
        concentration = math.prod(float(column.shares @ column.shares) for column in columns)
        yield _StandIns(rows[pattern_of == number], tried, weights, concentration)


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


def _predictions(
    fitted: FittedModel, encoded: EncodedRows, rows: Integers, stand_ins: _StandIns
) -> Floats:
    """Rows by stand-ins, and by outputs if the model has several."""
    count = len(stand_ins.weights)
    step, parts = max(_CELLS_AT_ONCE // (count * encoded.X.shape[1]), 1), []
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        predicted = fitted.predict_encoded(_with_each(encoded[some], stand_ins))
        parts.append(predicted.reshape(len(some), count, *predicted.shape[1:]))
    return np.concatenate(parts)


def _with_each(encoded: EncodedRows, stand_ins: _StandIns) -> EncodedRows:
    """Repeat each row once for each stand-in, with that stand-in's levels."""
    X, copies = encoded.X, np.arange(len(encoded)).repeat(len(stand_ins.weights))
    changed = {
        column.feature: column._replace(codes=np.tile(column.codes, len(encoded)))
        for column in stand_ins.columns
    }
    columns = tuple(changed.get(c.feature, c) for c in select_rows(encoded.categorical, copies))
    terms = np.column_stack([column.positions[column.codes] for column in changed.values()])
    ones = np.arange(len(terms)).repeat(terms.shape[1]), terms.ravel()
    is_kept = np.ones(X.shape[1], bool)
    is_kept[np.concatenate([column.positions for column in stand_ins.columns])] = False
    if isinstance(X, np.ndarray):
        tried = np.where(is_kept, X, 0).T.take(copies, axis=1).T
        tried[ones] = 1
        return EncodedRows(tried, columns)
    others = (X.tocsr() @ sparse.diags_array(is_kept.astype(float)))[copies]
    one_hot = sparse.csr_array((np.ones(terms.size), ones), others.shape)
    return EncodedRows((others + one_hot).tocsc(), columns)
