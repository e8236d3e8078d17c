"""What cleaning did, and each column before and after it."""

from __future__ import annotations

import math
from datetime import datetime, timedelta
from typing import Any

from runner.errors import counted
from runner.report.blocks import Blocks, Figure, Grid, Panel, Section
from runner.report.charts import labelled, per_label
from runner.report.privacy import shown_bins
from runner.report.source import Record, Source, grouped, pluck
from runner.report.vega import BLUE, GREY, INK, ORANGE, Spec, amount, chart, layer
from runner.report.wording import percent, shortened, shown

section = Section("Data")

_BOX = ("q05", "q25", "median", "q75", "q95")
_COLOURS = {"before": GREY, "after": BLUE, "both": BLUE}
_LEVELS = 8


@section.part("cleaning")
def ledger(source: Source) -> Blocks:
    steps = source.records("cleaning")
    if len(steps) == 1:
        return
    read, used = steps[0]["rows_before"], steps[-1]["rows_after"]
    bars = [("Rows read", 0, read, BLUE, shown(read))]
    for step in steps:
        before, after = step["rows_before"], step["rows_after"]
        if before > after:
            bars.append((step["rule"], after, before, ORANGE, f"\N{MINUS SIGN}{before - after:,}"))
    bars.append(("Rows used", 0, used, BLUE, shown(used)))
    labels, *values = zip(*bars, strict=True)
    columns = dict(zip(("low", "x", "colour", "text"), values, strict=True))
    x = amount("x", "Rows", whole=True, zero=True, nice=False)
    # The outline keeps a step of one row visible.
    paint = {"expr": "datum.colour"}
    bar = {"type": "bar", "height": {"band": 0.75}, "fill": paint, "stroke": paint}
    text = {"type": "text", "align": "left", "dx": 5, "color": INK}
    spec = labelled(
        labels,
        per_label(bar, labels, columns, x=x, x2={"field": "low"}),
        per_label(text, labels, columns, x=x, text={"field": "text"}),
        tips={"text": "Rows"},
    )
    if read > used:
        reading = "Each orange bar is the rows that a rule dropped, in the order of the rules."
        yield Figure("From rows read to rows used", reading, spec, "full")
    rows = [
        [
            s["step"],
            s["rule"],
            s["rows_before"] - s["rows_after"] or None,
            s["cells_changed"] or None,
            s["rows_after"],
        ]
        for s in steps
    ]
    header = ["step", "rule", "rows dropped", "cells changed", "rows left"]
    yield Grid(
        "Cleaning ledger", "Every row read is either used or dropped by one rule.", header, rows
    )


@section.part("dropped")
def dropped(source: Source) -> Blocks:
    if source.shows_rows:
        table = source.table("dropped")
        quoted = grouped(table.filter(table["text"].is_valid()).to_pylist(), "rule")
        records = [
            {"row": row["row"], "rule": rule, "file": row.get("file"), "as read": row["text"]}
            for rule, rows in quoted.items()
            for row in rows[:3]
        ]
        reading = f"The first few of each rule. dropped.csv lists all {len(table):,}."
        yield Grid.of("Dropped rows", reading, records)


@section.part("columns")
def columns(source: Source) -> Blocks:
    by_name = grouped(_facts(source), "column")
    bins = {
        name: grouped(own, "stage") for name, own in grouped(shown_bins(source), "column").items()
    }
    everything = [facts for stages in by_name.values() for facts in stages]
    is_cleaned = any(facts["stage"] != "both" for facts in everything)
    numbers, texts = [], []
    for facts in everything:
        line = {
            "column": facts["column"],
            "role": facts["role"],
            "cleaning": facts["stage"].replace("both", "unchanged") if is_cleaned else None,
            "type": facts["kind"],
            "gaps": facts["gaps"],
            "distinct": facts["distinct"],
        }
        if facts["kind"] == "text":
            levels = bins.get(facts["column"], {}).get(facts["stage"], [])
            texts.append(line | {"commonest levels": _commonest(facts, levels)})
        else:
            names = {
                "mean": "mean",
                "min": "min",
                "q25": "25%",
                "median": "median",
                "q75": "75%",
                "max": "max",
            }
            numbers.append(line | {label: _stated(facts, name) for name, label in names.items()})
    scope = _scope(everything, len(by_name))
    for title, lines in ("Numeric and date columns", numbers), ("Text columns", texts):
        if lines:
            yield Grid.of(title, f"Gaps are empty cells.{scope}", lines, mark="role")

    # The target first, then numbers, whose shapes say the most.
    order = sorted(
        by_name.values(), key=lambda s: (s[-1]["role"] != "target", s[-1]["kind"] == "text")
    )
    panels = [p for stages in order for p in _panels(stages, bins.get(stages[0]["column"], {}))]
    reading = (
        "Over each histogram, the box spans the middle half of the values and its whiskers the "
        f"middle 90%.{' Grey is before cleaning, and blue after.' * is_cleaned}{scope}"
    )
    yield Figure("Distributions", reading, panels, "gallery")


def _facts(source: Source) -> list[Record]:
    """An extreme, and often a quantile, is one row's value. If rows are withheld, so are those."""
    records = source.records("columns")
    for facts in [] if source.shows_rows else records:
        spread = (facts["q95"] or 0) - (facts["q05"] or 0)
        places = 2 - math.floor(math.log10(spread or abs(facts["median"] or 1)))
        is_known = (
            facts["median"] is not None and facts["rows"] - facts["gaps"] >= source.smallest_group
        )
        facts |= {
            name: round(facts[name], places) if is_known else None for name in ("mean", *_BOX)
        }
        facts |= {"min": None, "max": None}
    return records


