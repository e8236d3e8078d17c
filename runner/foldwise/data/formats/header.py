"""Finding the header among titles and notes, and naming the columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from foldwise.core.columns import normalise_name, present, tidy
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.wording import counted
from foldwise.data.formats.raw_table import ReadRequest
from foldwise.data.values.dates import parse_date
from foldwise.data.values.numbers import is_number
from foldwise.data.values.text import NUMBER_GAPS, RawColumn, blank, quoted

SAMPLE_ROWS = 100
"""How many rows at the top of a file are examined to detect its layout."""
_SAMPLE_COLUMNS = 40
"""How many columns are examined to tell data from headings."""
_MOST_SUBHEADERS = 4
"""The most rows of units or further headings that are detected under a header. A judgement; no
tuning is recorded."""


class Record(NamedTuple):
    """One non-blank row near the top of a file."""

    line: int
    cells: list[str]
    """The cells, stripped of surrounding spaces."""

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


class TableHead(NamedTuple):
    """A table's header, if it has one, and its first rows."""

    header: Record | None
    rows: list[Record]
    """The first rows of data."""


def is_value(cell: str) -> bool:
    """Whether a cell holds a number or a date, and so is unlikely to be a heading."""
    return is_number(cell) or any(parse_date(cell, order) for order in ("day", "month"))


def hints_in(record: Record, request: ReadRequest) -> int:
    """Count the expected column names that appear in a row."""
    return len(
        {normalise_name(cell) for cell in record.cells} & set(map(normalise_name, request.hints))
    )


def find_head(records: Sequence[Record], request: ReadRequest, name: str) -> TableHead:
    """Find the header and the first rows of data among a file's first rows that are not blank."""
    dataset = request.dataset
    if not records:
        after = f" after dataset.skip={dataset.skip}" if dataset.skip else ""
        raise InputError(f"{name} is empty{after}.")
    late = [record.cells[:_SAMPLE_COLUMNS] for record in records[1:][-7:]]
    counts = Counter(
        column for cells in late for column, cell in enumerate(cells) if is_value(cell)
    )
    # The columns of numbers or dates. A third of the rows is enough, since in a very short file
    # titles and the header are among the rows looked at.
    value_columns = [column for column, count in counts.items() if 3 * count >= len(late)]
    if isinstance(dataset.header, bool):
        position = 0 if dataset.header else None
    elif dataset.header is None:
        position = _detect_header(records, value_columns, request, name)
    elif (
        position := next((i for i, r in enumerate(records) if r.line == dataset.header), None)
    ) is None:
        raise InputError(f"dataset.header={dataset.header}, but that line of {name} is blank.")
    if position is None:
        return TableHead(None, list(records))
    rows = list(records[position + 1 + (dataset.subheader or 0) :])
    if not rows:
        raise InputError(f"{name} has a header but no rows of data.")
    if dataset.subheader is None and (count := _subheader_rows(rows, value_columns)):
        word = quoted(_words(rows[0], value_columns)[0])
        units, data = Fix.setting("dataset.subheader", count), Fix.setting("dataset.subheader", 0)
        raise InputError(
            f"Line {rows[0].line} of {name} has words such as {word} above columns of numbers. To "
            f"leave out {counted(count, 'row')} of units or more headings, set "
            f"{units}; if that line is data, set {data}.",
            units,
            data,
        )
    return TableHead(records[position], rows)


def _subheader_rows(rows: Sequence[Record], value_columns: Sequence[int]) -> int:
    """Count the leading rows that hold only words above columns of numbers or dates."""
    for count, row in enumerate(rows[: _MOST_SUBHEADERS + 1]):
        if not (words := _words(row, value_columns)):
            return count
        # One word beside a text cell is more likely a stray in a row of data.
        filled = sum(cell not in NUMBER_GAPS for cell in row.cells)
        several = len(words) > 1 or len(words) == filled < len(row.cells)
        if not several or any(map(is_value, row.cells)):
            break
    return 0


def _words(record: Record, columns: Sequence[int]) -> list[str]:
    """Return the cells in these columns that are not numbers, dates or gaps."""
    cells = (record.cells[column] for column in columns if column < len(record.cells))
    return [cell for cell in cells if cell not in NUMBER_GAPS and not is_value(cell)]


