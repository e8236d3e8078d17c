"""The kinds of chart that several sections draw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from foldwise.core.arrays import Floats
from foldwise.core.binning import log_edges, round_edges
from foldwise.core.lazy import np
from foldwise.report.drawing.theme import BLUE, GREY, INK, ORANGE, PALETTE
from foldwise.report.drawing.vega import (
    Spec,
    Values,
    chart,
    layer,
    line_mark,
    ordinal,
    quantitative,
    series_colour,
    ticked_for,
    x_axis,
    y_axis,
)
from foldwise.report.view import SMALLEST_GROUP, Record
from foldwise.report.wording import MAX_LABEL_LENGTH, shortened

MAX_POINTS = 2_000
"""With more rows than this, a scatter plot becomes a grid of counts, to keep the page small."""
MAX_LABELS = 30
"""The most bars or labelled rows in one chart."""
GUIDE: Spec = {"color": INK, "strokeDash": [4, 4], "strokeWidth": 1, "tooltip": None}
"""The style of a dashed reference line."""

Lines = Mapping[str, tuple[Values, Values]]
"""Each series' x and y values."""


def scatter(
    x: Floats, y: Floats, axes: tuple[Spec, Spec], shows_rows: bool, **extra: np.ndarray
) -> tuple[Spec, str]:
    """Draw a scatter layer, or a grid of counts if the rows are many or withheld.

    Returns the layer, and a caption sentence that is empty unless the rows were binned.

    Args:
        x: The horizontal position of each row.
        y: Its vertical position.
        axes: The x axis and the y axis.
        shows_rows: Whether individual rows may be drawn.
        extra: Further values per row, for the tooltips.
    """
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    axes = ticked_for(axes[0], x), ticked_for(axes[1], y)
    if not len(x) or (shows_rows and len(x) <= MAX_POINTS):
        columns = {"x": x, "y": y} | {name: values[known] for name, values in extra.items()}
        return layer(dots(len(x)), columns, x=axes[0], y=axes[1]), ""
    bins = int(np.clip(np.sqrt(len(x) / 2), 4, 60))
    across, up = edges_along(x, axes[0], bins), edges_along(y, axes[1], bins)
    column, row = np.searchsorted(across[1:-1], x, "right"), np.searchsorted(up[1:-1], y, "right")
    counts = np.bincount(column * len(up) + row)
    cells = np.flatnonzero(counts >= (1 if shows_rows else SMALLEST_GROUP))
    column, row = np.divmod(cells, len(up))
    columns = {"x": across[column], "x2": across[column + 1], "y": up[row], "y2": up[row + 1]}
    grid = count_grid(columns | {"count": counts[cells]}, *axes, ["#c4ddee", "#003f66"])
    note = f"The {len(x):,} rows are binned: darker cells hold more."
    if withheld := len(x) - int(counts[cells].sum()):
        rows = f"{withheld:,}" if withheld >= SMALLEST_GROUP else "a few"
        note += (
            f" Cells of under {SMALLEST_GROUP} rows are withheld. That hides {rows} rows, usually "
            "the most extreme, so the real spread is wider than it looks."
        )
    return grid, note


def count_grid(cells: Mapping[str, Values], x: Spec, y: Spec, shades: list[str]) -> Spec:
    """Draw rectangles from `x` to `x2` and `y` to `y2`, shaded by their `count`."""
    colour = quantitative("count") | {"scale": {"type": "log", "range": shades}, "legend": None}
    ends = {"x2": {"field": "x2"}, "y2": {"field": "y2"}}
    return layer({"type": "rect"}, cells, x=x, y=y, fill=colour, **ends)


def edges_along(values: Floats, axis: Spec, most: int) -> Floats:
    """The edges of up to `most` bins that are about equally wide on this axis's scale."""
    low, high = float(values.min()), float(values.max())
    if axis["scale"].get("type") == "symlog":
        return log_edges(high)
    return round_edges(low, high, most, whole=np.array_equal(values, np.floor(values)))


def dots(count: int) -> Spec:
    """The mark for `count` points. The more there are, the smaller and fainter each is."""
    size, opacity = (44, 0.8) if count < 100 else (22, 0.5) if count < 1_200 else (13, 0.35)
    return {"type": "circle", "size": size, "opacity": opacity}


def rule(channel: str, value: float) -> Spec:
    """A dashed reference line at one value of the `x` or `y` channel."""
    return layer({"type": "rule"} | GUIDE, {channel: [value]}, **{channel: quantitative(channel)})


def band(channel: str, centre: float, error: float | None) -> Spec:
    """A grey band of ± one standard error. The axis is kept at least as wide as the band."""
    ends = {"low": [centre - error], "high": [centre + error]} if error else {}
    encoding = {channel: quantitative("low"), f"{channel}2": {"field": "high"}}
    return layer(
        {"type": "rect", "color": GREY, "opacity": 0.16, "tooltip": None}, ends, **encoding
    )


def ribbon(x: Values, low: Values, high: Values, axis: Spec) -> Spec:
    """A shaded area between two curves, such as a confidence band."""
    area = {"type": "area", "color": BLUE, "opacity": 0.16, "tooltip": None}
    ends = {"y": quantitative("low"), "y2": {"field": "high"}}
    return layer(area, {"x": x, "low": low, "high": high}, x=axis, **ends)


def diagonal(drawn: Spec) -> Spec:
    """The line y = x, across the x range of the layer `drawn`."""
    if not drawn:
        return {}
    columns = drawn["data"]["values"][0]
    return diagonal_between(min(columns["x"]), max(columns.get("x2", columns["x"])))


