"""The functions that an expression may call."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from foldwise.core.arrays import Flags, Floats
from foldwise.core.lazy import np, pa, pc, pd
from foldwise.data.values.text import TextColumn, to_flags

Value: TypeAlias = "np.ndarray | TextColumn"
"""Floats, flags, datetimes or text. A literal has length one, and NumPy broadcasts it."""


class Function(NamedTuple):
    takes: tuple[str, ...]
    """Each argument's kind: `number`, `date`, `text`, `condition`, `quoted text` or `any`."""
    call: Callable[..., Value]


def gaps(value: Value) -> Flags:
    """Mark the rows whose value is missing."""
    if isinstance(value, TextColumn):
        return to_flags(value.values.is_null())[value.codes]
    return np.asarray(np.isnan(value))


def _numeric(name: str, arguments: int = 1) -> Function:
    return Function(("number",) * arguments, lambda *values: getattr(np, name)(*values))


def _date_part(name: str, first: int = 0) -> Function:
    def part(dates: np.ndarray) -> Floats:
        return np.array(getattr(pd.DatetimeIndex(dates), name) + first, float)

    return Function(("date",), part)


def _search(name: str) -> Function:
    def search(cells: TextColumn, part: str) -> Flags:
        return to_flags(getattr(pc, name)(cells.values, part))[cells.codes]

    return Function(("text", "quoted text"), search)


def _length(cells: TextColumn) -> Floats:
    return np.asarray(pc.utf8_length(cells.values), float)[cells.codes]


def _where(condition: Flags, then: Value, otherwise: Value) -> Value:
    if isinstance(then, TextColumn) and isinstance(otherwise, TextColumn):
        codes = np.where(condition, then.codes, otherwise.codes + len(then.values))
        return TextColumn(pa.concat_arrays([then.values, otherwise.values]), codes)
    return np.where(condition, np.asarray(then), np.asarray(otherwise))


FUNCTIONS = {
    **{name: _numeric(name) for name in ("abs", "sqrt", "exp", "log", "log10", "log1p")},
    **{name: _numeric(name) for name in ("floor", "ceil", "round")},
    "min": _numeric("minimum", 2),
    "max": _numeric("maximum", 2),
    "where": Function(("condition", "any", "any"), _where),
    "missing": Function(("any",), gaps),
    **{name: _date_part(name) for name in ("year", "month", "day", "hour")},
    "weekday": _date_part("day_of_week", first=1),
    "lower": Function(
        ("text",), lambda cells: TextColumn(pc.utf8_lower(cells.values), cells.codes)
    ),
    "length": Function(("text",), _length),
    "contains": _search("match_substring"),
    "starts_with": _search("starts_with"),
    "ends_with": _search("ends_with"),
}