def _has_word(record: Record) -> bool:
    return any(cell and not is_value(cell) for cell in record.cells)


def _detect_header(
    records: Sequence[Record], value_columns: Sequence[int], request: ReadRequest, name: str
) -> int | None:
    """Return the header's position in `records`, or None if `dataset.columns` stands in for it."""
    typical = sorted(record.filled for record in records)[len(records) // 2]
    wide = [i for i, record in enumerate(records) if 2 * record.filled > typical]

    def is_data(record: Record) -> bool:
        return (
            bool(value_columns)
            and not _words(record, value_columns)
            and len(record.cells) > max(value_columns)
        )

    full_data = (i for i in wide if records[i].filled >= typical and is_data(records[i]))
    data = [*islice(full_data, 10), len(records)]
    above = [i for i in wide if i < data[0] and not is_data(records[i])]
    if (given := request.dataset.columns) is not None:
        # With dataset.columns there is seldom a header, so it takes more than one stray word.
        above = [
            i for i in above if 2 * len(_words(records[i], value_columns)) > len(value_columns)
        ]
        if not above:
            return (
                0
                if list(map(normalise_name, records[0].cells)) == list(map(normalise_name, given))
                else None
            )
    else:
        # A note, or a header of years, can look like data, so the search goes a little further.
        early = (i for i in wide if i <= data[:10][-1])
        named = [i for i in early if hints_in(records[i], request) and _has_word(records[i])]
        if named:
            return max(named, key=lambda i: (hints_in(records[i], request), records[i].filled))
    if above:
        return max(above, key=lambda i: min(records[i].filled, typical))
    first = records[wide[0]]
    no_header = Fix.setting("dataset.header", False)
    this_header = Fix.setting("dataset.header", first.line)
    raise InputError(
        f"{name} seems to have no header: line {first.line} holds values "
        f"({quoted(', '.join(first.cells))}). Name its {counted(len(first.cells), 'column')} with "
        f"dataset.columns=[a,b,...], or set {no_header} to call them column_1, column_2 "
        f"and so on. If that line is the header, set {this_header}.",
        no_header,
        this_header,
    )


def column_names(written: Sequence[str], request: ReadRequest, name: str) -> list[str]:
    """Give each column a unique name: the second `Q4` becomes `Q4_2`.

    `written` holds the headings, with an empty string where a column has none.
    """
    given = request.dataset.columns
    if given is not None:
        # Separators at the end of each line make columns that need no name.
        if len(given) > len(written) or any(written[len(given) :]):
            raise _miscounted(len(given), len(written), name)
        written = [*given, *written[len(given) :]]
    names = [tidy(text) or _unnamed(position) for position, text in enumerate(written)]
    counts = Counter(names)
    for repeated in present(request.unique, counts):
        if counts[repeated] > 1:
            raise InputError(
                f"{name} has {counts[repeated]} columns named '{repeated}'. Rename them in the "
                "file, or give every column a name of its own with dataset.columns=[a,b,...]."
            )
    suffixes: dict[str, int] = {}
    for position, text in enumerate(names):
        suffixes[text] = suffixes.get(text, 0) + 1
        if suffixes[text] > 1:
            while f"{text}_{suffixes[text]}" in counts:
                suffixes[text] += 1
            names[position] = f"{text}_{suffixes[text]}"
    return names


def _unnamed(position: int) -> str:
    return f"column_{position + 1}"


def headings(head: TableHead, width: int) -> list[str]:
    """Return the heading of each of `width` columns, with an empty string where there is none."""
    cells = head.header.cells if head.header else []
    return [*cells, *[""] * width][:width]


def without_padding(
    columns: dict[str, RawColumn], request: ReadRequest, name: str
) -> dict[str, RawColumn]:
    """Drop the columns that have neither a heading nor a value."""
    kept = {
        column: values
        for position, (column, values) in enumerate(columns.items())
        if column != _unnamed(position) or not blank(values).all()
    }
    given = request.dataset.columns
    if given is not None and len(kept) > len(given):
        raise _miscounted(len(given), len(kept), name)
    return kept


def _miscounted(names: int, columns: int, name: str) -> InputError:
    return InputError(
        f"dataset.columns has {counted(names, 'name')}, but {name} has "
        f"{counted(columns, 'column')}. Give one name for each, in order."
    )
