"""Which features a selection chose, and how the other subsets scored."""

from __future__ import annotations

from collections import Counter

from foldwise.core.binning import spread_sample
from foldwise.report.blocks import Blocks, DataTable, Figure, Section
from foldwise.report.content.selections import features_of, is_greedy, loss_sign, score_name
from foldwise.report.drawing.charts import (
    MAX_LABELS,
    bar_chart,
    count_grid,
    dots,
    label_chart,
    truncation_note,
)
from foldwise.report.drawing.theme import GREY, INK, ORANGE
from foldwise.report.drawing.vega import (
    Spec,
    Values,
    chart,
    layer,
    line_mark,
    ordinal,
    quantitative,
    series_colour,
    x_axis,
    y_axis,
)
from foldwise.report.view import FolderView, Record, chart_columns, pluck
from foldwise.report.wording import shortened

section = Section("Subsets", 30)
section.allow(
    "all_subsets",
    "stability",
    "steps",
    "subset_features",
    "subset_histogram",
    "subset_sizes",
    "subsets",
)

_SUBSETS = 2_048
"""The most subsets that are drawn as points."""
_BEST = 25
"""How many of the best subsets have their features drawn."""
_GOLDEN_RATIO = 0.618034
"""Its multiples modulo 1 are spread evenly, which gives a jitter with no random numbers."""


def _axes(run: FolderView) -> dict[str, Spec]:
    x = x_axis("Features in the subset", whole=True)
    return {"x": x, "y": y_axis(score_name(run))}


def _tips(run: FolderView) -> dict[str, str]:
    counts = {"size": "Features", "count": "Subsets"}
    return {"series": "", "label": "", "y": score_name(run)} | counts


def _sampled_subsets(run: FolderView) -> tuple[list[Record], dict[str, Values], str]:
    """An even sample of all subsets, their chart columns, and a note on the sample."""
    table = run.table("all_subsets")
    subsets = table.take(spread_sample(len(table), _SUBSETS)).to_pylist()
    # Spread sideways, since all the subsets of a size would otherwise lie on one line.
    x = [subset["size"] + 0.6 * (at * _GOLDEN_RATIO % 1 - 0.5) for at, subset in enumerate(subsets)]
    columns: dict[str, Values] = {"x": x, **chart_columns(subsets, "size", y="score")}
    return subsets, columns, truncation_note(len(table), "subsets, sampled evenly", _SUBSETS)


def _all_scores(run: FolderView) -> tuple[Spec, str]:
    """A layer of all subsets' scores: points if each was stored, and else a grid of counts."""
    if run.has("all_subsets"):
        subsets, columns, note = _sampled_subsets(run)
        columns["label"] = [shortened(s["features"] or "no features", 100) for s in subsets]
        points = layer(dots(len(subsets)) | {"color": GREY}, columns, **_axes(run))
        return points, f"Each grey point is a subset. {note}"
    cells = [cell for cell in run.records("subset_histogram") if cell["count"]]
    corners = chart_columns(cells, "size", "count", y="low", y2="high")
    corners |= {"x": [c["size"] - 0.4 for c in cells], "x2": [c["size"] + 0.4 for c in cells]}
    grid = count_grid(corners, **_axes(run), shades=["#ebedef", "#757f8b"])
    return grid, "The subsets are binned: darker cells hold more." if cells else ""


def _best_of_each_size(run: FolderView) -> list[Record]:
    """The best subset of each size."""
    best: dict[int, Record] = {}
    for subset in sorted(run.records("subsets"), key=lambda s: (s["rank"] is None, s["rank"])):
        best.setdefault(subset["size"], subset | {"label": subset["features"] or "no features"})
    return [best[size] for size in sorted(best)]


def _steps(run: FolderView, taken: bool = True) -> list[Record]:
    """The steps that a greedy search took or, with `taken` false, those that it rejected."""
    steps = run.records("steps", taken=taken)
    return [step | {"label": f"{step['action']} {step['feature'] or ''}"} for step in steps]


def _points(records: list[Record]) -> dict[str, Values]:
    labels = [shortened(text, 200) for text in pluck(records, "label")]
    return {"label": labels, **chart_columns(records, "size", x="size", y="score")}


def _paths_chart(
    run: FolderView, lines: dict[str, list[Record]], behind: Spec, *chosen: FolderView
) -> Spec:
    """Draw each path of subsets as a line, with a ring on the subset that each run chose.

    The first line is thin and on top, and the others are wide and pale, so that overlapping lines
    can all be seen and pointed at.
    """
    axes, colour, layers = _axes(run), series_colour(list(lines)), []
    for place, (name, records) in reversed(list(enumerate(lines.items()))):
        columns = _points(records) | {"order": range(len(records)), "series": [name] * len(records)}
        width, size, opacity = (6, 150, 0.4) if place else (1.8, 36, 1)
        line = line_mark(strokeWidth=width, opacity=opacity)
        layers.append(layer(line, columns, **axes, color=colour, order=quantitative("order")))
        dot = {"type": "circle", "size": size, "opacity": opacity}
        layers.append(layer(dot, columns, **axes, color=colour))
    picks = [s | {"label": ""} for one in chosen for s in one.records("subsets", chosen=True)]
    ring = {"type": "point", "size": 260, "color": INK, "opacity": 1, "tooltip": None}
    rings = layer(ring, _points(picks), **axes)
    return chart(behind, *layers, rings, tips=_tips(run), height=320, zoom=True)