def _scope(columns: list[Record], count: int) -> str:
    last = columns[-1]
    sampled = max(column["sampled_rows"] or 0 for column in columns)
    text = f" All but gaps and extremes describe a sample of {sampled:,} rows." * bool(sampled)
    return text + f" Shown: {count:,} of {last['table_columns']:,} columns." * (
        last["table_columns"] > count
    )


def _stated(facts: Record, name: str) -> Any:
    if facts["kind"] != "date" or facts[name] is None:
        return facts[name]
    return (datetime(1970, 1, 1) + timedelta(milliseconds=facts[name])).date().isoformat()


def _commonest(facts: Record, levels: list[Record]) -> str:
    rows = facts["sampled_rows"] or facts["rows"]
    return " · ".join(
        f"{shortened(one['level'] or '', 30)} ({percent(one['count'] / rows)})"
        for one in levels[:4]
    )


def _panels(stages: list[Record], bins: dict[str, list[Record]]) -> list[Panel]:
    """One chart of both stages, or one each if cleaning changed the column's type or range."""
    stages = [facts | {"bins": bins[facts["stage"]]} for facts in stages if facts["stage"] in bins]
    # Text in which no level repeats has no shape.
    stages = [s for s in stages if s["kind"] != "text" or s["bins"][0]["count"] > 1]
    panels = []
    for group in [stages] if _can_share(stages) else [[facts] for facts in stages]:
        last = group[-1]
        note = f"{counted(last['distinct'], 'level')}" if last["kind"] == "text" else last["kind"]
        note += f", {counted(last['gaps'], 'gap')}" * bool(last["gaps"])
        note += f", {last['stage']} cleaning" * (len(group) == 1 and last["stage"] != "both")
        draw = _level_bars if last["kind"] == "text" else _histogram
        panels.append(Panel(draw(group), last["column"], note))
    return panels


def _can_share(stages: list[Record]) -> bool:
    if len(stages) < 2 or stages[0]["kind"] != stages[1]["kind"]:
        return False
    if stages[0]["kind"] == "text":
        return True
    before, after = (facts["bins"][0]["high"] - facts["bins"][0]["low"] for facts in stages)
    return (
        math.isclose(before, after, rel_tol=1e-3)
        and stages[0]["sampled_rows"] == stages[1]["sampled_rows"]
    )


def _histogram(stages: list[Record]) -> Spec:
    name, is_date = stages[0]["column"], stages[0]["kind"] == "date"
    bins = [one for facts in stages for one in facts["bins"]]

    def along(field: str) -> Spec:
        if is_date:
            axis = {"tickCount": 4}
            return {
                "field": field,
                "type": "temporal",
                "scale": {"type": "utc"},
                "axis": axis,
                "title": shortened(name),
            }
        return amount(field, name, whole=bins[0]["level"] is not None, nice=False)

    counts = {field: pluck(bins, field) for field in ("low", "high", "count")}
    counts["colour"] = [_COLOURS[one["stage"]] for one in bins]
    paint = {"color": {"expr": "datum.colour"}}
    bars = layer(
        {"type": "rect", "stroke": "white", "strokeWidth": 0.5} | paint,
        counts,
        x=along("low"),
        x2={"field": "high"},
        y=amount("count", "Rows", whole=True, zero=True),
        y2={"datum": 0},
    )
    box = {field: pluck(stages, field) for field in _BOX}
    box |= {"colour": [_COLOURS[s["stage"]] for s in stages], "up": [-12, -26][: len(stages)][::-1]}

    def part(mark: Spec, start: str, end: str | None, half: int) -> Spec:
        """Part of a box plot, which is placed in pixels above the histogram."""
        rise = {"y": {"value": {"expr": f"datum.up - {half}"}}}
        rise |= {"y2": {"value": {"expr": f"datum.up + {half}"}}} if half else {}
        return layer(
            paint | mark, box, x=along(start), **rise, **({"x2": {"field": end}} if end else {})
        )

    tips = {"low": "From", "high": "To", "count": "Rows"}
    tips |= {"q05": "5%", "q25": "25%", "median": "Median", "q75": "75%", "q95": "95%"}
    spec = chart(
        bars,
        part({"type": "rule"}, "q05", "q95", 0),
        part({"type": "rect", "fillOpacity": 0.45}, "q25", "q75", 5),
        part({"type": "rule", "strokeWidth": 2}, "median", None, 5),
        tips=tips,
        height=110,
    )
    spec["usermeta"]["dates"] = ["low", "high", *_BOX] * is_date
    return spec


def _level_bars(stages: list[Record]) -> Spec:
    labels = [one["level"] or "" for one in stages[-1]["bins"][:_LEVELS]]
    layers = []
    for facts in stages:
        counts = {one["level"]: one["count"] for one in facts["bins"]}
        mark = {"type": "bar", "height": {"band": 0.8}, "color": _COLOURS[facts["stage"]]}
        columns = {"x": [counts.get(label) for label in labels]}
        layers.append(
            per_label(mark, labels, columns, x=amount("x", "Rows", whole=True, zero=True))
        )
    return labelled(labels, *layers, tips={"x": "Rows"}, letters=18)
