"""What a report is made of, before it becomes HTML, images or LaTeX."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from runner.report.vega import Spec
from runner.report.view import FolderView, Record

MOST_ROWS = 1_000
_PAPER_WIDTHS = {"full": 840, "half": 410, "gallery": 270}


class Panel(NamedTuple):
    """One of a figure's charts."""

    spec: Spec
    title: str = ""
    note: str = ""


@dataclass(frozen=True)
class Figure:
    """A chart, or several small ones, with a caption."""

    title: str
    """Fixed and unique, since it also names the exported file."""
    caption: str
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
class DataTable:
    """A table of text, numbers and flags."""

    title: str
    """Fixed and unique, since it also names the exported file."""
    caption: str
    records: Sequence[Record]
    mark: str = ""
    """The flag that highlights a record."""
    layout: Literal["full", "half"] = "full"

    @cached_property
    def columns(self) -> dict[str, list[object]]:
        """The columns that are not empty, cut to `MOST_ROWS`."""
        names = dict.fromkeys(name for record in self.records[:MOST_ROWS] for name in record)
        columns = {name: [r.get(name) for r in self.records[:MOST_ROWS]] for name in names}
        return {name: cells for name, cells in columns.items() if set(cells) != {None}}

    @property
    def rows(self) -> list[tuple[object, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    @property
    def is_numeric(self) -> list[bool]:
        return [set(map(type, own)) <= {int, float, type(None)} for own in self.columns.values()]


@dataclass(frozen=True)
class Code:
    """Text that is shown as it is."""

    title: str
    caption: str
    text: str
    layout: Literal["full"] = "full"


Block: TypeAlias = Figure | DataTable | Code
Blocks: TypeAlias = Iterator[Block]
Drawer: TypeAlias = Callable[[FolderView], Blocks]


@dataclass(frozen=True)
class Section:
    """Functions that draw blocks, in the order in which they are defined."""

    title: str
    """Sections of the same title share one heading."""
    position: float
    """Its place on the page."""
    applies: Callable[[FolderView], bool] = lambda view: True
    of_best_run: bool = False
    """Whether a sweep or comparison shows it for its best run."""
    parts: list[tuple[tuple[str, ...], Drawer]] = field(default_factory=list)

    def part(self, *tables: str) -> Callable[[Drawer], Drawer]:
        """Add a function, to be called only if each of `tables` is stored and has rows."""

        def add(function: Drawer) -> Drawer:
            self.parts.append((tables, function))
            return function

        return add

    def blocks(self, view: FolderView) -> Blocks:
        """What the section has to show of a folder."""
        for tables, draw in self.parts:
            if view.has(*tables) and self.applies(view):
                yield from filter(_has_content, draw(view))


def _has_content(block: Block) -> bool:
    if isinstance(block, Figure):
        return bool(block.panels)
    return not isinstance(block, DataTable) or bool(block.columns)
