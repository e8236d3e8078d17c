"""What cleaning did to the rows."""

from __future__ import annotations

from runner.report.blocks import Blocks, Figure, Grid, Section
from runner.report.charts import labelled, per_label
from runner.report.source import Source, grouped
from runner.report.vega import BLUE, INK, ORANGE, amount

section = Section("Data")

_QUOTED_PER_RULE = 3


@section.part("cleaning", "dropped")
def waterfall(source: Source) -> Blocks:
    steps = source.records("cleaning")
    read, used = steps[0]["rows_before"], steps[-1]["rows_after"]
    bars = [("Rows read", 0, read, BLUE, f"{read:,}")]
    for step in steps:
        if (before := step["rows_before"]) > (after := step["rows_after"]):
            bars.append((step["rule"], after, before, ORANGE, f"\N{MINUS SIGN}{before - after:,}"))
    bars.append(("Rows used", 0, used, BLUE, f"{used:,}"))
    labels, *values = zip(*bars, strict=True)
    columns = dict(zip(("low", "x", "colour", "text"), values, strict=True))
    x, paint = amount("x", "Rows", whole=True, zero=True, nice=False), {"expr": "datum.colour"}
    # The outline keeps a step of one row visible.
    bar = {"type": "bar", "height": {"band": 0.75}, "fill": paint, "stroke": paint}
    text = {"type": "text", "align": "left", "dx": 5, "color": INK}
    spec = labelled(
        labels,
        per_label(bar, labels, columns, x=x, x2={"field": "low"}),
        per_label(text, labels, columns, x=x, text={"field": "text"}),
        tips={"text": "Rows"},
    )
    reading = "Each orange bar is the rows that a rule dropped, in the order of the rules."
    yield Figure("From rows read to rows used", reading, spec, "full")


@section.part("cleaning")
def ledger(source: Source) -> Blocks:
    records = [
        {
            "rule": step["rule"],
            "rows dropped": step["rows_before"] - step["rows_after"] or None,
            "cells changed": step["cells_changed"] or None,
            "rows left": step["rows_after"],
        }
        for step in source.records("cleaning")
    ]
    if len(records) > 1:
        yield Grid.of(
            "Cleaning ledger", "Every row is either used or dropped by one rule.", records
        )


@section.part("dropped")
def dropped(source: Source) -> Blocks:
    if source.shows_rows:
        table = source.table("dropped")
        quoted = grouped(table.filter(table["text"].is_valid()).to_pylist(), "rule")
        records = [
            {"row": row["row"], "rule": rule, "file": row.get("file"), "as read": row["text"]}
            for rule, rows in quoted.items()
            for row in rows[:_QUOTED_PER_RULE]
        ]
        reading = f"The first few of each rule. dropped.csv lists all {len(table):,}."
        yield Grid.of("Dropped rows", reading, records)
