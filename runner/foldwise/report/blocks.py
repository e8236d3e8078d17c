"""What a report is made of, before it becomes HTML, images or LaTeX."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from foldwise.report.drawing.vega import Spec
from foldwise.report.view import FolderView, Record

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
            Panel(spec | width | {"description": f"{self.title} {title}".strip()}, title, note)
            for spec, title, note in panels
            if spec
        ]


@dataclass(frozen=True)
class DataTable:
    """A table of text, numbers and flags."""

    title: str
    """Fixed and unique, since it also names the exported file."""
    caption: str
    records: Sequence[Record]
    mark: str | None = None
    """The flag that highlights a record."""
    layout: Literal["full", "half"] = "full"
    footer_start: int | None = None
    """Makes it a paper's table: labels, then figures as text, and a rule above this row."""
    note: str = ""
    """What a reader needs even where the table is pasted without its caption."""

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
F = TypeVar("F", bound=Callable[[FolderView], Blocks])


class Drawer(NamedTuple):
    """A function that yields blocks, and when it is called."""

    draw: Callable[[FolderView], Blocks]
    tables: tuple[str, ...]
    is_aggregate: bool


@dataclass(frozen=True)
class Section:
    """Functions that draw blocks, in the order in which they are defined."""

    title: str
    """Sections of the same title share one heading."""
    position: float
    """Its place on the page."""
    applies: Callable[[FolderView], bool] = lambda view: True
    drawers: list[Drawer] = field(default_factory=list)

    def part(self, *tables: str, is_aggregate: bool = False) -> Callable[[F], F]:
        """Add a function, to be called if each of `tables` has rows and rows may be shown."""

        def add(function: F) -> F:
            self.drawers.append(Drawer(function, tables, is_aggregate))
            return function

        return add

    def aggregate(self, *tables: str) -> Callable[[F], F]:
        """Add a function that is also called when rows are withheld, and then shows only groups."""
        return self.part(*tables, is_aggregate=True)

    def blocks(self, view: FolderView, already_drawn: FolderView | None = None) -> Blocks:
        """What the section shows of a folder, less the parts that another folder has tables for."""
        for draw, tables, is_aggregate in self.drawers:
            is_repeat = already_drawn is not None and already_drawn.has(*tables)
            is_allowed = view.shows_rows or is_aggregate
            if is_allowed and not is_repeat and view.has(*tables) and self.applies(view):
                yield from filter(_has_content, draw(view))


def _has_content(block: Block) -> bool:
    if isinstance(block, Figure):
        return bool(block.panels)
    return not isinstance(block, DataTable) or bool(block.columns)
