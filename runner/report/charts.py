"""The kinds of chart that several sections draw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from runner.core.arrays import Floats
from runner.core.binning import log_edges, round_edges
from runner.core.lazy import np
from runner.report.source import SMALLEST_GROUP
from runner.report.vega import (
    BLUE,
    INK,
    ORANGE,
    PALETTE,
    Spec,
    amount,
    chart,
    layer,
    places,
    series,
)
from runner.report.wording import shortened

MOST_POINTS = 2_000
MOST_LABELS = 30
GUIDE: Spec = {"color": INK, "strokeDash": [4, 4], "strokeWidth": 1, "tooltip": None}

Lines = Mapping[str, tuple[Any, Any]]
"""Each series' x and y values."""


class Cloud(NamedTuple):
    layer: Spec
    note: str
    """How the rows were binned, if they were. It starts with a space."""


def cloud(x: Floats, y: Floats, axes: tuple[Spec, Spec], shows_rows: bool, **extra: Any) -> Cloud:
    """A point per row, with `extra` fields; or counts on a grid, if rows are many or withheld."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if not len(x) or (shows_rows and len(x) <= MOST_POINTS):
        columns = {"x": x, "y": y} | {name: values[known] for name, values in extra.items()}
        return Cloud(layer(dots(len(x)), columns, x=axes[0], y=axes[1]), "")
    bins = int(np.clip(np.sqrt(len(x) / 2), 4, 60))
    across, up = edges_along(x, axes[0], bins), edges_along(y, axes[1], bins)
    column, row = np.searchsorted(across[1:-1], x, "right"), np.searchsorted(up[1:-1], y, "right")
    counts = np.bincount(column * len(up) + row)
    cells = np.flatnonzero(counts >= (1 if shows_rows else SMALLEST_GROUP))
    column, row = np.divmod(cells, len(up))
    corners = {"x": across[column], "x2": across[column + 1], "y": up[row], "y2": up[row + 1]}
    shade = {"type": "log", "range": ["#c4ddee", "#003f66"]}
    grid = layer(
        {"type": "rect"},
        corners | {"count": counts[cells]},
        x=axes[0],
        y=axes[1],
        x2={"field": "x2"},
        y2={"field": "y2"},
        color=amount("count") | {"scale": shade, "legend": None},
    )
    note = f" The {len(x):,} rows are binned: darker cells hold more."
    return Cloud(grid, note + f" Cells of under {SMALLEST_GROUP} are withheld." * (not shows_rows))


def edges_along(values: Floats, axis: Spec, most: int) -> Floats:
    """Bins that look about even on an axis."""
    low, high = float(values.min()), float(values.max())
    return (
        log_edges(high) if axis["scale"].get("type") == "symlog" else round_edges(low, high, most)
    )


def dots(count: int) -> Spec:
    """The more points there are, the smaller and fainter each is."""
    size, opacity = (44, 0.8) if count < 100 else (22, 0.5) if count < 1_200 else (13, 0.35)
    return {"type": "circle", "size": size, "opacity": opacity}


def rule(channel: str, value: float) -> Spec:
    """A guide across the chart at one value of `x` or `y`."""
    return layer({"type": "rule"} | GUIDE, {channel: [value]}, **{channel: amount(channel)})


def diagonal(drawn: Spec) -> Spec:
    """The line y = x, over the range of a layer's x."""
    if not drawn:
        return {}
    columns = drawn["data"]["values"][0]
    ends = [min(columns["x"]), max(columns.get("x2", columns["x"]))]
    return layer({"type": "line"} | GUIDE, {"x": ends, "y": ends}, x=amount("x"), y=amount("y"))


def long_form(lines: Lines) -> dict[str, list[Any]]:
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
    labels: Sequence[str] = (),
    interpolate: str = "linear",
) -> Spec:
    """Lines that can be zoomed and switched by the legend. With `labels`, x counts through them."""
    columns, colour = long_form(lines), series(list(lines), colours)
    tips = {"series": "", "x": x["title"], "y": y["title"]}
    if labels:
        ticks = {"values": list(range(len(labels))), "labelExpr": "labels[datum.value]"}
        x, columns["label"] = x | {"axis": ticks}, [labels[at] for at in columns["x"]]
        tips = {"label" if field == "x" else field: text for field, text in tips.items()}
    is_short = max(len(values) for values, _ in lines.values()) <= 40
    # A line as a whole has no one value to show, so points catch the pointer, seen or not.
    points = {"type": "circle", "size": 36, "opacity": 1, "fillOpacity": int(is_short)}
    line = {"type": "line", "interpolate": interpolate, "tooltip": None}
    drawn = (layer(mark, columns, x=x, y=y, color=colour) for mark in (line, points))
    return chart(*behind, *drawn, tips=tips, zoom=True, labels=labels)


def labelled(
    labels: Sequence[str], *layers: Spec, tips: Mapping[str, str], letters: int = 42
) -> Spec:
    """A chart with a line for each label. Its layers come from `per_label`."""
    short = [shortened(label, letters) for label in labels]
    step = 28 if len(labels) <= 6 else 18
    return chart(*layers, tips={"label": "", **tips}, height=step * len(labels), labels=short)


def per_label(mark: Spec, labels: Sequence[str], columns: Mapping[str, Any], **more: Any) -> Spec:
    named = {"at": range(len(labels)), "label": [shortened(label, 200) for label in labels]}
    return layer(mark, named | dict(columns), y=places("at", len(labels)), **more)


def bar_chart(
    labels: Sequence[str],
    values: Sequence[float],
    title: str,
    marked: Sequence[bool] = (),
    **axis: Any,
) -> Spec:
    """Horizontal bars from zero. The `marked` ones are orange."""
    x = amount("x", title, zero=True) | ({"axis": axis} if axis else {})
    colours = [ORANGE if flag else BLUE for flag in marked] or [BLUE] * len(labels)
    mark = {"type": "bar", "height": {"band": 0.8}, "color": {"expr": "datum.colour"}}
    bars = per_label(mark, labels, {"x": values, "colour": colours}, x=x)
    return labelled(labels, bars, tips={"x": title})


def interval_chart(
    labels: Sequence[str],
    values: Sequence[float | None],
    spans: Sequence[tuple[float | None, float | None]],
    title: str,
    *behind: Spec,
    colours: Sequence[str] = (),
    letters: int = 42,
) -> Spec:
    """A dot per label, on a line over its span if it has one."""
    columns: dict[str, Sequence[Any]] = {"x": values}
    columns |= {"low": [low for low, _ in spans], "high": [high for _, high in spans]}
    columns["colour"] = list(colours) or [BLUE] * len(labels)
    x, paint = amount("x", title), {"color": {"expr": "datum.colour"}}
    line = {"type": "rule", "strokeWidth": 2, "strokeCap": "round"} | paint
    dot = per_label({"type": "circle", "size": 60, "opacity": 1} | paint, labels, columns, x=x)
    span = per_label(line, labels, columns, x=amount("low"), x2={"field": "high"})
    drawn = [dot, span] if any(low is not None for low, _ in spans) else [dot]
    tips = {"x": title, "low": "From", "high": "To"}
    return labelled(labels, *behind, *drawn, tips=tips, letters=letters)


def two_errors(value: float, error: float | None) -> tuple[float | None, float | None]:
    return (None, None) if error is None else (value - 2 * error, value + 2 * error)


def first_of(total: int, what: str, most: int = MOST_LABELS) -> str:
    """A sentence, with a leading space, if a chart leaves something out."""
    return f" Shown: {most:,} of {total:,} {what}." if total > most else ""
