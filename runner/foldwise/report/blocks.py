"""The building blocks of a report (figures, tables and code), and the sections that yield them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from foldwise.core.own_modules import on_unload
from foldwise.core.registry import EXTENSIONS, import_built_ins
from foldwise.report.drawing.vega import Spec
from foldwise.report.view import FolderView, Record
from foldwise.report.wording import term_label

MAX_ROWS = 1_000
"""The most rows of a table that a page shows, which keeps the file small."""
_PAPER_WIDTHS = {"full": 840, "half": 410, "gallery": 270}
"""The width in pixels of a printed or exported chart, for each layout."""


class Panel(NamedTuple):
    """One chart of a figure that has several."""

    spec: Spec
    title: str = ""
    note: str = ""


@dataclass(frozen=True)
class Figure:
    """A chart, or several small ones, with a caption.

    Args:
        title: A fixed, unique heading. It also names the exported file.
        caption: How to read the chart.
        content: A Vega-Lite spec, or a list of panels.
        layout: The share of the page's width that each chart takes.
    """

    title: str
    """Fixed and unique, since it also names the exported file."""
    caption: str
    """How to read it."""
    content: Spec | Sequence[Panel]
    layout: Literal["full", "half", "gallery"] = "half"

    @property
    def panels(self) -> list[Panel]:
        """The charts that are not empty, each sized for print."""
        panels = [Panel(self.content)] if isinstance(self.content, dict) else self.content
        width = {"width": _PAPER_WIDTHS[self.layout]}
        return [
            Panel(spec | width | {"description": f"{self.title} {title}".strip()}, title, note)
            for spec, title, note in panels
            if spec
        ]


@dataclass(frozen=True)
class DataTable:
    """A table of text, numbers and flags.

    Args:
        title: A fixed, unique heading. It also names the exported file.
        caption: How to read the table.
        records: One dict per row, from heading to value.
    """

    title: str
    """Fixed and unique, since it also names the exported file."""
    caption: str
    records: Sequence[Record]
    mark: str | None = None
    """The name of a column. A row is highlighted if its value there is true."""
    layout: Literal["full", "half"] = "full"
    footer_start: int | None = None
    """If set, the table is laid out as in a paper, with a horizontal rule above this row."""
    note: str = ""
    """A footnote, which stays with the table when it is exported without its caption."""

    @cached_property
    def columns(self) -> dict[str, list[object]]:
        """The cells of each column that is not empty, limited to `MAX_ROWS`."""
        names = dict.fromkeys(name for record in self.records[:MAX_ROWS] for name in record)
        columns = {name: [r.get(name) for r in self.records[:MAX_ROWS]] for name in names}
        if "term" in columns:
            columns["term"] = [term and term_label(str(term)) for term in columns["term"]]
        return {name: cells for name, cells in columns.items() if set(cells) != {None}}

    @property
    def rows(self) -> list[tuple[object, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    @property
    def is_numeric(self) -> list[bool]:
        """For each column, whether it holds only numbers and so is aligned right."""
        return [set(map(type, own)) <= {int, float, type(None)} for own in self.columns.values()]


@dataclass(frozen=True)
class Code:
    """Text that is shown verbatim, such as a command or a config."""

    title: str
    caption: str
    text: str
    layout: Literal["full"] = "full"


@dataclass(frozen=True)
class Answer:
    """A statement for the report's first screen, which the console prints too.

    Args:
        topic: A short label, such as `Predictions`. Of several answers on one topic only the first
            is shown, so an answer with a lower position replaces a built-in one.
        text: One or two sentences. The first answer of all is the headline, shown without its
            topic.
        items: Short lines to list under the text.
        tiles: Headline figures, by label.
        figure: A chart for the first screen. Only the first that is offered is shown.
        is_last: Whether to leave out all later answers.
    """

    topic: str
    text: str
    items: Sequence[str] = ()
    tiles: Mapping[str, str] = field(default_factory=dict)
    figure: Figure | None = None
    is_last: bool = False


Answers: TypeAlias = Iterator[Answer]
Block: TypeAlias = Figure | DataTable | Code
Blocks: TypeAlias = Iterator[Block]
RecordFilter: TypeAlias = Callable[[Any, list[Record]], list[Record]]
"""Takes a `privacy.AggregateView` and a table's records."""
F = TypeVar("F", bound=Callable[[FolderView], Blocks])
A = TypeVar("A", bound=Callable[[FolderView], Answers])


class Drawer(NamedTuple):
    """A function that yields blocks, and the conditions under which it is called."""

    draw: Callable[[FolderView], Blocks]
    tables: tuple[str, ...]
    is_aggregate: bool


class Answerer(NamedTuple):
    """A function that yields answers, the conditions under which it is called, and their place."""

    answer: Callable[[FolderView], Answers]
    tables: tuple[str, ...]
    is_aggregate: bool
    position: float


class TableRule(NamedTuple):
    """What may be shown of one table when individual rows are withheld."""

    table: str
    keep: RecordFilter | None = None
    """Returns the part of the records that may be shown. Without it, all of them may."""
    columns: tuple[str, ...] | None = None
    """For a table with one line per row of the data: patterns for the columns that may be read."""
    names_classes: bool = False
    """Whether it holds class labels, and so is withheld if any class is rare."""


