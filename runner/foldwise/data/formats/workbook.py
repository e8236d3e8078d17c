"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Sequence
from datetime import date
from itertools import islice
from typing import IO, TYPE_CHECKING

from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pa
from foldwise.core.wording import listed, suggestion
from foldwise.data.formats.header import (
    SAMPLE_ROWS,
    Record,
    column_names,
    find_head,
    headings,
    hints_in,
    without_padding,
)
from foldwise.data.formats.raw_table import RawTable, ReadRequest
from foldwise.data.formats.workbook_xml import open_document_merges, uncalculated_cells
from foldwise.data.values.dates import DATETIME
from foldwise.data.values.numbers import GROUPABLE
from foldwise.data.values.text import UNCALCULATED, RawColumn, as_text

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook


class _Sheet:
    """A sheet's non-blank rows, keyed by the row numbers that the spreadsheet shows."""

    def __init__(
        self, book: CalamineWorkbook, stream: IO[bytes], name: str, request: ReadRequest
    ) -> None:

        is_open_document = (
            zipfile.is_zipfile(stream) and "mimetype" in zipfile.ZipFile(stream).namelist()
        )
        sheet = book.get_sheet_by_name(name, load_merged_cells=not is_open_document)
        rows = sheet.to_python(skip_empty_area=False)
        numbered = islice(enumerate(rows, 1), request.dataset.skip, None)
        self.name = name
        self.rows: dict[int, list[object]] = {
            n: list(row) for n, row in numbered if any(str(cell).strip() for cell in row)
        }
        ranges = (
            open_document_merges(stream, name) if is_open_document else sheet.merged_cell_ranges
        )
        self._merges = [
            (
                range(top + 1, min(bottom + 1, len(rows)) + 1),
                left,
                min(right + 1, len(rows[top])),
                rows[top][left],
            )
            for (top, left), (bottom, right) in ranges
            if top < len(rows) and left < len(rows[top])
        ]
        # Fill only downwards for now, or a title merged across the table would look like a header.
        for numbers, left, _, value in self._merges:
            self._fill(numbers, left, left + 1, value)
        first = islice(self.rows.items(), SAMPLE_ROWS + (request.dataset.header or 0))
        self.records = [Record(n, [as_text(cell).strip() for cell in row]) for n, row in first]
        wide = [record for record in self.records if record.filled > 1]
        self.score = (len(wide) > 1, max((hints_in(r, request) for r in wide), default=0))
        """How much it looks like the data: being a table counts first, then expected columns."""

    def data_rows(self, first: int) -> dict[int, list[object]]:
        """Return the rows from number `first` on, with each merged cell's value copied across its
        range."""
        for numbers, left, right, value in self._merges:
            row = self.rows.get(numbers[0], [])
            # A value that is alone in its row is a note, or the heading of a section.
            if numbers[0] >= first and sum(cell != "" for cell in row) > 1:
                self._fill(numbers, left, right, value)
        return {number: row for number, row in self.rows.items() if number >= first}

    def _fill(self, numbers: range, left: int, right: int, value: object) -> None:
        for number in numbers:
            if number in self.rows:
                self.rows[number][left:right] = [value] * (right - left)


def read_workbook(stream: IO[bytes], name: str, request: ReadRequest) -> RawTable:
    """Read the sheet that `dataset.sheet` names, or else the one that looks most like the data."""
    import python_calamine

    try:
        sheet = _choose(python_calamine.load_workbook(stream), stream, name, request)
    except python_calamine.CalamineError as error:
        raise InputError(f"Cannot open the workbook {name}: {error}. Save it again.") from None
    head = find_head(sheet.records, request, name)
    rows = sheet.data_rows(head.rows[0].line)
    for number, column in uncalculated_cells(stream, sheet.name):
        if number in rows and column < len(rows[number]):
            rows[number][column] = UNCALCULATED
    cells = list(zip(*rows.values(), strict=True))
    written = headings(head, len(cells))
    margin = next(i for i, c in enumerate(cells) if written[i] or any(cell != "" for cell in c))
    names = column_names(written[margin:], request, name)
    columns = dict(zip(names, map(_column, cells[margin:]), strict=True))
    header = head.header.line if head.header else False
    how = {"format": "workbook", "sheet": sheet.name, "header": header}
    columns = without_padding(columns, request, name)
    return RawTable(name, columns, np.array(list(rows)), how, headings=written[margin:])


def _choose(book: CalamineWorkbook, stream: IO[bytes], name: str, request: ReadRequest) -> _Sheet:
    titles, wanted = book.sheet_names, request.dataset.sheet
    if wanted is not None:
        numbered = {str(number): title for number, title in enumerate(titles, 1)}
        title = min(present([wanted], titles), default=numbered.get(wanted))
        if title is None:
            raise InputError(
                f"dataset.sheet: {name} has no sheet '{wanted}'. {suggestion(wanted, titles)}"
            )
        return _Sheet(book, stream, title, request)
    sheets = [_Sheet(book, stream, title, request) for title in titles]
    sheets = [sheet for sheet in sheets if sheet.rows]
    if not sheets:
        raise InputError(f"{name} is empty.")
    top_score = max(sheet.score for sheet in sheets)
    best = [sheet for sheet in sheets if sheet.score == top_score]
    if len(best) > 1:
        raise InputError(
            f"{name} has several sheets that could be the data: "
            f"{listed(sheet.name for sheet in best)}. Choose one with dataset.sheet."
        )
    return best[0]


def _column(cells: Sequence[object]) -> RawColumn:
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float}:
        return np.array(values, np.float64)
    if all(issubclass(kind, date) for kind in kinds):
        return np.array(values, DATETIME)
    return pa.array(map(_unambiguous_text, cells), pa.large_string())


def _unambiguous_text(cell: object) -> str:
    """Format a cell as text, writing the number 1.234 as `1.2340` so that it is not read as
    1234."""
    text = as_text(cell)
    return text + "0" if isinstance(cell, float) and re.fullmatch(GROUPABLE, text) else text
