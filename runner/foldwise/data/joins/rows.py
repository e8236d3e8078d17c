"""The rows that columns are joined to: their keys and their times."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.columns import present, resolve
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.wording import listed
from foldwise.data.cleaning.base import Cleaning, RuleContext
from foldwise.data.cleaning.ledger import Ledger
from foldwise.data.cleaning.rules.parsing import ParseDate
from foldwise.data.dataset import Dataset
from foldwise.data.joins.joined_file import Batch, JoinedFile, rows_of
from foldwise.data.joins.keys import KeyIndex, KeySpelling, key_examples
from foldwise.data.values.dates import DATETIME
from foldwise.data.values.kinds import column_kind
from foldwise.data.values.text import RawColumn, TextColumn, as_text


class Times(NamedTuple):
    values: Floats
    """Microseconds since 1970 for dates, in UTC if they state a zone. A gap is NaN."""
    are_dates: bool
    have_zone: bool


def read_times(
    frame: pd.DataFrame, name: str, context: RuleContext, rule: ParseDate | None
) -> Times:
    """Read a column of numbers or dates. `rule` is the way to parse it, if one is given."""
    column = frame[name]
    if rule is not None or column_kind(column) == "text":
        rule = replace(rule, columns=(name,)) if rule else ParseDate(columns=(name,))
        parsed = rule.apply(frame, replace(context, bad_cells=[])).columns.get(name, column)
        column = pd.Series(parsed, frame.index, name=name)
    if column_kind(column) == "number":
        return Times(column.to_numpy(float), False, False)
    dates = context.in_utc(column).to_numpy(DATETIME)
    values = np.where(np.isnat(dates), np.nan, dates.view(np.int64))
    return Times(values, True, name in context.utc_offsets)


def time_text(time: float, is_date: bool) -> str:
    """Write one of `Times.values` as a file would hold it."""
    return as_text(pd.Timestamp(int(time), unit="us") if is_date else float(time))


@dataclass(frozen=True)
class Rows:
    """A file's rows before any cleaning rule, with the columns that have been joined so far."""

    ledger: Ledger
    written: Mapping[str, RawColumn]
    """The file's columns as they were written. A long id would lose digits as a number."""
    dataset: Dataset
    cleaning: Cleaning

    def column(self, name: str, key: str) -> str:
        """The exact name of a column that the setting `key` names."""
        try:
            return resolve([name], self.ledger.frame.columns, key)[0]
        except InputError as error:
            hint = " Joins come before the cleaning rules." if self.cleaning.rules else ""
            raise InputError(f"{error}{hint}") from None

    def times(self, name: str, key: str) -> Times:
        """Read a column of times, as any `parse_date` rule for it will."""
        name = self.column(name, key)
        rules = (rule for rule in self.cleaning.rules if isinstance(rule, ParseDate))
        rule = next((rule for rule in rules if present(rule.columns, [name])), None)
        return read_times(self.ledger.frame, name, replace(self.ledger.context, key=key), rule)


class Matcher:
    """Finds the rows' keys in the batches of a joined file, and remembers which it has found."""

    def __init__(self, rows: Rows, file: JoinedFile) -> None:
        frame, join = rows.ledger.frame, file.join
        self.names = [rows.column(name, f"{file.setting}.key") for name in join.key]
        self.dated = [column_kind(frame[name]) == "date" for name in self.names]
        match = "number" if join.match == "auto" and not file.is_training else join.match
        self._file, self._spelling = file, KeySpelling(match, rows.dataset.missing, file.setting)
        self._own = []
        for name, is_dated in zip(self.names, self.dated, strict=True):
            if written := () if is_dated else present([name], rows.written):
                column = rows_of(rows.written[min(written)], frame.index)
            else:
                is_text = column_kind(frame[name]) == "text"
                cells = TextColumn.of(frame[name]) if is_text else None
                column = cells.values.take(cells.codes) if cells else frame[name].to_numpy()
            self._own.append(self._spelling.read(column, "The table of rows"))
        self.index = KeyIndex(self._own)
        # The extra place is that of the number -1.
        self._is_found = np.zeros(self.index.count + 1, bool)
        self._theirs: list[str] = []

    def keys(self, batch: Batch) -> list[TextColumn]:
        return [self._spelling.read(column, self._file.name) for column in batch.keys]

    def find(self, keys: Sequence[TextColumn]) -> Integers:
        """Give each row of a batch the number of its key among the rows' keys, or -1."""
        numbers = self.index.find(keys)
        self._is_found[numbers] = True
        self._theirs = self._theirs or key_examples(keys, np.arange(len(numbers)))
        return numbers

    def unmatched(self) -> tuple[Flags, list[str]]:
        """Mark the rows whose key the file lacks, and quote some. In training, some must match."""
        is_unmatched = ~self._is_found[self.index.numbers] | (self.index.numbers < 0)
        examples = key_examples(self._own, np.flatnonzero(is_unmatched))
        if self._file.is_training and is_unmatched.all():
            raise InputError(
                f"{self._file.setting}.key: no row has a match in {self._file.name}. The rows have "
                f"keys such as {listed(examples)}, and the file has {listed(self._theirs)}. Check "
                "that these are the right columns."
            )
        return is_unmatched, examples
