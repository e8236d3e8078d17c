"""Predict rows with a level that training did not see, by averaging over the known levels.

In the design, such a row holds each level's training share in place of a single 1.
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

MOST_COMBINATIONS = 256
"""With more combinations of levels than this, an even sample of them is averaged."""
_CELLS_AT_ONCE = 1 << 22
"""The most matrix cells to predict in one call, which bounds the memory at 32 MB."""


class _Substitutes(NamedTuple):
    """Combinations of known levels to substitute, for rows that are unseen in the same columns."""

    rows: Integers
    columns: list[CategoricalColumn]
    """The columns in which those rows are unseen, with one code per combination."""
    weights: Floats
    concentration: float
    """The probability that two training rows have the same levels in these columns."""


def estimates(fitted: FittedModel, encoded: EncodedRows) -> Floats:
    """Predict `encoded` with `fitted`. A row with an unseen level is averaged over known levels."""
    predicted = fitted.predict_encoded(encoded)
    if not fitted.is_linear:
        for substitutes in _substitutes(encoded):
            tried = _predictions(fitted, encoded, substitutes.rows, substitutes)
            predicted[substitutes.rows] = np.average(tried, axis=1, weights=substitutes.weights)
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
    """The extra prediction variance of each row due to its unseen levels, on the fitted scale.

    An unseen level is treated as one more draw from the population of the known levels.
    """
    variances = fitted.new_group_variance(encoded)
    for substitutes in _substitutes(encoded):
        # In a linear model the levels differ by the same amounts in every row.
        rows = substitutes.rows[:1] if fitted.is_linear else substitutes.rows
        tried, weights = _predictions(fitted, encoded, rows, substitutes), substitutes.weights
        spread = (tried - (tried @ weights)[:, None]) ** 2 @ weights
        # With k equal levels this factor is (k + 1) / (k - 1): their mean is an estimate too.
        factor = (1 + substitutes.concentration) / (1 - substitutes.concentration)
        variances[substitutes.rows] += spread * factor
    return variances


def _substitutes(encoded: EncodedRows) -> Iterator[_Substitutes]:
    """Group the rows by which of their columns are unseen, and give each group's substitutes."""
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
        yield _Substitutes(rows[pattern_of == number], tried, weights, concentration)


def _combinations(shares: list[Floats]) -> tuple[list[Integers], Floats]:
    """The combinations of levels to average over, as codes per column, and their weights."""
    sizes = [len(own) for own in shares]
    if math.prod(sizes) <= MOST_COMBINATIONS:
        levels: list[Integers] = list(np.indices(sizes).reshape(len(sizes), -1))
        return levels, np.prod([own[at] for own, at in zip(shares, levels, strict=True)], axis=0)
    pairs = zip(shares, sampled_quantiles(len(shares)), strict=True)
    levels = [np.searchsorted(own.cumsum(), quantiles) for own, quantiles in pairs]
    return levels, np.full(MOST_COMBINATIONS, 1 / MOST_COMBINATIONS)


def sampled_quantiles(columns: int) -> list[Floats]:
    """For each of so many unseen `columns`, the quantiles of its levels in the even sample."""
    random = np.random.default_rng(0)
    quantiles = (np.arange(MOST_COMBINATIONS) + 0.5) / MOST_COMBINATIONS
    return [random.permutation(quantiles) for _ in range(columns)]


def _predictions(
    fitted: FittedModel, encoded: EncodedRows, rows: Integers, substitutes: _Substitutes
) -> Floats:
    """Predict `rows` under each substitute. The shape is (rows, substitutes), then any outputs."""
    count = len(substitutes.weights)
    step, parts = max(_CELLS_AT_ONCE // (count * encoded.X.shape[1]), 1), []
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        predicted = fitted.predict_encoded(_with_substitutes(encoded[some], substitutes))
        parts.append(predicted.reshape(len(some), count, *predicted.shape[1:]))
    return np.concatenate(parts)


def _with_substitutes(encoded: EncodedRows, substitutes: _Substitutes) -> EncodedRows:
    """Repeat each row once per substitute, with that substitute's levels filled in."""
    X, copies = encoded.X, np.arange(len(encoded)).repeat(len(substitutes.weights))
    changed = {
        column.feature: column._replace(codes=np.tile(column.codes, len(encoded)))
        for column in substitutes.columns
    }
    columns = tuple(changed.get(c.feature, c) for c in select_rows(encoded.categorical, copies))
    terms = np.column_stack([column.positions[column.codes] for column in changed.values()])
    ones = np.arange(len(terms)).repeat(terms.shape[1]), terms.ravel()
    is_kept = np.ones(X.shape[1], bool)
    is_kept[np.concatenate([column.positions for column in substitutes.columns])] = False
    if isinstance(X, np.ndarray):
        tried = np.where(is_kept, X, 0).T.take(copies, axis=1).T
        tried[ones] = 1
        return EncodedRows(tried, columns)
    others = (X.tocsr() @ sparse.diags_array(is_kept.astype(float)))[copies]
    one_hot = sparse.csr_array((np.ones(terms.size), ones), others.shape)
    return EncodedRows((others + one_hot).tocsc(), columns)
