"""How the columns go with one another and with the target."""

from __future__ import annotations

from runner.core.arrays import Floats
from runner.core.binning import spread_sample
from runner.core.lazy import np
from runner.report.blocks import Blocks, Figure, Panel, Section
from runner.report.charts import cut_note, edges_along, interval_chart, scatter
from runner.report.privacy import IDENTIFYING_ROLES
from runner.report.sections.columns import profiled_columns
from runner.report.theme import INK, PALE
from runner.report.vega import Column, Spec, chart, layer, ordinal, quantitative
from runner.report.view import FolderView, Record, pluck
from runner.report.wording import shortened

section = Section("Data", 23, of_best_run=True)

_PAIRED_COLUMNS, _PAIRED_ROWS = 4, 300
_LEVELS = 15
_MARGIN_PIXELS = 24


def _axis(field: str, facts: Record, letters: int = 28) -> Spec:
    name = shortened(facts["column"], letters)
    if facts["scale"]:
        return quantitative(field, f"{name} (log)", type="symlog")
    return quantitative(field, name)


def _is_one_feature(view: FolderView) -> bool:
    """Whether the chart against the target already shows the only pair of numeric columns."""
    names = view.table("sample").column_names
    return len(names) == 2 and view.cleaned_columns()[names[0]]["role"] == "target"


def _sample_note(facts: Record, count: int) -> str:
    return cut_note(facts["rows"], "rows, sampled evenly", count)


@section.part("columns", "sample")
def against_target(view: FolderView) -> Blocks:
    target, *names = view.table("sample").column_names
    facts = view.cleaned_columns()
    if facts[target]["role"] != "target":
        return
    [y], panels, note = view.arrays("sample", target), [], ""
    for name, x in zip(names, view.arrays("sample", *names), strict=True):
        axes = _axis("x", facts[name]), _axis("y", facts[target], 22)
        points, note = scatter(x, y, axes, view.shows_rows)
        margins = _margin(view, x, axes[0]), _margin(view, y, axes[1])
        tips = {"x": name, "y": target, "low": "From", "high": "To", "count": "Rows"}
        r = facts[name]["target_correlation"]
        spec = points and chart(points, *margins, tips=tips, height=160)
        panels.append(Panel(spec, name, "" if r is None else f"r = {r:.2f}"))
    caption = (
        "The strongest correlation comes first. A curve or a fan suggests a transform; the margins "
        f"show each column alone. {_sample_note(facts[target], len(y))} {note}"
    )
    yield Figure("Features against the target", caption, panels, "gallery")


def _margin(view: FolderView, values: Floats, axis: Spec) -> Spec:
    """A histogram outside the plot: above it for x, and to its right for y."""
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
    return layer({"type": "rect", "color": PALE}, columns, **encoding, **ends)


@section.part("columns", "distributions")
def by_level(view: FolderView) -> Blocks:
    ranked = []
    for facts in profiled_columns(view):
        levels = [one for one in facts["bins"][:_LEVELS] if one["target_median"] is not None]
        names_rows = facts["distinct"] > max((facts["sampled_rows"] or facts["rows"]) / 2, _LEVELS)
        if len(levels) < 2 or names_rows or facts["role"] in IDENTIFYING_ROLES:
            continue
        levels.sort(key=lambda level: -level["target_median"])
        labels, medians = [one["level"] or "" for one in levels], pluck(levels, "target_median")
        spans = [(level["target_q25"], level["target_q75"]) for level in levels]
        spec = interval_chart(labels, medians, spans, shortened(view.target, 22), letters=18)
        note = f"{len(levels)} commonest of " if facts["distinct"] > len(levels) else ""
        means, counts = np.array(pluck(levels, "target_mean")), np.array(pluck(levels, "count"))
        spread = (counts * (means - np.average(means, weights=counts)) ** 2).sum()
        panel = Panel(spec, facts["column"], f"{note}{facts['distinct']:,} levels")
        ranked.append((-spread, panel))
    caption = (
        "A dot is the level's median, and its line spans the middle half of its rows. The columns "
        "whose levels differ most come first."
    )
    panels = [panel for _, panel in sorted(ranked, key=lambda pair: pair[0])]
    yield Figure("The target by level", caption, panels, "gallery")


@section.part("columns", "correlations", "sample")
def correlations(view: FolderView) -> Blocks:
    if _is_one_feature(view):
        return
    pairs = view.records("correlations")
    names = list(dict.fromkeys([*pluck(pairs, "first"), *pluck(pairs, "second")]))
    pairs += [pair | {"first": pair["second"], "second": pair["first"]} for pair in pairs]
    columns: dict[str, Column] = {
        "across": [names.index(pair["first"]) for pair in pairs],
        "down": [names.index(pair["second"]) for pair in pairs],
        "label": [f"{shortened(pair['first'])} and {shortened(pair['second'])}" for pair in pairs],
        "r": pluck(pairs, "correlation"),
    }
    axes = {"x": ordinal("across", len(names), labelAngle=-45), "y": ordinal("down", len(names))}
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
    numeric = pluck(view.cleaned_columns().values(), "kind").count("number")
    caption = (
        "Pearson's r: blue columns rise together, and orange ones move apart. Two features near ±1 "
        f"carry the same information. {cut_note(numeric, 'numeric columns', len(names))}"
    )
    yield Figure("Correlations", caption, spec, "full")


@section.part("columns", "sample")
def pair_plot(view: FolderView) -> Blocks:
    if _is_one_feature(view):
        return
    sample, facts = view.table("sample"), view.cleaned_columns()
    names = sample.column_names[:_PAIRED_COLUMNS]
    rows = spread_sample(len(sample), _PAIRED_ROWS if view.shows_rows else len(sample))
    values = [column[rows] for column in view.arrays("sample", *names)]
    size, lines, note = {"width": 660 // max(len(names) - 1, 2), "height": 140}, [], ""
    for down in range(1, len(names)):
        cells = []
        for across in range(down):
            x, y = _axis("x", facts[names[across]]), _axis("y", facts[names[down]], 18)
            y["axis"] |= {"minExtent": 36, "maxExtent": 36}  # So that the cells line up.
            points, note = scatter(values[across], values[down], (x, y), view.shows_rows)
            x["axis"]["tickCount"] = y["axis"]["tickCount"] = 4
            cells += [points | size] if points else []
        lines += [{"hconcat": cells, "spacing": 12}] if cells else []
    tips = {"x": "Across", "y": "Up", "count": "Rows"}
    spec = {"vconcat": lines, "spacing": 12, "usermeta": {"tips": tips}} if lines else {}
    caption = "The leading numeric columns in pairs. Look for curves, clusters and stray points."
    caption += f" {_sample_note(facts[names[0]], len(rows))} {note}"
    yield Figure("Pair plot", caption, spec, "full")
