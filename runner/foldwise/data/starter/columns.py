"""Suggesting which columns to drop, to treat as categorical, or to split by.

The thresholds here are judgements; no tuning is recorded.
"""

from __future__ import annotations

import re

from foldwise.core.columns import is_named_like_id, normalise_name
from foldwise.core.lazy import pd
from foldwise.data.cleaned import Cleaned
from foldwise.data.identifiers import (
    are_entities,
    has_repeating_levels,
    has_sentences,
    is_identifier,
    is_numeric_id,
    is_row_number,
)
from foldwise.data.loading.checks import time_columns
from foldwise.data.values.kinds import column_kind

_ENTITY = re.compile(r"subject|patient|participant|person|customer|user|student|household|player")
_CODE = re.compile(r"(.*[\W_])?(state|county|region|district|zip|type|category)|.*(code|subclass)")
_PERIOD = re.compile(r"(.*[\W_])?(year|yr|quarter|month|week|day|date|time|wave|period|visit)|t")
_MEASURE = re.compile(r"(.*[\W_])?(age|hour|minute|dose)s?")
_LEAST_GROUPS = 10
"""The fewest distinct values that a column needs to be suggested for a group or time split."""
_MANY_LEVELS = 200
"""Above this many levels, target encoding is suggested in place of one-hot encoding."""


def _features(data: Cleaned) -> dict[str, pd.Series]:
    declared = data.dataset.roles.values()
    return {name: column for name, column in data.frame.items() if name not in declared}


def columns_to_drop(data: Cleaned) -> dict[str, str]:
    """Suggest the columns to drop, each with its reason."""
    features, drops, panel_id = _features(data), {}, _panel_id(data)
    for name, column in features.items():
        kind = column_kind(column)
        if column.nunique(dropna=False) == 1:
            drops[name] = "the same in every row"
        elif name in data.row_names or (
            kind == "number" and is_row_number(name, column.to_numpy(), column.index.to_numpy())
        ):
            drops[name] = "a row number or id"
        elif kind == "number" and (share := column.isna().mean()) > 0.5:
            drops[name] = f"{share:.0%} gaps"
        elif normalise_name(name) == "fold":
            drops[name] = f"a split; to test by it, set split=column 'split.column={name}'"
        elif _only_identifies(column):
            drops[name] = "an identifier"
        elif name == panel_id and not _CODE.fullmatch(normalise_name(name)):
            drops[name] = "the id of what is followed over time"
    # Never drop every feature: if only a row counter is left, the user wants its trend.
    return {} if len(drops) == len(features) else drops


def _only_identifies(column: pd.Series) -> bool:
    if column_kind(column) != "text":
        return is_numeric_id(column) and is_identifier(column)
    return is_identifier(column) and not (has_sentences(column) or has_repeating_levels(column))


def _panel_id(data: Cleaned) -> str | None:
    """Find the entity id of panel data: an integer column with one row per value and period.

    Only the first such column counts. A later one is more likely a constant attribute of the
    entity.
    """
    frame, features = data.frame, _features(data)
    periods = [name for name in features if _PERIOD.fullmatch(normalise_name(name))]
    for name, column in features.items() if periods else ():
        count = column.nunique()
        if name in periods or _MEASURE.fullmatch(normalise_name(name)) or count > len(frame) / 2:
            continue
        # In a panel, at least half of the (id, period) pairs have a row.
        full = (period for period in periods if count * frame[period].nunique() <= 2 * len(frame))
        if count >= _LEAST_GROUPS and any(not frame.duplicated([name, p]).any() for p in full):
            return name if column_kind(column) == "number" and (column % 1 == 0).all() else None
    return None


def many_levels(data: Cleaned) -> list[str]:
    """List the text columns that one-hot encoding would turn into hundreds of terms."""
    return [
        name
        for name, column in _features(data).items()
        if column_kind(column) == "text"
        and column.nunique() > _MANY_LEVELS
        and not is_identifier(column)
    ]


def coded_columns(data: Cleaned) -> list[str]:
    """List the integer columns that seem to be category codes, and not quantities."""
    return [
        name
        for name, column in _features(data).items()
        if column_kind(column) == "number"
        and _CODE.fullmatch(normalise_name(name))
        and 2 < column.nunique() <= min(_MANY_LEVELS, len(column) / 10)
        and not (column % 1).any()
    ]


def suited_splits(data: Cleaned) -> dict[str, str]:
    """Suggest splits for these rows, best first, each with the column to split by."""
    if data.dataset.user is not None:
        return _splits_for_clicks(data)
    times, groups, target = [], [], data.frame[data.dataset.target]
    target = pd.factorize(target)[0] if column_kind(target) == "text" else target.to_numpy()
    dataset, panel_id = data.dataset, _panel_id(data)
    for name, column in data.frame.items():
        if name in (dataset.target, dataset.weight, dataset.exposure, *data.row_names):
            continue
        kind, distinct = column_kind(column), column.nunique()
        if distinct < _LEAST_GROUPS or column.hasnans or data.held_out is not None:
            continue
        if kind == "date":
            instants = data.instants.get(name, column)
            if instants.is_monotonic_increasing or instants.is_monotonic_decreasing:
                times.append(name)
        elif distinct < 0.98 * len(column):
            named = is_named_like_id(name) or _ENTITY.fullmatch(normalise_name(name))
            names_rows = kind == "text" and is_identifier(column) and distinct > len(column) / 2
            repeats = names_rows and are_entities(pd.factorize(column)[0], target)
            if named or repeats or name == panel_id:
                groups.append(name)
    return {split: names[0] for split, names in (("time", times), ("group", groups)) if names}


def _splits_for_clicks(data: Cleaned) -> dict[str, str]:
    """Suggest a time cutoff for clicks that have a time. Ratings keep the random split."""
    if data.dataset.target is not None or data.held_out is not None:
        return {}
    times = (data.frame[name] for name in time_columns(data.frame))
    usable = [str(t.name) for t in times if not t.hasnans and t.nunique() >= _LEAST_GROUPS]
    return {"cutoff": usable[-1]} if usable else {}
