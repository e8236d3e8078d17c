"""Making a column into numbers or dates when it has to be, and objecting to what will not go."""

from __future__ import annotations

from typing import Any

from runner.core.lazy import pd
from runner.data.cells import Cells, shown
from runner.data.cleaning import Scope
from runner.data.kinds import interpret, kind_of, masked
from runner.data.readings import Readings

SETTLE = {
    "number": "Set dataset.decimal=. if the comma separates thousands, or dataset.decimal=, if "
    "the point does.",
    "date": "Set dataset.day_first to true or false, or if the year comes first, add a parse_date "
    "rule with a format such as %y-%m-%d.",
}
_REWRITE = {"number": "Write it without separators.", "date": "Write it as year-month-day."}


def convert(
    column: pd.Series, cells: Cells, readings: Readings, scope: Scope, fix: str | None
) -> Any:
    """Each row's value. `fix` is the advice for an unreadable one, which is a gap without it."""
    values, unread, ambiguous = interpret(cells, readings, scope.habits)
    kind = kind_of(values)
    settle = (_REWRITE if scope.predicting else SETTLE)[kind]
    for bad, why, advice in (
        (unread, f"is not a {kind}", fix),
        (ambiguous, "can be read in two ways", settle),
    ):
        if advice and bad.any():
            what = f"{shown(column.iloc[bad.argmax()])} in column '{column.name}'"
            scope.refuse([str(column.name)], column.index[bad], what, why, advice)
    return masked(values, scope.habits.dataset.missing)
