"""A table as it stands in a file, before its text is read as numbers and dates."""

from __future__ import annotations

import io
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import IO, TypeAlias

from foldwise.config.limits import Limits
from foldwise.core.arrays import Integers
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.estimates import check_table_memory
from foldwise.core.lazy import np, pa
from foldwise.core.messages import Finding
from foldwise.core.results import State
from foldwise.data.dataset import Dataset
from foldwise.data.values.codebook import Codebook, ValueLabels
from foldwise.data.values.text import RawColumn, as_text

Opener: TypeAlias = Callable[[], AbstractContextManager[IO[bytes]]]
"""A function that opens a file at its start. It can be called more than once."""
_PIECE_BYTES = 1 << 22


@dataclass(frozen=True)
class ReadRequest:
    """The settings that every format's reader takes."""

    dataset: Dataset
    limits: Limits
    hints: Collection[str] = ()
    """Column names that the config mentions, which help to tell the header from a title."""
    verbatim: Collection[str] | None = None
    """The columns that the reader must leave as text, or None for all of them."""

    unique: Collection[str] = ()
    """Names that no two columns may share. Other repeated names get a suffix."""
    inherited: Collection[str] = ()
    """For a file of new rows, the conventions by which the training file was read."""

    def verbatim_among(self, names: Sequence[str]) -> set[str]:
        """Select those of a file's columns that the reader must leave as text."""
        return set(names) if self.verbatim is None else present(self.verbatim, names)

    def admit(self, size: int, name: str) -> None:
        """Refuse a file that unpacks to `size` bytes, if that is over the limit."""
        if size > self.limits.unpacked_bytes:
            raise InputError(
                f"{name} unpacks to more than limits.unpacked_bytes="
                f"{self.limits.unpacked_bytes:,}. Raise that limit if you trust the file."
            )

    def admit_table(self, size: int, name: str) -> None:
        """Refuse a table that takes `size` bytes in memory, if that is over either limit."""
        self.admit(size, name)
        self.check_memory(size, name)

    def check_memory(self, size: float, name: str) -> None:
        """Refuse a table that takes `size` bytes, if there is not the memory to work with it."""
        check_table_memory(name, size, self.limits.memory_bytes)

    def read_rest(self, stream: IO[bytes], name: str, start: bytes = b"") -> bytes:
        """Return `start` and the rest of a file, stopping as soon as that is too much to hold."""
        content = io.BytesIO()
        content.write(start)
        while content.write(stream.read(_PIECE_BYTES)):
            self.check_memory(content.tell(), name)
        return content.getvalue()


@dataclass(frozen=True)
class RawTable:
    """A file's data rows, in order. A row with the wrong number of fields has gaps in every
    column."""

    name: str
    """The file's name in messages."""
    columns: Mapping[str, RawColumn]
    lines: Integers
    """The line on which each row starts."""
    how: State
    """Where it came from and how it was read, for the manifest."""
    ragged: Mapping[int, list[str]] = field(default_factory=dict)
    """The fields of each row that has too many or too few, by the row's position."""
    text: Collection[str] = ()
    """Columns that the file itself declares to be categories."""
    proven: Collection[str] = ()
    """The decimal mark that the reader found in the columns it parsed as floats."""
    headings: Sequence[str] = ()
    """The header's own text, even if `dataset.columns` has replaced it."""

    grades: Mapping[str, list[str]] = field(default_factory=dict)
    """The levels of each ordered categorical, from the lowest to the highest."""
    encoding_assumed: bool = False
    """Whether the text was not Unicode and `dataset.encoding` was not set, so the encoding is a
    guess."""
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)
    """What the file declares about each column that holds labelled codes."""
    codebooks: Mapping[str, Codebook] = field(default_factory=dict)
    """How those columns are read, once that has been decided for a training file."""
    types: Mapping[str, str] = field(default_factory=dict)
    """In a typed source, the type of each column with a role, as pandas' `infer_dtype` names it."""
    findings: Sequence[Finding] = ()
    """What the reader found that the user should know."""
    sources: Sequence[State] = ()
    """The manifest's entries for the files that a query read."""
    typed: Mapping[str, pa.ChunkedArray] = field(default_factory=dict)
    """For a batch of Parquet, its columns in the types that the file gives them."""

    @property
    def semicolons(self) -> bool:
        return self.how.get("separator") == "semicolon"

    def recording(self, **facts: str) -> RawTable:
        """Return a copy with these facts added to `how`."""
        return replace(self, how=self.how | facts)

    def take(self, positions: Integers) -> RawTable:
        """Return the rows at `positions`, which may repeat. They keep their line numbers."""
        ragged = np.flatnonzero(np.isin(positions, list(self.ragged))).tolist()
        return replace(
            self,
            columns={name: column.take(positions) for name, column in self.columns.items()},
            lines=self.lines[positions],
            typed={},
            ragged={at: self.ragged[int(positions[at])] for at in ragged},
        )

    def cells(self, position: int) -> list[str]:
        """One row as text."""
        row = (column[position] for column in self.columns.values())
        return [as_text(c if isinstance(c, np.generic) else c.as_py()).strip() for c in row]

    def place(self, position: int) -> str:
        """Describe a row's location for a message, such as `line 7 of sales.csv`."""
        unit = "line" if "separator" in self.how else "row"
        return f"{unit} {self.lines[position]:,} of {self.name}"
