"""Scatter plots and correlations among the columns, and of each against the target."""

from __future__ import annotations

from itertools import combinations

from foldwise.core.arrays import Floats
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np
from foldwise.report.blocks import Blocks, Figure, Panel, Section
from foldwise.report.drawing.charts import edges_along, interval_chart, scatter, truncation_note
from foldwise.report.drawing.theme import INK, PALE
from foldwise.report.drawing.vega import Spec, Values, chart, layer, ordinal, quantitative
from foldwise.report.sections.columns import levels_note, profiled_columns, unused_columns
from foldwise.report.view import FolderView, Record, pluck
from foldwise.report.wording import shortened

section = Section("Data", 83)
section.allow("correlations")
section.allow_columns("sample", "*")

_PAIRED_COLUMNS, _PAIRED_ROWS = 4, 300
"""How many columns and rows the pair plot shows."""
_LEVELS = 15
"""How many of a column's commonest levels are drawn against the target."""
_MARGIN_PIXELS = 24
"""The height of the histograms along the edges of a scatter plot."""
_UNUSED = "not in the model"


def _axis(field: str, facts: Record, letters: int = 28) -> Spec:
    name = shortened(facts["column"], letters)
    if facts["scale"]:
        return quantitative(field, f"{name} (log)", type="symlog")
    return quantitative(field, name)


def _numeric_columns(view: FolderView) -> list[str]:
    """The columns of sample.csv: the target, then the model's features, then the unused ones."""
    return sorted(view.table("sample").column_names, key=unused_columns(view).__contains__)


def _is_one_feature(view: FolderView) -> bool:
    """Whether the chart against the target already shows the only pair of numeric columns."""
    names = view.table("sample").column_names
    return len(names) == 2 and _is_outcome(view.cleaned_columns()[names[0]])


def _is_outcome(facts: Record) -> bool:
    """Whether a column is the target, and the profile relates the other columns to it."""
    return facts["role"] == "target" and facts["target_correlation"] is not None


def _columns_note(view: FolderView, count: int) -> str:
    numeric = pluck(view.cleaned_columns().values(), "kind").count("number")
    return truncation_note(numeric, "numeric columns", count)


def _bins_note(view: FolderView, note: str) -> str:
    """A caption's version of the `note` from `scatter`, which is true of every panel."""
    if view.shows_rows or not note:
        return note
    return (
        f"Darker cells hold more rows. Cells of under {view.smallest_group} are withheld, so the "
        "real spread is wider than it looks."
    )


def _sample_note(facts: Record, count: int) -> str:
    return truncation_note(facts["rows"], "rows, sampled evenly", count)


@section.aggregate("columns", "sample")
def against_target(view: FolderView) -> Blocks:
    target, *names = _numeric_columns(view)
    facts, unused = view.cleaned_columns(), unused_columns(view)
    if not _is_outcome(facts[target]):
        return
    [y], panels, note = view.arrays("sample", target), [], ""
    for name, x in zip(names, view.arrays("sample", *names), strict=True):
        axes = _axis("x", facts[name]), _axis("y", facts[target], 22)
        points, note = scatter(x, y, axes, view.shows_rows)
        margins = _marginal_histogram(view, x, axes[0]), _marginal_histogram(view, y, axes[1])
        tips = {"x": name, "y": target, "low": "From", "high": "To", "count": "Rows"}
        r = facts[name]["target_correlation"]
        spec = points and chart(points, *margins, tips=tips, height=160, zoom=True)
        notes = "" if r is None else f"r = {r:.2f}", _UNUSED if name in unused else ""
        panels.append(Panel(spec, name, ", ".join(filter(None, notes))))
    caption = (
        "The model's features come first, by correlation. A curve or a fan suggests a transform; "
        f"the margins show each column alone. {_sample_note(facts[target], len(y))} "
        f"{_columns_note(view, len(names) + 1)} {_bins_note(view, note)}"
    )
    yield Figure("Features against the target", caption, panels, "gallery")


def _marginal_histogram(view: FolderView, values: Floats, axis: Spec) -> Spec:
    """A marginal histogram: above the plot for the x axis, and to its right for the y axis."""
    if not len(values := values[np.isfinite(values)]):
        return {}
    counts, edges = np.histogram(values, edges_along(values, axis, 30))
    kept = counts >= view.smallest_group
    columns = {"low": edges[:-1][kept], "high": edges[1:][kept], "count": counts[kept]}
    columns["rise"] = 3 + np.ceil(_MARGIN_PIXELS * counts[kept] / counts.max())
    if (along := axis["field"]) == "x":
        pixels = {"y": "-3", "y2": "-datum.rise"}
    else:
        pixels = {"x": "width + 3", "x2": "width + datum.rise"}
    encoding = {channel: {"value": {"expr": text}} for channel, text in pixels.items()}
    ends = {along: quantitative("low"), f"{along}2": {"field": "high"}}
    # A zoomed chart clips its marks, but these lie outside it, so they are hidden instead.
    unless_zoomed = {"expr": "isValid(zoom.x) || isValid(zoom.y) ? 0 : 1"}
    mark = {"type": "rect", "color": PALE, "clip": False, "opacity": unless_zoomed}
    return layer(mark, columns, **encoding, **ends)


