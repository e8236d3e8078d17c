"""Permutation importances, effect curves and interactions."""

from __future__ import annotations

from contextlib import suppress

from foldwise.report.blocks import Answer, Answers, Blocks, DataTable, Figure, Panel, Section
from foldwise.report.content.drivers import Driver, drivers
from foldwise.report.content.estimates import leads_with_estimates, tested_effects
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

_MAX_DRIVERS = 4
"""How many features the first screen names."""
_MAX_PAIRS = 6
"""How many of the strongest interactions are drawn."""
_MIN_STRENGTH = 0.01
"""An interaction weaker than this share of the predictions' spread is not drawn."""


@section.answers(position=60, is_aggregate=True)
def leading_drivers(run: FolderView) -> Answers:
    topic, found = "What drives it?", drivers(run)
    if not found or (leads_with_estimates(run) and tested_effects(run)):
        return
    caveat = "each with the other columns held equal. These are patterns in the data, not causes."
    if found[0].importance is None:
        text = f"The largest effects, which were not tested against chance, {caveat}"
    elif found := [driver for driver in found if driver.is_clear or driver.is_likely]:
        text = f"Strongest first, {caveat}"
        if not all(driver.is_clear for driver in found[:_MAX_DRIVERS]):
            text += " The list is tentative: the test is too small to rule out chance."
    else:
        text = "No single feature improves the predictions by more than chance."
    yield Answer(topic, text, [driver.direction for driver in found[:_MAX_DRIVERS]])


@section.aggregate("importances")
def importances(run: FolderView) -> Blocks:
    every = drivers(run)
    top = [driver.importance or {} for driver in every[:MAX_LABELS]]
    spans = [confidence_interval(line, "importance") for line in top]
    colours = [BLUE if (low or 0) > 0 else GREY for low, _ in spans]
    title = f"{'Fall' if run.metric.higher_is_better else 'Rise'} in {run.metric.label}"
    labels, values = [driver.label for driver in every[:MAX_LABELS]], pluck(top, "importance")
    spec = interval_chart(labels, values, spans, title, rule("x", 0), colours=colours)
    caption = (
        "How much the test error grows when a feature is shuffled, with a 95% interval. Grey ones "
        "cannot be told from zero. "
    )
    if any(driver.collinear for driver in every):
        caption += "Columns joined by + are collinear, so they are shuffled and credited together. "
    caption += truncation_note(len(every), "features")
    yield Figure("Permutation importances", caption, spec, "full")


@section.aggregate("effects")
def effects(run: FolderView) -> Blocks:
    records = run.records("effects")
    classes = list(dict.fromkeys(line["class"] for line in records if "class" in line))
    subject = "probability" if classes else shortened(run.target, 20)
    if unit := run.setting("dataset.exposure") or run.setting("dataset.trials"):
        subject = f"{shortened(run.target, 14)} per {shortened(unit, 14)}"
    if len(classes) == 1:
        subject = f"probability of {shortened(classes[0], 14)}"
    panels = [
        Panel(
            _effect_chart(run, driver, f"Change in {subject}", len(classes) > 1),
            driver.label,
            _levels_note(run, driver),
        )
        for driver in drivers(run)
        if driver.curve
    ]
    caption = (
        "How far the prediction lies from its average as one feature varies and the others are "
        "held equal. It is measured only on rows that are near each value. The panels have "
        "their own scales. These are patterns in the data, not causes."
    )
    if run.setting("dataset.exposure"):
        caption += " They are per unit of exposure."
    if len(classes) < 2 and any(line["lower"] is not None for line in records):
        caption += " The bands span two standard errors, from how the folds' models differ."
    yield Figure("Effects of the leading features", caption, panels, "gallery")


def _levels_note(run: FolderView, driver: Driver) -> str:
    """Say so if only some of a column's levels have an effect drawn."""
    drawn = len(set(pluck(driver.curve, "value")))
    total = run.cleaned_columns().get(driver.feature, {}).get("distinct") or 0
    is_partial = driver.curve[0]["is_level"] and drawn < total
    return f"{drawn} of {total:,} levels, the commonest" if is_partial else ""


def _effect_chart(run: FolderView, driver: Driver, title: str, by_class: bool) -> Spec:
    points, name = driver.curve, driver.feature
    if points[0]["is_level"]:
        if by_class:  # There is room for one class, so it is the one that moves most.
            label = max(points, key=lambda point: abs(point["effect"]) * point["share"])["class"]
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
    is_skewed = run.cleaned_columns().get(name, {}).get("scale") == "log"
    axis = x_axis(f"{name} (log scale)", type="symlog") if is_skewed else x_axis(name)
    behind = [rule("y", 0)]
    if not by_class and points[0]["lower"] is not None:
        behind.append(ribbon(x, pluck(points, "lower"), pluck(points, "upper"), axis))
    lines = {shortened(label): (x, pluck(own, "effect")) for label, own in curves.items()}
    return line_chart(lines, axis, y_axis(title), *behind)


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
    directions = {d.feature: d.direction for d in drivers(run) if d.is_clear and d.curve}
    lines = [
        line | {"direction": directions.get(line["feature"])} for line in run.records("importances")
    ]
    yield DataTable("Importances", caption, lines)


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
