"""A table as it stands in a file, before its text is read as numbers and dates."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import IO, TypeAlias

from foldwise.config.limits import Limits
from foldwise.core.arrays import Integers
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.core.results import State
from foldwise.data.dataset import Dataset
from foldwise.data.values.text import RawColumn, as_text

Opener: TypeAlias = Callable[[], AbstractContextManager[IO[bytes]]]
"""Opens a file at its start, as often as it is called."""


@dataclass(frozen=True)
class ReadRequest:
    """What the reader of any format needs to know."""

    dataset: Dataset
    limits: Limits
    hints: Collection[str] = ()
    """Column names that the config mentions. They tell the header from a title."""
    verbatim: Collection[str] | None = None
    """The columns that must arrive as they were written. None stands for all."""

    unique: Collection[str] = ()
    """Names that no two columns may share. Other repeated names get a suffix."""

    def verbatim_among(self, names: Sequence[str]) -> set[str]:
        """Which of a file's columns must not be parsed by the reader."""
        return set(names) if self.verbatim is None else present(self.verbatim, names)

    def admit(self, size: int, name: str) -> None:
        """Refuse a file that unpacks to `size` bytes, if that is over the limit."""
        if size > self.limits.unpacked_bytes:
            raise InputError(
                f"{name} unpacks to more than limits.unpacked_bytes="
                f"{self.limits.unpacked_bytes:,}. Raise that limit if you trust the file."
            )


@dataclass(frozen=True)
class RawTable:
    """Every data row, in order. A row with the wrong number of fields is all gaps here."""

    name: str
    """The file, as messages call it."""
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
    """The decimal mark that the columns of floats were seen to have."""
    headings: Sequence[str] = ()
    """What the header says, even if `dataset.columns` has replaced it."""

    grades: Mapping[str, list[str]] = field(default_factory=dict)
    """The levels of each ordered categorical, from the lowest to the highest."""
    encoding_assumed: bool = False
    """Whether it is text that is not Unicode, and nobody said what it is."""

    @property
    def semicolons(self) -> bool:
        return self.how.get("separator") == "semicolon"

    def recording(self, **facts: str) -> RawTable:
        """This table, with more facts for the manifest."""
        return replace(self, how=self.how | facts)

    def cells(self, position: int) -> list[str]:
        """One row as text."""
        row = (column[position] for column in self.columns.values())
        return [as_text(c if isinstance(c, np.generic) else c.as_py()).strip() for c in row]

    def place(self, position: int) -> str:
        """Where a row is, for a message."""
        unit = "line" if "separator" in self.how else "row"
        return f"{unit} {self.lines[position]:,} of {self.name}"
