"""Which features a selection chose, and how the other subsets scored."""

from __future__ import annotations

from collections import Counter
from typing import Any

from runner.core.binning import spread_sample
from runner.report.blocks import Blocks, Figure, Grid, Section
from runner.report.charts import MOST_LABELS, bar_chart, dots, first_of, labelled
from runner.report.source import Record, Source, fields, pluck
from runner.report.vega import (
    GREY,
    INK,
    ORANGE,
    Spec,
    amount,
    chart,
    layer,
    places,
    series,
)
from runner.report.wording import shortened

section = Section("Subsets")

_CRITERIA = {"cv": "Cross-validated MSE", "adj_r2": "Adjusted R²", "cp": "Cp"}
_SUBSETS = 2_048
_BEST = 25
_GOLDEN = 0.618034


def _score_name(run: Source) -> str:
    criterion = run.setting("selection.criterion") or "score"
    return _CRITERIA.get(criterion, criterion.upper())


def _axes(run: Source) -> dict[str, Spec]:
    x = amount("x", "Features in the subset", whole=True)
    return {"x": x, "y": amount("y", _score_name(run))}


def _tips(run: Source) -> dict[str, str]:
    return {
        "series": "",
        "label": "",
        "size": "Features",
        "y": _score_name(run),
        "count": "Subsets",
    }


def _features(subset: Record, known: set[str]) -> list[str]:
    """The names that are joined by a bar, though one of the `known` names may hold a bar itself."""
    parts, names = subset["features"].split("|") if subset["features"] else [], []
    while parts:
        length = next((n for n in range(len(parts), 1, -1) if "|".join(parts[:n]) in known), 1)
        names.append("|".join(parts[:length]))
        parts = parts[length:]
    return names


def _barred_names(run: Source) -> set[str]:
    return {name for name in pluck(run.records("columns"), "column") if "|" in name}


def _sampled_subsets(run: Source) -> tuple[list[Record], dict[str, Any], str]:
    table = run.table("all_subsets")
    subsets = table.take(spread_sample(len(table), _SUBSETS)).to_pylist()
    # Spread sideways, since all the subsets of a size would otherwise lie on one line.
    x = [subset["size"] + 0.6 * (at * _GOLDEN % 1 - 0.5) for at, subset in enumerate(subsets)]
    columns = {"x": x, "y": pluck(subsets, "score"), "size": pluck(subsets, "size")}
    note = f" Shown: a sample of {_SUBSETS:,} of the {len(table):,}." * (len(table) > _SUBSETS)
    return subsets, columns, note


def _cloud(run: Source) -> tuple[Spec, str]:
    """The scores of all subsets, as points if each was stored and else as counts."""
    if run.has("all_subsets"):
        subsets, columns, note = _sampled_subsets(run)
        columns["label"] = [shortened(s["features"] or "no features", 100) for s in subsets]
        points = layer(dots(len(subsets)) | {"color": GREY}, columns, **_axes(run))
        return points, f" Each grey point is a subset.{note}"
    cells = [cell for cell in run.records("subset_histogram") if cell["count"]]
    columns = fields(cells, size="size", y="low", y2="high", count="count")
    columns |= {"x": [c["size"] - 0.4 for c in cells], "x2": [c["size"] + 0.4 for c in cells]}
    shade = {"field": "count", "type": "quantitative", "legend": None}
    grid = layer(
        {"type": "rect", "color": "#5d6977"},
        columns,
        **_axes(run),
        x2={"field": "x2"},
        y2={"field": "y2"},
        fillOpacity=shade | {"scale": {"type": "log", "range": [0.12, 0.85]}},
    )
    return grid, " The subsets are binned: darker cells hold more." * bool(cells)


def _frontier(run: Source) -> list[Record]:
    best: dict[int, Record] = {}
    for subset in sorted(run.records("subsets"), key=lambda s: (s["rank"] is None, s["rank"])):
        best.setdefault(subset["size"], subset | {"label": subset["features"] or "no features"})
    return [best[size] for size in sorted(best)]


def _path(run: Source) -> list[Record]:
    return [_labelled_step(step) for step in run.records("steps", taken=True)]


def _labelled_step(step: Record) -> Record:
    return step | {"label": f"{step['action']} {step['feature'] or ''}"}


def _points(records: list[Record]) -> dict[str, list[Any]]:
    sizes, labels = (
        pluck(records, "size"),
        [shortened(text, 200) for text in pluck(records, "label")],
    )
    return {"x": sizes, "size": sizes, "y": pluck(records, "score"), "label": labels}


def _traced(run: Source, lines: dict[str, list[Record]], behind: Spec, *chosen: Source) -> Spec:
    """Lines through subsets in their order, with a ring on each run's choice."""
    records = [record for line in lines.values() for record in line]
    columns = _points(records) | {"order": list(range(len(records)))}
    columns["series"] = [name for name, line in lines.items() for _ in line]
    axes, colour = _axes(run), series(list(lines))
    picks = [s | {"label": ""} for one in chosen for s in one.records("subsets", chosen=True)]
    ring = {"type": "point", "size": 190, "color": INK, "opacity": 1, "tooltip": None}
    line = {"type": "line", "tooltip": None}
    return chart(
        behind,
        layer(line, columns, **axes, color=colour, order=amount("order")),
        layer({"type": "circle", "size": 40}, columns, **axes, color=colour),
        layer(ring, _points(picks), **axes),
        tips=_tips(run),
        height=320,
        zoom=True,
    )


@section.part("subsets")
def by_size(run: Source) -> Blocks:
    if run.has("steps") and not run.has("subset_sizes"):
        yield _greedy(run)
    else:
        # An exhaustive search also stores the path that forward search takes.
        yield over_cloud(run, {"Forward search": run} if run.has("steps") else {})