@dataclass(frozen=True)
class Section:
    """A part of the report: functions that yield blocks, called in the order of their definition.

    A section joins every report once a function is added to it. It replaces any earlier section
    of the same title from the same module, so a notebook cell can be run again.

    Args:
        title: The heading. Sections of the same title from different modules share one heading.
        position: Its place on the page. The built-in sections run from 10 to 100.
        applies: Whether to draw it for a given folder. By default, always.
    """

    title: str
    position: float
    applies: Callable[[FolderView], bool] = lambda view: True
    drawers: dict[str, Drawer] = field(default_factory=dict, init=False)
    answerers: dict[str, Answerer] = field(default_factory=dict, init=False)
    table_rules: list[TableRule] = field(default_factory=list, init=False)

    def part(self, *tables: str, is_aggregate: bool = False) -> Callable[[F], F]:
        """Decorate a function that takes a `FolderView` and yields blocks.

        Args:
            tables: The function is called only if each of these is stored and has rows.
            is_aggregate: Whether it is also called when individual rows are withheld.
        """

        def add(function: F) -> F:
            self.drawers[function.__qualname__] = Drawer(function, tables, is_aggregate)
            _SECTIONS[function.__module__, self.title] = self
            return function

        return add

    def aggregate(self, *tables: str) -> Callable[[F], F]:
        """Like `part`, for a function that is also called when individual rows are withheld.

        It then sees only what some section has allowed. Any other table is empty.
        """
        return self.part(*tables, is_aggregate=True)

    def answers(
        self, *tables: str, position: float = 70, is_aggregate: bool = False
    ) -> Callable[[A], A]:
        """Decorate a function that yields answers for the first screen and the console.

        Args:
            tables: The function is called only if each of these is stored and has rows.
            position: The answers' place. A sweep's winner is at 10, estimates at 20, what was
                chosen at 30, `Predictions` at 40, the gain at 50, drivers at 60 and `Model` at 90.
            is_aggregate: Whether it is also called when individual rows are withheld.
        """

        def add(function: A) -> A:
            answerer = Answerer(function, tables, is_aggregate, position)
            self.answerers[function.__qualname__] = answerer
            _SECTIONS[function.__module__, self.title] = self
            return function

        return add

    def allow(
        self, *tables: str, keep: RecordFilter | None = None, names_classes: bool = False
    ) -> None:
        """Declare that some tables may be shown when individual rows are withheld.

        Args:
            tables: Their names. If several rules name one table, all of them apply.
            keep: Takes the view and a table's records, and returns the part that may be shown.
            names_classes: Withhold the tables altogether if a class of the target is rare.
        """
        self.table_rules.extend(TableRule(name, keep, None, names_classes) for name in tables)

    def allow_columns(self, table: str, *columns: str, names_classes: bool = False) -> None:
        """Declare that charts may count or average some columns of a table of individual rows.

        When rows are withheld, these come from `FolderView.arrays`, and never as records. Several
        sections may each allow some columns of one table.

        Args:
            table: Its name.
            columns: Names, or patterns such as `p_*`.
            names_classes: Withhold the table altogether if a class of the target is rare.
        """
        self.table_rules.append(TableRule(table, None, columns, names_classes))

    def blocks(self, view: FolderView, already_drawn: FolderView | None = None) -> Blocks:
        """Draw the section for a folder, skipping what was drawn for the folder `already_drawn`."""
        for draw, tables, is_aggregate in self.drawers.values():
            is_repeat = already_drawn is not None and already_drawn.has(*tables)
            if not is_repeat and self._is_called(view, tables, is_aggregate):
                yield from filter(_has_content, draw(view))

    def placed_answers(self, view: FolderView) -> Iterator[tuple[float, Answer]]:
        """The section's answers for a folder, each after its position."""
        for answer, tables, is_aggregate, position in self.answerers.values():
            if self._is_called(view, tables, is_aggregate):
                yield from ((position, one) for one in answer(view))

    def _is_called(self, view: FolderView, tables: tuple[str, ...], is_aggregate: bool) -> bool:
        return (view.shows_rows or is_aggregate) and view.has(*tables) and self.applies(view)


_SECTIONS: dict[tuple[str, str], Section] = {}
"""The registered sections, by module and title."""


def _forget_sections(module: str) -> None:
    """Unregister the sections of a module that has been unloaded."""
    for key in [key for key in _SECTIONS if key[0] == module]:
        del _SECTIONS[key]


on_unload.append(_forget_sections)


def all_sections() -> list[Section]:
    """The built-in sections and the user's own, in the order of the page."""
    import_built_ins(("foldwise.report.sections", *EXTENSIONS))
    by_module = [section for _, section in sorted(_SECTIONS.items())]
    return sorted(by_module, key=lambda section: section.position)


def _has_content(block: Block) -> bool:
    if isinstance(block, Figure):
        return bool(block.panels)
    return not isinstance(block, DataTable) or bool(block.columns)
