"""The kinds of column that pass from one feature step to the next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from runner.core.arrays import Floats, Integers, Rows
from runner.core.lazy import np, sparse
from runner.tabular.matrices import FactoredMatrix

UNSEEN = -2
"""The position of a level that training lacked."""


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
Block: TypeAlias = "Floats | Indicators | sparse.csc_array"
"""The terms of one feature: a number per row, or rows by terms."""
Column: TypeAlias = "Input | Block"


def input_rows(column: Input, rows: Rows) -> Input:
    if isinstance(column, Levels):
        return column._replace(codes=column.codes[rows], rows=rows)
    return column.take(rows)


def write_dense(block: Block, out: Floats) -> None:
    """Fill `out`, which is rows by the block's terms."""
    if isinstance(block, Indicators):
        rows = np.flatnonzero(block.positions >= 0)
        out.fill(0)
        out[rows, block.positions[rows]] = 1
        if block.unseen is not None and len(rows) < len(out):
            out[block.positions == UNSEEN] = block.unseen
    else:
        out[:] = block.reshape(out.shape) if isinstance(block, np.ndarray) else block.toarray()


def as_sparse(block: Block) -> sparse.csc_array:
    if isinstance(block, Indicators):
        is_set = block.positions >= 0
        entries = np.ones(np.count_nonzero(is_set)), block.positions[is_set].astype(np.int32)
        starts = np.zeros(len(is_set) + 1, np.int32)
        np.cumsum(is_set, out=starts[1:])
        known = sparse.csr_array((*entries, starts), (len(is_set), block.width)).tocsc()
        if block.unseen is None or is_set.all():
            return known
        is_unseen = sparse.csc_array(block.positions[:, None] == UNSEEN)
        return known + is_unseen @ sparse.csc_array(block.unseen[None])
    if isinstance(block, np.ndarray) and block.ndim == 1:
        count = len(block)
        rows, ends = np.arange(count, dtype=np.int32), np.array([0, count], np.int32)
        return sparse.csc_array((block, rows, ends), (count, 1))
    return sparse.csc_array(block)


def side_by_side(blocks: Sequence[Block]) -> sparse.csc_array | FactoredMatrix:
    """The sparse matrix of some blocks."""
    known, is_unseen, shares = [], [], []
    for block in blocks:
        if isinstance(block, Indicators) and block.unseen is not None:
            known.append(as_sparse(block._replace(unseen=None)))
            is_unseen.append(block.positions == UNSEEN)
            shares.append(sparse.csr_array(block.unseen[None]))
        else:
            known.append(as_sparse(block))
            shares.append(sparse.csr_array((0, known[-1].shape[1])))
    X = sparse.hstack(known, format="csc")
    if not any(flags.any() for flags in is_unseen):
        return X
    flags = sparse.csr_array(np.column_stack(is_unseen))
    return FactoredMatrix(X, flags, sparse.block_diag(shares, format="csr"))
