"""The kinds of column that pass from one feature step to the next."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from runner.core.arrays import Floats, Integers, Rows
from runner.core.lazy import np, sparse


class Levels(NamedTuple):
    """A text column: each row's position in `labels`, which are sorted, with any gap last."""

    codes: Integers
    labels: list[str]


class Indicators(NamedTuple):
    """Terms of which at most one is 1 in each row."""

    positions: Integers
    """Which term that is, or a negative number for none."""
    width: int


Input: TypeAlias = "Floats | Levels"
"""A feature column as it is read, with nothing learnt yet."""
Inputs: TypeAlias = "dict[str, Input]"
Block: TypeAlias = "Floats | Indicators | sparse.csc_array"
"""The terms of one feature: a number per row, or rows by terms."""
Column: TypeAlias = "Input | Block"


def input_rows(column: Input, rows: Rows) -> Input:
    if isinstance(column, Levels):
        return Levels(column.codes[rows], column.labels)
    return column.take(rows)


def write_dense(block: Block, out: Floats) -> None:
    """Fill `out`, which is rows by the block's terms."""
    if isinstance(block, Indicators):
        rows = np.flatnonzero(block.positions >= 0)
        out.fill(0)
        out[rows, block.positions[rows]] = 1
    else:
        out[:] = block.reshape(out.shape) if isinstance(block, np.ndarray) else block.toarray()


def as_sparse(block: Block) -> sparse.csc_array:
    if isinstance(block, Indicators):
        is_set = block.positions >= 0
        starts = np.append(0, np.cumsum(is_set))
        entries = np.ones(starts[-1]), block.positions[is_set], starts
        return sparse.csr_array(entries, (len(is_set), block.width)).tocsc()
    if isinstance(block, np.ndarray) and block.ndim == 1:
        count = len(block)
        return sparse.csc_array((block, np.arange(count), [0, count]), (count, 1))
    return sparse.csc_array(block)
