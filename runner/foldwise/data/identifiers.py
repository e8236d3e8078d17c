"""Telling identifier columns from features.

The thresholds here are judgements; no tuning is recorded.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from foldwise.core.arrays import Floats, Integers
from foldwise.core.columns import is_named_like_id
from foldwise.core.lazy import np, pd
from foldwise.data.values.kinds import column_kind

_SAVED_INDEX = re.compile(r"unnamed: 0(\.\d+)*|row\.?_?names|__index_level_\d+__", re.IGNORECASE)
_FIRST_COLUMN_INDEX = ("index", "level_0", "...1", "_c0")
_LEAST_ENTITIES = 20
"""The fewest groups from which `are_entities` draws a conclusion."""
_SENTENCE = 5
"""The mean number of words per value from which a column is treated as free text."""
_MOST_DISTINCT = 0.75
"""Above this ratio of distinct values to rows, levels repeat too seldom for target encoding."""


def is_identifier(column: pd.Series) -> bool:
    """Whether a column has so many distinct values that one term per value would learn nothing."""
    values = column.array
    gaps = np.count_nonzero(values.isna())
    distinct, filled = len(values.unique()) - bool(gaps), len(values) - gaps
    return bool(distinct > max(filled / 2, 20) or distinct == len(column) > 4)


def has_sentences(column: pd.Series) -> bool:
    """Whether a column of text holds sentences, as opposed to names."""
    return bool(column.dropna()[:1000].str.count(r"\s[^\W\d_]").mean() + 1 >= _SENTENCE)


def has_repeating_levels(column: pd.Series) -> bool:
    """Whether a column has many levels that repeat often enough for target encoding."""
    repeats = 20 < column.nunique() <= _MOST_DISTINCT * column.count()
    return bool(repeats) and not is_named_like_id(str(column.name))


def is_numeric_id(column: pd.Series) -> bool:
    """Whether a column of whole numbers is named like an id, and so is not a quantity."""
    is_candidate = is_named_like_id(str(column.name)) and column_kind(column) == "number"
    return is_candidate and not (column % 1).any() and column.nunique() > 2


def row_name_columns(frame: pd.DataFrame, headings: Sequence[str]) -> list[str]:
    """List the columns that hold a saved pandas index or R's row names.

    An index of dates, of measurements or of repeated words is real data, and is not listed.
    """
    names = [name for name in frame.columns.tolist() if _SAVED_INDEX.fullmatch(name)]
    first = frame.columns[0]
    is_unnamed = first == "column_1" and any(headings) and not headings[0]
    if is_unnamed or (first in _FIRST_COLUMN_INDEX and frame[first].is_unique):
        names.append(first)
    return [name for name in names if _labels_rows(frame[name])]


def _labels_rows(column: pd.Series) -> bool:
    if column_kind(column) == "number":
        return not (column % 1).any()
    return column_kind(column) == "text" and column.is_unique


def is_row_number(name: str, values: Floats, row_numbers: Integers) -> bool:
    """Whether a numeric column is just a row counter or a unique id."""
    if len(values) < 10 or values[0] % 1 or (values[:100] % 1).any():
        return False
    if values[0] <= row_numbers[0] + 3 and values[0] >= 0:
        # Some rows may have been taken out of the file since they were numbered.
        skips = np.diff(values) - np.diff(row_numbers)
        if (skips >= 0).all() and (skips == 0).mean() > 2 / 3:
            return True
    return is_named_like_id(name) and len(np.unique(values)) == len(values)


def are_entities(groups: Integers, target: Floats) -> bool:
    """Whether groups look like repeated measures: the variance within them is under 70% of the
    total."""
    named = groups >= 0
    groups, target = groups[named], target[named]
    sizes = np.bincount(groups)
    if not _LEAST_ENTITIES <= len(sizes) < len(groups):
        return False
    within = target - (np.bincount(groups, target) / sizes)[groups]
    return bool(within @ within / (len(groups) - len(sizes)) < 0.7 * target.var())