def diagonal_between(low: float, high: float) -> Spec:
    """The line y = x, from `low` to `high`."""
    ends = {"x": [low, high], "y": [low, high]}
    return layer({"type": "line"} | GUIDE, ends, x=x_axis(), y=y_axis())


def long_form(lines: Lines) -> dict[str, list[float | str]]:
    """The columns `x`, `y` and `series`, with a row for each point of each line."""
    return {
        "x": [value for x, _ in lines.values() for value in np.asarray(x).tolist()],
        "y": [value for _, y in lines.values() for value in np.asarray(y).tolist()],
        "series": [name for name, (x, _) in lines.items() for _ in x],
    }


def line_chart(
    lines: Lines,
    x: Spec,
    y: Spec,
    *behind: Spec,
    colours: Sequence[str] = PALETTE,
    interpolate: str = "linear",
) -> Spec:
    """Draw a line chart that can be zoomed, with a legend that toggles each line.

    Args:
        lines: The x and y values of each series, by name.
        x: The x axis.
        y: The y axis.
        behind: Layers to draw under the lines.
        colours: One for each series.
        interpolate: How Vega-Lite joins the points.
    """
    columns, colour = long_form(lines), series_colour(list(lines), colours)
    x = ticked_for(x, columns["x"])
    tips = {"series": "", "x": x["title"], "y": y["title"]}
    is_short = len(columns["x"]) <= 40 * len(lines)
    # The points carry the tooltips, so long lines have them too, though transparent.
    points = {"type": "circle", "size": 36, "opacity": 1, "fillOpacity": int(is_short)}
    line = line_mark(interpolate=interpolate)
    drawn = (layer(mark, columns, x=x, y=y, color=colour) for mark in (line, points))
    return chart(*behind, *drawn, tips=tips, zoom=True)


def label_chart(
    labels: Sequence[str], *layers: Spec, tips: Mapping[str, str], letters: int = MAX_LABEL_LENGTH
) -> Spec:
    """Combine layers from `label_layer` into a chart with one row for each label.

    Args:
        labels: The text of each row.
        layers: What is drawn in the rows.
        tips: The tooltip's label for each field.
        letters: The most characters of a label.
    """
    short = [shortened(label, letters) for label in labels]
    step = 28 if len(labels) <= 6 else 18
    spec = chart(*layers, tips={"label": "", **tips}, height=step * len(labels), labels=short)
    return spec and spec | {"usermeta": spec["usermeta"] | {"labels": short}}


def label_layer(
    mark: Spec, labels: Sequence[str], columns: Mapping[str, Values], **more: Spec
) -> Spec:
    """A layer of a `label_chart`, with one mark for each label."""
    named = {"at": range(len(labels)), "label": [shortened(label, 200) for label in labels]}
    return layer(mark, named | dict(columns), y=ordinal("at", len(labels)), **more)


def bar_chart(
    labels: Sequence[str],
    values: Sequence[float],
    title: str,
    marked: Sequence[bool] = (),
    whole: bool = False,
) -> Spec:
    """Draw horizontal bars from zero.

    Args:
        labels: The text beside each bar.
        values: The length of each bar.
        title: The title of the axis.
        marked: Which bars are highlighted in orange.
        whole: Whether the axis has ticks at whole numbers only.
    """
    x = x_axis(title, whole, zero=True)
    colours = [ORANGE if flag else BLUE for flag in marked] or [BLUE] * len(labels)
    mark = {"type": "bar", "height": 14, "color": {"expr": "datum.colour"}}
    bars = label_layer(mark, labels, {"x": values, "colour": colours}, x=x)
    return label_chart(labels, bars, tips={"x": title})


def interval_chart(
    labels: Sequence[str],
    values: Sequence[float | None],
    spans: Sequence[tuple[float | None, float | None]],
    title: str,
    *behind: Spec,
    colours: Sequence[str] = (),
    letters: int = MAX_LABEL_LENGTH,
    **scale: object,
) -> Spec:
    """Draw a dot plot with error bars.

    Args:
        labels: The text of each row.
        values: The position of each dot.
        spans: The ends of each error bar, or None where there is none.
        title: The title of the axis.
        behind: Layers to draw under the dots.
        colours: One for each row. By default, blue.
        letters: The most characters of a label.
        scale: Vega-Lite scale properties, such as `type="log"`.
    """
    columns: dict[str, Values] = {"x": values}
    columns |= {"low": [low for low, _ in spans], "high": [high for _, high in spans]}
    columns["colour"] = colours or [BLUE] * len(labels)
    x, paint = x_axis(title, False, **scale), {"color": {"expr": "datum.colour"}}
    line = {"type": "rule", "strokeWidth": 2, "strokeCap": "round"} | paint
    dot = label_layer({"type": "circle", "size": 60, "opacity": 1} | paint, labels, columns, x=x)
    span = label_layer(line, labels, columns, x=quantitative("low"), x2={"field": "high"})
    drawn = [dot, span] if any(low is not None for low, _ in spans) else [dot]
    tips = {"x": title, "low": "From", "high": "To"}
    return label_chart(labels, *behind, *drawn, tips=tips, letters=letters)


def confidence_interval(line: Record, column: str = "value") -> tuple[float | None, float | None]:
    """The stored 95% interval of a score or an importance, or else ± two standard errors."""
    if line["lower"] is not None:
        return line["lower"], line["upper"]
    value, error = line[column], line["std_error"]
    return (None, None) if error is None else (value - 2 * error, value + 2 * error)


def truncation_note(total: int, what: str, most: int = MAX_LABELS) -> str:
    """A caption sentence if only `most` of the `total` are drawn, and else nothing."""
    return f"Shown: {most:,} of {total:,} {what}." if total > most else ""
