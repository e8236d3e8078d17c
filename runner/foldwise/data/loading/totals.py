"""Detecting rows of totals in a text file or workbook."""

from __future__ import annotations

import math
import re

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pc, pd
from foldwise.data.formats.raw_table import RawTable
from foldwise.data.values.kinds import number_columns
from foldwise.data.values.text import quoted, to_flags

_SUMS = r"totals?|totale|totaal|sum|summe|gesamt|合计|合計|итого"
_SUM = re.compile(rf"((grand|sub)[ -]?)?({_SUMS})\W*", re.IGNORECASE)
_SUMMARY = re.compile(rf"{_SUM.pattern}|(average|mean)\W*", re.IGNORECASE)
_MOST_NOTES = 5
"""How many rows are examined as possible totals, from the end of a file or under one label. A
judgement; no tuning is recorded."""


def closing_total(table: RawTable, frame: pd.DataFrame) -> int | None:
    """Return the position of a total in the last row or above only notes, or None if there is
    none."""
    for position in range(len(frame) - 1, 1, -1)[:_MOST_NOTES] if _may_have_totals(table) else ():
        if _is_labelled(table, position) or _sums_the_rest(frame.iloc[: position + 1]):
            return position
        if frame.iloc[position].count() > 1:
            break
    return None


def refuse_inner_total(table: RawTable, raw: pd.DataFrame, target: pd.Series) -> None:
    """Raise InputError for a total or subtotal among the data rows.

    Only the row with the largest target is examined, since a total is larger than its parts.
    """
    position = target.abs().idxmax()
    for name, cell in raw.loc[position].items() if _may_have_totals(table) else ():
        if not (isinstance(cell, str) and _SUM.fullmatch(cell)):
            continue
        alike = np.flatnonzero(raw[name].loc[target.index] == cell)[:_MOST_NOTES]
        labelled = raw[name].str.fullmatch(_SUM.pattern, case=False).loc[target.index]
        parts = target.mask(labelled, 0).to_numpy()
        if all(_is_a_sum(target.iloc[at], parts, at) for at in alike):
            fix = Fix.setting("dataset.footer", 0)
            raise InputError(
                f"A row looks like a total: {quoted(cell)} on {table.place(position)}. Make the "
                f'first cleaning rule - drop: "`{name}` == {cell!r}", or set {fix} to '
                "keep it.",
                fix,
            )


def _is_a_sum(value: float, parts: Floats, at: int) -> bool:
    """Whether `value` is about the sum of all `parts`, or of two or more just above or below
    `at`."""
    sums = np.concatenate([side.cumsum()[1:] for side in (parts[:at][::-1], parts[at + 1 :])])
    return bool(np.isclose(np.append(sums, parts.sum()), value, rtol=1e-3, atol=0).any())


def _may_have_totals(table: RawTable) -> bool:
    return table.how["format"] in ("text", "workbook")


def _is_labelled(table: RawTable, position: int) -> bool:
    """Whether a row has a word such as `Total` that occurs nowhere else in its column."""
    return any(
        _SUMMARY.fullmatch(cell) and to_flags(pc.equal(column, column[position])).sum() == 1
        for cell, column in zip(table.cells(position), table.columns.values(), strict=True)
    )


def _sums_the_rest(frame: pd.DataFrame) -> bool:
    """Whether the last row's numbers are the sums of the rows above it."""
    numbers = [column for column in number_columns(frame).values() if math.isfinite(column[-1])]
    with np.errstate(all="ignore"):
        sums = sum(map(_ends_with_its_sum, numbers))
    if sums == 1:
        return len(frame.columns) > 1 and frame.iloc[-1].count() == 1
    return sums > 1 and 2 * sums >= len(numbers)


def _ends_with_its_sum(column: Floats) -> bool:
    rest = column[:-1]
    total = np.nansum(rest) if math.isnan(total := rest.sum()) else total
    # A sum of one or two values is too easily a coincidence.
    return bool(abs(total - column[-1]) < 1e-6 * abs(total) and (np.abs(rest) > 0).sum() > 2)
