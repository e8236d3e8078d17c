"""Proposing which columns to drop, to treat as levels, or to encode by the target.

The thresholds here are judgements; no tuning is recorded.
"""

from __future__ import annotations

from foldwise.core.columns import is_named_like_code, normalise_name
from foldwise.core.lazy import pd
from foldwise.core.shell import shell_command
from foldwise.data.draft import Draft, Proposer
from foldwise.data.identifiers import (
    has_repeating_levels,
    has_sentences,
    is_identifier,
    is_numeric_id,
    is_row_number,
)
from foldwise.data.values.kinds import column_kind

_MANY_LEVELS = 200
"""Above this many levels, target encoding is proposed in place of one-hot encoding."""


class FeatureColumns(Proposer):
    name = "features"
    position = 80

    def propose(self, draft: Draft) -> None:
        row_names, levels = draft.data.row_names, draft.section("features").get("categorical", ())
        columns = {n: c for n, c in draft.free_columns.items() if n not in levels}
        reasons = {name: _reason_to_drop(name, c, row_names) for name, c in columns.items()}
        # Never drop every feature: if only a row counter is left, the user wants its trend.
        may_drop = levels or draft.dataset.time or not all(reasons.values())
        for name, column in columns.items():
            if reasons[name]:
                if may_drop:
                    draft.add("features.drop", name, reasons[name])
            elif _is_coded(name, column):
                reason = "CHECK: these numbers are named like codes, so each value is a level."
                draft.add("features.categorical", name, reason)
            elif _has_many_levels(column):
                draft.add("features.target_encode", name, "Too many levels for a term each.")


def _reason_to_drop(name: str, column: pd.Series, row_names: tuple[str, ...]) -> str:
    is_number = column_kind(column) == "number"
    if column.nunique(dropna=False) == 1:
        return "The same in every row."
    if name in row_names or (
        is_number and is_row_number(name, column.to_numpy(), column.index.to_numpy())
    ):
        return "A row number or id."
    if is_number and (share := column.isna().mean()) > 0.5:
        return f"{share:.0%} gaps."
    if normalise_name(name) == "fold":
        return f"To test by it, add {shell_command('split=column', f'split.column={name}')}."
    return "An identifier." if _only_identifies(column) else ""


def _only_identifies(column: pd.Series) -> bool:
    if column_kind(column) != "text":
        return is_numeric_id(column) and is_identifier(column)
    return is_identifier(column) and not (has_sentences(column) or has_repeating_levels(column))


def _is_coded(name: str, column: pd.Series) -> bool:
    """Whether whole numbers seem to be codes for categories, and not quantities."""
    return bool(
        column_kind(column) == "number"
        and is_named_like_code(name)
        and 2 < column.nunique() <= min(_MANY_LEVELS, len(column) / 10)
        and not (column % 1).any()
    )


def _has_many_levels(column: pd.Series) -> bool:
    is_text = column_kind(column) == "text"
    return is_text and column.nunique() > _MANY_LEVELS and not is_identifier(column)
