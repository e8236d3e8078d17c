"""The three kinds of column: number, date and text."""

from __future__ import annotations

from typing import Literal, TypeAlias

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, pd

ColumnKind: TypeAlias = Literal["number", "date", "text"]
_KINDS: dict[str, ColumnKind] = {"M": "date", **dict.fromkeys("biuf", "number")}
SHORT_ROWS = 10_000
"""Up to this many rows, copying all the numbers as one block is faster than fetching each
column."""


def column_kind(column: pd.Series | np.ndarray) -> ColumnKind:
    """Return a column's kind. Booleans count as numbers, and categoricals as text."""
    return _KINDS.get(column.dtype.kind, "text")


def column_kinds(frame: pd.DataFrame) -> dict[str, ColumnKind]:
    """Return the kind of each column, by name."""
    kinds = (_KINDS.get(dtype.kind, "text") for dtype in frame.dtypes.tolist())
    return dict(zip(frame.columns.tolist(), kinds, strict=True))


def number_columns(frame: pd.DataFrame) -> dict[str, Floats]:
    """Return the float columns as arrays. They may share memory with `frame`, so do not modify
    them."""
    numbers = frame.select_dtypes(float)
    if len(frame) > SHORT_ROWS:
        return {name: column.to_numpy() for name, column in numbers.items()}
    block = np.ascontiguousarray(numbers.to_numpy(float).T)
    return dict(zip(numbers.columns.tolist(), block, strict=True))
