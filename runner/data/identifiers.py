"""Telling columns that name rows from those that describe them."""

from __future__ import annotations

import re

from runner.arrays import Floats, Integers
from runner.lazy import np, pd

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|pid)$|^(patient|subject|unnamed: 0)$)|[a-z]I[dD]$"
)


def is_identifier(column: pd.Series) -> bool:
    """Whether most values are of one row only, so that a level per value would learn nothing."""
    distinct, filled = column.nunique(), column.count()
    return distinct > max(filled / 2, 20) or distinct == len(column) > 4


def is_named_like_id(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def numbers_rows(name: str, values: Floats, row_numbers: Integers) -> bool:
    if len(values) < 10 or (values[:100] % 1).any():
        return False
    offset = values[0] - row_numbers[0]
    if offset in (0, -1) and (values - row_numbers == offset).all():
        return True
    return is_named_like_id(name) and len(np.unique(values)) == len(values)
