"""The three kinds of column."""

from __future__ import annotations

from typing import Literal, TypeAlias

from runner.core.lazy import np, pd

ColumnKind: TypeAlias = Literal["number", "date", "text"]


def column_kind(column: pd.Series | np.ndarray) -> ColumnKind:
    """What a column holds. Booleans count as numbers, and categories as text."""
    return (
        "date" if column.dtype.kind == "M" else "number" if column.dtype.kind in "biuf" else "text"
    )
