"""A file's rows parsed into values, with its footer and ragged rows set aside."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from foldwise.core.arrays import Integers
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Finding, Harm
from foldwise.core.results import State
from foldwise.core.wording import counted
from foldwise.data.cleaning.base import RuleContext
from foldwise.data.cleaning.ledger import Ledger, LedgerEntry
from foldwise.data.dataset import SEPARATORS, Dataset
from foldwise.data.formats.raw_table import RawTable
from foldwise.data.loading.encodings import encoding_findings
from foldwise.data.loading.totals import closing_total
from foldwise.data.loading.typed_table import TypedTable, file_offsets
from foldwise.data.values.class_labels import MOST_LABELS
from foldwise.data.values.conventions import MARKS, ORDERS
from foldwise.data.values.text import RawColumn, TextColumn, as_text, quoted

RAGGED = "wrong number of fields"
_MOST_RAGGED = 0.01
"""The largest share of rows that may have the wrong number of fields. Above it, the file is
refused. A judgement; no tuning is recorded."""


@dataclass(frozen=True)
class ParsedFile:
    """A file whose values have been read, with the ledger that will clean them."""

    table: RawTable
    """The raw table's metadata. Its columns are released once `raw` has been parsed from them."""
    raw: pd.DataFrame
    """The parsed values, before any cleaning rule."""
    ledger: Ledger

    decorated: dict[str, str]
    """An example from each numeric column that had a currency, `%` or similar."""
    set_aside: dict[int, list[str]]
    """The cells of the footer and ragged rows, by position."""
    spellings: Sequence[str] = ()
    """The distinct cells of a target that may be codes, as they were written."""
    joins: State = field(default_factory=dict)
    """What is needed to repeat `dataset.joins` on later rows. `raw` holds the joined columns."""
    joined_files: Sequence[State] = ()
    """The manifest's entries for the joined files."""

    @classmethod
    def of(
        cls, table: RawTable, dataset: Dataset, read: Callable[[RawTable], TypedTable]
    ) -> ParsedFile:
        """Set aside the footer and ragged rows, and give the rest to `read`."""
        rows = len(table.lines)
        body = rows - (dataset.footer or 0)
        if body < 1:
            raise InputError(f"dataset.footer={dataset.footer} leaves no rows of {table.name}.")
        ragged = np.array([position for position in table.ragged if position < body], np.intp)
        _check_ragged(table, ragged, body)
        set_aside = {position: table.cells(position) for position in range(body, rows)}
        columns = {name: column[:body] for name, column in table.columns.items()}
        frame, conventions, decorated = read(replace(table, columns=columns))
        if dataset.footer is None and (total := closing_total(table, frame)) is not None:
            omit, keep = (
                Fix.setting("dataset.footer", rows - total),
                Fix.setting("dataset.footer", 0),
            )
            raise InputError(
                f"A row looks like a total: {quoted(', '.join(table.cells(total)))} on "
                f"{table.place(total)}. Set {omit} to leave out the rows "
                f"from there on, or {keep} to keep them.",
                omit,
                keep,
            )
        findings, offsets = (
            [*table.findings, *_swallowed_rows(table), *encoding_findings(table)],
            file_offsets(table),
        )
        spellings = _spellings(columns, dataset)
        table = replace(table, columns={})
        ledger = Ledger(
            frame,
            RuleContext("dataset", conventions, table.place, utc_offsets=offsets),
            findings=findings,
        )
        ledger.entries.append(LedgerEntry(0, "read", rows, ragged[:0]))
        if set_aside:
            ledger.entries.append(LedgerEntry(0, "footer", rows, np.arange(body, rows)))
        if len(ragged):
            ledger.drop(RAGGED, frame.index.isin(ragged))
        set_aside |= dict(table.ragged)
        return cls(table, ledger.frame, ledger, decorated, set_aside, spellings)

    @property
    def other_files(self) -> list[State]:
        """The manifest's entries for the further files that these rows were made from."""
        return [*self.table.sources, *self.joined_files]

    def manifest_entry(self) -> State:
        """The file's entry in the manifest."""
        adopted = self.ledger.context.conventions.adopted
        entry = {"rows": len(self.table.lines), **self.table.how}
        if len(marks := adopted.intersection(MARKS)) == 1:
            entry["decimal"] = marks.pop()
        if len(orders := adopted.intersection(ORDERS)) == 1:
            entry["day_first"] = orders == {"day"}
        return entry

    def row_texts(self, positions: Integers) -> list[str]:
        """Format each of these rows as one short line, so that a user can recognise it."""
        known = self.raw.loc[[position for position in positions if position not in self.set_aside]]
        rows = {
            row[0]: row[1:] for row in known.iloc[:, :30].itertuples(name=None)
        } | self.set_aside
        lines = (", ".join(map(as_text, rows[position])) for position in positions)
        return [" ".join(line.split())[:200] for line in lines]


def _spellings(columns: Mapping[str, RawColumn], dataset: Dataset) -> list[str]:
    for name in present(filter(None, [dataset.target]), columns):
        if not isinstance(column := columns[name], np.ndarray):
            cells = TextColumn.of(column).values.drop_null()
            return cells.to_pylist() if len(cells) <= MOST_LABELS else []
    return []


def _check_ragged(table: RawTable, ragged: Integers, rows: int) -> None:
    if len(ragged) <= _MOST_RAGGED * rows:
        return
    first = int(ragged[0])
    fields = table.ragged[first]
    fixes = []
    if first + len(ragged) == rows and len(ragged) < min(10, rows):
        fixes = [Fix.setting("dataset.footer", len(table.lines) - first)]
        fix = f"If the file ends with notes, set {fixes[0]}."
    else:
        fix = (
            f"It was read with dataset.separator={table.how['separator']}; set that or "
            "dataset.header if it is wrong, and put quotes round fields that hold the separator."
        )
    raise InputError(
        f"The number of fields is wrong in {len(ragged):,} of {counted(rows, 'row')}, which is "
        f"over 1%: {table.place(first)} has {len(fields)} ({quoted(', '.join(fields))}) for "
        f"{counted(len(table.columns), 'column')}. {fix}",
        *fixes,
    )


def _swallowed_rows(table: RawTable) -> list[Finding]:
    """Warn of a quoted field that seems to contain whole rows, as two stray quotes would cause."""
    mark, width = SEPARATORS.get(table.how.get("separator", "")), len(table.columns)
    for position in np.flatnonzero(np.diff(table.lines) > 3)[:100] if mark and width > 1 else ():
        for lines in (cell.splitlines()[1:-1] for cell in table.cells(position)):
            if len(lines) > 1 and all(line.count(str(mark)) == width - 1 for line in lines):
                template = (
                    "A quoted field on {place} holds {count:line} that look like rows. If its "
                    "quote is part of the text, put the field in quotes and double that one."
                )
                place = table.place(position)
                return [
                    Finding(
                        "swallowed_rows", template, harm=Harm.SERIOUS, place=place, count=len(lines)
                    )
                ]
    return []
