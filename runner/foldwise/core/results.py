"""What components contribute to a run's folder."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from foldwise.core.lazy import pd
from foldwise.core.messages import Finding

Table: TypeAlias = "pd.DataFrame | Mapping[str, Any]"
"""A tidy table. A plain mapping of columns spares a small job the cost of a DataFrame."""

State: TypeAlias = dict[str, Any]
"""What is stored as JSON, such as a manifest or something fitted, which may hold arrays too."""


@dataclass(frozen=True)
class Output:
    """Tables by file stem, findings, and labelled one-line facts for the console and the report."""

    tables: Mapping[str, Table] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    summary: Mapping[str, str] = field(default_factory=dict)

    def __or__(self, other: Output) -> Output:
        return Output(
            {**self.tables, **other.tables},
            [*self.findings, *other.findings],
            {**self.summary, **other.summary},
        )
