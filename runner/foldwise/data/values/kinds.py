"""The three kinds of column, and the columns of a table by kind."""

from __future__ import annotations

from typing import Literal, TypeAlias

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, pd

ColumnKind: TypeAlias = Literal["number", "date", "text"]
_KINDS: dict[str, ColumnKind] = {"M": "date", **dict.fromkeys("biuf", "number")}
SHORT_ROWS = 10_000
"""Up to here, copying a column costs less than asking pandas for it."""


def column_kind(column: pd.Series | np.ndarray) -> ColumnKind:
    """What a column holds. Booleans count as numbers, and categories as text."""
    return _KINDS.get(column.dtype.kind, "text")


def column_kinds(frame: pd.DataFrame) -> dict[str, ColumnKind]:
    """What each column holds."""
    kinds = (_KINDS.get(dtype.kind, "text") for dtype in frame.dtypes.tolist())
    return dict(zip(frame.columns.tolist(), kinds, strict=True))


def number_columns(frame: pd.DataFrame) -> dict[str, Floats]:
    """The columns of floats, to be read only. Those of a short table are taken in one piece."""
    numbers = frame.select_dtypes(float)
    if len(frame) > SHORT_ROWS:
        return {name: column.to_numpy() for name, column in numbers.items()}
    block = np.ascontiguousarray(numbers.to_numpy(float).T)
    return dict(zip(numbers.columns.tolist(), block, strict=True))
