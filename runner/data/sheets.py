"""One file's rows as values, with those that are not data set aside."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from runner.arrays import Integers
from runner.data.cells import as_text, flags, shown
from runner.data.cleaning import Scope
from runner.data.dataset import Dataset
from runner.data.grid import Grid
from runner.data.kinds import Values, kind_of
from runner.data.ledger import Entry, Ledger
from runner.data.readings import MARKS, ORDERS
from runner.errors import InputError, counted
from runner.lazy import np, pc, pd

RAGGED = "wrong number of fields"
_MOST_RAGGED = 0.01
_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|average|mean|合计|合計|итого)\W*",
    re.IGNORECASE,
)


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
        asides = {position: _cells(grid, position) for position in range(body, rows)}
        columns = {name: column[:body] for name, column in grid.columns.items()}
        frame, habits, decorated = read(replace(grid, columns=columns))
        if dataset.footer is None and ends_with_total(grid, frame):
            raise InputError(
                f"The last row looks like a total: {shown(', '.join(_cells(grid, rows - 1)))} on "
                f"{grid.place(rows - 1)}. Set dataset.footer=1 to leave it out, or "
                "dataset.footer=0 to keep it."
            )
        grid = replace(grid, columns={})
        ledger = Ledger(frame, Scope("dataset", habits, grid.place))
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


def _cells(grid: Grid, position: int) -> list[str]:
    def cell(column: Any) -> Any:
        return column[position] if isinstance(column, np.ndarray) else column[position].as_py()

    return [as_text(cell(column)).strip() for column in grid.columns.values()]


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


def ends_with_total(grid: Grid, frame: pd.DataFrame) -> bool:
    """Whether a file that a person may have laid out has a last row that sums up the others."""
    last = len(frame) - 1
    if last < 2 or grid.how["format"] not in ("text", "workbook"):
        return False
    return _labelled_total(grid, last) or _sums_the_rest(frame)


def _labelled_total(grid: Grid, last: int) -> bool:
    """Whether a cell says so, with a word that is not simply one of its column's levels."""
    return any(
        _TOTAL.fullmatch(cell) and flags(pc.equal(column, column[last])).sum() == 1
        for cell, column in zip(_cells(grid, last), grid.columns.values(), strict=True)
    )


def _sums_the_rest(frame: pd.DataFrame) -> bool:
    numbers = [column.to_numpy() for _, column in frame.items() if kind_of(column) == "number"]
    numbers = [column for column in numbers if np.isfinite(column[-1])]
    sums = 0
    for column in numbers:
        rest = column[:-1]
        with np.errstate(all="ignore"):
            total = rest.sum()
            total = np.nansum(rest) if np.isnan(total) else total
        # A sum of one or two values is too easily a coincidence.
        if abs(total - column[-1]) < 1e-6 * abs(total) and (np.abs(rest) > 0).sum() > 2:
            sums += 1
    if sums == 1:
        return len(frame.columns) > 1 and frame.iloc[-1].count() == 1
    return sums > 1 and 2 * sums >= len(numbers)
