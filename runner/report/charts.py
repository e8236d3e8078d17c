"""The kinds of chart that several sections draw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from runner.arrays import Floats
from runner.binning import round_edges
from runner.lazy import np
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

MOST_POINTS = 3_000
MOST_LABELS = 30
GUIDE: Spec = {"color": INK, "strokeDash": [4, 4], "strokeWidth": 1, "tooltip": None}

Lines = Mapping[str, tuple[Any, Any]]
"""Each series' x and y values."""


class Cloud(NamedTuple):
    layer: Spec
    note: str
    """How the rows were binned, if they were. It starts with a space."""


def cloud(x: Floats, y: Floats, axes: tuple[Spec, Spec], shows_rows: bool, **extra: Any) -> Cloud:
    """A point per row, or counts on a grid if rows are many or withheld. `extra` is for hovering."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if not len(x) or (shows_rows and len(x) <= MOST_POINTS):
        columns = {"x": x, "y": y} | {name: values[known] for name, values in extra.items()}
        return Cloud(layer(dots(len(x)), columns, x=axes[0], y=axes[1]), "")
    bins = int(np.clip(np.sqrt(len(x) / 2), 4, 60))
    across, up = (round_edges(float(v.min()), float(v.max()), bins) for v in (x, y))
    column, row = np.searchsorted(across[1:-1], x, "right"), np.searchsorted(up[1:-1], y, "right")
    counts = np.bincount(column * len(up) + row)
    cells = np.flatnonzero(counts >= (1 if shows_rows else SMALLEST_GROUP))
    column, row = np.divmod(cells, len(up))
    corners = {"x": across[column], "x2": across[column + 1], "y": up[row], "y2": up[row + 1]}
    shade = amount("count", type="log", range=["#cfe3f1", "#003f66"])
    grid = layer(
        {"type": "rect"},
        corners | {"count": counts[cells]},
        x=axes[0],
        y=axes[1],
        x2={"field": "x2"},
        y2={"field": "y2"},
        color={"field": "count", "type": "quantitative", "scale": shade["scale"], "legend": None},
    )
    note = f" The {len(x):,} rows are binned: darker cells hold more."
    return Cloud(grid, note + f" Cells of under {SMALLEST_GROUP} are withheld." * (not shows_rows))


def dots(count: int) -> Spec:
    """The more points there are, the smaller and fainter each is."""
    size, opacity = (44, 0.8) if count < 100 else (22, 0.5) if count < 1_200 else (13, 0.35)
    return {"type": "circle", "size": size, "opacity": opacity}


def rule(channel: str, value: float, **mark: Any) -> Spec:
    """A guide across the chart at one value of `x` or `y`."""
    return layer({"type": "rule"} | GUIDE | mark, {channel: [value]}, **{channel: amount(channel)})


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
    lines: Lines, x: Spec, y: Spec, *behind: Spec, colours: Sequence[str] = PALETTE
) -> Spec:
    """Lines that can be zoomed, hovered over and switched by the legend."""
    columns, colour = long_form(lines), series(list(lines), colours)
    is_short = max(len(values) for values, _ in lines.values()) <= 40
    # A line as a whole has no one value to show, so points catch the pointer, seen or not.
    points = {"type": "circle", "size": 36} if is_short else {"type": "circle", "fillOpacity": 0}
    return chart(
        *behind,
        layer({"type": "line", "tooltip": None}, columns, x=x, y=y, color=colour),
        layer(points, columns, x=x, y=y, color=colour),
        tips={"series": "", "x": x["title"], "y": y["title"]},
        zoom=True,
    )


def labelled(
    labels: Sequence[str], *layers: Spec, tips: Mapping[str, str], letters: int = 26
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
    letters: int = 26,
) -> Spec:
    """A dot per label, on a line over its span if it has one."""
    columns = {"x": values, "low": [low for low, _ in spans], "high": [high for _, high in spans]}
    columns["colour"] = list(colours) or [BLUE] * len(labels)
    x, paint = amount("x", title, padding=8), {"color": {"expr": "datum.colour"}}
    line = {"type": "rule", "strokeWidth": 2, "strokeCap": "round"} | paint
    ends = {"x": amount("low"), "x2": {"field": "high"}}
    return labelled(
        labels,
        *behind,
        per_label({"type": "circle", "size": 60, "opacity": 1} | paint, labels, columns, x=x),
        per_label(line, labels, columns, **ends)
        if any(low is not None for low, _ in spans)
        else {},
        tips={"x": title, "low": "From", "high": "To"},
        letters=letters,
    )


def two_errors(value: float, error: float | None) -> tuple[float | None, float | None]:
    return (None, None) if error is None else (value - 2 * error, value + 2 * error)


def first_of(total: int, what: str, most: int = MOST_LABELS) -> str:
    """A sentence, with a leading space, if a chart leaves some of its lines out."""
    return f" Shown: {most:,} of {total:,} {what}." if total > most else ""
