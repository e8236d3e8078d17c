"""One file's rows as values, with those that are not data set aside."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from runner.core.arrays import Integers
from runner.core.errors import InputError
from runner.core.lazy import np, pd
from runner.core.messages import Finding
from runner.core.wording import counted
from runner.data.cells import as_text, shown
from runner.data.cleaning import Scope
from runner.data.dataset import SEPARATORS, Dataset
from runner.data.grid import Grid
from runner.data.kinds import Values
from runner.data.ledger import Entry, Ledger
from runner.data.readings import MARKS, ORDERS
from runner.data.totals import closing_total

RAGGED = "wrong number of fields"
_MOST_RAGGED = 0.01


@dataclass(frozen=True)
class Sheet:
    grid: Grid
    """Without its columns, which `raw` replaces."""
    raw: pd.DataFrame
    ledger: Ledger
    record: dict[str, Any]
    """For the manifest: where it came from."""
    decorated: dict[str, str]
    asides: dict[int, list[str]]
    """The cells of the rows that `raw` lacks."""

    @classmethod
    def of(
        cls, grid: Grid, record: dict[str, Any], dataset: Dataset, read: Callable[[Grid], Values]
    ) -> Sheet:
        rows = len(grid.lines)
        body = rows - (dataset.footer or 0)
        if body < 1:
            raise InputError(f"dataset.footer={dataset.footer} leaves no rows of {grid.name}.")
        ragged = np.array([position for position in grid.ragged if position < body], np.intp)
        _check_ragged(grid, ragged, body)
        asides = {position: grid.cells(position) for position in range(body, rows)}
        columns = {name: column[:body] for name, column in grid.columns.items()}
        frame, habits, decorated = read(replace(grid, columns=columns))
        if dataset.footer is None and (total := closing_total(grid, frame)) is not None:
            raise InputError(
                f"A row looks like a total: {shown(', '.join(grid.cells(total)))} on "
                f"{grid.place(total)}. Set dataset.footer={rows - total} to leave out the rows "
                "from there on, or dataset.footer=0 to keep them."
            )
        findings, grid = _swallowed_rows(grid), replace(grid, columns={})
        ledger = Ledger(frame, Scope("dataset", habits, grid.place), findings=findings)
        ledger.entries.append(Entry(0, "read", rows, ragged[:0]))
        if asides:
            ledger.entries.append(Entry(0, "footer", rows, np.arange(body, rows)))
        if len(ragged):
            ledger.drop(RAGGED, frame.index.isin(ragged))
        return cls(grid, ledger.frame, ledger, record, decorated, asides | dict(grid.ragged))

    def described(self) -> dict[str, Any]:
        """The file's entry in the manifest."""
        conventions = self.ledger.scope.habits.conventions
        entry = {**self.record, "rows": len(self.grid.lines), **self.grid.how}
        if len(marks := conventions.intersection(MARKS)) == 1:
            entry["decimal"] = marks.pop()
        if len(orders := conventions.intersection(ORDERS)) == 1:
            entry["day_first"] = orders == {"day"}
        return entry

    def quote(self, positions: Integers) -> list[str]:
        """These rows in a line each, for a person to recognise."""
        known = self.raw.loc[[position for position in positions if position not in self.asides]]
        rows = {row[0]: row[1:] for row in known.iloc[:, :30].itertuples(name=None)} | self.asides
        lines = (", ".join(map(as_text, rows[position])) for position in positions)
        return [" ".join(line.split())[:200] for line in lines]


def _check_ragged(grid: Grid, ragged: Integers, rows: int) -> None:
    if len(ragged) <= _MOST_RAGGED * rows:
        return
    first = int(ragged[0])
    fields = grid.ragged[first]
    if first + len(ragged) == rows and len(ragged) < min(10, rows):
        fix = f"If the file ends with notes, set dataset.footer={len(grid.lines) - first}."
    else:
        fix = (
            f"It was read with dataset.separator={grid.how['separator']}; set that or "
            "dataset.header if it is wrong, and put quotes round fields that hold the separator."
        )
    raise InputError(
        f"The number of fields is wrong in {len(ragged):,} of {counted(rows, 'row')}, which is "
        f"over 1%: {grid.place(first)} has {len(fields)} ({shown(', '.join(fields))}) for "
        f"{counted(len(grid.columns), 'column')}. {fix}"
    )


def _swallowed_rows(grid: Grid) -> list[Finding]:
    """Two stray quotes make one valid field of all the rows between them."""
    mark, width = SEPARATORS.get(grid.how.get("separator", "")), len(grid.columns)
    for position in np.flatnonzero(np.diff(grid.lines) > 3)[:100] if mark and width > 1 else ():
        for lines in (cell.splitlines()[1:-1] for cell in grid.cells(position)):
            if len(lines) > 1 and all(line.count(str(mark)) == width - 1 for line in lines):
                message = (
                    f"A quoted field on {grid.place(position)} holds {len(lines):,} lines that "
                    "look like rows. If its quote is part of the text, put the field in quotes and "
                    "double that one."
                )
                return [Finding("swallowed_rows", "{text}", text=message)]
    return []
