"""Assembling the content of a report: the first screen, then every section that applies."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from foldwise.report.blocks import Answer, Block, all_sections
from foldwise.report.content.leaderboard import best_run
from foldwise.report.content.overview import FirstScreen, first_screen
from foldwise.report.view import SMALLEST_GROUP, FolderView


class Outline(NamedTuple):
    """The whole content of a report, with its blocks grouped by section heading."""

    view: FolderView
    first_screen: FirstScreen
    sections: dict[str, list[Block]]

    @property
    def blocks(self) -> list[Block]:
        first = [self.first_screen.figure] if self.first_screen.figure else []
        return [*first, *(block for blocks in self.sections.values() for block in blocks)]


def outline(view: FolderView) -> Outline:
    """Draw each section for a folder. For a sweep or comparison, also draw its best run."""
    best = best_run(view)
    if not view.shows_rows and 0 < _test_rows(best or view) < SMALLEST_GROUP:
        answer = Answer("Score", "So few rows were tested that any score would describe them.")
        return Outline(view, FirstScreen([answer]), {})
    sections: dict[str, list[Block]] = {}
    titles: set[str] = set()
    for section in all_sections():
        for block in section.blocks(view):
            sections.setdefault(section.title, []).append(block)
            titles.add(block.title)
        if best is None:
            continue
        for block in section.blocks(best, view):
            run = f"run {best.folder.path.name}"
            own = replace(block, title=f"{block.title}, {run}") if block.title in titles else block
            sections.setdefault(f"{section.title} of {run}", []).append(own)
    return Outline(view, first_screen(view), sections)


def _test_rows(run: FolderView) -> int:
    """Count the distinct test rows among the first 1,000 predictions, enough to spot a tiny set."""
    if "predictions" not in run.folder.table_names:
        return 0
    return len(run.folder.arrow("predictions", ["row"])["row"][:1_000].unique())
