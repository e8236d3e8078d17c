"""Text that can be read in two ways, and what decides between them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from runner.core.arrays import Flags
from runner.core.lazy import np
from runner.data.dataset import Dataset

MARKS = (".", ",")
ORDERS = ("day", "month")
"""The conventions: a decimal mark, and what comes first in a date."""


@dataclass(frozen=True)
class CandidateParses:
    """A column's distinct values under each convention that reads the most of them."""

    options: Mapping[str, np.ndarray]
    unread: Flags
    """Values that are not gaps, and that the first option cannot read."""
    proves: str | None
    """The convention, if one reads more than its rival."""
    usual: str | None
    """What to assume when nothing else tells."""

    @classmethod
    def best(
        cls, options: Mapping[str, np.ndarray], filled: Flags, usual: str | None
    ) -> CandidateParses:
        """Keep the options that read the most of the `filled` values."""
        unread = {name: filled & np.isnan(values) for name, values in options.items()}
        fewest = min(mask.sum() for mask in unread.values())
        kept = {name: values for name, values in options.items() if unread[name].sum() == fewest}
        first = next(iter(kept))
        return cls(kept, unread[first], first if len(kept) < len(options) else None, usual)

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
