"""The first screen's answer for an exploration: how large the table is, and how complete."""

from __future__ import annotations

from foldwise.core.wording import counted, shown
from foldwise.report.blocks import Answer, Answers, Section
from foldwise.report.view import FolderView, pluck
from foldwise.report.wording import percent

section = Section("Table", 10, lambda view: view.folder.kind == "exploration")


@section.answers(position=10, is_aggregate=True)
def size(view: FolderView) -> Answers:
    columns = list(view.cleaned_columns().values())
    rows, width, kinds = columns[0]["rows"], columns[0]["table_columns"], pluck(columns, "kind")
    gappy = sum(column["gaps"] > 0 for column in columns)
    among = f"Of the first {len(columns):,}" if width > len(columns) else "Of these"
    sentence = (
        f"The data has {counted(rows, 'row')} and {counted(width, 'column')}. "
        f"{among}, {gappy or 'none'} {'has' if gappy < 2 else 'have'} gaps."
    )
    names = {"number": "Numeric columns", "text": "Text columns", "date": "Date columns"}
    tiles = {label: shown(kinds.count(kind)) for kind, label in names.items() if kind in kinds}
    empty = percent(sum(pluck(columns, "gaps")) / (rows * len(columns)))
    yield Answer("Columns", sentence, tiles={"Rows": shown(rows), **tiles, "Empty cells": empty})
