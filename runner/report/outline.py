"""Which sections each kind of folder gets."""

from __future__ import annotations

from typing import NamedTuple

from runner.report.blocks import Block, Figure, Grid
from runner.report.board import Board
from runner.report.sections import (
    columns,
    comparison,
    distributions,
    fit,
    ledger,
    model,
    provenance,
    ratings,
    relations,
    search,
    subsets,
)
from runner.report.sections.overview import Answer, answer
from runner.report.source import Source

_DATA = ledger.section, columns.section, distributions.section, relations.section
_RUN = *_DATA, fit.section, model.section, subsets.section, ratings.section, search.section


class Outline(NamedTuple):
    source: Source
    answer: Answer
    sections: dict[str, list[Block]]

    @property
    def blocks(self) -> list[Block]:
        first = [self.answer.figure] if self.answer.figure else []
        return [*first, *(block for blocks in self.sections.values() for block in blocks)]


def outline(source: Source) -> Outline:
    plan = [(section.title, section, source) for section in _RUN]
    if source.has("leaderboard"):
        plan = [(s.title, s, source) for s in (comparison.leaderboard, comparison.side_by_side)]
        for row in Board(source).complete[:1]:
            plan += [(f"Data of run {row['run']}", s, source.run(row["run"])) for s in _DATA]
    plan.append((provenance.section.title, provenance.section, source))
    sections: dict[str, list[Block]] = {}
    for title, section, subject in plan:
        for block in filter(_has_content, section.blocks(subject)):
            sections.setdefault(title, []).append(block)
    return Outline(source, answer(source), sections)


def _has_content(block: Block) -> bool:
    if isinstance(block, Figure):
        return bool(block.panels)
    return not isinstance(block, Grid) or bool(block.rows)
