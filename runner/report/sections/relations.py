"""How the columns go with one another and with the target."""

from __future__ import annotations

from runner.arrays import Floats
from runner.binning import round_edges, spread_sample
from runner.lazy import np
from runner.report.blocks import Blocks, Figure, Panel, Section
from runner.report.charts import cloud, first_of, interval_chart
from runner.report.privacy import IDENTIFYING_ROLES, shown_bins
from runner.report.source import Source, grouped, pluck
from runner.report.vega import INK, PALE, Spec, amount, chart, layer, places
from runner.report.wording import shortened

section = Section("Data")

_PAIRED_COLUMNS, _PAIRED_ROWS = 5, 300
_LEVELS = 15
_MARGIN = 24


@section.part("sample")
def against_target(source: Source) -> Blocks:
    target, names = source.target, source.table("sample").column_names
    if not source.setting("dataset.target") or target not in names:
        return
    facts = {c["column"]: c for c in source.records("columns") if c["stage"] != "before"}
    [y], panels, note = source.arrays("sample", target), [], ""
    for name in names[1:]:
        [x] = source.arrays("sample", name)
        axes = amount("x", name, nice=False, padding=6), amount("y", target, nice=False, padding=6)
        points, note = cloud(x, y, axes, source.shows_rows)
        margins = _margin(source, x, "x"), _margin(source, y, "y")
        tips = {"x": name, "y": target, "low": "From", "high": "To", "count": "Rows"}
        r = facts[name]["target_correlation"]
        spec = chart(points, *margins, tips=tips, height=160)
        panels.append(Panel(spec, name, "" if r is None else f"r = {r:.2f}"))
    reading = (
        "The strongest correlation comes first. A curve or a fan suggests a transform; the margins "
        f"show each column alone.{_sampled(source, len(y))}{note}"
    )
    yield Figure("Numeric columns against the target", reading, panels, "gallery")


def _margin(source: Source, values: Floats, along: str) -> Spec:
    """A histogram outside the plot: above it for `x`, to its right for `y`."""
    if not len(values := values[np.isfinite(values)]):
        return {}
    counts, edges = np.histogram(values, round_edges(values.min(), values.max(), 30))
    kept = counts >= source.smallest_group
    columns = {"low": edges[:-1][kept], "high": edges[1:][kept], "count": counts[kept]}
    columns["rise"] = 3 + np.ceil(_MARGIN * counts[kept] / counts.max())
    across, base, tip = (
        ("y", "-3", "-datum.rise") if along == "x" else ("x", "width + 3", "width + datum.rise")
    )
    encoding = {along: amount("low"), f"{along}2": {"field": "high"}}
    encoding |= {across: {"value": {"expr": base}}, f"{across}2": {"value": {"expr": tip}}}
    return layer({"type": "rect", "color": PALE}, columns, **encoding)


def _sampled(source: Source, count: int) -> str:
    rows = next(c["rows"] for c in source.records("columns") if c["stage"] != "before")
    return f" Drawn from a sample of {count:,} of the {rows:,} rows." * (count < rows)


@section.part("columns", "distributions")
def by_level(source: Source) -> Blocks:
    levels = grouped((b for b in shown_bins(source) if b["target_median"] is not None), "column")
    found = []
    for facts in source.records("columns"):
        own = levels.get(facts["column"], [])[:_LEVELS]
        if facts["stage"] == "before" or facts["role"] in IDENTIFYING_ROLES or len(own) < 2:
            continue
        if facts["distinct"] > max((facts["sampled_rows"] or facts["rows"]) / 2, _LEVELS):
            continue
        own.sort(key=lambda level: -level["target_median"])
        labels = [level["level"] or "" for level in own]
        spans = [(level["target_q25"], level["target_q75"]) for level in own]
        spec = interval_chart(labels, pluck(own, "target_median"), spans, source.target, letters=18)
        note = (
            f"{len(own)} commonest of " * (facts["distinct"] > len(own))
            + f"{facts['distinct']:,} levels"
        )
        means, counts = np.array(pluck(own, "target_mean")), np.array(pluck(own, "count"))
        spread = counts @ (means - counts @ means / counts.sum()) ** 2
        found.append((spread, Panel(spec, facts["column"], note)))
    reading = (
        "A dot is the level's median, and its line spans the middle half of its rows. The columns "
        "whose levels differ most come first."
    )
    panels = [panel for _, panel in sorted(found, key=lambda pair: -pair[0])]
    yield Figure("The target by level", reading, panels, "gallery")


