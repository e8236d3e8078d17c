"""Converting a column that must hold numbers or dates, and reporting the cells that do not."""

from __future__ import annotations

from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.data.cleaning.base import RuleContext
from foldwise.data.values.conventions import CandidateParses
from foldwise.data.values.kinds import column_kind
from foldwise.data.values.missing_codes import mask_missing
from foldwise.data.values.parsing import interpret
from foldwise.data.values.text import TextColumn, quoted

AMBIGUITY_FIX = {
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
) -> np.ndarray:
    """Convert a column to numbers or dates.

    Args:
        column: The column, for its name and for quoting cells.
        cells: The same column as text.
        parses: The ways in which that text could be read.
        context: Where bad cells are reported.
        fix: The advice for an unreadable cell. Without it, such a cell becomes a gap.
    """
    if parses.question:
        problem, remedy = parses.question
        raise InputError(f"{context.key}: column '{column.name}' {problem}. {remedy}")
    values, unread, ambiguous = interpret(cells, parses, context.conventions)
    kind = column_kind(values)
    settle = (_REWRITE if context.predicting else AMBIGUITY_FIX)[kind]
    for bad, why, advice in (
        (unread, f"is not a {kind}", fix),
        (ambiguous, "can be read in two ways", settle),
    ):
        if advice and bad.any():
            what = f"{quoted(column.iloc[bad.argmax()])} in column '{column.name}'"
            context.refuse([str(column.name)], column.index[bad], what, why, advice)
    return mask_missing(values, context.conventions.dataset.missing)