def _greedy(run: Source) -> Figure:
    passed = [_labelled_step(step) for step in run.records("steps", taken=False)]
    kept = [passed[at] for at in spread_sample(len(passed), _SUBSETS)]
    behind = layer(dots(len(kept)) | {"color": GREY}, _points(kept), **_axes(run))
    reading = (
        "The line follows the steps taken, and the ring is the choice. Grey points are the moves "
        f"that were tried and passed over.{first_of(len(passed), 'of those', _SUBSETS)}"
    )
    spec = _traced(run, {"Path": _path(run)}, behind, run)
    return Figure("The greedy path", reading, spec, "full")


def over_cloud(exact: Source, greedy: dict[str, Source]) -> Figure:
    """The best subset of each size and any greedy paths, over the scores of all subsets."""
    behind, note = _cloud(exact)
    lines = {"Best of each size": _frontier(exact)} | {k: _path(run) for k, run in greedy.items()}
    reading = "The blue line joins the best of each size, and a ring marks a chosen subset."
    reading += " A greedy path that leaves the line has missed a better subset." * bool(greedy)
    spec = _traced(exact, lines, behind, exact, *greedy.values())
    return Figure("Subset scores by size", reading + note, spec, "full")


@section.part("all_subsets", "subset_features")
def highlighted(run: Source) -> Blocks:
    names = pluck(_by_gain(run), "feature")
    subsets, columns, note = _sampled_subsets(run)
    barred = _barred_names(run)
    held = [set(_features(subset, barred)) for subset in subsets]
    columns["held"] = ["".join("01"[name in own] for name in names) for own in held]
    colour = series(["With the feature", "Without it"], [ORANGE, GREY])
    points = layer(dots(len(subsets)) | {"opacity": 0.6}, columns, **_axes(run), color=colour)
    side = "slice(datum.held, feature, feature + 1) === '1' ? 'With the feature' : 'Without it'"
    points["transform"].append({"calculate": side, "as": "series"})
    labels = [shortened(name) for name in names]
    spec = chart(points, tips=_tips(run), height=300, zoom=True, labels=labels)
    menu = {
        "input": "select",
        "name": "Feature ",
        "options": list(range(len(names))),
        "labels": labels,
    }
    spec["params"].append({"name": "feature", "value": 0, "bind": menu})
    spec["title"] = {"text": {"expr": "labels[feature]"}}
    reading = (
        f"Pick a feature. If it matters, the subsets that hold it lie apart from the rest.{note}"
    )
    yield Figure("Subsets with and without a feature", reading, spec, "full")


def _by_gain(run: Source) -> list[Record]:
    """The features whose presence improves the mean score most come first."""
    sign = -1 if run.setting("selection.criterion") == "adj_r2" else 1
    lines = [r for r in run.records("subset_features") if None not in (r["mean_in"], r["mean_out"])]
    gains = [line | {"gain": sign * (line["mean_out"] - line["mean_in"])} for line in lines]
    return sorted(gains, key=lambda line: -line["gain"])


@section.part("subset_features")
def gains(run: Source) -> Blocks:
    if top := (lines := _by_gain(run))[:MOST_LABELS]:
        spec = bar_chart(pluck(top, "feature"), pluck(top, "gain"), f"Gain ({_score_name(run)})")
        reading = (
            "How much better the subsets with a feature score, on average, than those without."
        )
        yield Figure("What each feature adds", reading + first_of(len(lines), "features"), spec)


@section.part("stability")
def stability(run: Source) -> Blocks:
    lines = [line for line in run.records("stability") if line["folds"] or line["chosen"]]
    lines.sort(key=lambda line: -line["share"])
    if top := lines[:MOST_LABELS]:
        labels, shares, chosen = (pluck(top, name) for name in ("feature", "share", "chosen"))
        spec = bar_chart(
            labels, shares, "Share of outer folds", chosen, labelExpr="format(datum.value, '.0%')"
        )
        reading = (
            "How often each was chosen in the outer folds. Orange ones are in the saved model."
        )
        yield Figure("Stability across folds", reading + first_of(len(lines), "features"), spec)
        yield Grid.of("Times chosen", "The same, with counts.", lines, mark="chosen")


@section.part("subsets")
def membership(run: Source) -> Blocks:
    barred = _barred_names(run)
    held = [_features(subset, barred) for subset in run.records("subsets")[:_BEST]]
    times = Counter(name for names in held for name in names)
    names = [name for name, _ in times.most_common(MOST_LABELS)]
    cells = [
        {"at": at, "label": shortened(name, 200), "x": place}
        for at, name in enumerate(names)
        for place, own in enumerate(held, start=1)
        if name in own
    ]
    x = {
        "field": "x",
        "type": "ordinal",
        "title": "The best subsets, in order",
        "scale": {"domain": list(range(1, len(held) + 1))},
        "axis": {"labelAngle": 0, "labelOverlap": True},
    }
    mark = {"type": "rect", "stroke": "white", "strokeWidth": 2}
    marks = layer(
        mark, fields(cells, at="at", label="label", x="x"), x=x, y=places("at", len(names))
    )
    reading = "Each column is a subset. A full line is a feature that every good subset needs."
    spec = labelled(names, marks, tips={"x": "Place"})
    yield Figure(
        "Features of the best subsets", reading + first_of(len(times), "features"), spec, "full"
    )


@section.part("subsets")
def best(run: Source) -> Blocks:
    barred = _barred_names(run)
    records = [
        subset | {"features": ", ".join(_features(subset, barred)) or "(none)"}
        for subset in run.records("subsets")
    ]
    reading = f"The best overall and of each size. Score: {_score_name(run)}, which is optimistic."
    yield Grid.of("The best subsets", reading, records, mark="chosen")
