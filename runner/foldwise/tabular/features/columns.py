"""The kinds of column that pass from one feature step to the next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from foldwise.core.arrays import Floats, Integers, Rows
from foldwise.core.lazy import np, sparse
from foldwise.tabular.design.encoded import UNSEEN
from foldwise.tabular.design.matrices import FactoredMatrix

GAP_LEVEL = "(missing)"
"""The label of the level that stands for a missing value."""


class Levels(NamedTuple):
    """A text column, as each row's index into `labels`.

    The labels are in order of first appearance in the table, with the missing-value level last.
    So nothing computed from the codes depends on what the levels are called.
    """

    codes: Integers
    labels: list[str]
    places: Sequence[int] = ()
    """Each label's position in sorted order, which is the order that tables list them in."""
    grades: Sequence[str] = ()
    """The levels from lowest to highest, if the data declares them as ordered."""
    rows: Rows | None = None
    """The positions of these rows in the table, or None if the column is whole."""


class Indicators(NamedTuple):
    """One-hot terms, stored compactly as the index of the term that is 1 in each row."""

    positions: Integers
    """That index for each row, or -1 if all the terms are 0, or `UNSEEN`."""
    width: int
    unseen: Floats | None = None
    """The terms' values in a row that is `UNSEEN`."""


Input: TypeAlias = "Floats | Levels"
"""A feature column as read from the table, before any fitted step."""
Inputs: TypeAlias = "dict[str, Input]"
TermValues: TypeAlias = "Floats | Indicators | sparse.csc_array"
"""The terms of one feature: one number per row, or a matrix of rows by terms."""
Column: TypeAlias = "Input | TermValues"


def input_rows(column: Input, rows: Rows) -> Input:
    """Select `rows` of an input column."""
    if isinstance(column, Levels):
        return column._replace(codes=column.codes[rows], rows=rows)
    return column.take(rows)


def write_dense(block: TermValues, out: Floats) -> None:
    """Write `block` into `out`, a dense array of rows by the block's terms."""
    if isinstance(block, Indicators):
        rows = np.flatnonzero(block.positions >= 0)
        out.fill(0)
        out[rows, block.positions[rows]] = 1
        if block.unseen is not None and len(rows) < len(out):
            out[block.positions == UNSEEN] = block.unseen
    else:
        out[:] = block.reshape(out.shape) if isinstance(block, np.ndarray) else block.toarray()


def as_sparse(block: TermValues) -> sparse.csc_array:
    """The terms of one feature as a sparse matrix."""
    X = side_by_side([block])
    return X.whole if isinstance(X, FactoredMatrix) else X


def side_by_side(blocks: Sequence[TermValues]) -> sparse.csc_array | FactoredMatrix:
    """Join `blocks` horizontally into a sparse matrix, in factored form if any level is unseen."""
    values, rows, counts = zip(*map(_stored_values, blocks), strict=True)
    starts = np.cumsum(np.concatenate([[0], *counts]))
    index_type = sparse.get_index_dtype(maxval=starts[-1])
    entries = (
        np.concatenate(values),
        np.concatenate(rows, dtype=index_type),
        starts.astype(index_type),
    )
    first = blocks[0].positions if isinstance(blocks[0], Indicators) else blocks[0]
    X = sparse.csc_array(entries, (first.shape[0], len(starts) - 1))
    is_unseen, shares, start = [], [], 0
    for block, own in zip(blocks, counts, strict=True):
        if isinstance(block, Indicators) and block.unseen is not None:
            is_unseen.append(block.positions == UNSEEN)
            shares.append(np.zeros(X.shape[1]))
            shares[-1][start : start + len(own)] = block.unseen
        start += len(own)
    if not any(flags.any() for flags in is_unseen):
        return X
    return FactoredMatrix(
        X, sparse.csr_array(np.column_stack(is_unseen)), sparse.csr_array(np.array(shares))
    )


def _stored_values(block: TermValues) -> tuple[Floats, Integers, Integers]:
    """A block in CSC form: its values, their row indices, and the number of values in each term."""
    if isinstance(block, Indicators):
        # The rows with no term sort first, and small integers sort in linear time.
        keys = (block.positions - UNSEEN).astype(np.min_scalar_type(block.width - UNSEEN))
        counts = np.bincount(keys, minlength=block.width - UNSEEN)[-UNSEEN:]
        rows = np.argsort(keys, kind="stable")[len(keys) - counts.sum() :]
        return np.broadcast_to(1.0, len(rows)), rows, counts
    if isinstance(block, np.ndarray) and block.ndim == 1:
        return block, np.arange(len(block), dtype=np.int32), np.array([len(block)])
    terms = sparse.csc_array(block)
    return terms.data, terms.indices, np.diff(terms.indptr)
