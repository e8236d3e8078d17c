"""What cleaning did to the rows."""

from __future__ import annotations

from foldwise.report.blocks import Blocks, DataTable, Figure, Section
from foldwise.report.drawing.charts import label_chart, label_layer
from foldwise.report.drawing.theme import BLUE, INK, ORANGE
from foldwise.report.drawing.vega import x_axis
from foldwise.report.view import FolderView, grouped

section = Section("Data", 80)
section.allow("cleaning")

_QUOTED_PER_RULE = 3
"""How many dropped rows are shown as examples of each rule."""


@section.aggregate("cleaning")
def waterfall(view: FolderView) -> Blocks:
    steps = view.records("cleaning")
    read, used = steps[0]["rows_before"], steps[-1]["rows_after"]
    if read == used:
        return
    bars = [("Rows read", 0, read, BLUE, f"{read:,}")]
    for step in steps:
        if (before := step["rows_before"]) > (after := step["rows_after"]):
            bars.append((step["rule"], after, before, ORANGE, f"\N{MINUS SIGN}{before - after:,}"))
    bars.append(("Rows used", 0, used, BLUE, f"{used:,}"))
    labels, *values = zip(*bars, strict=True)
    columns = dict(zip(("low", "x", "colour", "text"), values, strict=True))
    x, paint = (x_axis("Rows", whole=True, zero=True, nice=False), {"expr": "datum.colour"})
    # The outline keeps a step of one row visible.
    bar = {"type": "bar", "height": 14, "fill": paint, "stroke": paint}
    text = {"type": "text", "align": "left", "dx": 5, "color": INK}
    spec = label_chart(
        labels,
        label_layer(bar, labels, columns, x=x, x2={"field": "low"}),
        label_layer(text, labels, columns, x=x, text={"field": "text"}),
        tips={"text": "Rows"},
    )
    caption = "Each orange bar is the rows that a rule dropped, in the order of the rules."
    yield Figure("From rows read to rows used", caption, spec, "full")


@section.aggregate("cleaning")
def ledger(view: FolderView) -> Blocks:
    records = [
        {
            "rule": step["rule"],
            "rows dropped": step["rows_before"] - step["rows_after"] or None,
            "cells changed": step["cells_changed"] or None,
            "rows left": step["rows_after"],
        }
        for step in view.records("cleaning")
    ]
    caption = "Every row is either used or dropped by one rule."
    yield DataTable("Cleaning ledger", caption, records if len(records) > 1 else [])


@section.part("dropped")
def dropped(view: FolderView) -> Blocks:
    table = view.table("dropped")
    quoted = table.filter(table["text"].is_valid()).to_pylist()
    records = [
        {"row": row["row"], "rule": rule, "file": row.get("file"), "line": row["line"]}
        | {"cause": row["cause"], "start of the row": row["text"]}
        for rule, rows in grouped(quoted, "rule").items()
        for row in rows[:_QUOTED_PER_RULE]
    ]
    caption = (
        f"The first {_QUOTED_PER_RULE} of each rule; dropped.csv lists all {len(table):,}. A row "
        "is shown as its parsed values, up to 30 fields or 200 characters. The original is at the "
        "given line of the file."
    )
    yield DataTable("Dropped rows", caption, records)
