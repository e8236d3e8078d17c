"""Permutation importances, effect curves and interactions."""

from __future__ import annotations

from contextlib import suppress

from foldwise.report.blocks import Answer, Answers, Blocks, DataTable, Figure, Panel, Section
from foldwise.report.content.drivers import drivers
from foldwise.report.drawing.charts import (
    MAX_LABELS,
    bar_chart,
    confidence_interval,
    interval_chart,
    line_chart,
    ribbon,
    rule,
    truncation_note,
)
from foldwise.report.drawing.theme import BLUE, GREY
from foldwise.report.drawing.vega import Spec, x_axis, y_axis
from foldwise.report.privacy import AggregateView, rounded
from foldwise.report.view import FolderView, Record, grouped, pluck
from foldwise.report.wording import shortened

section = Section("What drives the predictions", 18)

_MAX_PAIRS = 6
"""How many of the strongest interactions are drawn."""
_MIN_STRENGTH = 0.01
"""An interaction weaker than this share of the predictions' spread is not drawn."""


@section.answers(position=60, is_aggregate=True)
def leading_drivers(run: FolderView) -> Answers:
    yield Answer("What drives it?", drivers(run))


@section.aggregate("importances")
def importances(run: FolderView) -> Blocks:
    records = sorted(run.records("importances"), key=lambda line: -(line["importance"] or 0))
    top = records[:MAX_LABELS]
    spans = [confidence_interval(line, "importance") for line in top]
    colours = [BLUE if (low or 0) > 0 else GREY for low, _ in spans]
    title = f"{'Fall' if run.metric.higher_is_better else 'Rise'} in {run.metric.label}"
    labels, values = pluck(top, "feature"), pluck(top, "importance")
    spec = interval_chart(labels, values, spans, title, rule("x", 0), colours=colours)
    caption = (
        "How much the test error grows when a feature is shuffled, with a 95% interval. Grey ones "
        "cannot be told from zero. Correlated features share their credit. "
        f"{truncation_note(len(records), 'features')}"
    )
    yield Figure("Permutation importances", caption, spec, "full")


@section.aggregate("effects")
def effects(run: FolderView) -> Blocks:
    records = run.records("effects")
    classes = list(dict.fromkeys(line["class"] for line in records if "class" in line))
    subject = "probability" if classes else shortened(run.target, 20)
    if len(classes) == 1:
        subject = f"probability of {shortened(classes[0], 14)}"
    panels = [
        Panel(_effect_chart(own, name, f"Change in {subject}", len(classes) > 1), shortened(name))
        for name, own in grouped(records, "feature").items()
    ]
    caption = (
        "How far the prediction lies from its average as one feature varies, measured only on rows "
        "that are near each value, so that correlated features do not mislead. The panels have "
        "their own scales. These are patterns in the data, not causes."
    )
    if run.setting("dataset.exposure"):
        caption += " They are per unit of exposure."
    if len(classes) < 2 and any(line["lower"] is not None for line in records):
        caption += " The bands span two standard errors, from how the folds' models differ."
    yield Figure("Effects of the leading features", caption, panels, "gallery")


def _effect_chart(points: list[Record], name: str, title: str, by_class: bool) -> Spec:
    if points[0]["is_level"]:
        if by_class:  # There is room for one class, so it is the one that moves most.
            label = max(points, key=lambda point: abs(point["effect"]))["class"]
            points = [point for point in points if point["class"] == label]
            title = f"{title} of {shortened(label, 14)}"
        points = sorted(points, key=lambda point: -point["effect"])
        with suppress(ValueError):  # Levels that are numbers keep the order of those.
            points = sorted(points, key=lambda point: float(point["value"]))
        spans = [(point["lower"], point["upper"]) for point in points]
        labels, values = pluck(points, "value"), pluck(points, "effect")
        return interval_chart(labels, values, spans, title, rule("x", 0), letters=14)
    curves = grouped(points, "class") if by_class else {"Effect": points}
    x = list(map(float, pluck(next(iter(curves.values())), "value")))
    behind = [rule("y", 0)]
    if not by_class and points[0]["lower"] is not None:
        behind.append(ribbon(x, pluck(points, "lower"), pluck(points, "upper"), x_axis()))
    lines = {shortened(label): (x, pluck(own, "effect")) for label, own in curves.items()}
    return line_chart(lines, x_axis(name), y_axis(title), *behind)


@section.aggregate("interactions")
def interactions(run: FolderView) -> Blocks:
    pairs = [pair for pair in run.records("interactions") if pair["relative"] >= _MIN_STRENGTH]
    pairs = pairs[:_MAX_PAIRS]
    labels = [f"{shortened(p['feature'], 14)} with {shortened(p['other'], 14)}" for p in pairs]
    shares = [100 * pair["relative"] for pair in pairs]
    caption = (
        "What two leading features do together beyond the sum of their own effects. A flexible "
        "model shows a few percent by chance."
    )
    spec = bar_chart(labels, shares, "% of the predictions' spread") if pairs else {}
    yield Figure("Pairs that interact", caption, spec, "full")


@section.aggregate("importances")
def importance_table(run: FolderView) -> Blocks:
    caption = f"The change in test {run.metric.label} when each feature is shuffled."
    yield DataTable("Importances", caption, run.records("importances"))


def _shown_points(view: AggregateView, records: list[Record]) -> list[Record]:
    """Keep common levels, and numbers away from the tails, rounded since they are real cells."""
    kept, columns = [], view.cleaned_columns()
    for point in records:
        name, value = point["feature"], point["value"]
        if point["is_level"] and value in view.common_levels.get(name, ()):
            kept.append(point)
        elif not point["is_level"] and (facts := columns.get(name, {})).get("q25") is not None:
            low, high = ("q25", "q75") if facts["q05"] is None else ("q05", "q95")
            near = rounded(float(value), view.unfiltered.cleaned_columns()[name])
            if near is not None and facts[low] <= near <= facts[high]:
                kept.append(point | {"value": type(value)(near)})
    return list({(p["feature"], p["value"], p.get("class")): p for p in kept}.values())


section.allow("importances", "interactions")
section.allow("effects", keep=_shown_points, names_classes=True)
