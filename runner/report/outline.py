"""A report's first screen and its sections, which are found in the modules of `sections/`."""

from __future__ import annotations

import pkgutil
from importlib import import_module
from typing import NamedTuple

from runner.report import sections as section_package
from runner.report.blocks import Block, Section
from runner.report.leaderboard import Leaderboard
from runner.report.overview import Answer, answer
from runner.report.view import FolderView


class Outline(NamedTuple):
    """All that a report holds, with its blocks by heading."""

    view: FolderView
    answer: Answer
    sections: dict[str, list[Block]]

    @property
    def blocks(self) -> list[Block]:
        first = [self.answer.figure] if self.answer.figure else []
        return [*first, *(block for blocks in self.sections.values() for block in blocks)]


def outline(view: FolderView) -> Outline:
    """Draw every section that has something to show of a folder."""
    best = Leaderboard(view).complete[:1] if view.has("leaderboard") else []
    sections: dict[str, list[Block]] = {}
    for section in _all_sections():
        title, subject = section.title, view
        if best and section.of_best_run:
            title, subject = f"{title} of run {best[0]['run']}", view.run(best[0]["run"])
        for block in section.blocks(subject):
            sections.setdefault(title, []).append(block)
    return Outline(view, answer(view), sections)


def _all_sections() -> list[Section]:
    names = pkgutil.iter_modules(section_package.__path__, f"{section_package.__name__}.")
    values = (value for found in names for value in vars(import_module(found.name)).values())
    return sorted((v for v in values if isinstance(v, Section)), key=lambda one: one.position)
