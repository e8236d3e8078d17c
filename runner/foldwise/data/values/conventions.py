"""Resolving text that can be read in two ways, such as `1,234` or `03/04/2020`.

A convention is a decimal mark, or an order of day and month.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar, cast

from foldwise.core.arrays import Flags
from foldwise.core.lazy import np
from foldwise.core.results import State
from foldwise.data.dataset import Dataset
from foldwise.data.values.text import TextColumn

MARKS = (".", ",")
"""The decimal marks."""
ORDERS = ("day", "month")
"""The parts that can come first in a date such as 03/04/2020."""


_CLEAR_MAJORITY = 10
"""A convention wins if it alone reads over this many times as many values as its rival alone does.
A judgement; no tuning is recorded."""

T = TypeVar("T")


@dataclass(frozen=True)
class CandidateParses:
    """A column's distinct values, parsed under each convention that is still plausible."""

    options: Mapping[str, np.ndarray]
    """The parsed values by convention, with the one that reads the most values first."""
    unread: Flags
    """Values that are not gaps, and that the first option cannot read."""
    proves: str | None = None
    """The convention that the column proves, by reading clearly more values than its rival."""
    usual: str | None = None
    """The convention to assume when there is no other evidence."""
    question: tuple[str, str] | None = None
    """An ambiguity that no convention resolves, as the problem and the fix for an error message."""

    @classmethod
    def best(
        cls, options: Mapping[str, np.ndarray], filled: Flags, usual: str | None
    ) -> CandidateParses:
        """Keep the option that reads the most of the `filled` values, or both if neither clearly
        wins."""
        unread = {name: filled & np.isnan(values) for name, values in options.items()}
        best, *rivals = sorted(options, key=lambda name: unread[name].sum())
        for rival in rivals:
            gained, lost = (
                (unread[rival] & ~unread[best]).sum(),
                (unread[best] & ~unread[rival]).sum(),
            )
            if gained > _CLEAR_MAJORITY * lost:
                return cls({best: options[best]}, unread[best], best, usual)
            usual = None if lost else usual
        return cls({name: options[name] for name in (best, *rivals)}, unread[best], None, usual)

    @property
    def first(self) -> np.ndarray:
        """The values under the first convention."""
        return next(iter(self.options.values()))

    @property
    def differ(self) -> Flags:
        """Mark the values whose meaning depends on the convention."""
        first, last = self.first, list(self.options.values())[-1]
        return np.asarray((first != last) & ~(np.isnan(first) & np.isnan(last)))


@dataclass
class FileConventions:
    """The evidence gathered so far on how one file writes its numbers and dates."""

    dataset: Dataset
    semicolons: bool = False
    """Whether the separator is a semicolon, which is usual where 1.234 may mean 1234."""
    proven: set[str] = field(default_factory=set)
    """The conventions that at least one column of this file proves."""
    inherited: set[str] = field(default_factory=set)
    """The conventions of the training file, when this file holds new rows."""
    assumed: set[str] = field(default_factory=set)
    """The conventions that have been used to resolve an ambiguous column."""
    styles: dict[str, State] = field(default_factory=dict)
    """For each column, the decisions that were made from all its values, such as its units."""
    new_rows: bool = False
    """Whether these are rows to predict. They may be too few to infer a style, so they reuse
    `styles`."""
    unproven: set[str] = field(default_factory=set)
    """Conventions under which some column was read, or might have been, without evidence."""

    @property
    def times_in_utc(self) -> bool:
        """Whether a time with an offset is converted to UTC. Normally it keeps its local clock."""
        return "utc" in self.inherited

    @property
    def allows_comma_lists(self) -> bool:
        """Whether `2,3` among whole numbers may be a list of choices, and not a decimal."""
        return not self.semicolons and "no comma lists" not in self.inherited

    def style(self, cells: TextColumn, key: str, decide: Callable[[], T], default: T) -> T:
        """Return one entry of a column's style, which training infers and new rows reuse.

        Args:
            cells: The column.
            key: The entry's name.
            decide: Infers the entry, as a JSON value. It is only called for the training file.
            default: The value of an entry that is not stored.
        """
        if cells.name and not self.new_rows:
            style = self.styles.get(cells.name, {}) | {key: decide()}
            if style[key] != default or key in self.styles.get(cells.name, {}):
                self.styles[cells.name] = style
        return cast(T, self.styles.get(cells.name, {}).get(key, default))

    def marks(self, stated: str | None = None) -> tuple[str, ...]:
        """The decimal marks to try, given what a rule or the dataset states."""
        stated = stated or self.dataset.decimal
        return (stated,) if stated else MARKS

    def orders(self, day_first: bool | None = None) -> tuple[str, ...]:
        """The orders of day and month to try, given what a rule or the dataset states."""
        day_first = self.dataset.day_first if day_first is None else day_first
        return ORDERS if day_first is None else (ORDERS[not day_first],)

    @property
    def adopted(self) -> set[str]:
        """Every convention that was stated, proven or assumed."""
        stated = (names[0] for names in (self.marks(), self.orders()) if len(names) == 1)
        return self.proven | self.assumed | set(stated)

    def learn_from(self, parses: CandidateParses) -> None:
        """Record the convention that a fully readable column proves."""
        if parses.proves and not parses.unread.any():
            self.proven.add(parses.proves)

    def settle(self, parses: CandidateParses) -> np.ndarray | None:
        """Return the values under the best supported convention, or None if they stay ambiguous.

        Evidence from this file comes first, then the training file's conventions, then the usual
        one.
        """
        options = parses.options
        if parses.question:
            return None
        if not parses.differ.any():
            return parses.first
        usual = None if self.semicolons and parses.usual == "." else parses.usual
        for evidence in (self.proven, self.inherited, {usual}):
            fitting = [name for name in options if name in evidence]
            if len(fitting) > 1:
                return None
            if fitting:
                self.assumed.add(fitting[0])
                return options[fitting[0]]
        self.unproven.update(options)
        return None

    def settle_all(self, cells: TextColumn, parses: CandidateParses | None) -> np.ndarray | None:
        """Like `settle`, but also return None if any value that is not a gap is unreadable."""
        values = self.settle(parses) if parses else None
        return None if values is None or (cells.is_filled & np.isnan(values)).any() else values
