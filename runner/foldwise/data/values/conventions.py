"""Text that can be read in two ways, and what decides between them."""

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
ORDERS = ("day", "month")
"""The conventions: a decimal mark, and what comes first in a date."""


_CLEAR_MAJORITY = 10
"""How many values must speak for a convention, for each one that speaks against it."""

T = TypeVar("T")


@dataclass(frozen=True)
class CandidateParses:
    """A column's distinct values under each convention that reads the most of them."""

    options: Mapping[str, np.ndarray]
    unread: Flags
    """Values that are not gaps, and that the first option cannot read."""
    proves: str | None = None
    """The convention, if one reads more than its rival."""
    usual: str | None = None
    """What to assume when nothing else tells."""
    question: tuple[str, str] | None = None
    """What no convention settles: the problem, as it follows the column's name, and the fix."""

    @classmethod
    def best(
        cls, options: Mapping[str, np.ndarray], filled: Flags, usual: str | None
    ) -> CandidateParses:
        """Keep the option that reads the most of the `filled` values, or both if that is close."""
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
        """Values whose meaning depends on the convention."""
        first, last = self.first, list(self.options.values())[-1]
        return np.asarray((first != last) & ~(np.isnan(first) & np.isnan(last)))


@dataclass
class FileConventions:
    """What is known of the way that one file writes numbers and dates."""

    dataset: Dataset
    semicolons: bool = False
    """Such files come from places where 1.234 is as likely to be over a thousand."""
    proven: set[str] = field(default_factory=set)
    """Conventions that some column of the file leaves no doubt about."""
    inherited: set[str] = field(default_factory=set)
    """The conventions of the training file, when this file holds new rows."""
    assumed: set[str] = field(default_factory=set)
    styles: dict[str, State] = field(default_factory=dict)
    """By column, whatever all of its values decided together, such as the worth of its units."""
    new_rows: bool = False
    """New rows may be too few to decide anything, so they take `styles` as they stand."""

    @property
    def times_in_utc(self) -> bool:
        """Whether a time with an offset is converted to UTC. Normally it keeps its local clock."""
        return "utc" in self.inherited

    @property
    def allows_comma_lists(self) -> bool:
        """Whether `2,3` among whole numbers may be a list of choices, and not a decimal."""
        return not self.semicolons and "no comma lists" not in self.inherited

    def style(self, cells: TextColumn, key: str, decide: Callable[[], T], default: T) -> T:
        """One JSON value of a column's style: decided by the training file, and then reused."""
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
        """The values under the convention that the evidence points to, or None if it does not."""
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
        return None

    def settle_all(self, cells: TextColumn, parses: CandidateParses | None) -> np.ndarray | None:
        """The values, if one convention is settled and reads every one of them."""
        values = self.settle(parses) if parses else None
        return None if values is None or (cells.is_filled & np.isnan(values)).any() else values
