"""What components contribute to a run's folder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

from foldwise.core.lazy import pd
from foldwise.core.messages import Finding

Table: TypeAlias = "pd.DataFrame | Mapping[str, Any]"
"""A tidy table. A plain mapping of columns spares a small job the cost of a DataFrame."""

State: TypeAlias = dict[str, Any]
"""A dictionary that is stored as JSON, such as a manifest or a fitted model. It may hold arrays."""


class SummaryLine(str):
    """The text of a line in `Output.summary`, with the facts that code needs to know about it.

    A plain string serves for a line that has no key and is withheld along with individual rows.
    """

    key: str | None
    """A stable name by which code finds the line, so that its label can be reworded."""
    is_aggregate: bool
    """Whether it quotes no cell of the data, and so is shown even when rows are withheld."""

    def __new__(cls, text: str, key: str | None = None, is_aggregate: bool = False) -> Self:
        line = super().__new__(cls, text)
        line.key, line.is_aggregate = key, is_aggregate
        return line

    @classmethod
    def of(cls, text: str) -> Self:
        """The same line, or a plain string as a line with the defaults."""
        return text if isinstance(text, cls) else cls(text)

    def joined(self, separator: str, more: str) -> Self:
        """This line with more text. It stays aggregate only if that text is too."""
        is_aggregate = self.is_aggregate and self.of(more).is_aggregate
        return type(self)(f"{self}{separator}{more}", self.key, is_aggregate)


def aggregate_line(text: str, key: str | None = None) -> SummaryLine:
    """A summary line that quotes no cell of the data, so it is shown even when rows are withheld.

    Args:
        text: What follows the label.
        key: A stable name, if code needs to find the line.
    """
    return SummaryLine(text, key, is_aggregate=True)


@dataclass(frozen=True)
class Output:
    """What a component adds to a run: tables, findings and summary lines. Combine two with `|`."""

    tables: Mapping[str, Table] = field(default_factory=dict)
    """By file name, without `.csv`."""
    findings: Sequence[Finding] = field(default_factory=list)
    summary: Mapping[str, str] = field(default_factory=dict)
    """One-line facts for the console and the report, by label."""
    checks: Sequence[str] = ()
    """What was looked for, whether or not it was found, as phrases that follow "Checked for"."""

    def __or__(self, other: Output) -> Output:
        return Output(
            {**self.tables, **other.tables},
            [*self.findings, *other.findings],
            {**self.summary, **other.summary},
            [*self.checks, *other.checks],
        )
