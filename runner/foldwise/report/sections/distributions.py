"""Each column's histogram and box plot, or its commonest levels."""

from __future__ import annotations

import math

from foldwise.core.wording import counted
from foldwise.report.blocks import Blocks, Figure, Panel, Section
from foldwise.report.drawing.charts import label_chart, label_layer
from foldwise.report.drawing.theme import BLUE, GREY
from foldwise.report.drawing.vega import Spec, chart, layer, quantitative, x_axis
from foldwise.report.privacy import AggregateView, large_groups, rounded
from foldwise.report.sections.columns import (
    levels_note,
    profile_note,
    profiled_columns,
    unused_columns,
)
from foldwise.report.view import FolderView, Record, chart_columns, grouped, pluck
from foldwise.report.wording import shortened

section = Section("Data", 82)

_BOX = {"q05": "5%", "q25": "25%", "median": "Median", "q75": "75%", "q95": "95%"}
_COLOURS = {"before": GREY, "after": BLUE, "both": BLUE}
_PAINT = {"color": {"expr": "datum.colour"}}
_LEVELS = 8
"""How many of a text column's commonest levels are drawn."""


@section.aggregate("columns", "distributions")
def distributions(view: FolderView) -> Blocks:
    shaped = [facts for facts in profiled_columns(view) if _is_worth_a_chart(facts)]
    groups = [group for stages in grouped(shaped, "column").values() for group in _by_chart(stages)]
    unused = unused_columns(view)
    groups.sort(key=lambda group: (group[-1]["column"] in unused, _sort_key(group[-1])))
    caption = "Over a histogram, the box spans the middle half, and its whiskers the middle 90%."
    if "before" in pluck(shaped, "stage"):
        caption += " Grey is before cleaning, and blue after."
    yield Figure(
        "Distributions", f"{caption} {profile_note(view)}", list(map(_panel, groups)), "gallery"
    )


def _sort_key(facts: Record) -> tuple[bool, float, bool]:
    """The target first, then by strength of correlation with it, and numbers before text."""
    strength = abs(facts["target_correlation"] or 0)
    return facts["role"] != "target", -strength, facts["kind"] == "text"


def _is_worth_a_chart(facts: Record) -> bool:
    """Whether a column is worth a chart: it has bins and, if it is text, a level that repeats."""
    return bool(facts["bins"]) and (facts["kind"] != "text" or facts["bins"][0]["count"] > 1)


def _by_chart(stages: list[Record]) -> list[list[Record]]:
    """Group a column's stages into charts: one, unless cleaning changed its type or its bins."""
    before, after = stages[0], stages[-1]
    is_alike = all(before[key] == after[key] for key in ("kind", "scale", "sampled_rows"))
    if is_alike and before["kind"] != "text" and not before["scale"]:
        widths = (facts["bins"][0]["high"] - facts["bins"][0]["low"] for facts in (before, after))
        is_alike = math.isclose(*widths, rel_tol=1e-3)
    return [stages] if is_alike else [[before], [after]]


def _panel(stages: list[Record]) -> Panel:
    last = stages[-1]
    is_text = last["kind"] == "text"
    stage = "grey is before" if stages[1:] else f"{last['stage']} cleaning"
    notes = [
        levels_note(min(len(last["bins"]), _LEVELS), last["distinct"]) if is_text else "",
        "log scale" if last["scale"] else "",
        counted(last["gaps"], "gap") if last["gaps"] else "",
        stage if last["stage"] != "both" else "",
    ]
    spec = _level_bars(stages) if is_text else _histogram(stages)
    return Panel(spec, last["column"], ", ".join(filter(None, notes)))


def _axis(facts: Record) -> Spec:
    name = shortened(facts["column"], 32)
    if facts["kind"] == "date":
        time = {"type": "temporal", "scale": {"type": "utc"}, "axis": {"tickCount": 4}}
        return quantitative("low", name) | time
    if facts["scale"]:
        return quantitative("low", name, type="symlog", padding=0)
    return quantitative("low", name, whole=facts["bins"][0]["level"] is not None, padding=0)


def _histogram(stages: list[Record]) -> Spec:
    bins, x = [one for facts in stages for one in facts["bins"]], _axis(stages[0])
    counts = chart_columns(bins, "low", "high", "count")
    bars = layer(
        {"type": "rect", "stroke": "white", "strokeWidth": 0.5} | _PAINT,
        counts | {"colour": [_COLOURS[one["stage"]] for one in bins]},
        x=x,
        x2={"field": "high"},
        y=quantitative("count", "Rows", whole=True, zero=True),
        y2={"datum": 0},
    )
    boxes = chart_columns(stages, *_BOX)
    boxes["colour"] = [_COLOURS[facts["stage"]] for facts in stages]
    boxes["up"] = [-25, -12][-len(stages) :]

    def box(mark: Spec, start: str, end: str, half: float) -> Spec:
        """Part of the box plots, which are placed in pixels above the histogram."""
        y, y2 = ({"value": {"expr": f"datum.up + {offset}"}} for offset in (-half, half))
        ends = {"x": x | {"field": start}, "x2": {"field": end}}
        drawn = layer({"type": "rect"} | _PAINT | mark, boxes, **ends, y=y, y2=y2)
        return {} if None in (*boxes[start], *boxes[end]) else drawn

    spec = chart(
        bars,
        box({}, "q05", "q95", 0.5),
        box({"fillOpacity": 0.45}, "q25", "q75", 5),
        box({"type": "rule", "strokeWidth": 2}, "median", "median", 5),
        tips={"low": "From", "high": "To", "count": "Rows", **_BOX},
        height=110,
    )
    spec["usermeta"]["dates"] = ["low", "high", *_BOX] if stages[0]["kind"] == "date" else []
    return spec


def _level_bars(stages: list[Record]) -> Spec:
    labels = [one["level"] or "" for one in stages[-1]["bins"][:_LEVELS]]
    x, layers = x_axis("Rows", whole=True, zero=True), []
    for facts in stages:
        counts = {one["level"]: one["count"] for one in facts["bins"]}
        mark = {"type": "bar", "height": 14, "color": _COLOURS[facts["stage"]]}
        layers.append(label_layer(mark, labels, {"x": list(map(counts.get, labels))}, x=x))
    return label_chart(labels, *layers, tips={"x": "Rows"}, letters=18)


def _shown_bins(view: AggregateView, records: list[Record]) -> list[Record]:
    """Keep the large bins, without their quartiles, which are the values of single rows."""
    target = view.unfiltered.cleaned_columns().get(view.target)
    return [
        {name: one[name] for name in ("stage", "column", "level", "low", "high", "count")}
        | {"target_mean": target and rounded(one["target_mean"], target)}
        for one in large_groups(view, records)
        if one["stage"] != "before" and one["column"] not in view.identifying_columns
    ]


section.allow("distributions", keep=_shown_bins)
