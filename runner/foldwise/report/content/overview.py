"""The first screen and the console summary, put together from the sections' answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from foldwise.report.blocks import Answer, Figure, all_sections
from foldwise.report.content.leaderboard import best_run
from foldwise.report.view import FolderView


class FirstScreen(NamedTuple):
    """A folder's answers. The first is the headline."""

    answers: list[Answer]
    tiles: Mapping[str, str] = {}
    """The headline figures, by label."""
    figure: Figure | None = None


def first_screen(view: FolderView) -> FirstScreen:
    """Collect every section's answers for a folder, and for the best run of a sweep."""
    found = [placed for section in all_sections() for placed in section.placed_answers(view)]
    if best := best_run(view):
        found += [
            (position, replace(answer, tiles={}, figure=None))
            for section in all_sections()
            for position, answer in section.placed_answers(best)
        ]
    by_topic: dict[str, Answer] = {}
    for _, answer in sorted(found, key=lambda placed: placed[0]):
        by_topic.setdefault(answer.topic, answer)
        if answer.is_last:
            break
    answers = by_topic.values()
    return FirstScreen(
        [answer for answer in answers if answer.text],
        {label: text for answer in answers for label, text in answer.tiles.items()},
        next((answer.figure for answer in answers if answer.figure), None),
    )