@section.part("correlations")
def correlations(source: Source) -> Blocks:
    pairs = source.records("correlations")
    names = list(dict.fromkeys([*pluck(pairs, "first"), *pluck(pairs, "second")]))
    pairs += [pair | {"first": pair["second"], "second": pair["first"]} for pair in pairs]
    columns = {
        "across": [names.index(pair["first"]) for pair in pairs],
        "down": [names.index(pair["second"]) for pair in pairs],
        "label": [f"{shortened(pair['first'])} and {shortened(pair['second'])}" for pair in pairs],
        "r": pluck(pairs, "correlation"),
    }
    axes = {"x": places("across", len(names), labelAngle=-45), "y": places("down", len(names))}
    scale = {"domain": [-1, 0, 1], "range": ["#b34700", "#f7f7f7", "#00609c"], "interpolate": "rgb"}
    legend = {"title": None, "gradientLength": 160, "gradientThickness": 8, "values": [-1, 0, 1]}
    colour = {"field": "r", "type": "quantitative", "scale": scale, "legend": legend}
    cells = layer({"type": "rect", "stroke": "white"}, columns, **axes, color=colour)
    ink = {"expr": f"abs(datum.r) > 0.65 ? 'white' : '{INK}'"}
    # The figures are left out where the cells are too narrow for them.
    fits = {"expr": f"width > {27 * len(names)} ? 1 : 0"}
    mark = {"type": "text", "fontSize": 10, "color": ink, "opacity": fits}
    figures = layer(
        mark, columns, **axes, text={"field": "r", "type": "quantitative", "format": ".2f"}
    )
    labels = [shortened(name, 18) for name in names]
    height = min(36 * len(names), 400)
    spec = chart(
        cells, figures, tips={"label": "", "r": "Correlation"}, height=height, labels=labels
    )
    numeric = sum(
        c["kind"] == "number" and c["stage"] != "before" for c in source.records("columns")
    )
    reading = (
        "Pearson's r: blue columns rise together, orange ones move apart. Two features near ±1 "
        f"carry the same information.{first_of(numeric, 'numeric columns', len(names))}"
    )
    yield Figure("Correlations", reading, spec, "full" if len(names) > 5 else "half")


@section.part("sample")
def pair_plot(source: Source) -> Blocks:
    sample = source.table("sample")
    names = sample.column_names[:_PAIRED_COLUMNS]
    if len(names) < 3:
        return
    rows = spread_sample(len(sample), _PAIRED_ROWS if source.shows_rows else len(sample))
    values = dict(zip(names, (v[rows] for v in source.arrays("sample", *names)), strict=True))
    width, note = 740 // (len(names) - 1) - 14, ""

    def axis(channel: str, name: str, is_outer: bool) -> Spec:
        known = values[name][np.isfinite(values[name])]
        edges = round_edges(*((known.min(), known.max()) if len(known) else (0, 1)), 10)
        encoding = amount(channel, shortened(name, 22), domain=edges[[0, -1]].tolist(), padding=5)
        inner = {} if is_outer else {"labels": False, "title": None}
        return encoding | {"axis": {"tickCount": 4} | inner}

    lines = []
    for down, y in enumerate(names[1:], start=1):
        cells = []
        for across, x in enumerate(names[:down]):
            axes = axis("x", x, down == len(names) - 1), axis("y", y, across == 0)
            points, note = cloud(values[x], values[y], axes, source.shows_rows)
            cells += [points | {"width": width, "height": 120}] if points else []
        lines += [cells] if cells else []
    if lines:
        spec = {
            "vconcat": [{"hconcat": cells, "spacing": 14, "bounds": "flush"} for cells in lines],
            "spacing": 14,
            "bounds": "flush",
            "usermeta": {"tips": {"x": "Across", "y": "Up", "count": "Rows"}},
        }
        reading = f"Each pair of the {len(names)} leading numeric columns. Look for curves, clusters and stray points."
        yield Figure("Pair plot", reading + _sampled(source, len(rows)) + note, spec, "full")
