"""The kinds of column that pass from one feature step to the next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from foldwise.core.arrays import Floats, Integers, Rows
from foldwise.core.lazy import np, sparse
from foldwise.tabular.design.encoded import UNSEEN
from foldwise.tabular.design.matrices import FactoredMatrix

GAP_LEVEL = "(missing)"


class Levels(NamedTuple):
    """A text column: each row's position in `labels`.

    The labels are in the order of their first rows in the table, with any gap last, so that nothing
    made from the codes depends on what the levels are called.
    """

    codes: Integers
    labels: list[str]
    places: Sequence[int] = ()
    """Each label's place in sorted order, in which tables list them."""
    grades: Sequence[str] = ()
    """All levels from the lowest to the highest, if the data itself declares an order."""
    rows: Rows | None = None
    """Which rows of the table these are, once some have been picked."""


class Indicators(NamedTuple):
    """Terms of which at most one is 1 in each row of a known level."""

    positions: Integers
    """Which term that is, -1 for none, or `UNSEEN`."""
    width: int
    unseen: Floats | None = None
    """The terms' values in a row that is `UNSEEN`."""


Input: TypeAlias = "Floats | Levels"
"""A feature column as it is read, with nothing learnt yet."""
Inputs: TypeAlias = "dict[str, Input]"
TermValues: TypeAlias = "Floats | Indicators | sparse.csc_array"
"""The terms of one feature: a number per row, or rows by terms."""
Column: TypeAlias = "Input | TermValues"


def input_rows(column: Input, rows: Rows) -> Input:
    if isinstance(column, Levels):
        return column._replace(codes=column.codes[rows], rows=rows)
    return column.take(rows)


def write_dense(block: TermValues, out: Floats) -> None:
    """Fill `out`, which is rows by the block's terms."""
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
    """The sparse matrix of some blocks."""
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
    """A block's values term by term, with their rows and how many each term has."""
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