@section.aggregate("subsets")
def by_size(run: FolderView) -> Blocks:
    if is_greedy(run):
        yield _greedy(run)
    else:
        yield scores_by_size(run, {"Forward search": run} if run.has("steps") else {})


def _greedy(run: FolderView) -> Figure:
    passed = _steps(run, taken=False)
    kept = [passed[at] for at in spread_sample(len(passed), _SUBSETS)]
    behind = layer(dots(len(kept)) | {"color": GREY}, _points(kept), **_axes(run))
    caption = (
        "The line follows the steps taken, and the ring is the choice. Grey points are the moves "
        f"that were tried and passed over. {truncation_note(len(passed), 'of those', _SUBSETS)}"
    )
    spec = _paths_chart(run, {"Path": _steps(run)}, behind, run)
    return Figure("The greedy path", caption, spec, "full")


def scores_by_size(exact: FolderView, greedy: dict[str, FolderView]) -> Figure:
    """The best subset of each size and any greedy paths, over the scores of all subsets."""
    behind, note = _all_scores(exact)
    lines = {"Best of each size": _best_of_each_size(exact)} | {
        k: _steps(run) for k, run in greedy.items()
    }
    caption = "The blue line joins the best of each size, and a ring marks a chosen subset."
    if greedy:
        caption += " A greedy path that leaves the line has missed a better subset."
    spec = _paths_chart(exact, lines, behind, exact, *greedy.values())
    return Figure("Subset scores by size", f"{caption} {note}", spec, "full")


@section.aggregate("all_subsets", "subset_features")
def highlighted(run: FolderView) -> Blocks:
    names = pluck(_by_gain(run), "feature")
    subsets, columns, note = _sampled_subsets(run)
    held = list(map(set, features_of(run, subsets)))
    columns["held"] = ["".join("1" if name in own else "0" for name in names) for own in held]
    colour = series_colour(["With the feature", "Without it"], [ORANGE, GREY])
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
    caption = (
        f"Pick a feature. If it matters, the subsets that hold it lie apart from the rest. {note}"
    )
    yield Figure("Subsets with and without a feature", caption, spec, "full")


def _by_gain(run: FolderView) -> list[Record]:
    """The features, ordered by how much better the subsets that hold them score on average."""
    sign = loss_sign(run)
    lines = [r for r in run.records("subset_features") if None not in (r["mean_in"], r["mean_out"])]
    gains = [line | {"gain": sign * (line["mean_out"] - line["mean_in"])} for line in lines]
    return sorted(gains, key=lambda line: -line["gain"])


@section.aggregate("subset_features")
def gains(run: FolderView) -> Blocks:
    top = (lines := _by_gain(run))[:MAX_LABELS]
    spec = bar_chart(pluck(top, "feature"), pluck(top, "gain"), f"Gain ({score_name(run)})")
    caption = "How much better the subsets with a feature score, on average, than those without."
    yield Figure(
        "What each feature adds", f"{caption} {truncation_note(len(lines), 'features')}", spec
    )


@section.aggregate("stability")
def stability(run: FolderView) -> Blocks:
    lines = [line for line in run.records("stability") if line["folds"] or line["chosen"]]
    if not any(line["folds"] > line["share"] for line in lines):  # There was only one fold.
        return
    lines.sort(key=lambda line: -line["share"])
    labels, folds, chosen = (pluck(lines[:MAX_LABELS], n) for n in ("feature", "folds", "chosen"))
    spec = bar_chart(labels, folds, "Outer folds", chosen, whole=True)
    caption = "How often each was chosen in the outer folds. Orange ones are in the saved model."
    yield Figure(
        "Stability across folds", f"{caption} {truncation_note(len(lines), 'features')}", spec
    )
    yield DataTable("Times chosen", "The same, with shares.", lines, mark="chosen")


@section.aggregate("subsets")
def membership(run: FolderView) -> Blocks:
    held = features_of(run, run.records("subsets")[:_BEST])
    times = Counter(name for names in held for name in names)
    names = [name for name, _ in times.most_common(MAX_LABELS)]
    cells = [
        {"at": at, "label": shortened(name, 200), "x": place}
        for at, name in enumerate(names)
        for place, own in enumerate(held, start=1)
        if name in own
    ]
    title = "The best subsets" if run.has("subset_sizes") else "The best subset of each size"
    axis = {"title": f"{title}, by score", "labelAngle": 0, "labelOverlap": True}
    x, y = {"field": "x", "type": "ordinal", "axis": axis}, ordinal("at", len(names))
    x["scale"] = {"domain": list(range(1, len(held) + 1))}
    mark = {"type": "rect", "stroke": "white", "strokeWidth": 2}
    marks = layer(mark, chart_columns(cells, "at", "label", "x"), x=x, y=y)
    spec, note = (
        label_chart(names, marks, tips={"x": "Place"}),
        truncation_note(len(times), "features"),
    )
    caption = "Each column is a subset. A full line is a feature that they all need."
    caption += f" {note} {truncation_note(len(run.table('subsets')), 'subsets', _BEST)}"
    yield Figure("Features of the best subsets", caption, spec, "full")