@section.aggregate("columns", "distributions")
def by_level(view: FolderView) -> Blocks:
    ranked, unused = [], unused_columns(view)
    has_quartiles = view.shows_rows and not view.classes
    centre = "target_median" if has_quartiles else "target_mean"
    title = shortened(f"Share of {view.classes[-1]}" if view.classes else view.target, 22)
    for facts in profiled_columns(view):
        levels = [one for one in facts["bins"][:_LEVELS] if one[centre] is not None]
        names_rows = facts["distinct"] > max((facts["sampled_rows"] or facts["rows"]) / 2, _LEVELS)
        if len(levels) < 2 or names_rows or facts["role"] in ("target", "id", "user", "item"):
            continue
        levels.sort(key=lambda level: -level[centre])
        labels, centres = [one["level"] or "" for one in levels], pluck(levels, centre)
        spans = [(level["target_q25"], level["target_q75"]) for level in levels]
        spans = spans if has_quartiles else [(None, None)] * len(levels)
        spec = interval_chart(labels, centres, spans, title, letters=18)
        is_unused = facts["column"] in unused
        note = levels_note(len(levels), facts["distinct"]) + (f", {_UNUSED}" if is_unused else "")
        means, counts = np.array(pluck(levels, "target_mean")), np.array(pluck(levels, "count"))
        spread = (counts * (means - np.average(means, weights=counts)) ** 2).sum()
        ranked.append(((is_unused, -spread), Panel(spec, facts["column"], note)))
    caption = f"A dot is the level's {'share' if view.classes else 'mean, rounded'}."
    if has_quartiles:
        caption = "A dot is the level's median, and its line spans the middle half of its rows."
    panels = [panel for _, panel in sorted(ranked, key=lambda pair: pair[0])]
    caption += " The columns whose levels differ most come first."
    yield Figure("The target by level", caption, panels, "gallery")


@section.aggregate("columns", "correlations", "sample")
def correlations(view: FolderView) -> Blocks:
    if _is_one_feature(view):
        return
    pairs = view.records("correlations")
    names = list(dict.fromkeys([*pluck(pairs, "first"), *pluck(pairs, "second")]))
    names.sort(key=unused_columns(view).__contains__)
    pairs += [pair | {"first": pair["second"], "second": pair["first"]} for pair in pairs]
    columns: dict[str, Values] = {
        "across": [names.index(pair["first"]) for pair in pairs],
        "down": [names.index(pair["second"]) for pair in pairs],
        "label": [f"{shortened(pair['first'])} and {shortened(pair['second'])}" for pair in pairs],
        "r": pluck(pairs, "correlation"),
    }
    size = {"expr": f"min(11, 0.8 * width / {len(names)})"}
    across = ordinal("across", len(names), labelAngle=-90, labelFontSize=size)
    axes = {"x": across, "y": ordinal("down", len(names))}
    scale = {"domain": [-1, 0, 1], "range": ["#b34700", "#f7f7f7", "#00609c"], "interpolate": "rgb"}
    legend = {"title": None, "gradientLength": 160, "gradientThickness": 8, "values": [-1, 0, 1]}
    colour = quantitative("r") | {"scale": scale, "legend": legend}
    cells = layer({"type": "rect", "stroke": "white"}, columns, **axes, color=colour)
    ink = {"expr": f"abs(datum.r) > 0.65 ? 'white' : '{INK}'"}
    fits = {"expr": f"width > {27 * len(names)} && isValid(datum.r) ? 1 : 0"}
    mark = {"type": "text", "fontSize": 10, "color": ink, "opacity": fits}
    figures = layer(mark, columns, **axes, text=quantitative("r") | {"format": ".2f"})
    labels, tips = [shortened(name, 18) for name in names], {"label": "", "r": "Correlation"}
    spec = chart(cells, figures, tips=tips, height=min(30 * len(names), 400), labels=labels)
    caption = (
        "Pearson's r: blue columns rise together, and orange ones move apart. Two features near ±1 "
        f"carry the same information. {_columns_note(view, len(names))}"
    )
    yield Figure("Correlations", caption, spec, "full")


@section.aggregate("columns", "sample")
def pair_plot(view: FolderView) -> Blocks:
    if _is_one_feature(view):
        return
    facts = view.cleaned_columns()
    # A column of two values makes two stripes, which show nothing.
    names = [name for name in _numeric_columns(view) if facts[name]["distinct"] > 2]
    if len(names := names[:_PAIRED_COLUMNS]) < 2:
        return
    count, panels, note = len(view.table("sample")), [], ""
    rows = spread_sample(count, _PAIRED_ROWS if view.shows_rows else count)
    for up, across in combinations(names, 2):
        x, y = (values[rows] for values in view.arrays("sample", across, up))
        axes = _axis("x", facts[across]), _axis("y", facts[up], 22)
        points, note = scatter(x, y, axes, view.shows_rows)
        spec = chart(points, tips={"x": across, "y": up, "count": "Rows"}, height=160, zoom=True)
        panels.append(Panel(spec, f"{shortened(up, 17)} and {shortened(across, 17)}"))
    caption = "The leading numeric columns in pairs. Look for curves, clusters and stray points."
    caption += f" {_columns_note(view, len(names))} {_sample_note(facts[names[0]], len(rows))}"
    caption += f" {_bins_note(view, note)}"
    yield Figure("Pair plot", caption, panels, "gallery")
