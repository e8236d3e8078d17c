"""What a report is made of, before it becomes HTML, images or LaTeX."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from runner.report.source import Record, Source
from runner.report.vega import Spec

_MOST_ROWS = 1_000
_PAPER_WIDTHS = {"full": 840, "half": 410, "gallery": 270}


class Panel(NamedTuple):
    spec: Spec
    title: str = ""
    note: str = ""


@dataclass(frozen=True)
class Figure:
    title: str
    """Fixed and unique, since it also names the exported file."""
    reading: str
    """How to read it."""
    content: Spec | Sequence[Panel]
    layout: Literal["full", "half", "gallery"] = "half"

    @property
    def panels(self) -> list[Panel]:
        """Each chart that has something to show, at its width on paper."""
        panels = [Panel(self.content)] if isinstance(self.content, dict) else self.content
        width = {"width": _PAPER_WIDTHS[self.layout]}
        return [
            panel._replace(spec=panel.spec | width) if "layer" in panel.spec else panel
            for panel in panels
            if panel.spec
        ]


@dataclass(frozen=True)
class Grid:
    """A table of text, numbers and flags."""

    title: str
    """Fixed and unique, since it also names the exported file."""
    reading: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    marked: Sequence[bool] = ()
    """Which rows to highlight."""
    layout: Literal["full", "half"] = "full"

    @classmethod
    def of(
        cls,
        title: str,
        reading: str,
        records: Sequence[Record],
        mark: str = "",
        layout: Literal["full", "half"] = "full",
    ) -> Grid:
        """Records without their empty columns. `mark` names the flag that highlights a row."""
        if len(records) > _MOST_ROWS:
            reading += f" These are the first {_MOST_ROWS:,} rows of {len(records):,}."
            records = records[:_MOST_ROWS]
        names = dict.fromkeys(name for record in records for name in record)
        header = [n for n in names if any(record.get(n) is not None for record in records)]
        rows = [[record.get(name) for name in header] for record in records]
        return cls(title, reading, header, rows, [bool(r.get(mark)) for r in records], layout)

    @property
    def is_numeric(self) -> list[bool]:
        return [
            all(type(row[at]) in (int, float, type(None)) for row in self.rows)
            for at in range(len(self.header))
        ]


@dataclass(frozen=True)
class Facts:
    title: str
    lines: Mapping[str, str]
    layout: Literal["full", "half"] = "full"


@dataclass(frozen=True)
class Code:
    title: str
    reading: str
    text: str
    layout: Literal["full"] = "full"


Block: TypeAlias = Figure | Grid | Facts | Code
Blocks: TypeAlias = Iterator[Block]
Part: TypeAlias = Callable[[Source], Iterable[Block]]


@dataclass(frozen=True)
class Section:
    """Functions that draw blocks, in the order in which they are defined."""

    title: str
    parts: list[tuple[tuple[str, ...], Part]] = field(default_factory=list)

    def part(self, *tables: str) -> Callable[[Part], Part]:
        """Add a function, to be called only if each of `tables` is stored and has rows."""

        def add(function: Part) -> Part:
            self.parts.append((tables, function))
            return function

        return add

    def blocks(self, source: Source) -> Blocks:
        for tables, draw in self.parts:
            if source.has(*tables):
                yield from draw(source)
