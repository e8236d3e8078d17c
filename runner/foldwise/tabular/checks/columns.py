"""Find columns that should probably not be features: constant, mostly missing, or row numbers."""

from __future__ import annotations

from foldwise.core.arrays import Floats, Integers
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.data.identifiers import is_row_number
from foldwise.tabular.features.columns import Inputs, Levels


def useless_columns(
    inputs: Inputs, gaps: dict[str, int], columns: list[str], row_numbers: Integers
) -> list[Finding]:
    """Findings on the table's own `columns`. Derived `inputs`, such as date parts, are skipped.

    `gaps` counts each input's missing values, and `row_numbers` are the rows' positions in the
    file.
    """
    own = {name: inputs[name] for name in columns if name in inputs}
    findings: list[Finding] = []
    if constant := [name for name, column in own.items() if _is_constant(column)]:
        template = (
            "{columns}: the same in every row, so it cannot help. Check the cleaning "
            "rules, or drop it with {fix}."
        )
        fix = Fix.adding("features.drop", constant)
        findings.append(
            AggregateFinding("constant", template, harm=Harm.MINOR, columns=constant, fix=fix)
        )
    shares = {name: gaps.get(name, 0) / len(row_numbers) for name in own}
    if empty := {n: f"{n} ({s:.0%})" for n, s in shares.items() if s > 0.5 and n not in constant}:
        template = (
            "Mostly gaps: {columns:5}. Most values of such a column are one filled-in "
            "number, so its effect rests on few rows. Drop it with {fix}, or fill it by a "
            "rule if a gap has a meaning."
        )
        fix, shown = Fix.adding("features.drop", empty), list(empty.values())
        findings.append(AggregateFinding("mostly_gaps", template, columns=shown, fix=fix))
    numbering = [
        name
        for name, column in own.items()
        if not isinstance(column, Levels) and is_row_number(name, column, row_numbers)
    ]
    # A lone counter is a trend that the user is fitting on purpose.
    if numbering and len(own) > 1:
        template = (
            "{columns}: a row number or id that is being used as a feature. It can only "
            "reflect how the file was sorted. Drop it with {fix}."
        )
        fix = Fix.adding("features.drop", numbering)
        findings.append(AggregateFinding("row_number", template, columns=numbering, fix=fix))
    return findings


def _is_constant(column: Floats | Levels) -> bool:
    values = column.codes if isinstance(column, Levels) else column
    # The first rows settle it for nearly every column, without a pass over a long one.
    return all(not np.fmax.reduce(part) > np.fmin.reduce(part) for part in (values[:100], values))
