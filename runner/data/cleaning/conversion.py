"""Making a column into numbers or dates when it has to be, and objecting to what will not go."""

from __future__ import annotations

from typing import Any

from runner.core.lazy import pd
from runner.data.cleaning.base import RuleContext
from runner.data.values.conventions import CandidateParses
from runner.data.values.kinds import column_kind, interpret, mask_missing
from runner.data.values.text import TextColumn, quoted

SETTLE = {
    "number": "Set dataset.decimal=. if the comma separates thousands, or dataset.decimal=, if "
    "the point does.",
    "date": "Set dataset.day_first to true or false, or if the year comes first, add a parse_date "
    "rule with a format such as %y-%m-%d.",
}
_REWRITE = {"number": "Write it without separators.", "date": "Write it as year-month-day."}


def convert(
    column: pd.Series,
    cells: TextColumn,
    parses: CandidateParses,
    context: RuleContext,
    fix: str | None,
) -> Any:
    """Each row's value. `fix` is the advice for an unreadable one, which is a gap without it."""
    values, unread, ambiguous = interpret(cells, parses, context.conventions)
    kind = column_kind(values)
    settle = (_REWRITE if context.predicting else SETTLE)[kind]
    for bad, why, advice in (
        (unread, f"is not a {kind}", fix),
        (ambiguous, "can be read in two ways", settle),
    ):
        if advice and bad.any():
            what = f"{quoted(column.iloc[bad.argmax()])} in column '{column.name}'"
            context.refuse([str(column.name)], column.index[bad], what, why, advice)
    return mask_missing(values, context.conventions.dataset.missing)
